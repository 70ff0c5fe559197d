"""Several processes behind one socket."""

import multiprocessing
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from starlette.applications import Starlette

from consensus.adapters.proxy.server import server_for
from consensus.council.guard.refusal_log import RefusalLog
from consensus.protocols.tools import Chat

RESTART_PAUSE_SECONDS = 1.0

_STOPPING = {signal.SIGINT, signal.SIGTERM}


def check_workers(count: int) -> None:
    if count > 1 and "fork" not in multiprocessing.get_all_start_methods():
        raise ValueError("This system cannot fork workers. Leave out --workers, and start several servers instead.")


@contextmanager
def sharing_refusals(chats: Iterable[Chat], count: int) -> Iterator[None]:
    """A turn that one worker refused may be sent to another. Without a journal, they meet in a private folder."""
    if count == 1:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="consensus-") as folder:
        log = RefusalLog(Path(folder, "refusals"))
        for chat in chats:
            chat.repeats = replace(chat.repeats, log=log)
        yield


def run_workers(app: Starlette, listener: socket.socket, count: int) -> None:
    """Replaces a worker that dies. On any exception, such as a signal's, it lets them all finish their requests."""
    workers: dict[int, BaseProcess] = {}
    try:
        while True:
            for number in range(1, count + 1):
                if number not in workers or not workers[number].is_alive():
                    worker = multiprocessing.get_context("fork").Process(target=_work, args=(app, listener, number))
                    with _holding_signals():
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


@contextmanager
def _holding_signals() -> Iterator[None]:
    """Python drops an exception that is raised inside a fork's hooks, and with it the order to stop."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPPING)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _work(app: Starlette, listener: socket.socket, number: int) -> None:
    app.state.worker, server = number, server_for(app)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # uvicorn raises it again once it has drained.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPPING)

    def stop_when_orphaned() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            server.should_exit = True

    threading.Thread(target=stop_when_orphaned, daemon=True).start()
    server.run([listener])
