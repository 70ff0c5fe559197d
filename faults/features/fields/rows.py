"""F2: a list holds the rows that a quorum wrote, and loses none that no quorum left out."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from consensus.faults.features.fields.data import Parts, agreed_parts, leaves, objects, rough, steps
from consensus.faults.simulator.history import History

_KEYLESS = "lines"  # The simulated list whose rows cannot be followed by a key or a tag.


class _VotedList(NamedTuple):
    name: str
    kept: list[Any]
    disputed: list[list[dict[str, Any]]]  # The rivals for each row that is still open.
    written: list[list[Any]]  # By each seat.

    def every_row(self) -> list[Any]:
        return [row for own in self.written for row in own]

    def seats_without(self, row: Any) -> int:
        return len([own for own in self.written if row not in own])

    def rivals(self) -> list[list[Any]]:
        return [[rival["value"] for rival in rivals if rival["value"]] for rivals in self.disputed]


def _as_object(data: Any) -> dict[str, Any]:
    return data if isinstance(data, dict) else {"": data}


def _voted_lists(history: History) -> Iterator[_VotedList]:
    """After one merge, each outermost list that every seat wrote as a list."""
    parts = agreed_parts(history)
    merges = [result for _, result in history.jobs if result is not None]
    if parts is None or len(merges) > 1:
        return
    filled = list(map(_as_object, objects(history).values()))
    for name in _names_of_lists(filled):
        written = [data.get(name) or [] for data in filled]
        is_voted = name not in parts["disputed"] and parts["not_agreed"].get(name, "order") == "order"
        if is_voted and all(isinstance(rows, list) for rows in written):
            history.notes.append("claim F2")
            kept = _as_written(name, parts)
            disputed = [rivals for path, rivals in parts["disputed"].items() if steps(path)[:-1] in ((name,), ())]
            yield _VotedList(name, kept, disputed, written)


def _as_written(name: str, parts: Parts) -> list[Any]:
    """A list's agreed rows, with the values that a quorum wrote and the source lacks. A row may be known by those."""
    rows = list(_as_object(parts["partial"]).get(name) or [])
    for path in parts.get("unsupported", ()):
        match steps(path):
            case (outer, place, field) if outer == name:
                rows[int(place)] = rows[int(place)] | {field: parts["disputed"][path][0]["value"]}
    return rows


def _names_of_lists(filled: list[dict[str, Any]]) -> list[str]:
    return sorted({name for data in filled for name, value in data.items() if isinstance(value, list)})


def _vanished(row: Any, rows: _VotedList) -> str:
    return f"{row} has vanished from {rows.name}, although no quorum left it out"


def rows_are_counted(history: History) -> str | None:
    quorum = history.settings.quorum
    for rows in _voted_lists(history):
        if len(rows.kept) * quorum > len(rows.every_row()):
            return f"{rows.name} has {len(rows.kept)} rows, and no quorum can have written each"
        if rows.kept or rows.disputed:
            continue
        for row in rows.every_row():
            if any(leaves(row)) and rows.seats_without(row) < quorum:
                return _vanished(row, rows)
    return None


def each_row_is_counted(history: History) -> str | None:
    for rows in _voted_lists(history):
        check = _keyless_rows_stay if rows.name == _KEYLESS else _labelled_rows_are_counted
        if problem := check(rows, history.settings.quorum):
            return problem
    return None


def _keyless_rows_stay(rows: _VotedList, quorum: int) -> str | None:
    for row in rows.every_row():
        has_open_fields = any(len(kept) < len(row) for kept in rows.kept)
        if rows.seats_without(row) < quorum and not has_open_fields and not _is_kept(row, rows, quorum):
            return _vanished(row, rows)
    return None


def _gist(row: Any) -> str:
    return rough(list(leaves(row)))


def _is_kept(row: dict[str, Any], rows: _VotedList, quorum: int) -> bool:
    """One that a quorum wrote must stand whole. Any other may have been joined to a row that shares a value with it."""
    rivals = [rival for found in rows.rivals() for rival in found]
    writers = len(rows.written) - rows.seats_without(row)
    if writers >= quorum:
        return _gist(row) in map(_gist, [*rows.kept, *rivals])
    return row in rivals or any(row.items() & kept.items() for kept in rows.kept)


def _label(row: Any) -> str:
    """A row's key, or a tag itself."""
    return rough(row.get("sku") if isinstance(row, dict) else row)


def _labelled_rows_are_counted(rows: _VotedList, quorum: int) -> str | None:
    kept = Counter(map(_label, rows.kept))
    still_open = Counter(_label(rivals[0]) for rivals in rows.rivals() if rivals)
    written = [Counter(map(_label, own)) for own in rows.written]
    for label in sorted(set(kept).union(*written)):
        counts = sorted(own[label] for own in written)
        most = counts[-quorum]  # A quorum wrote it at least so often,
        fewest = counts[quorum - 1]  # and a quorum at most so often.
        if kept[label] > most:
            return f"{label} stands {kept[label]} times in {rows.name}, and a quorum wrote it {most} times"
        if kept[label] + still_open[label] < fewest:
            return _vanished(label, rows)
    return None


def _comes_before(first: str, second: str, labels: list[str]) -> bool:
    return first in labels and second in labels[labels.index(first) :]


def order_is_honest_or_named(history: History) -> str | None:
    """Each row follows the last in some honest seat's list."""
    liars = history.scenario.liars
    parts = agreed_parts(history)
    if parts is None or len(liars) > history.settings.tolerate:
        return None
    honest = [data for seat, data in objects(history).items() if seat not in liars]
    for rows in _voted_lists(history):
        if rows.name == _KEYLESS or rows.name in parts["not_agreed"]:
            continue
        orders = [list(map(_label, data.get(rows.name) or [])) for data in honest]
        for first, second in pairwise(map(_label, rows.kept)):
            if first != second and not any(_comes_before(first, second, order) for order in orders):
                return f"no honest seat put {first} before {second} in {rows.name}, and the outcome does not say so"
    return None
