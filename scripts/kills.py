"""Stops every command that writes at random moments, with SIGKILL and with Ctrl-C, and runs it again.

The folder must then be what an undisturbed run leaves. See docs/results/checks.md. It needs Linux or macOS.
"""

import argparse
import hashlib
import itertools
import json
import os
import random
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import openpyxl
from pyarrow import parquet

SCRIPTS = Path(__file__).resolve().parent
sys.path.insert(0, str(SCRIPTS.parent / "tests"))

from kill_cases import CASES, EDIT, ERASED, reply  # noqa: E402

from support.server import ModelServer  # noqa: E402

SIGNALS = {"kills": signal.SIGKILL, "Ctrl-C": signal.SIGINT}
# In its last moments, Python leaves Ctrl-C to the system. A shell shows that as 130 too.
INTERRUPTED = (130, -signal.SIGINT)
CRASHES = (
    "Traceback",
    "Exception ignored",
    "Fatal Python error",
    "terminate called",
    "never awaited",
    "never retrieved",
)
# A call that was in flight at the signal is made again, and charged twice.
VARYING_FIELDS = dict.fromkeys(("calls", "charged", "cpu_seconds"))
FRESH_EVERY = 25


def snapshot(folder, varying):
    """Each file's mode and content. The listing comes first, since reading a journal may tidy it."""
    modes = {path: oct(stat.S_IMODE(path.stat().st_mode)) for path in sorted(folder.rglob("*"))}
    return {
        str(path.relative_to(folder)): (mode, None if path.name in varying else content_of(path))
        for path, mode in modes.items()
    }


def content_of(path):
    if path.is_dir() or path.suffix == ".written" or path.name.endswith(("-wal", "-shm")):
        return None
    if path.suffix == ".db":
        return journal_content(path)
    if path.suffix == ".xlsx":
        return [list(sheet.values) for sheet in openpyxl.load_workbook(path)]
    if path.suffix == ".parquet":
        return parquet.read_table(path).to_pylist()
    if path.suffix == ".jsonl":
        rows = (json.loads(line) | VARYING_FIELDS for line in path.read_text().splitlines())
        return sorted(map(json.dumps, rows))
    content = path.read_bytes()
    return content if path.suffix == ".csv" else hashlib.sha256(content).hexdigest()


def journal_content(path):
    """Each id's last outcome and label, and whether the text of the ticket that `forget` erases is there."""
    with closing(sqlite3.connect(path)) as db:
        outcomes = db.execute("SELECT id, json_extract(verdict, '$.result') FROM outcomes ORDER BY generation")
        results = {id: result_key(result) for id, result in outcomes}
        labels = dict(db.execute("SELECT id, label FROM edits ORDER BY number")) if has_table(db, "edits") else {}
        parts = db.execute("SELECT count(*) FROM parts").fetchone() if has_table(db, "parts") else None
        integrity = db.execute("PRAGMA integrity_check").fetchall()
    return sorted(results.items()), sorted(labels.items()), parts, integrity, ERASED.encode() in path.read_bytes()


def result_key(result):
    return json.loads(result)["key"] if result.startswith("{") else result


def has_table(db, name):
    return db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone() is not None


