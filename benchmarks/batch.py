"""`consensus batch` on a long file, with five instant scripted seats and the journal on.

python benchmarks/batch.py size     rows a second and peak memory, at 10,000 and 100,000 rows
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LABELS = ["refund", "deny", "escalate"]


def child(folder: Path) -> None:
    """The real command. Only the seats' agents are replaced."""
    from consensus.adapters.config.seats import SeatConfig
    from consensus.cli.main import app

    async def agent(request):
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


def start(folder: Path) -> subprocess.Popen:
    quiet = subprocess.DEVNULL
    return subprocess.Popen([sys.executable, __file__, "size", "--child", folder], stdout=quiet, stderr=quiet)


def size(scratch: Path, rows: int) -> bool:
    peaks = []
    for count in (rows // 10, rows):
        folder = prepared(scratch / str(count), count)
        began = time.monotonic()
        _, _, usage = os.wait4(start(folder).pid, 0)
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["size"])
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.child:
        child(given.child)
    with tempfile.TemporaryDirectory() as scratch:
        met = size(Path(scratch), given.rows)
    sys.exit(0 if met else 1)
