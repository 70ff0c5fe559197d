"""The places at which one value stands."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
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

    def __init__(self, found: Iterable[tuple[tuple[int, int], str]]) -> None:
        self._starts = array("I")
        self._ends = array("I")
        # Each token points to the last with its value. A list for each value would keep the garbage collector busy.
        self._previous = array("i")
        self._last: dict[str, int] = {}
        for token, ((start, end), value) in enumerate(found):
            self._starts.append(start)
            self._ends.append(end)
            self._previous.append(self._last.get(value, -1))
            self._last[value] = token

    def places(self, value: str) -> Places:
        tokens = []
        token = self._last.get(value, -1)
        while token >= 0:
            tokens.append(token)
            token = self._previous[token]
        tokens.reverse()
        return Places(sorted(tokens, key=self._starts.__getitem__), self._starts, self._ends)
