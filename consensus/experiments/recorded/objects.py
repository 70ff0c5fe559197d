"""`Fields` on the objects that real models extracted, scored fact by fact."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from consensus.answers.canonical import canonical
from consensus.council.council import Council
from consensus.experiments.recorded.recordings import ALONE, Recorded, Recording, reciters
from consensus.experiments.summary import Mean, Pooled, Row, grouped_by
from consensus.faults.injectors.answers import changed
from consensus.outcome import Decided, Outcome
from consensus.protocols.fields import Fields
from consensus.report import Block, Heading, Interval, Plot, Series, Table, mean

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

_WORD = re.compile(r"[^\W_]+")  # A run of letters and digits: "A-12_b" has three.

Facts = Counter[tuple[str, str]]


@dataclass(frozen=True)
class _MeanOfLists(Mean):
    def of(self, rows: Sequence[Row]) -> Interval:
        return mean((share for row in rows for share in row.get(self.field, ())), percent=True)


_PRECISION = Pooled("precision", "right_facts", "facts")
_RECALL = _MeanOfLists("recall")
MEASURES = (_PRECISION, _RECALL)


def facts(data: Any) -> Facts:
    return Counter(_facts(data, ""))


def _facts(data: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(data, dict):
        for name, item in data.items():
            yield from _facts(item, f"{path}.{name}")
    elif isinstance(data, list):
        for item in data:
            yield from _facts(item, f"{path}.*")
    elif isinstance(data, str):
        words = _WORD.findall(data.lower())
        if words:
            yield path, " ".join(words)
    elif data is not None:
        yield path, canonical(data)


def conditions(recording: Recording) -> list[tuple[int, str]]:
    seats = recording.seats[:SEATS]
    singles = [ALONE + seat for seat in seats]
    found = [(0, method) for method in (*singles, WHOLE, FIELDS)]
    if len(seats) == SEATS:
        found += [(0, STRICT), (LIARS, INVENT), (LIARS, COPY)]
    return found


async def run(recording: Recording, questions: Sequence[Recorded], method: str) -> Row:
    seats = [method.removeprefix(ALONE)] if method.startswith(ALONE) else recording.seats[:SEATS]
    counts = Counter[str]()
    recall = []
    for question in questions:
        gold = facts(json.loads(question.gold))
        try:
            Fields(question.schema)
        except ValueError:
            scored = {"refused": 1}
        else:
            scored = await _score(question, gold, seats, method)
        counts.update(scored)
        if gold:
            recall.append(scored.get("right_facts", 0) / gold.total())
    return {**counts, "questions": len(questions), "calls": counts["calls"] / len(questions), "recall": recall}


async def _score(question: Recorded, gold: Facts, seats: list[str], method: str) -> dict[str, int]:
    has_liars = method in (INVENT, COPY)
    honest = []
    lies = {}
    if has_liars:
        for seat in seats[:-LIARS]:
            alone = await _decide(question, [seat], FIELDS)
            honest.append(alone.partial)
        lies = dict.fromkeys(seats[-LIARS:], json.dumps(_lie(method, honest, gold)))
    outcome = await _decide(question, seats, method, lies)
    found = facts(outcome.value if isinstance(outcome, Decided) else outcome.partial)
    invented = set(found).difference(*map(facts, honest)) if has_liars else set()
    return {
        "right": int(outcome.decided and found == gold),
        "decided": int(outcome.decided),
        "wrong": int(outcome.decided and found != gold),
        "facts": found.total(),
        "right_facts": (found & gold).total(),
        "calls": outcome.usage.calls,
        "invented": len(invented),
    }


async def _decide(question: Recorded, seats: list[str], method: str, lies: Any = None) -> Outcome[Any]:
    answer = question.schema if method == WHOLE else Fields(question.schema)
    council = Council(reciters(seats), answer=answer, quorum=4 if method == STRICT else None, rounds=1, retries=0)
    return await council.decide(**question.arguments(lies or {}))


def _lie(method: str, honest: Sequence[Any], gold: Facts) -> Any:
    written = [data for data in honest if data is not None] or [None]
    if method == INVENT:
        return changed(written[0])
    return max(written, key=lambda data: (facts(data) - gold).total())


def findings(rows: Sequence[Row]) -> list[Block | str]:
    blocks: list[Block | str] = []
    for name, own in grouped_by(rows, "set").items():
        blocks += [Heading(f"Objects: {name}"), *_precision_against_recall(name, own), *_what_liars_do(own)]
    return blocks


def _precision_against_recall(name: str, rows: Sequence[Row]) -> list[Block | str]:
    folds = grouped_by(rows, "method")
    precision = {method: _PRECISION.of(own) for method, own in folds.items()}
    recall = {method: _RECALL.of(own).value for method, own in folds.items()}
    singles = [method for method in folds if method.startswith(ALONE)]
    best = max(singles, key=lambda method: recall[method] * precision[method].value)
    blocks: list[Block | str] = [f"The best single model, with hindsight, is {best.removeprefix(ALONE)}."]
    if refused := _total("refused", folds[best]):
        blocks.append(f"Schemas that cannot be used, and that count as a miss for every method: {refused:,}.")
    shown = [method for method in folds if method == best or method not in singles]
    series = [Series(method, [(recall[method] * 100, precision[method])], "scatter") for method in shown]
    title = f"Precision against recall: {name}"
    return [*blocks, Plot(title, series, x="recall, in percent", y="precision", percent=True)]


def _what_liars_do(rows: Sequence[Row]) -> list[Block]:
    attacked = grouped_by((row for row in rows if row["colluders"]), "method")
    if not attacked:
        return []
    lines = [[method, _total("facts", folds), _total("invented", folds)] for method, folds in attacked.items()]
    return [Table(["method", "facts", "of which no honest seat wrote"], lines, "What two liars do.")]


def _total(field: str, rows: Sequence[Row]) -> int:
    return sum(row.get(field, 0) for row in rows)
