"""The places at which one value stands."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Places:
    """Each is a run of `length` tokens, from one of the `firsts`. A common word costs no more than a rare one."""

    firsts: Sequence[int] = ()
    starts: Sequence[int] = ()  # Of every token.
    ends: Sequence[int] = ()
    length: int = 1

    def __len__(self) -> int:
        return len(self.firsts)

    def __getitem__(self, number: int) -> Span:
        first = self.firsts[number]
        return Span(self.starts[first], self.ends[first + self.length - 1])

    def nearest(self, to: Span) -> Span:
        """The first that begins within `to`, or else the closest."""
        after = bisect_left(self.firsts, to.start, key=self.starts.__getitem__)
        neighbours = [self[number] for number in (after, after - 1) if 0 <= number < len(self)]
        return min(neighbours, key=lambda span: max(to.start - span.start, span.start - to.end, 0))


NOWHERE = Places()


class ValueIndex:
    """For values that are read out of the text, such as numbers. One span may have several readings."""

    def __init__(self, found: Iterable[tuple[Span, Hashable]]) -> None:
        self._starts: list[int] = []
        self._ends: list[int] = []
        self._tokens: defaultdict[Hashable, list[int]] = defaultdict(list)
        for (start, end), value in found:
            self._tokens[value].append(len(self._starts))
            self._starts.append(start)
            self._ends.append(end)

    def places(self, value: Hashable) -> Places:
        """In the order in which they were found."""
        return Places(self._tokens.get(value, ()), self._starts, self._ends)
