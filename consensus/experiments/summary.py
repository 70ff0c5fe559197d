"""From the rows of a run to a table of estimates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from consensus.report import Interval, Series, Table, mean, rate

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Rate:
    """The share of rows whose `field` is true. Like `Mean`, it leaves out rows where that is null."""

    field: str

    def of(self, rows: Sequence[Row]) -> Interval:
        seen = [bool(row[self.field]) for row in rows if row.get(self.field) is not None]
        return rate(sum(seen), len(seen))


@dataclass(frozen=True)
class Pooled(Rate):
    """A rate over the counts that rows hold, such as the questions of all folds."""

    hits: str
    among: str = "questions"

    def of(self, rows: Sequence[Row]) -> Interval:
        return rate(sum(row.get(self.hits, 0) for row in rows), sum(row.get(self.among, 0) for row in rows))


@dataclass(frozen=True)
class Mean:
    """The mean of `field`. Rows with the same `over`, such as repeats of a task, are resampled as one."""

    field: str
    over: str | None = None
    percent: bool = False

    def of(self, rows: Sequence[Row]) -> Interval:
        seen = [row for row in rows if row.get(self.field) is not None]
        units = list(grouped(seen, [self.over]).values()) if self.over else [[row] for row in seen]
        unit_means = [fmean([row[self.field] for row in unit]) for unit in units]
        return mean(unit_means, percent=self.percent)


def grouped(rows: Iterable[Row], by: Sequence[str]) -> dict[tuple[Any, ...], list[Row]]:
    """Groups come in the order of their first rows."""
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row.get(name) for name in by), []).append(row)
    return groups


def grouped_by(rows: Iterable[Row], field: str) -> dict[Any, list[Row]]:
    """As `grouped`, for one field."""
    return {value: group for (value,), group in grouped(rows, [field]).items()}


class Summary:
    """One line for each combination of `by`. A line holds those fields, `n`, and an `Interval` for each measure.

    `n` is the number of rows, or else the sum of their field `counted`.
    """

    def __init__(
        self, rows: Iterable[Row], by: Sequence[str], measures: Sequence[Rate | Mean], counted: str | None = None
    ) -> None:
        self.by = list(by)
        self.fields = [measure.field for measure in measures]
        self.lines: list[dict[str, Any]] = []
        for key, group in grouped(rows, by).items():
            line = dict(zip(by, key, strict=True))
            line["n"] = sum(row[counted] for row in group) if counted else len(group)
            for measure in measures:
                line[measure.field] = measure.of(group)
            self.lines.append(line)

    def table(self) -> Table:
        names = [*self.by, "n", *self.fields]
        return Table(
            [name.replace("_", " ") for name in names],
            [[line[name] for name in names] for line in self.lines],
            "Brackets hold 95% intervals: Wilson's for a rate, the bootstrap's for a mean.",
        )

    def series(
        self, x: str, y: str, split: str = "", kind: Literal["line", "scatter", "bar"] = "line", **where: Any
    ) -> list[Series]:
        """`y` against `x`, one series for each value of `split` if given, from the lines that match `where`."""
        lines = (line for line in self.lines if all(line[name] == value for name, value in where.items()))
        return [
            Series(str(label) if split else "", [(line[x], line[y]) for line in group], kind)
            for label, group in grouped_by(lines, split).items()
        ]
