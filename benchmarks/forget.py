"""`consensus forget` on a large journal, beside a service that makes 20 decisions a second with a short deadline.

python benchmarks/forget.py    exits with 1 if the command or a live decision fails, or erased text is left
"""

import argparse
import asyncio
import mmap
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from consensus import Choice, Council, JournalError

RATE = 20
LABELS = ["refund", "deny", "escalate"]
QUESTION = "Ticket MARK. " + "The parcel came late, and the box was open. " * 5
# By what is erased: the flags, and text that must be gone.
ERASURES = {"one": (["--id", "the-first"], b"old-7."), "all": (["--older-than", "1d"], b"Ticket old-")}


async def seat(request):
    return '{"reason": "The policy says so.", "answer": "refund"}'


def fill(journal: Path, decisions: int) -> None:
    """Copies of one real decision, a week old. Their ids are random, which is the slow case."""
    Council([seat] * 5, answer=Choice(LABELS), journal=journal).decide_sync(QUESTION, id="model")
    copies = {
        "decisions": "generation, at - 604800, seed, replace(setup, 'MARK', 'old-' || number), limits",
        "events": "generation, position, at - 604800, kind, data, raw",
        "outcomes": "generation, at - 604800, verdict",
    }
    with closing(sqlite3.connect(journal)) as db, db:
        db.executescript("PRAGMA cache_size = -200000; CREATE TEMP TABLE ids (number INTEGER PRIMARY KEY, name)")
        db.executemany("INSERT INTO ids VALUES (?, hex(randomblob(16)))", ((n,) for n in range(decisions)))
        db.execute("UPDATE ids SET name = 'the-first' WHERE number = 7")
        for table, rest in copies.items():
            db.execute(f"INSERT INTO {table} SELECT name, {rest} FROM ids CROSS JOIN {table} WHERE id = 'model'")


async def serve_beside(journal: Path, flags: list[str], deadline: float) -> tuple[int, list[float], int]:
    """The command's exit code, how long each live decision took, and how many failed."""
    council = Council([seat] * 5, answer=Choice(LABELS), journal=journal, deadline=deadline)
    await council.decide("A first decision imports much.")
    times = []

    async def decide(due: float) -> bool:
        try:
            return (await council.decide("A live question.", id=f"live {due}")).decided
        except JournalError:
            return False
        finally:
            times.append(time.monotonic() - due)

    command = subprocess.Popen([sys.executable, "-m", "consensus.cli", "forget", journal, *flags])
    tasks, due = [], time.monotonic()
    while command.poll() is None:
        tasks.append(asyncio.create_task(decide(due)))
        due += 1 / RATE
        await asyncio.sleep(due - time.monotonic())
    failures = (await asyncio.gather(*tasks)).count(False)
    return command.returncode, sorted(times), failures


def holds(file: Path, text: bytes) -> bool:
    with file.open("rb") as opened:
        return file.stat().st_size > 0 and mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ).find(text) >= 0


def measure(journal: Path, flags: list[str], text: bytes, deadline: float) -> bool:
    size, began = journal.stat().st_size, time.monotonic()
    code, times, failures = asyncio.run(serve_beside(journal, flags, deadline))
    took = time.monotonic() - began
    is_left = any(holds(file, text) for file in journal.parent.iterdir())
    print(
        f"forget {' '.join(flags)}: exit {code} after {took:.0f} s, {size / 1e6:.0f} MB to "
        f"{journal.stat().st_size / 1e6:.0f} MB, text left: {is_left}. {failures} of {len(times):,} live decisions "
        f"failed; the median took {times[len(times) // 2] * 1000:.0f} ms and the longest {times[-1] * 1000:.0f} ms"
    )
    return not (code or failures or is_left)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--decisions", type=int, default=200_000)
    parser.add_argument("--deadline", type=float, default=1.0, help="of each live decision, in seconds")
    parser.add_argument("--folder", type=Path, default=Path(), help="for the journal; it must be on a real disk")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        journal = Path(folder) / "journal.db"
        fill(journal, given.decisions)
        met = [measure(journal, flags, text, given.deadline) for flags, text in ERASURES.values()]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
