"""Several processes behind one socket."""

import multiprocessing
import signal
import socket
import sys
import threading
import time
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from starlette.applications import Starlette

from consensus.adapters.proxy.server import server_for

RESTART_PAUSE_SECONDS = 1.0


def check_workers(count: int) -> None:
    if count > 1 and "fork" not in multiprocessing.get_all_start_methods():
        raise ValueError("This system cannot fork workers. Leave out --workers, and start several servers instead.")


def run_workers(app: Starlette, listener: socket.socket, count: int) -> None:
    """Replaces a worker that dies. On any exception, such as a signal's, it lets them all finish their requests."""
    workers: dict[int, BaseProcess] = {}
    try:
        while True:
            for number in range(1, count + 1):
                if number not in workers or not workers[number].is_alive():
                    worker = multiprocessing.get_context("fork").Process(target=_work, args=(app, listener, number))
                    worker.start()
                    workers[number] = worker
            wait([worker.sentinel for worker in workers.values()])
            time.sleep(RESTART_PAUSE_SECONDS)
            print("A worker has ended. Starting another.", file=sys.stderr)
    finally:
        listener.close()
        for running in workers.values():
            running.terminate()
        for running in workers.values():
            running.join()


def _work(app: Starlette, listener: socket.socket, number: int) -> None:
    app.state.worker, server = number, server_for(app)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # uvicorn raises it again once it has drained.

    def stop_when_orphaned() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            server.should_exit = True

    threading.Thread(target=stop_when_orphaned, daemon=True).start()
    server.run([listener])
