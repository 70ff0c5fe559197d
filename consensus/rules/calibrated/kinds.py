"""The kinds of answer on which labels can teach whom to trust."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

OF_SCORES = "scores: "  # Begins a profile's `answer` where its seats were near or far, and not right or wrong.

NOT_TAUGHT = (
    "Calibration weighs sealed ballots against a label, so it serves no Text, no protocol, and no Fields without a "
    "median. Use labels, a bool, a number, a string or an object with the plain vote, or else a Ranking, an Estimate "
    "or Fields with 'median' scores."
)


class Kind(Enum):
    EXACT = auto()
    RANKING = auto()
    SCORES = auto()


def kind_taught(protocol: str, described: Mapping[str, Any], *, is_estimate: bool) -> Kind | None:
    """`described` is the answer, as its reader describes it."""
    if protocol == "vote":
        return Kind.SCORES if is_estimate else Kind.EXACT
    if protocol == "fields" and "median" in described["treatments"].values():
        return Kind.SCORES
    return Kind.RANKING if protocol == "ranking" else None
