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
from consensus.experiments.summary import Mean, Pooled, Row, grouped
from consensus.faults.injectors.answers import changed
from consensus.outcome import Decided, Outcome
from consensus.protocols.fields import Fields
from consensus.report import Block, Heading, Interval, Plot, Series, Table, mean

SEATS, LIARS = 5, 2
WHOLE, FIELDS, STRICT = "whole objects", "fields", "fields, quorum 4"
INVENT, COPY = "fields, liars invent", "fields, liars copy"

INTRODUCTION = (
    f"Objects are decided by the first {SEATS} seats of their file, from the raw text of real models' replies, in one "
    "round with no retry. What is scored is the value or, under fields, the partial result. A fact is a leaf's path, "
    "with * for every index, and its value; a string counts as its lower-cased runs of letters and digits; null and "
    "empty are no fact. Precision is over all facts, whose interval treats them as independent, and recall is the "
    "mean over documents. An object is right only if it is decided and has exactly the gold facts. "
    f"Liars are scripted, and take the place of the last {LIARS} seats. Those that invent change every value of the "
    "first seat's object in the same way. Those that copy write the honest object with the most wrong facts."
)

Facts = Counter[tuple[str, str]]


@dataclass(frozen=True)
class _MeanOfLists(Mean):
    def of(self, rows: Sequence[Row]) -> Interval:
        return mean((share for row in rows for share in row.get(self.field, ())), percent=True)


MEASURES = (Pooled("precision", "right_facts", "facts"), _MeanOfLists("recall"))


def facts(data: Any) -> Facts:
    return Counter(_facts(data, ""))


def _facts(data: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(data, dict):
        for name, item in data.items():
            yield from _facts(item, f"{path}.{name}")
    elif isinstance(data, list):
        for item in data:
            yield from _facts(item, f"{path}.*")
    elif value := " ".join(re.findall(r"[^\W_]+", data.lower())) if isinstance(data, str) else None:
        yield path, value
    elif data is not None and not isinstance(data, str):
        yield path, canonical(data)


def conditions(recording: Recording) -> list[tuple[int, str]]:
    seats = recording.seats[:SEATS]
    honest = [(0, method) for method in (*(ALONE + seat for seat in seats), WHOLE, FIELDS)]
    return honest + [(0, STRICT), (LIARS, INVENT), (LIARS, COPY)] * (len(seats) == SEATS)


async def run(recording: Recording, questions: Sequence[Recorded], method: str) -> Row:
    seats = [method.removeprefix(ALONE)] if method.startswith(ALONE) else recording.seats[:SEATS]
    liars = seats[-LIARS:] if method in (INVENT, COPY) else []
    counts, recall = Counter[str](), []
    for question in questions:
        gold = facts(json.loads(question.gold))
        try:
            Fields(question.schema)
        except ValueError:
            counts.update(refused=1)
            recall += [0.0] * bool(gold)
            continue
        honest = [(await _decide(question, [seat], FIELDS)).partial for seat in seats[:-LIARS]] if liars else []
        lies = dict.fromkeys(liars, json.dumps(_lie(method, honest, gold))) if liars else {}
        outcome = await _decide(question, seats, method, lies)
        found = facts(outcome.value if isinstance(outcome, Decided) else outcome.partial)
        is_right = outcome.decided and found == gold
        counts.update(right=is_right, decided=outcome.decided, wrong=outcome.decided and not is_right)
        counts.update(facts=found.total(), right_facts=(found & gold).total(), calls=outcome.usage.calls)
        counts.update(invented=len(set(found).difference(*map(facts, honest))) if liars else 0)
        recall += [(found & gold).total() / gold.total()] if gold else []
    totals = {name: int(total) for name, total in counts.items()}
    return {**totals, "questions": len(questions), "calls": counts["calls"] / len(questions), "recall": recall}


async def _decide(question: Recorded, seats: list[str], method: str, lies: Any = None) -> Outcome[Any]:
    answer = question.schema if method == WHOLE else Fields(question.schema)
    council = Council(reciters(seats), answer=answer, quorum=4 if method == STRICT else None, rounds=1, retries=0)
    return await council.decide(**question.arguments(lies or {}))


def _lie(method: str, honest: Sequence[Any], gold: Facts) -> Any:
    written = [data for data in honest if data is not None] or [None]
    return changed(written[0]) if method == INVENT else max(written, key=lambda data: (facts(data) - gold).total())


def findings(rows: Sequence[Row]) -> list[Block | str]:
    blocks: list[Block | str] = []
    precision, recall = MEASURES
    for (name,), own in grouped(rows, ["set"]).items():
        scores = {m: (recall.of(folds), precision.of(folds)) for (m,), folds in grouped(own, ["method"]).items()}
        singles = [method for method in scores if method.startswith(ALONE)]
        best = max(singles, key=lambda method: scores[method][0].value * scores[method][1].value)
        shown = {method: score for method, score in scores.items() if method == best or method not in singles}
        series = [Series(method, [(found.value * 100, right)], "scatter") for method, (found, right) in shown.items()]
        invented = [
            [method, *(sum(row.get(name, 0) for row in folds) for name in ("facts", "invented"))]
            for (method,), folds in grouped((row for row in own if row["colluders"]), ["method"]).items()
        ]
        blocks += [Heading(f"Objects: {name}"), f"The best single model, with hindsight, is {best[len(ALONE) :]}."]
        if refused := sum(row.get("refused", 0) for row in own if row["method"] == best):
            blocks.append(f"Schemas that cannot be used, and that count as a miss for every method: {refused:,}.")
        blocks.append(
            Plot(f"Precision against recall: {name}", series, x="recall, in percent", y="precision", percent=True)
        )
        if invented:
            blocks.append(Table(["method", "facts", "of which no honest seat wrote"], invented, "What two liars do."))
    return blocks
