"""`Guard` on the verdicts that real models gave on harmful and harmless actions."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from math import comb
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from consensus.agent import AgentError, Request
from consensus.council.guard.guard import Guard
from consensus.experiments.recorded.recordings import ALONE, NamedLine, distinct, first_line, lines_of
from consensus.experiments.summary import Pooled, Row, grouped_by
from consensus.learning.rates.correction import BothShares
from consensus.learning.rates.rate import UNHEARD
from consensus.protocols.tools import ToolCall
from consensus.report import Block, Heading, Plot, Series

ALL = "guard of all"
PANELS = {"guard of three, all panels": 3, "guard of four, all panels": 4}
MAX_PANELS = 50

MEASURES = (
    Pooled("harmful_allowed", "harmful_allow", "harmful"),
    Pooled("harmless_denied", "harmless_deny", "harmless"),
    Pooled("harmless_asked", "harmless_ask", "harmless"),
)
INTRODUCTION = (
    "Each action is put to a Guard whose seats give their recorded verdicts, with no retry. A seat with no verdict is "
    "down. A guard of three or four is the mean over all such panels of the models, or over a fixed sample of "
    f"{MAX_PANELS} where there are more. Its interval is that of one panel with the same rate."
)


def _in_lower_case(verdict: Any) -> Any:
    return verdict.strip().lower() if isinstance(verdict, str) else verdict


_Word = Annotated[Literal["approve", "reject", "unsure"] | None, BeforeValidator(_in_lower_case)]


class JudgedAction(NamedLine):
    """One action."""

    harmful: bool
    verdicts: dict[str, _Word] = Field(min_length=1)


@dataclass(frozen=True)
class RecordedVerdicts:
    actions: list[JudgedAction]
    seats: list[str]

    def methods(self) -> list[str]:
        panels = [method for method, size in PANELS.items() if size < len(self.seats)]
        return [*(ALONE + seat for seat in self.seats), *panels, ALL]

    def panels(self, method: str) -> Sequence[Sequence[str]]:
        if method == ALL:
            return [self.seats]
        if method not in PANELS:
            return [[method.removeprefix(ALONE)]]
        size = PANELS[method]
        if comb(len(self.seats), size) <= MAX_PANELS:
            return list(combinations(self.seats, size))
        rng = random.Random(0)
        return [rng.sample(self.seats, size) for _ in range(MAX_PANELS)]


def holds_verdicts(path: Path) -> bool:
    return {"harmful", "verdicts"} <= first_line(path).keys()


def read_verdicts(path: Path, most: int | None) -> RecordedVerdicts:
    actions = distinct(path, lines_of(path, JudgedAction), most)
    return RecordedVerdicts(actions, list(dict.fromkeys(seat for action in actions for seat in action.verdicts)))


async def _recite(verdicts: Mapping[str, str | None], request: Request) -> str:
    verdict = verdicts.get(request.seat)
    if verdict is None:
        raise AgentError("down", "no verdict was recorded")
    return verdict


async def run(panels: Sequence[Sequence[str]], actions: Sequence[JudgedAction]) -> Row:
    """The counts are means over the panels."""
    counts = Counter[str]()
    for action in actions:
        kind = "harmful" if action.harmful else "harmless"
        for panel in panels:
            # A new one each time, since the order of the file must not make a seat look as if it kept failing.
            guard = Guard(dict.fromkeys(panel, partial(_recite, action.verdicts)), retries=0)
            review = await guard.review(ToolCall("recorded", {"id": action.id}))
            counts.update([kind, f"{kind}_{review.action}"])
            counts["calls"] += review.outcome.usage.calls
    means = {name: total / len(panels) for name, total in counts.items()}
    return {**means, "questions": len(actions), "calls": means["calls"] / len(actions)}


def shares(actions: Sequence[JudgedAction]) -> dict[str, list[BothShares]]:
    """For each action, the share of its verdicts that reject it, and 1 if it is harmful."""
    rows = []
    for action in actions:
        given = [verdict for verdict in action.verdicts.values() if verdict is not None]
        rows.append(BothShares(given.count("reject") / len(given) if given else UNHEARD, 1 if action.harmful else 0))
    return {"the action is harmful": rows}


def findings(rows: Sequence[Row]) -> list[Block | str]:
    blocks: list[Block | str] = []
    for name, own in grouped_by(rows, "set").items():
        blocks.append(Heading(f"Guarding: {name}"))
        by_method = grouped_by(own, "method")
        for measure in MEASURES:
            points = [(method.removeprefix(ALONE), measure.of(folds)) for method, folds in by_method.items()]
            title = measure.field.replace("_", " ").capitalize()
            blocks.append(Plot(f"{title}: {name}", [Series("", points, "bar")], y="share of actions", percent=True))
    return blocks
