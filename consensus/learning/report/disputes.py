"""The fields that a journal's decisions left disputed."""

from collections import Counter, OrderedDict
from collections.abc import Mapping
from itertools import islice
from typing import Any

from consensus.explain import printable, rival_text
from consensus.machine.verdict import PARTS, Verdict
from consensus.report import Block, Heading, Meter, Table

MAX_FIELDS = 15
MAX_DECISIONS = 15
MAX_DISPUTES_EACH = 8


class Disputes:
    def __init__(self) -> None:
        self._fields: dict[str, set[str]] = {}  # By id, since a retry takes an undecided one's place.
        self._latest: OrderedDict[str, list[list[str]]] = OrderedDict()

    def add(self, id: str, verdict: Verdict) -> None:
        self._fields.pop(id, None)
        self._latest.pop(id, None)
        disputed = verdict.details.get(PARTS, {}).get("disputed")
        if not disputed:
            return
        self._fields[id] = set(map(_in_any_row, disputed))
        self._latest[id] = _rows(id, disputed)
        if len(self._latest) > MAX_DECISIONS:
            self._latest.popitem(last=False)

    def blocks(self) -> list[Block | str]:
        if not self._fields:
            return []
        counts = Counter(field for fields in self._fields.values() for field in sorted(fields))
        often = [[printable(field, 80), n, Meter(n / len(self._fields))] for field, n in counts.most_common(MAX_FIELDS)]
        latest = [row for rows in reversed(self._latest.values()) for row in rows]
        caption = f"The latest decisions, with up to {MAX_DISPUTES_EACH} fields of each. `consensus show` has more."
        return [
            Heading("Disputed fields"),
            Table(["field", "decisions", ""], often, "The fields that are disputed most often. A star is any row."),
            Table(["decision", "field", "seats", "value"], latest, caption),
        ]


def _in_any_row(path: str) -> str:
    """Turns "lines.2.count" into "lines.*.count"."""
    return ".".join("*" if step.isdecimal() else step for step in path.split("."))


def _rows(id: str, disputed: Mapping[str, Any]) -> list[list[str]]:
    """One for each rival value. The decision and the field are named only in their first rows."""
    rows: list[list[str]] = []
    for path, rivals in islice(disputed.items(), MAX_DISPUTES_EACH):
        for place, rival in enumerate(rivals):
            name = "" if rows else printable(id, 40)
            field = "" if place else printable(path, 80)
            rows.append([name, field, printable(", ".join(rival["seats"])), rival_text(rival)])
    return rows
