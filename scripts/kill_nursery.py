"""Runs commands for kills.py, and signals them. An order is a line of JSON on standard input, and so is its result.

Each command is a fork of this process, which has done the slow imports. It ends as any program does, exit handlers
and all.
"""

import atexit
import gc
import importlib
import itertools
import json
import os
import re
import signal
import sys
import threading
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

HUNG_SECONDS = 120
FILE_EVENTS = {"open", "os.rename", "os.remove", "os.chmod", "os.mkdir", "sqlite3.connect"}
FRESH_START = "import os, sys; sys.path.append({!r}); from consensus_command import main; os.close({}); main()"


def next_child():
    """Returns only in a child, with its order and the descriptor that it closes when it is ready."""
    for line in sys.stdin:
        order = json.loads(line)
        if "modules" in order:
            warm_up(order["modules"])
            print("{}", flush=True)
            continue
        waiting, ready = os.pipe()
        if (child := os.fork()) == 0:
            return order, ready
        os.close(ready)
        os.read(waiting, 1)
        os.close(waiting)
        print(json.dumps(watch(child, order)), flush=True)
    sys.exit()


def warm_up(modules):
    for name in modules:
        with suppress(Exception):  # Some are only aliases, which their packages make.
            importlib.import_module(name)
    if "matplotlib" in sys.modules:
        from consensus.report import Plot, Series

        Plot("Fonts", [Series("load", [(1, 1)])]).html()
    gc.freeze()


def watch(child, order):
    began, is_sent = time.monotonic(), False
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        seconds = time.monotonic() - began
        if seconds > HUNG_SECONDS:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            return {"status": "a hang", "seconds": seconds, "is_sent": is_sent}
        if not is_sent and seconds >= order.get("after_seconds", HUNG_SECONDS):
            os.kill(child, order["signal"])
            is_sent = True
        time.sleep(0.002)
    return {"status": os.waitstatus_to_exitcode(ended[1]), "seconds": time.monotonic() - began, "is_sent": is_sent}


def count_file_operations(order, notes):
    """Final writes take a few milliseconds, so a clock would seldom hit them. This signals before the nth."""
    log, numbers = os.open(notes / "operations", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), itertools.count()

    def hook(event, arguments):
        if event not in FILE_EVENTS or not isinstance(arguments[0], str | os.PathLike):
            return
        path = os.fspath(arguments[0]).removeprefix("file:")
        if path.startswith("/") and order["folder"] not in path:
            return
        os.write(log, b".")
        if next(numbers) == order.get("at_operation"):
            os.kill(os.getpid(), order["signal"])

    sys.addaudithook(hook)


def answer_every_card(printed):
    """A person at the review page, who gives one answer each time and then presses Ctrl-C."""
    while not (address := re.search(r"http\S+\n", printed.read_text())):
        time.sleep(0.002)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send(route, **fields):
        with opener.open(address[0].strip().replace("/?", f"/{route}?"), json.dumps(fields).encode()) as reply:
            return json.load(reply)

    with suppress(Exception):  # The command was stopped meanwhile.
        shown = send("next")
        while "id" in shown:
            shown = send("change", id=shown["id"], stamp=shown["stamp"], action="type", text="refund")
        os.kill(os.getpid(), signal.SIGINT)


def become(order, ready):
    notes = Path(order["notes"])
    os.chdir(order["folder"])
    os.environ.update(order["environment"])
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(notes / name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), descriptor)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if order.get("is_fresh"):
        os.set_inheritable(ready, True)
        os.execv(sys.executable, [sys.executable, "-c", FRESH_START.format(str(ROOT), ready), *order["arguments"]])
    from consensus_command import main

    if order.get("lists_modules"):
        atexit.register(lambda: (notes / "modules").write_text(json.dumps(list(sys.modules))))
    if order["arguments"][0] == "review":
        threading.Thread(target=answer_every_card, args=[notes / "stdout"], daemon=True).start()
    count_file_operations(order, notes)
    sys.argv[1:] = order["arguments"]
    os.close(ready)
    main()


if __name__ == "__main__":
    become(*next_child())
