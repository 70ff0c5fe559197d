"""The ledger: what each seat has said, and what code makes of it. It never changes in place."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, Literal, NamedTuple

Merge = Literal["sum", "owner", "minimum", "median"]
Report = Mapping[str, Any]  # Fact -> value. A sentence's value is `True` or `COPIED`, and `None` withdraws a row.

COPIED = "copied"  # Word for word from the seat's private text. Only the reply reader says so, and never the seat.
MAX_NUMBER = 10**18


class Column(NamedTuple):
    """How the reports of one typed fact become one value."""

    merge: Merge
    owner: str | None = None

    def admits(self, seat: str, value: object) -> bool:
        if self.merge == "owner":
            return seat == self.owner
        return isinstance(value, int | float) and abs(value) <= MAX_NUMBER

    def merged(self, values: list[Any]) -> Any:
        if self.merge == "sum":
            whole = all(isinstance(value, int) for value in values)
            return sum(values) if whole else float(sum(Decimal(repr(value + 0)) for value in values))
        return sorted(values)[(len(values) - 1) // 2] if self.merge == "median" else min(values)


class Ledger(Mapping[str, Any]):
    """Maps each fact that was reported to its merged value. Without typed facts, the keys are sentences.

    `said[seat][fact]` is a seat's own row, and `version` grows whenever a row changes. `own_words[seat]` lists the
    sentences that the seat wrote itself. Its others are copied from its private text.
    """

    def __init__(self, columns: Mapping[str, Column] | None, rows: Mapping[str, Report], version: int = 0) -> None:
        self._columns = columns
        self.rows = rows  # As reported, and so with the marks.
        self.version = version
        self.said = rows
        self.own_words: dict[str, list[str]] = {}
        if columns is None:
            self.said = {seat: dict.fromkeys(own, True) for seat, own in rows.items()}
            self.own_words = {seat: [fact for fact in own if own[fact] != COPIED] for seat, own in rows.items()}
        self._reports: dict[str, dict[str, Any]] = {}
        for seat, own in self.said.items():
            for fact, value in own.items():
                self._reports.setdefault(fact, {})[seat] = value
        self._merged: dict[str, Any] = dict.fromkeys(self._reports, True)
        if columns is not None:
            self._merged = {
                fact: column.merged(list(self._reports[fact].values()))
                for fact, column in columns.items()
                if fact in self._reports
            }

    def __getitem__(self, fact: str) -> Any:
        return self._merged[fact]

    def __iter__(self) -> Iterator[str]:
        return iter(self._merged)

    def __len__(self) -> int:
        return len(self._merged)

    def __repr__(self) -> str:
        return f"<Ledger version {self.version}: {self._merged}>"

    def updated(self, reports: Mapping[str, Report]) -> "Ledger":
        """The ledger with each seat's report in that seat's rows (D2), or this very one if no row changes."""
        restated = self._restated_sentences if self._columns is None else self._restated_values
        rows = {seat: restated(seat, reports.get(seat, {})) for seat in self.rows}
        return self if self.version and rows == self.rows else Ledger(self._columns, rows, self.version + 1)

    def _restated_values(self, seat: str, report: Report) -> Report:
        rows = dict(self.rows[seat])
        columns = self._columns or {}
        for fact, value in report.items():
            if value is None:
                rows.pop(fact, None)
            elif fact in columns and columns[fact].admits(seat, value):
                rows[fact] = value
        return rows

    def _restated_sentences(self, seat: str, report: Report) -> Report:
        """A sentence is kept once, in its first spelling, unless a copy comes to replace the seat's own words."""
        rows = {gist(sentence): (sentence, mark) for sentence, mark in self.rows[seat].items()}
        for sentence, mark in report.items():
            if mark is None:
                rows.pop(gist(sentence), None)
            elif mark == COPIED:
                rows.pop(gist(sentence), None)  # So that copies stand in the order of the report.
                rows[gist(sentence)] = sentence, COPIED
            else:
                rows.setdefault(gist(sentence), (sentence, True))
        return dict(rows.values())

    @property
    def disputed(self) -> dict[str, dict[str, Any]]:
        """The reports of each fact on which witnesses differ. Parts of a sum are not witnesses of one another."""
        return {
            fact: dict(self._reports[fact])
            for fact, column in (self._columns or {}).items()
            if column.merge != "sum" and fact in self and any(v != self[fact] for v in self._reports[fact].values())
        }

    @property
    def outvoted(self) -> dict[str, list[str]]:
        """For each seat that most witnesses of some fact contradict with one voice, those facts."""
        named: dict[str, list[str]] = {}
        for fact, reports in self.disputed.items():
            middle = Column("median").merged(list(reports.values()))
            apart = [seat for seat, value in reports.items() if value != middle]
            for seat in apart if 2 * len(apart) < len(reports) else ():
                named.setdefault(seat, []).append(fact)
        return named

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": self.version,
            "typed": self._columns is not None,
            "facts": dict(self._merged),
            "said": {seat: dict(rows) for seat, rows in self.said.items()},
            "own_words": {seat: list(written) for seat, written in self.own_words.items()},
            "disputed": self.disputed,
            "outvoted": self.outvoted,
        }


def copied_sentences(shown: Mapping[str, Any]) -> dict[str, list[str]]:
    """By seat, from `Ledger.to_dict()`. Seats that copied none are left out."""
    copied = {}
    for seat, written in shown["own_words"].items():
        own_words = set(written)
        if sentences := [sentence for sentence in shown["said"][seat] if sentence not in own_words]:
            copied[seat] = sentences
    return copied


def gist(sentence: str) -> str:
    """Two sentences with the same gist are one row."""
    return " ".join(sentence.casefold().split()).removesuffix(".")
