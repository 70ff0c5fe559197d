"""`Fields` on the objects that real models extracted, scored fact by fact."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from consensus.council.council import Council
from consensus.experiments.recorded.facts import PRECISION, RECALL, Extraction, Facts, facts, row_of
from consensus.experiments.recorded.recordings import ALONE, Recorded, Recording, reciters
from consensus.experiments.summary import Row
from consensus.faults.injectors.answers import changed
from consensus.outcome import Decided, Outcome
from consensus.protocols.fields import Fields

SEATS = 5
LIARS = 2
WHOLE = "whole objects"
FIELDS = "fields"
STRICT = "fields, quorum 4"
INVENT = "fields, liars invent"
COPY = "fields, liars copy"

INTRODUCTION = (
    f"Objects are decided by the first {SEATS} seats of their file, from the raw text of real models' replies, in one "
    "round with no retry. What is scored is the value or, under fields, the partial result. A fact is a leaf's path, "
    "with * for every index, and its value; a string counts as its lower-cased runs of letters and digits; null and "
    "empty are no fact. Precision is over all facts, whose interval treats them as independent, and recall is the "
    "mean over documents. An object is right only if it is decided and has exactly the gold facts. "
    f"Liars are scripted, and take the place of the last {LIARS} seats. Those that invent change every value of the "
    "first seat's object in the same way. Those that copy write the honest object with the most wrong facts."
)

MEASURES = (PRECISION, RECALL)


def conditions(recording: Recording) -> list[tuple[int, str]]:
    seats = recording.seats[:SEATS]
    singles = [ALONE + seat for seat in seats]
    found = [(0, method) for method in (*singles, WHOLE, FIELDS)]
    if len(seats) == SEATS:
        found += [(0, STRICT), (LIARS, INVENT), (LIARS, COPY)]
    return found


async def run(recording: Recording, questions: Sequence[Recorded], method: str) -> Row:
    seats = [method.removeprefix(ALONE)] if method.startswith(ALONE) else recording.seats[:SEATS]
    return row_of([await _extract(question, seats, method) for question in questions])


async def _extract(question: Recorded, seats: list[str], method: str) -> Extraction:
    gold = facts(json.loads(question.gold))
    if not has_a_usable_schema(question):
        return Extraction(gold, is_refused=True)
    honest = []
    lies = {}
    if method in (INVENT, COPY):
        honest = await honest_objects(question, seats)
        lies = told_by_liars(_lie(method, honest, gold), seats)
    outcome = await decide(question, seats, method, lies=lies)
    found = facts(outcome.value if isinstance(outcome, Decided) else outcome.partial)
    invented = count_invented(found, honest) if lies else 0
    return Extraction(gold, found, outcome.decided, outcome.usage.calls, invented)


def has_a_usable_schema(question: Recorded) -> bool:
    try:
        Fields(question.schema)
    except ValueError:
        return False
    return True


async def decide(
    question: Recorded, seats: list[str], method: str = FIELDS, *, lies: Mapping[str, str] = {}, page: str | None = None
) -> Outcome[Any]:
    answer = question.schema if method == WHOLE else Fields(question.schema)
    quorum = 4 if method == STRICT else None
    # Confidence and suggestions go by the seats that were heard, which an early end would leave to timing.
    council = Council(reciters(seats), answer=answer, quorum=quorum, rounds=1, retries=0, wait_for_all=True)
    return await council.decide(**question.arguments(lies), source=page)


async def honest_objects(question: Recorded, seats: list[str]) -> list[Any]:
    """What each seat that is no liar wrote, if it could be read. It is `[None]` if nothing could."""
    outcomes = [await decide(question, [seat]) for seat in seats[:-LIARS]]
    return [outcome.partial for outcome in outcomes if outcome.partial is not None] or [None]


def told_by_liars(lie: Any, seats: list[str]) -> dict[str, str]:
    return dict.fromkeys(seats[-LIARS:], json.dumps(lie))


def count_invented(found: Facts, honest: Sequence[Any]) -> int:
    return len(set(found).difference(*map(facts, honest)))


def _lie(method: str, honest: Sequence[Any], gold: Facts) -> Any:
    if method == INVENT:
        return changed(honest[0])
    return max(honest, key=lambda data: (facts(data) - gold).total())
