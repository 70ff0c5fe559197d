"""An extracted object as a bag of facts, and its score against the gold one."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from consensus.answers.canonical import canonical
from consensus.experiments.summary import Mean, Pooled, Row
from consensus.protocols.fields.parts import path_to
from consensus.report import Interval, mean

_WORD = re.compile(r"[^\W_]+")  # A run of letters and digits: "A-12_b" has three.


class FactAt(NamedTuple):
    place: str  # A path with * for every index.
    value: str


Facts = Counter[FactAt]


@dataclass(frozen=True)
class _MeanOfLists(Mean):
    def of(self, rows: Sequence[Row]) -> Interval:
        return mean((share for row in rows for share in row.get(self.field, ())), percent=True)


PRECISION = Pooled("precision", "right_facts", "facts")
RECALL = _MeanOfLists("recall")


def facts(data: Any) -> Facts:
    return Counter(fact for fact, _ in facts_with_paths(data))


def facts_with_paths(
    data: Any, place: str = "", paths: Sequence[str] = ("",)
) -> Iterator[tuple[FactAt, Sequence[str]]]:
    """Each comes with an outcome's paths for it and for all that holds it, since a list may be one cell."""
    if isinstance(data, dict):
        for name, item in data.items():
            yield from facts_with_paths(item, f"{place}.{name}", (*paths, path_to(paths[-1], name)))
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from facts_with_paths(item, f"{place}.*", (*paths, path_to(paths[-1], str(index))))
    elif isinstance(data, str):
        words = _WORD.findall(data.lower())
        if words:
            yield FactAt(place, " ".join(words)), paths
    elif data is not None:
        yield FactAt(place, canonical(data)), paths


@dataclass(frozen=True)
class Extraction:
    """What one method made of one document."""

    gold: Facts
    found: Facts = field(default_factory=Counter)
    is_decided: bool = False
    calls: int = 0
    invented: int = 0  # Facts that only liars wrote.
    is_refused: bool = False  # Whether its schema cannot be used.


def row_of(extractions: Sequence[Extraction]) -> Row:
    decided = [one for one in extractions if one.is_decided]
    right = [one for one in decided if one.found == one.gold]
    return {
        "right": len(right),
        "decided": len(decided),
        "wrong": len(decided) - len(right),
        "facts": sum(one.found.total() for one in extractions),
        "right_facts": sum(map(_right_facts, extractions)),
        "calls": sum(one.calls for one in extractions) / len(extractions),
        "invented": sum(one.invented for one in extractions),
        "refused": len([one for one in extractions if one.is_refused]),
        "questions": len(extractions),
        "recall": [_right_facts(one) / one.gold.total() for one in extractions if one.gold],
    }


def _right_facts(extraction: Extraction) -> int:
    return (extraction.found & extraction.gold).total()
