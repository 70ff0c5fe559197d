"""Whether a calibrated outcome is right as often as its `probability` says."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from consensus.experiments.summary import Row, grouped
from consensus.report import Block, Heading, Table, rate

BINS = 10


def calibration_error(decided: Sequence[tuple[float, bool]]) -> float:
    """Each is a probability, and whether the value was right."""
    surplus: defaultdict[int, float] = defaultdict(float)
    for probability, is_right in decided:
        surplus[min(int(probability * BINS), BINS - 1)] += probability - (1 if is_right else 0)
    return sum(map(abs, surplus.values())) / len(decided)


def findings(rows: Sequence[Row]) -> list[Block | str]:
    lines = []
    for (name, method), folds in grouped((row for row in rows if row.get("probabilities")), ["set", "method"]).items():
        decided = [pair for row in folds for pair in row["probabilities"]]
        right = rate(len([pair for pair in decided if pair[1]]), len(decided))
        promised = fmean(probability for probability, _ in decided)
        lines.append([name, method, f"{promised:.1%}", right, f"{calibration_error(decided):.3f}"])
    columns = ["set", "method", "mean probability", "right", "calibration error"]
    caption = f"Of the decided questions. The error is the mean gap between the two, over {BINS} bins of probability."
    return [Heading("Probability"), Table(columns, lines, caption)] if lines else []
