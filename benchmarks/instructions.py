"""The instructions and the Python calls of one five-seat decision. Unlike times, they hold still on a busy machine.

    python benchmarks/instructions.py               # the workload of peers.py; needs valgrind
    python benchmarks/instructions.py json staged   # other workloads
    python benchmarks/instructions.py --calls       # only the calls of every workload, which takes seconds

To measure another checkout, put it on PYTHONPATH.
"""

import argparse
import asyncio
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from consensus import Council

SEATS = 5
WARM_UP = 320  # Past the 300 decisions of the drift baseline.
DECISIONS = 100
Label = Literal["refund", "deny"]


class Refund(BaseModel):
    order: str
    cents: int


def seat_that_says(reply):
    async def seat(request):
        await asyncio.sleep(0)
        return reply

    return seat


def council_of(seats, answer=Label, **settings):
    return Council({str(place): seat for place, seat in enumerate(seats)}, answer=answer, timeout=600, **settings)


REFUND, DENY = seat_that_says("refund"), seat_that_says("deny")
IN_JSON = seat_that_says('{"reason": "The customer was charged twice.", "answer": "refund"}')
OBJECT = seat_that_says('{"reason": "The customer was charged twice.", "answer": {"order": "A1", "cents": 1250}}')

# Each builds its council, given a folder that it may write in.
WORKLOADS = {
    "plain": lambda folder: council_of([REFUND] * SEATS, quorum=SEATS),
    "json": lambda folder: council_of([IN_JSON] * SEATS, quorum=SEATS),
    "split": lambda folder: council_of([REFUND, DENY, REFUND, DENY, REFUND]),
    "staged": lambda folder: council_of([REFUND] * SEATS, staged=True),
    "sync": lambda folder: council_of([lambda request: "refund"] * SEATS, quorum=SEATS),
    "object": lambda folder: council_of([OBJECT] * SEATS, Refund, quorum=SEATS),
    "journal": lambda folder: council_of([REFUND] * SEATS, quorum=SEATS, journal=f"{folder}/journal.db"),
}


def decider(workload, folder):
    """A function that makes so many decisions, each on a new question."""
    council, questions = WORKLOADS[workload](folder), map(str, itertools.count())

    async def decide(times):
        for question in itertools.islice(questions, times):
            outcome = await council.decide(question, id=question if workload == "journal" else None)
            if not outcome.decided:
                raise SystemExit(f"A decision was {outcome.reason}, so this measurement is void.")

    return decide


async def calls_of(workload):
    """Every entry into a Python function, in any thread and any package."""
    entries = itertools.count()

    def note(frame, event, argument):
        if event == "call":
            next(entries)

    with tempfile.TemporaryDirectory() as folder:
        decide = decider(workload, folder)
        await decide(WARM_UP)
        threading.setprofile(note)
        sys.setprofile(note)
        await decide(DECISIONS)
        sys.setprofile(None)
        threading.setprofile(None)
    return round(next(entries) / DECISIONS)


def take_reading():
    """Cachegrind writes a process's count when it exits, and a child inherits the count so far. Returns its pid."""
    pid = os.fork()
    if pid == 0:
        os._exit(0)
    os.waitpid(pid, 0)
    return pid


async def run_under_cachegrind(workloads):
    readings = {}
    for workload in workloads:
        with tempfile.TemporaryDirectory() as folder:
            decide = decider(workload, folder)
            await decide(WARM_UP)
            before = take_reading()
            await decide(DECISIONS)
            readings[workload] = before, take_reading()
    print(json.dumps(readings))


def instructions_of(workloads):
    with tempfile.TemporaryDirectory() as folder:
        valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--log-file={folder}/log"]
        valgrind.append(f"--cachegrind-out-file={folder}/%p")
        child = [sys.executable, __file__, "--under-cachegrind", *workloads]
        readings = json.loads(subprocess.check_output([*valgrind, *child], env=os.environ | {"PYTHONHASHSEED": "0"}))

        def count(pid):
            return int(re.search(r"^summary: (\d+)", Path(folder, str(pid)).read_text(), re.M)[1])

        return {name: (count(after) - count(before)) // DECISIONS for name, (before, after) in readings.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--calls", action="store_true", help="count no instructions")
    parser.add_argument("--under-cachegrind", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.under_cachegrind:
        asyncio.run(run_under_cachegrind(options.workloads))
    elif options.calls:
        for workload in options.workloads or WORKLOADS:
            print(f"{workload}: {asyncio.run(calls_of(workload)):,} calls")
    else:
        for workload, instructions in instructions_of(options.workloads or ["plain"]).items():
            print(f"{workload}: {instructions:,} instructions, {asyncio.run(calls_of(workload)):,} calls")


if __name__ == "__main__":
    main()
