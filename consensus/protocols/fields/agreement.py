"""A merged tree as the outcome gives it: the agreed data, and by path all that is known about each field."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from consensus.answers.forms.form import ABSENT
from consensus.protocols.fields.cells import digest
from consensus.protocols.fields.guesses import Guess, Guesses
from consensus.protocols.fields.merge import Node, most_written
from consensus.protocols.fields.parts import path_to

Keys = tuple[str | int, ...]  # The way to a place in the data. A path cannot be read back if a name is empty.


class Dispute(NamedTuple):
    node: Node
    steps: tuple[str | None, ...]  # Its place in the type. `None` stands for any row.
    around: Any  # What is agreed of the row that it lies in.
    siblings: Sequence[Node]


class Opening(NamedTuple):
    """A place that `partial` leaves empty, and what is suggested for it."""

    path: str
    keys: Keys
    guess: Guess


class Agreement:
    """`preferred` lists the seats in the order in which a free field is taken from them."""

    def __init__(self, root: Node, preferred: Sequence[str], quorum: int, few: int, guesses: Guesses) -> None:
        self._preferred, self._quorum, self._few = preferred, quorum, few
        self._guesses = guesses
        self.openings: list[Opening] = []
        self.agreed: dict[str, Node] = {}
        self.disputes: dict[str, Dispute] = {}
        self.not_agreed: dict[str, str] = {}
        self.dropped: list[Node] = []  # Rows that a later round voted out.
        self.herded: dict[str, None] = {}
        self._values = 0  # Fields so far that are disputed, or that are agreed to hold something.
        self.partial = self._data(root, "", (), None, ())

    def key(self) -> str:
        return digest(sorted((path, node.key) for path, node in self.agreed.items() if node.key))[:16]

    def _data(self, node: Node, path: str, keys: Keys, row: Any, siblings: Sequence[Node]) -> Any:
        if node.state == "agreed":
            self.agreed[path] = node
            self._values += bool(node.key)
            if not node.is_spelling_agreed:
                self.not_agreed[path] = "spelling"
            if node.is_herded:
                self.herded[path] = None
            if node.part.kind == "list" and node.part.treatment != "ordered":  # It is agreed to be empty.
                self._add_rows(node, path, keys, 0)
            return node.data
        if node.state == "free":
            self.not_agreed[path] = "free"
            return self._free(node)
        if node.state == "disputed":
            self.disputes[path] = Dispute(node, _in_any_row(keys), row, siblings)
            self._values += 1
            if guess := self._guesses.at(node, path):
                self.openings.append(Opening(path, keys, guess))
            return ABSENT
        if isinstance(node.inner, dict):
            return self._object(node, path, keys, row)
        return self._list(node, path, keys, row)

    def _free(self, node: Node) -> Any:
        cells = [node.votes[seat] for seat in self._preferred if seat in node.votes and node.votes[seat].fits]
        if node.part.needs_a_value:  # A seat that left it out has no say in it.
            cells = [cell for cell in cells if cell.key] or cells
        return most_written(node.part, cells[:1])[0] if cells else node.part.when_absent

    def _object(self, node: Node, path: str, keys: Keys, row: Any) -> Any:
        data: dict[str, Any] = {}
        is_a_row = bool(keys) and isinstance(keys[-1], int)
        before, row = self._values, data if is_a_row else row
        for name, inner in node.inner.items():
            if (item := self._data(inner, path_to(path, name), (*keys, name), row, ())) is not ABSENT:
                data[name] = item
        if self._values > before or not keys or is_a_row:
            return data
        # Nothing in it has a quorum. It stands only as a home for free fields, and only if a quorum wrote one.
        empty = [cell for cell in node.votes.values() if not cell.key]
        has_free = any(inner.state == "free" for inner in node.inner.values())
        if has_free and len(node.votes) - len(empty) >= self._quorum:
            self._values += 1
            return data
        blank = node.part.when_absent
        return data if blank is not None and node.part.form.is_required else blank

    def _list(self, node: Node, path: str, keys: Keys, row: Any) -> list[Any]:
        nodes: list[Node] = [inner for inner in node.inner if inner.state != "dropped"]
        numbers = list(range(len(nodes)))
        if node.part.treatment != "ordered":
            # Rows that are suggested follow those that are agreed, and other disputed rows are numbered past them all.
            # So a path means the same row in `partial`, in `suggested` and in `disputed`.
            nodes.sort(key=lambda one: (one.state == "disputed", one.row and (one.row.place, one.row.anchor.key)))
            left_open = {one for one in nodes if one.state == "disputed" and not self._guesses.at(one, path)}
            nodes.sort(key=left_open.__contains__)
            shown = len(nodes) - len(left_open)
            added = self._add_rows(node, path, keys, shown)
            numbers[shown:] = [number + added for number in numbers[shown:]]
            self._values += len(nodes)
            if not node.part.form.is_set and not self._is_order_agreed(nodes):
                self.not_agreed[path] = "order"
        self.dropped += (dropped := [inner for inner in node.inner if inner.state == "dropped"])
        if any(inner.is_herded for inner in dropped):
            self.herded[path] = None
        numbered = zip(numbers, nodes, strict=True)
        items = [self._data(inner, path_to(path, str(at)), (*keys, at), row, nodes) for at, inner in numbered]
        while items and items[-1] is ABSENT:
            items.pop()
        return [None if item is ABSENT else item for item in items]

    def _add_rows(self, node: Node, path: str, keys: Keys, first: int) -> int:
        """Suggests rows that a quorum left out, and returns how many."""
        guesses = self._guesses.added_rows(node, path)
        for at, guess in enumerate(guesses, first):
            self.openings.append(Opening(path_to(path, str(at)), (*keys, at), guess))
        return len(guesses)

    def _is_order_agreed(self, nodes: Sequence[Node]) -> bool:
        """Whether each row follows the last in the lists of more seats than can be lying."""
        rows = [node.row for node in nodes if node.row and node.state != "disputed"]
        for first, second in pairwise(rows):
            seats = sum(place < second.places.get(seat, -1) for seat, place in first.places.items())
            if seats <= self._few and first.anchor.key != second.anchor.key:
                return False
        return True


def _in_any_row(keys: Keys) -> tuple[str | None, ...]:
    return tuple(key if isinstance(key, str) else None for key in keys)


def rivals(node: Node) -> list[dict[str, Any]]:
    """The values that were written at a disputed place, the best backed first."""
    backers: dict[tuple[str, str], list[str]] = {}
    for seat, cell in node.votes.items():
        backers.setdefault((cell.key, cell.unit), []).append(seat)
    found = []
    for (key, unit), seats in sorted(backers.items(), key=lambda item: (-len(item[1]), item[0])):
        cells = [node.votes[seat] for seat in seats]
        rival = {"value": most_written(node.part, cells)[0] if key else None, "seats": sorted(seats)}
        if unit:
            rival["unit"] = unit
        found.append(rival if cells[0].fits else {**rival, "fits": False})
    return found
