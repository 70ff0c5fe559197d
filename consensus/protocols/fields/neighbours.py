"""How close one row is to all the others at once. A set of rows is an integer, with one bit for each."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence


def lowest(rows: int) -> int:
    """The number of the first row in a set."""
    return (rows & -rows).bit_length() - 1


class Neighbours:
    """Closeness is the share of leaves that two rows have in common, of the larger, so that padding never helps."""

    def __init__(self, leaves: Sequence[Collection[Hashable]], least: float) -> None:
        self._leaves, self._least, self._everyone = leaves, least, (1 << len(leaves)) - 1
        self._holders: defaultdict[Hashable, int] = defaultdict(int)
        self._of_size: defaultdict[int, int] = defaultdict(int)
        for number, own in enumerate(leaves):
            row = 1 << number
            self._of_size[len(own)] |= row
            for leaf in own:
                self._holders[leaf] |= row
        self._known: dict[int, dict[float, int]] = {}

    def of(self, number: int) -> Mapping[float, int]:
        """The rows that may match this one, itself included, by their closeness. The closest are first."""
        if number not in self._known:
            self._known[number] = self._by_closeness(self._leaves[number])
        return self._known[number]

    def _by_closeness(self, own: Collection[Hashable]) -> dict[float, int]:
        found: defaultdict[float, int] = defaultdict(int)
        for shared, sharers in self._by_leaves_shared(own).items():
            while sharers:
                size = len(self._leaves[lowest(sharers)])
                rows, larger = sharers & self._of_size[size], max(size, len(own))
                found[shared / larger if larger else 1] |= rows
                sharers -= rows
        return {closeness: found[closeness] for closeness in sorted(found, reverse=True) if closeness >= self._least}

    def _by_leaves_shared(self, own: Collection[Hashable]) -> dict[int, int]:
        """Counts for every row at once, in binary: `digits[k]` holds the rows whose count has its digit k set."""
        digits = [0] * len(own).bit_length()
        for leaf in own:
            carry = self._holders[leaf]
            for place, digit in enumerate(digits):
                digits[place], carry = digit ^ carry, digit & carry
        counts = {0: self._everyone}
        for place, digit in enumerate(digits):
            without = {count: rows & ~digit for count, rows in counts.items()}
            having = {count + 2**place: rows & digit for count, rows in counts.items()}
            counts = {count: rows for count, rows in (without | having).items() if rows}
        return counts
