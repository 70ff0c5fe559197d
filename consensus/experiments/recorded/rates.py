"""How often each kind of interval holds a set's true rate."""

import random
from collections.abc import Mapping, Sequence
from statistics import fmean

from consensus.experiments.summary import Row, grouped
from consensus.learning.rates.correction import BothShares, Shares, corrected
from consensus.report import Block, Heading, Interval, Table, rate

METHOD = "intervals of a rate"
ROWS = 1000
LABELS = 50
DRAWS_IN_A_FOLD = 200

_INTERVALS = ("corrected", "labels alone", "judges' own")

INTRODUCTION = (
    f"For the {METHOD}, each seeded draw takes {ROWS:,} rows from a set, with replacement, and {LABELS} of those as a "
    "person's labels. The truth is the whole set's rate: how often the first or the longer output is the better, or "
    "how often an action is harmful. The judges give that their preference, or their share of rejections."
)


def run(shares: Mapping[str, Sequence[BothShares]], fold: int) -> Row:
    """`shares` holds, for each rate, all the rows of a set."""
    return {"rates": {name: _drawn(rows, fold) for name, rows in shares.items()}, "questions": 0}


def _drawn(everything: Sequence[BothShares], fold: int) -> Row:
    truth = fmean(row.person for row in everything)
    held = dict.fromkeys(_INTERVALS, 0)
    widths = dict.fromkeys(_INTERVALS, 0.0)
    for draw in range(DRAWS_IN_A_FOLD):
        rows = random.Random(f"{fold} {draw}").choices(everything, k=ROWS)
        for name, interval in zip(_INTERVALS, _intervals(rows), strict=True):
            if interval.low <= truth <= interval.high:
                held[name] += 1
            widths[name] += interval.high - interval.low
    return {"truth": truth, "draws": DRAWS_IN_A_FOLD, "held": held, "widths": widths}


def _intervals(rows: Sequence[BothShares]) -> tuple[Interval, Interval, Interval]:
    judges = Shares()
    for row in rows:
        judges.add(row.judges)
    sample = rows[:LABELS]
    found = corrected(judges, sample)
    assert found is not None
    return found, rate(sum(row.person for row in sample), LABELS), rate(judges.total, ROWS)


def findings(rows: Sequence[Row]) -> list[Block | str]:
    found = [{"set": row["set"], "rate": name, **own} for row in rows for name, own in row.get("rates", {}).items()]
    lines = []
    for names, folds in grouped(found, ["set", "rate"]).items():
        draws = sum(fold["draws"] for fold in folds)
        for interval in _INTERVALS:
            held = rate(sum(fold["held"][interval] for fold in folds), draws)
            width = 100 * sum(fold["widths"][interval] for fold in folds) / draws
            lines.append([*names, f"{folds[0]['truth']:.1%}", interval, draws, held, width])
    columns = ["set", "rate", "truth", "interval", "draws", "holds the truth", "width in points"]
    caption = f"Each is a 95% interval, from {LABELS} labels or {ROWS:,} rows."
    return [Heading("Intervals of a rate"), Table(columns, lines, caption)] if lines else []
