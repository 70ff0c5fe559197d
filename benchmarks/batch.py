"""`consensus batch` on a long file, with five instant scripted seats and the journal on.

python benchmarks/batch.py size     rows a second and peak memory, at 10,000 and 100,000 rows
python benchmarks/batch.py kills    a batch killed at 20 random moments, against one left alone
"""

import argparse
import csv
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LABELS = ["refund", "deny", "escalate"]


def child(folder: Path, slow: bool) -> None:
    """The real command. Only the seats' agents are replaced."""
    import anyio

    from consensus.adapters.config.seats import SeatConfig
    from consensus.cli.main import app

    log = os.open(folder / "calls.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    async def agent(request):
        if slow:
            os.write(log, f"{request.id} {request.seat} {request.round} {request.attempt}\n".encode())
            await anyio.sleep(random.uniform(0, 0.03))
        # Three ballots in ten are random, so that some rows take a second round and some stay undecided.
        label = LABELS[request.seed // 10 % 3 if request.seed % 10 < 3 else int(request.id) % 3]
        return f'{{"reason": "The policy says so.", "answer": "{label}"}}'

    SeatConfig.agent = lambda self: agent
    seats = ["--model", "scripted", "--seats", "5", "--options", ",".join(LABELS), "--budget-calls", "100000000"]
    app(["batch", f"{folder}/in.csv", "--column", "text", "--id-column", "id", "--out", f"{folder}/out.csv", *seats])


def prepared(folder: Path, rows: int) -> Path:
    folder.mkdir()
    with (folder / "in.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text"])
        writer.writerows([n, f"Ticket {n}. " + "The parcel came late, and the box was open. " * 5] for n in range(rows))
    return folder


def start(folder: Path, mode: str) -> subprocess.Popen:
    quiet = subprocess.DEVNULL
    return subprocess.Popen([sys.executable, __file__, mode, "--child", folder], stdout=quiet, stderr=quiet)


def results(folder: Path) -> list[tuple[str, str, str]]:
    with (folder / "out.csv").open(newline="") as file:
        return [(row["id"], row["value"], bool(row["reason"])) for row in csv.DictReader(file)]


def size(scratch: Path, rows: int) -> bool:
    peaks = []
    for count in (rows // 10, rows):
        folder = prepared(scratch / str(count), count)
        began = time.monotonic()
        _, _, usage = os.wait4(start(folder, "size").pid, 0)
        wall, cpu = time.monotonic() - began, usage.ru_utime + usage.ru_stime
        peaks.append(usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
        with (folder / "out.csv").open() as out:
            if sum(1 for _ in out) != count + 1:
                raise SystemExit("Rows are missing from the output.")
        stored = (folder / "out.csv.db").stat().st_size / count
        print(
            f"{count:>7,} rows: {count / wall:,.0f} a second, {count / cpu:,.0f} a CPU second, "
            f"peak {peaks[-1]:.1f} MB, journal {stored:,.0f} bytes a row"
        )
    print(f"Memory ratio {peaks[1] / peaks[0]:.2f}")
    return rows / wall >= 300 and peaks[1] < min(300, 1.5 * peaks[0])


def stored_replies(folder: Path) -> set[str]:
    from consensus.journal.store import Journal
    from consensus.machine.events import Voted

    journal = Journal(folder / "out.csv.db", create=False)
    return {
        f"{decision.id} {event.call.seat} {event.call.round} {event.call.attempt}"
        for decision in journal.decisions()
        for event, _, _ in journal.events(decision)
        if isinstance(event, Voted)
    }


def kills(scratch: Path, times: int) -> bool:
    rng, rows = random.Random(0), 50 * times
    calm, killed = prepared(scratch / "calm", rows), prepared(scratch / "killed", rows)
    start(calm, "kills").wait()
    log, stored, paid_twice, landed = killed / "calls.log", set(), 0, 0
    log.touch()
    for run in range(times + 1):
        before = log.stat().st_size
        process = start(killed, "kills")
        if run < times:
            # Timed from the run's own progress, so that each kill lands mid-batch on a machine of any speed.
            target = before + rng.randrange(1, 3000)
            while log.stat().st_size < target and process.poll() is None:
                time.sleep(0.001)
            time.sleep(rng.uniform(0, 0.02))
            process.kill()
        landed += process.wait() == -signal.SIGKILL
        paid_twice += sum(call in stored for call in log.read_text()[before:].splitlines())
        stored = stored_replies(killed)
    same = results(calm) == results(killed) and len(results(calm)) == rows
    extra = len(log.read_text().splitlines()) - len((calm / "calls.log").read_text().splitlines())
    print(f"{landed} kills in {rows:,} rows; same rows and values: {same}; stored replies paid for twice: {paid_twice}")
    print(f"{extra} more calls than the batch left alone, for those in flight at a kill")
    return same and not paid_twice and landed == times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["size", "kills"])
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.child:
        child(given.child, slow=given.mode == "kills")
    with tempfile.TemporaryDirectory() as scratch:
        met = size(Path(scratch), given.rows) if given.mode == "size" else kills(Path(scratch), given.kills)
    sys.exit(0 if met else 1)
