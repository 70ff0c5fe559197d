"""The vote on each field: from the seats' cells to a tree of what is agreed and what is disputed."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from consensus.answers.forms.form import ABSENT
from consensus.protocols.fields.cells import NOTHING, Cell, unwritten
from consensus.protocols.fields.parts import Part, is_blank
from consensus.protocols.fields.rows import Group, group_rows
from consensus.protocols.fields.source_check import SourceCheck
from consensus.rules.calibrated.median import WeightedScore, liars_withstood, weighted_median

Votes = Mapping[str, Cell]  # By seat.


@dataclass(slots=True, eq=False)
class Node:
    """One place in the result. An object or a list is "divided" into `inner` nodes. Only a row can be "dropped"."""

    part: Part
    votes: Votes
    row: Group | None = None
    state: Literal["agreed", "disputed", "free", "divided", "dropped"] = "disputed"
    inner: Any = None
    key: str = NOTHING
    unit: str = ""
    data: Any = ABSENT
    backers: list[str] = field(default_factory=list)
    withstands: int = 0
    is_spelling_agreed: bool = True
    is_open_row: bool = False  # Whether the dispute is over the row's being there at all.
    lacks_a_backer: bool = False  # Whether a quorum wrote a value that is not in the source, and no further seat did.
    times_asked: int = 0
    sealed: Votes | None = None  # Once it has been asked about: the votes from before any seat saw another's.
    is_herded: bool = False


class Merge:
    """A value that the `check` does not find needs `backers_if_unfound`. Only medians heed the `weights`."""

    def __init__(
        self,
        quorum: int,
        tolerate: int,
        check: SourceCheck | None,
        backers_if_unfound: int,
        weights: Mapping[str, int] | None = None,
    ) -> None:
        self._weights = weights
        self.quorum, self.tolerate = quorum, tolerate
        self._check = check
        self._backers_if_unfound = backers_if_unfound
        self.agreement = Counter[str]()  # For each seat, the agreed fields that it backed.

    def tree(self, part: Part, votes: Votes) -> Node:
        return self._divided(Node(part, votes), votes)

    def count(self, node: Node) -> Node:
        """Settle `node` by its votes, if they can. A seat whose value fails its type has no say in it."""
        part, votes = node.part, {seat: cell for seat, cell in node.votes.items() if cell.fits}
        node.lacks_a_backer = False
        if part.treatment == "free":
            node.state = "free"
        elif len(votes) < self.quorum:
            pass
        elif part.kind == "leaf":
            self._leaf(node, votes)
        elif len(blanks := {seat: cell for seat, cell in votes.items() if is_blank(cell.data)}) >= self.quorum:
            self._agree(node, blanks, NOTHING)
        else:
            self._divided(node, votes)
        return node

    def _leaf(self, node: Node, votes: Votes) -> None:
        keys = [cell.key for cell in votes.values()]
        if node.part.treatment == "median" and keys.count(NOTHING) < self.quorum:
            unit = _commonest_unit(votes.values())
            numbers = {seat: cell.key for seat, cell in votes.items() if cell.key and cell.unit in ("", unit)}
            # With a low `tolerate`, a few numbers must still not outvote the many seats that found none.
            if len(numbers) >= max(2 * self.tolerate + 1, len(keys) // 2 + 1):
                median, withstands = self._median(numbers)
                self._agree(node, votes, median, unit)
                node.withstands = max(withstands, len(node.backers) - 1)
                node.is_spelling_agreed = True
                return
        for key in keys[: len(keys) - self.quorum + 1]:
            if keys.count(key) >= self.quorum:
                unit = _commonest_unit(cell for cell in votes.values() if cell.key == key)
                backers = [cell for cell in votes.values() if cell.backs(key, unit)]
                if len(backers) < self.quorum:
                    return
                node.lacks_a_backer = self._lacks_a_backer(node.part, backers)
                if not node.lacks_a_backer:
                    self._agree(node, votes, key, unit)
                return

    def _median(self, numbers: Mapping[str, str]) -> tuple[str, int]:
        """Its key, and how many liars it withstands. `numbers` holds each seat's key."""
        ranked = sorted(numbers.values(), key=Decimal)
        if self._weights is None:
            middle = (len(ranked) - 1) // 2
            return ranked[middle], middle
        scores = [WeightedScore(Decimal(key), self._weights[seat]) for seat, key in numbers.items()]
        median = weighted_median(scores, self.tolerate)
        key = next(key for key in ranked if Decimal(key) == median)
        return key, liars_withstood([score.number for score in scores], Decimal(key))

    def _lacks_a_backer(self, part: Part, backers: list[Cell]) -> bool:
        """It is the spelling that the app would get which is looked up."""
        if self._check is None or len(backers) >= self._backers_if_unfound:
            return False
        data, _ = most_written(part, backers)
        return self._check.lacks(part, data)

    def _agree(self, node: Node, votes: Votes, key: str, unit: str = "") -> None:
        node.state, node.key, node.unit = "agreed", key, unit
        node.backers = [seat for seat, cell in votes.items() if cell.backs(key, unit)]
        node.withstands = len(node.backers) - 1
        node.data, writers = most_written(node.part, [votes[seat] for seat in node.backers])
        node.is_spelling_agreed = writers > self.tolerate
        for seat in node.backers:
            self.agreement[seat] += 1

    def _divided(self, node: Node, votes: Votes) -> Node:
        part, node.state = node.part, "divided"
        if part.kind == "object":
            node.inner = self._fields(part, votes)
        elif part.treatment == "ordered":
            node.inner = self._positions(part.item, votes)
        else:
            lists = {seat: cell.inner or () for seat, cell in votes.items()}
            node.inner = [self._row(part.item, group, votes) for group in group_rows(lists, self.quorum)]
        return node

    def _fields(self, part: Part, votes: Votes) -> dict[str, Node]:
        fields = part.fields
        others = [name for cell in votes.values() for name in cell.inner or () if name not in fields]
        if others:
            wanted = [name for name, writers in Counter(others).items() if len(votes) - writers < self.quorum]
            fields = fields | dict.fromkeys(sorted(wanted), part.item)
        return {
            name: self.count(Node(inner, {seat: cell.field(name, inner) for seat, cell in votes.items()}))
            for name, inner in fields.items()
        }

    def _positions(self, item: Part, votes: Votes) -> list[Node]:
        lists = {seat: cell.inner or () for seat, cell in votes.items()}
        length = sorted(map(len, lists.values()))[self.quorum - 1]  # From there on, a quorum has nothing.
        return [
            self.count(Node(item, {seat: own[at] if at < len(own) else unwritten(item) for seat, own in lists.items()}))
            for at in range(length)
        ]

    def _row(self, item: Part, group: Group, votes: Votes) -> Node:
        row = Node(item, group.voters, group)
        if len(group.voters) >= self.quorum and group.anchor.fits and not self.count(row).lacks_a_backer:
            return row
        # A tag is all of its row, so to dispute it is to dispute that the row is there.
        row.votes = {seat: group.writers.get(seat) or unwritten(item) for seat in votes}
        row.is_open_row = True
        return row

    def count_open_row(self, node: Node) -> None:
        """As a list in which each seat has that row or none."""
        votes = node.votes
        node.lacks_a_backer = False
        groups = group_rows({seat: [cell] if cell.key else [] for seat, cell in votes.items()}, self.quorum)
        if not groups:
            node.state, node.backers = "dropped", [seat for seat, cell in node.votes.items() if not cell.key]
        for group in groups:
            if len(group.voters) >= self.quorum and group.anchor.fits:
                node.votes, node.is_open_row = group.voters, False
                if self.count(node).lacks_a_backer:
                    node.votes, node.is_open_row = votes, True


def _commonest_unit(cells: Iterable[Cell]) -> str:
    units = [cell.unit for cell in cells if cell.unit]
    return max(sorted(set(units)), key=units.count) if units else ""


def most_written(part: Part, cells: list[Cell]) -> tuple[Any, int]:
    """The commonest spelling among cells with one key, and how many wrote it."""
    spellings = [part.when_absent if cell.data is ABSENT else cell.data for cell in cells]
    if spellings.count(spellings[0]) == len(spellings):
        return spellings[0], len(spellings)
    texts = ["" if data is ABSENT else json.dumps(data, sort_keys=True) for data in spellings]
    best = min(texts, key=lambda text: (-texts.count(text), len(text), text))
    return spellings[texts.index(best)], texts.count(best)
