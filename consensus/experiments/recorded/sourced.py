"""The recorded objects again, with each document's page as the decision's source."""

import json
import random
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from consensus.experiments.recorded import objects
from consensus.experiments.recorded.confidence import CHECKED_SHARE, ScoredFact, corrected, marked
from consensus.experiments.recorded.facts import Extraction, Facts, facts, facts_with_paths, row_of
from consensus.experiments.recorded.objects import LIARS, SEATS
from consensus.experiments.recorded.recordings import Recorded, Recording
from consensus.experiments.summary import Row
from consensus.outcome import Outcome

FEW_SEATS = 3
CHECKED = "alone, in the source: "  # Begins the name of a method that has one seat.
PARTIAL = "partial"
SUGGESTED = "suggested"
FEW = f"suggested, {FEW_SEATS} seats"
CORRECTED = f"suggested, a person checks {CHECKED_SHARE:.0%}"
QUOTED_PARTIAL = "partial, liars quote"
QUOTED_SUGGESTED = "suggested, liars quote"
_WITH_LIARS = (QUOTED_PARTIAL, QUOTED_SUGGESTED)

INTRODUCTION = (
    f'The methods "{PARTIAL}" and "{SUGGESTED}" score those parts of an outcome whose source is the page. '
    "A seat that is alone and in the source keeps only the values that the same lookup finds, and those that it does "
    "not look up. Liars that quote are scripted. They take the first seat's object, and both put the same words or "
    "number from a random part of the page in the place of each text and number.",
    f"The person is scripted from the gold objects, and so is an upper bound. Of a fold's suggested facts, they check "
    f"the least confident {CHECKED_SHARE:.0%}. They replace a wrong one by a missing gold fact of the same path, or "
    "else delete it. They fill in nothing that was left empty.",
)

_DIGITS = re.compile(r"[0-9]{1,15}")


def conditions(recording: Recording) -> list[tuple[int, str]]:
    seats = recording.seats[:SEATS]
    methods = [*(CHECKED + seat for seat in seats), PARTIAL, SUGGESTED]
    if len(seats) > FEW_SEATS:
        methods.append(FEW)
    found = [(0, method) for method in (*methods, CORRECTED)]
    if len(seats) == SEATS:
        found += [(LIARS, method) for method in _WITH_LIARS]
    return found


def uses_pages(method: str) -> bool:
    return method.startswith(CHECKED) or method in (PARTIAL, SUGGESTED, FEW, CORRECTED, *_WITH_LIARS)


async def run(recording: Recording, questions: Sequence[Recorded], method: str, pages: Mapping[str, str]) -> Row:
    seats = _seats(recording, method)
    extractions = []
    cells = []
    for question in questions:
        extraction, own_cells = await _extract(question, seats, method, pages.get(question.id))
        extractions.append(extraction)
        cells.append(own_cells)
    if method == CORRECTED:
        extractions = corrected(extractions, cells)
    row = {**row_of(extractions), "without_a_page": len([one for one in questions if one.id not in pages])}
    if method == SUGGESTED:
        row["cells"] = [(cell.confidence, cell.is_right) for own_cells in cells for cell in own_cells]
    return row


def _seats(recording: Recording, method: str) -> list[str]:
    if method.startswith(CHECKED):
        return [method.removeprefix(CHECKED)]
    return recording.seats[: FEW_SEATS if method == FEW else SEATS]


async def _extract(
    question: Recorded, seats: list[str], method: str, page: str | None
) -> tuple[Extraction, list[ScoredFact]]:
    gold = facts(json.loads(question.gold))
    if not objects.has_a_usable_schema(question):
        return Extraction(gold, is_refused=True), []
    honest = []
    lies = {}
    if method in _WITH_LIARS:
        honest = await objects.honest_objects(question, seats)
        lie = misquoted(honest[0], page or "", random.Random(question.id))
        lies = objects.told_by_liars(lie, seats)
    outcome = await objects.decide(question, seats, lies=lies, page=page)
    found = _kept(outcome, method)
    invented = objects.count_invented(found, honest) if lies else 0
    return Extraction(gold, found, outcome.decided, outcome.usage.calls, invented), marked(outcome, gold)


def _kept(outcome: Outcome[Any], method: str) -> Facts:
    if method.startswith(CHECKED):
        unfound = {path for path, evidence in outcome.evidence.items() if evidence is None}
        return Counter(fact for fact, paths in facts_with_paths(outcome.partial) if unfound.isdisjoint(paths))
    if method in (PARTIAL, QUOTED_PARTIAL):
        return facts(outcome.partial)
    return facts(outcome.suggested)


def misquoted(data: Any, page: str, rng: random.Random) -> Any:
    """JSON data of the same shape, whose texts and numbers come from anywhere on the page, if it has any."""
    words = page.split()
    numbers = _DIGITS.findall(page)

    def swapped(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: swapped(item) for name, item in value.items()}
        if isinstance(value, list):
            return [swapped(item) for item in value]
        if isinstance(value, str) and words:
            length = min(len(value.split()), len(words))
            start = rng.randint(0, len(words) - length)
            return " ".join(words[start : start + length])
        if type(value) in (int, float) and numbers:
            return int(rng.choice(numbers))
        return value

    return swapped(data)