class Bench:
    """One command, with its own server, folders and nursery."""

    def __init__(self, case, scratch, server, nursery):
        self.case, self.server, self.nursery = case, server, nursery
        self.start, self.folder, self.notes, self.tmp = (scratch / name for name in ("start", "work", "notes", "tmp"))
        self.run_numbers = itertools.count()
        self.folder.mkdir()
        self.notes.mkdir()
        case.files(self.folder)
        if case.before:
            self.run(case.before)
        case.by_hand(self.folder)
        shutil.copytree(self.folder, self.start)
        self.cold = self.run(case.command, lists_modules=True)
        if self.cold["status"] not in (0, 3):
            raise SystemExit(f"{case.command} fails undisturbed:\n{self.cold['stderr']}")
        self.order({"modules": json.loads((self.notes / "modules").read_text())})
        self.reset()
        self.calm = self.run(case.command)
        self.expected = snapshot(self.folder, case.varying)

    def order(self, order):
        print(json.dumps(order), file=self.nursery.stdin, flush=True)
        return json.loads(self.nursery.stdout.readline())

    def reset(self):
        shutil.rmtree(self.folder)
        shutil.copytree(self.start, self.folder)

    def run(self, command, **more):
        key = f"run-{next(self.run_numbers)}"  # It tells this run's calls from a killed one's that arrive late.
        (self.notes / "operations").write_bytes(b"")
        result = self.order(
            {
                "arguments": command.format(url=self.server.url).split(),
                "folder": str(self.folder),
                "notes": str(self.notes),
                "environment": {"RUN_NUMBER": key},
                **more,
            }
        )
        result["calls"] = sum(headers.get("authorization") == f"Bearer {key}" for headers in self.server.headers)
        result["operations"] = (self.notes / "operations").stat().st_size
        result["stderr"] = (self.notes / "stderr").read_text()
        self.server.headers.clear()
        return result

    def moment(self, number, draw):
        if number % FRESH_EVERY == 2 and not self.case.command.startswith("review"):
            return {"is_fresh": True, "after_seconds": draw.uniform(0, self.cold["seconds"])}
        if number % 2:
            return {"at_operation": draw.randrange(self.calm["operations"])}
        return {"after_seconds": draw.uniform(0, self.calm["seconds"])}

    def stop(self, how, moment):
        """The stopped run, or None if it had ended by then."""
        self.reset()
        stopped = self.run(self.case.command, signal=how, **moment)
        if how == signal.SIGKILL and stopped["status"] == self.calm["status"]:
            return None
        has_landed = stopped["is_sent"] or stopped["operations"] > moment.get("at_operation", sys.maxsize)
        return stopped if has_landed else None

    def problems_after(self, stopped, how):
        allowed = (*INTERRUPTED, self.calm["status"]) if how == signal.SIGINT else (-signal.SIGKILL,)
        yield from crashes("the stopped run", stopped, allowed)
        if self.edits(self.folder) < min(1, self.edits(self.start)):
            yield "the person's edit is gone"
        stored = self.stored_replies()
        rerun = self.run(self.case.command)
        yield from crashes("the rerun", rerun, (self.calm["status"],))
        if rerun["calls"] > self.calm["calls"] - stored and stored:
            yield f"{stored} of {self.calm['calls']} replies were stored, and yet the rerun made {rerun['calls']} calls"
        found = snapshot(self.folder, self.case.varying)
        for name in sorted(found.keys() | self.expected.keys()):
            if found.get(name) != self.expected.get(name):
                yield f"{name} {contrast(str(found.get(name)), str(self.expected.get(name)))}"
        if self.edits(self.folder) != self.edits(self.start):
            yield "the person's edit is gone, or kept twice"
        for stray in list(self.tmp.iterdir()):
            yield f"{stray.name} is left in the temporary folder"
            shutil.rmtree(stray) if stray.is_dir() else stray.unlink()

    def edits(self, folder):
        return sum(EDIT.encode() in path.read_bytes() for path in folder.glob("*.csv"))

    def stored_replies(self):
        """Counted in a copy, so that the rerun is the first to open what the kill left."""
        journal, copy = self.folder / self.case.journal, self.notes / "copy"
        if not journal.is_file():
            return 0
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(journal.parent, copy)
        with closing(sqlite3.connect(copy / journal.name)) as db:
            if not has_table(db, "events"):
                return 0
            return db.execute("SELECT count(*) FROM events WHERE kind = 'voted'").fetchone()[0]


def contrast(found, expected):
    start = max(0, len(os.path.commonprefix([found, expected])) - 150)  # noqa: RUF071 (These are no paths.)
    return f"differs:\n  found    {found[start : start + 400]}\n  expected {expected[start : start + 400]}"


def crashes(what, run, allowed):
    if run["status"] not in allowed or any(sign in run["stderr"] for sign in CRASHES):
        yield f"{what} ended with {run['status']}:\n{run['stderr'][-2500:]}"


def trials(name, bench, times, seed):
    totals = Counter()
    for kind, how in SIGNALS.items():
        draw = random.Random(f"{seed} {name} {kind}")
        for number in range(times):
            stopped = None
            while stopped is None:
                moment = bench.moment(number, draw)
                stopped = bench.stop(how, moment)
            problems = list(bench.problems_after(stopped, how))
            for problem in problems:
                print(f"{name}, {kind} {number}, {moment}: {problem}", flush=True)
            totals.update([kind, *(["failed"] if problems else [])])
            if stopped["status"] == bench.calm["status"]:
                totals["ended as usual"] += 1
    return totals


def check(name, times, seed):
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, ModelServer(reply) as server:
        scratch = Path(folder).resolve()
        (scratch / "tmp").mkdir()
        environment = {**os.environ, "TMPDIR": str(scratch / "tmp"), "OMP_NUM_THREADS": "1", "PYTHONFAULTHANDLER": "1"}
        environment["TORCHINDUCTOR_CACHE_DIR"] = str(scratch)  # Or torch leaves an empty folder of its own there.
        command = [sys.executable, SCRIPTS / "kill_nursery.py"]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        ) as nursery:
            bench = Bench(CASES[name], scratch, server, nursery)
            totals = trials(name, bench, times, seed)
    figures = ", ".join(f"{totals[what]} {what}" for what in (*SIGNALS, "ended as usual", "failed"))
    print(f"{name}: {figures} ({bench.calm['seconds']:.2f} s a run, {time.monotonic() - began:.0f} s)", flush=True)
    return totals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=50, help="Kills of each command, and as many Ctrl-Cs.")
    parser.add_argument("--only", action="append", choices=list(CASES), metavar="NAME", help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2, help="Commands at a time.")
    given = parser.parse_args()
    with ThreadPoolExecutor(given.jobs) as pool:
        totals = sum(pool.map(lambda name: check(name, given.times, given.seed), given.only or CASES), Counter())
    print(f"In all: {totals['kills']} kills and {totals['Ctrl-C']} Ctrl-Cs, of which {totals['failed']} failed.")
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
