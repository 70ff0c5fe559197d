"""On recorded replies: what a few labels on contested questions give, and what prices can save."""

import random
from collections.abc import Mapping, Sequence
from statistics import fmean

from consensus.experiments.harness import Row, grouped
from consensus.experiments.summary import Pooled
from consensus.learning.advice.choices import ladder
from consensus.learning.calibration.fit import choices_on
from consensus.learning.calibration.weights import weights_from
from consensus.learning.sealed import SealedRound, is_contested, mean_prices
from consensus.machine.settings import Settings
from consensus.report import Block, Heading, Table

LABELS = 30
DRAWS = 100
FEW_LABELS = f"{LABELS} contested labels"
BY_COST = "calibrated, by cost"
LADDER = "ladder"

INTRODUCTION = (
    f"{FEW_LABELS}: weights are fitted on so many questions, drawn at random from the contested ones of the other "
    f"folds, and the figures are means over {DRAWS} seeded draws. With prices, a reply costs a token for every four "
    "characters, and its prompt 100 more. The ladder is the cheapest of up to four seats that is within a point of "
    "the best seat on the other folds."
)


def on_few_labels(seats: Sequence[str], others: Sequence[SealedRound], tested: Sequence[SealedRound], fold: int) -> Row:
    """No seat is asked again: the ballots are those that the council has heard already."""
    contested = [seen for seen in others if is_contested(seen.keys.values())]
    right, decided = [], []
    for draw in range(DRAWS):
        labelled = random.Random(f"{fold} {draw}").sample(contested, min(LABELS, len(contested)))
        weights = weights_from(seats, labelled)
        choices = choices_on(tested, weights, 0)
        right.append(sum(choice.right for choice in choices))
        decided.append(len(choices))
    wrong = fmean(decided) - fmean(right)
    return {"right": fmean(right), "decided": fmean(decided), "wrong": wrong, "questions": len(tested)}


def chosen_ladder(seats: Sequence[str], others: Sequence[SealedRound]) -> Settings:
    return ladder(seats, others, mean_prices(seats, others)).settings


def cost_findings(rows: Sequence[Row], best: str) -> list[Block | str]:
    by_method = grouped((row for row in rows if not row["colluders"] and row.get("dollars")), ["set", "method"])
    dollars: Mapping[tuple[str, ...], float] = {
        key: sum(row["dollars"] for row in folds) / sum(row["questions"] for row in folds)
        for key, folds in by_method.items()
    }
    lines = [
        [name, method, Pooled("accuracy", "right").of(folds), dollars[name, method] / dollars[name, best]]
        for (name, method), folds in by_method.items()
        if (name, best) in dollars
    ]
    caption = f"Cost is a multiple of the best single model's. Only '{BY_COST}' and the ladder are told the prices."
    return [Heading("Cost"), Table(["set", "method", "accuracy", "cost"], lines, caption)] if lines else []
