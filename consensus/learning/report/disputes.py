"""The fields, and the places in rankings, that a journal's decisions left disputed."""

from collections import Counter, deque
from collections.abc import Mapping
from itertools import islice
from typing import Any

from consensus.explain import printable, rival_text
from consensus.learning.report.kinds import DecisionKind
from consensus.machine.verdict import PARTS, Verdict
from consensus.report import Block, Heading, Meter, Table

MAX_FIELDS = 15
MAX_COUNTED_FIELDS = 10_000  # The keys of a mapping are fields too, and have no end.
MAX_DECISIONS = 15
MAX_DISPUTES_EACH = 8

Rows = list[list[str]]


class Disputes:
    """Give it only the last try under each id."""

    def __init__(self) -> None:
        self._fields: Counter[str] = Counter()
        self._extractions = 0
        self._rankings = 0
        self._latest_extractions: deque[Rows] = deque(maxlen=MAX_DECISIONS)
        self._latest_rankings: deque[Rows] = deque(maxlen=MAX_DECISIONS)

    def add(self, id: str, verdict: Verdict, kind: DecisionKind) -> None:
        disputed = verdict.details.get(PARTS, {}).get("disputed")
        if not disputed:
            return
        if kind is DecisionKind.RANKINGS:
            self._rankings += 1
            by_place = {str(int(place) + 1): rivals for place, rivals in disputed.items()}
            self._latest_rankings.append(_rows(id, by_place, nothing="no favourite"))
            return
        self._extractions += 1
        self._latest_extractions.append(_rows(id, disputed, nothing="nothing"))
        for field in sorted(set(map(_in_any_row, disputed))):
            if field in self._fields or len(self._fields) < MAX_COUNTED_FIELDS:
                self._fields[field] += 1

    def blocks(self) -> list[Block | str]:
        return [*self._field_blocks(), *self._ranking_blocks()]

    def _field_blocks(self) -> list[Block | str]:
        if not self._extractions:
            return []
        often = [
            ["a whole row" if field == "*" else printable(field, 80), n, Meter(n / self._extractions)]
            for field, n in self._fields.most_common(MAX_FIELDS)
        ]
        caption = f"The latest decisions, with up to {MAX_DISPUTES_EACH} fields of each. `consensus show` has more."
        return [
            Heading("Disputed fields"),
            Table(["field", "decisions", ""], often, "The fields that are disputed most often. A star is any row."),
            Table(["decision", "field", "seats", "value"], _newest_first(self._latest_extractions), caption),
        ]

    def _ranking_blocks(self) -> list[Block | str]:
        if not self._rankings:
            return []
        caption = (
            f"The latest {len(self._latest_rankings)} of {self._rankings:,}: the first place that no option won, "
            "and each seat's favourite for it. A seat that changed its mind with the order has none."
        )
        table = Table(["decision", "place", "seats", "favourite"], _newest_first(self._latest_rankings), caption)
        return [Heading("Disputed rankings"), table]


def _newest_first(latest: deque[Rows]) -> Rows:
    return [row for rows in reversed(latest) for row in rows]


def _in_any_row(path: str) -> str:
    """Turns "lines.2.count" into "lines.*.count"."""
    return ".".join("*" if step.isdecimal() else step for step in path.split("."))


def _rows(id: str, disputed: Mapping[str, Any], *, nothing: str) -> Rows:
    """One for each rival value. The decision and the field are named only in their first rows."""
    rows: Rows = []
    for path, rivals in islice(disputed.items(), MAX_DISPUTES_EACH):
        for place, rival in enumerate(rivals):
            name = "" if rows else printable(id, 40)
            field = "" if place else printable(path, 80)
            value = nothing if rival["value"] is None else rival_text(rival)
            rows.append([name, field, printable(", ".join(rival["seats"])), value])
    return rows
