"""The instructions and the Python calls of one five-seat decision. Unlike times, they hold still on a busy machine.

    python benchmarks/instructions.py               # the workload of peers.py; needs valgrind
    python benchmarks/instructions.py json staged   # other workloads
    python benchmarks/instructions.py --calls       # only the calls of every workload, which takes seconds
    python benchmarks/instructions.py --check       # exits with 1 if a count is a tenth over that in counts.json
    python benchmarks/instructions.py --write       # rewrites counts.json

To measure another checkout, put it on PYTHONPATH.
"""

import argparse
import asyncio
import gc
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
EXPECTED = Path(__file__).with_name("counts.json")
MOST_RISE = 1.1
Label = Literal["refund", "deny"]


def run(work):
    return asyncio.run(work, debug=False)  # Debug mode, which the environment can switch on, triples the calls.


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


async def gather(times):
    """The yardstick: the same seats with no council. Builds of Python differ in instructions, but little in ratios."""
    for _ in range(times):
        await asyncio.gather(*(REFUND(None) for _ in range(SEATS)))


def decider(workload, folder):
    """A function that makes so many decisions, each on a new question."""
    if workload == "gather":
        return gather
    council = WORKLOADS[workload](folder)
    questions = map(str, itertools.count())

    async def decide(times):
        for question in itertools.islice(questions, times):
            outcome = await council.decide(question, id=question if workload == "journal" else None)
            if not outcome.decided:
                raise SystemExit(f"A decision was {outcome.reason}, so this measurement is void.")

    return decide


async def calls_of(workload):
    """Every entry into a Python function, in any package, on the loop and on the threads that it starts."""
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
            gc.collect()  # Or the full collection that the imports have made due might fall within the count.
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


def steady_counts():
    """Those that are the same on any machine."""
    instructions = instructions_of(["gather", "plain"])
    counts = {"plain: instructions over those of gather": round(instructions["plain"] / instructions["gather"], 2)}
    for workload in WORKLOADS:
        counts[f"{workload}: calls"] = run(calls_of(workload))
    return counts


def check(counts, expected):
    for name, count in counts.items():
        print(f"{name}: {count:,}, where {expected[name]:,} is expected ({count / expected[name] - 1:+.1%})")
    risen = [name for name, count in counts.items() if count >= MOST_RISE * expected[name]]
    if risen:
        sys.exit(f"Up by a tenth or more: {'; '.join(risen)}. If that is worth it, run this with --write.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--calls", action="store_true", help="count no instructions")
    mode.add_argument("--check", action="store_true", help=f"compare with {EXPECTED.name}")
    mode.add_argument("--write", action="store_true", help=f"rewrite {EXPECTED.name}")
    mode.add_argument("--under-cachegrind", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.workloads) - {*WORKLOADS, "gather"}:
        parser.error(f"there is no workload {min(unknown)!r}")
    if options.under_cachegrind:
        run(run_under_cachegrind(options.workloads))
    elif options.check:
        check(steady_counts(), json.loads(EXPECTED.read_text()))
    elif options.write:
        EXPECTED.write_text(json.dumps(steady_counts(), indent=2) + "\n")
    elif options.calls:
        for workload in options.workloads or WORKLOADS:
            print(f"{workload}: {run(calls_of(workload)):,} calls")
    else:
        for workload, instructions in instructions_of(options.workloads or ["plain"]).items():
            print(f"{workload}: {instructions:,} instructions, {run(calls_of(workload)):,} calls")


if __name__ == "__main__":
    main()
