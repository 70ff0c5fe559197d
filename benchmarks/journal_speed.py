"""How long a batch of instant seats takes with a journal, against another checkout of this project.

python benchmarks/journal_speed.py CHECKOUT    exits with 1 if the median pair is over a third slower here
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parents[1]
LABELS = ["refund", "deny", "escalate"]
MOST_RATIO = 4 / 3


async def seat(request):
    return f'{{"reason": "The policy says so.", "answer": "{LABELS[int(request.id) % 3]}"}}'


def question(number: int) -> str:
    return f"Ticket {number}. " + "The parcel came late, and the box was open. " * 5


def command(folder: Path, rows: int) -> float:
    """The real command. Only the seats' agents are replaced."""
    from consensus.adapters.config.seats import SeatConfig
    from consensus.cli import batch  # noqa: F401 (imports are not timed)
    from consensus.cli.main import app

    SeatConfig.agent = lambda *_, **__: seat
    (folder / "in.csv").write_text("id,text\n" + "".join(f'{n},"{question(n)}"\n' for n in range(rows)))
    files = [f"{folder}/in.csv", "--column", "text", "--id-column", "id", "--out", f"{folder}/out.csv"]
    seats = ["--model", "scripted", "--seats", "5", "--options", ",".join(LABELS), "--budget-calls", "100000000"]
    began = time.perf_counter()
    if app(["batch", *files, *seats], standalone_mode=False):
        raise SystemExit("The batch failed.")
    return time.perf_counter() - began


def decide_many(folder: Path, rows: int) -> float:
    from consensus import Choice, Council

    async def run() -> int:
        council = Council([seat] * 5, answer=Choice(LABELS), journal=folder / "journal.db")
        items = ({"question": question(number), "id": number} for number in range(rows))
        return sum([outcome.decided async for outcome in council.decide_many(items)])

    began = time.perf_counter()
    if asyncio.run(run()) != rows:
        raise SystemExit("Some rows were not decided.")
    return time.perf_counter() - began


WAYS = {"batch": command, "decide_many": decide_many}


def timed(checkout: Path, way: str, given: argparse.Namespace) -> float:
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        child = [sys.executable, __file__, checkout, "--child", way, "--folder", folder, "--rows", str(given.rows)]
        environment = {**os.environ, "PYTHONPATH": str(checkout)}
        return float(subprocess.check_output(child, env=environment, text=True).splitlines()[-1])


def compare(way: str, given: argparse.Namespace) -> bool:
    ours, theirs = [], []
    for pair in range(given.pairs):
        runs = [(ours, HERE), (theirs, given.checkout.resolve())]
        for times, checkout in reversed(runs) if pair % 2 else runs:
            times.append(timed(checkout, way, given))
    ratios = sorted(here / there for here, there in zip(ours, theirs, strict=True))
    print(
        f"{way}: {given.rows / statistics.median(ours):,.0f} rows a second here, "
        f"{given.rows / statistics.median(theirs):,.0f} there. "
        f"Time here over time there: median {statistics.median(ratios):.2f}, from {ratios[0]:.2f} to {ratios[-1]:.2f}"
    )
    return statistics.median(ratios) <= MOST_RATIO


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--pairs", type=int, default=9)
    parser.add_argument("--folder", type=Path, default=HERE, help="for the journals; it must be on a real disk")
    parser.add_argument("--child", choices=WAYS, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if not given.child:
        met = [compare(way, given) for way in WAYS]
        sys.exit(0 if all(met) else 1)
    import consensus

    if not Path(consensus.__file__).is_relative_to(given.checkout):
        raise SystemExit(f"{given.checkout} is not a checkout of this project.")
    print(WAYS[given.child](given.folder, given.rows))


if __name__ == "__main__":
    main()
