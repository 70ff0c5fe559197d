"""What seats learn of the round before: anonymous, capped, and independent of arrival order."""

import json
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from consensus.machine.events import Voted
from consensus.machine.seeds import mix, shuffled
from consensus.machine.tally import Tally, most_written

MAX_VALUES = 12
MAX_REASONS = 12
MAX_REASONS_PER_VALUE = 3
MAX_REASON_CHARS = 280
MAX_VALUE_CHARS = 1000

_FRAMING_BYTES = 64  # A bound on the words that a prompt puts around one value and its reasons.
_CHARS_PER_PLACE = 80  # Of a cut text: about the least that is worth showing around one difference.
# What JSON leaves as it is: the "<" that opens a chat token, and Unicode's other line breaks.
_ESCAPES = {char: f"\\u{ord(char):04x}" for char in "<\x85\u2028\u2029"}


@dataclass(frozen=True, slots=True)
class Peer:
    """One value from the round before, with its count and a sample of its backers' reasons."""

    value_json: str
    ballots: int
    reasons: tuple[str, ...]

    @property
    def value(self) -> Any:
        """The value as JSON data. One that is too long to share whole is a cut string."""
        return json.loads(self.value_json)


class Digest:
    """Built once a round, so that each seat's view takes constant time. `among` narrows it to some seats."""

    def __init__(self, tally: Tally, seed: int, among: Iterable[str] | None = None) -> None:
        self._seed = mix(seed, tally.round)
        self._private = tally.private
        seats = tally.seats if among is None else dict.fromkeys(among)
        backers: dict[str, list[Voted]] = {}
        for seat in seats:
            if ballot := tally.ballots.get(seat):
                backers.setdefault(ballot.key, []).append(ballot)
        most_backed_first = sorted(backers, key=lambda key: (-len(backers[key]), mix(self._seed, key)))
        shown = most_backed_first[:MAX_VALUES]
        self._reasons_each = min(MAX_REASONS_PER_VALUE, MAX_REASONS // max(1, len(shown)))
        values = [most_written(backers[key]).value for key in shown]
        self._peers = [self._pool(backers[key], value, values) for key, value in zip(shown, values, strict=True)]

    def _pool(self, backers: list[Voted], value: str, rivals: list[str]) -> Peer:
        """A value with all of its reasons, from which each seat is shown a few."""
        if len(value) > MAX_VALUE_CHARS:
            value = json.dumps(cut_value(value, rivals), ensure_ascii=False)
        shared = [ballot for ballot in backers if ballot.call.seat not in self._private]
        reasons = [ballot.reason[:MAX_REASON_CHARS] for ballot in shared if ballot.reason]
        return Peer(value, len(backers), tuple(shuffled(reasons, self._seed)))

    def for_seat(self, seat: str) -> tuple[Peer, ...]:
        offset = mix(self._seed, seat)
        return tuple(
            Peer(peer.value_json, peer.ballots, _window(peer.reasons, offset, self._reasons_each))
            for peer in shuffled(self._peers, offset)
        )

    def most_bytes(self) -> int:
        """A bound on any seat's view once it is quoted in a prompt."""
        total = 0
        for peer in self._peers:
            longest_reason = max(map(quoted_size, peer.reasons), default=0)
            total += quoted_size(peer.value_json) + self._reasons_each * longest_reason + _FRAMING_BYTES
        return total


def cut_value(value: str, rivals: Iterable[str]) -> str:
    """What is shown of a value that is longer than `MAX_VALUE_CHARS`."""
    return told_apart(value, rivals, MAX_VALUE_CHARS)[:MAX_VALUE_CHARS] + "…"


def told_apart(text: str, others: Iterable[str], room: int) -> str:
    """`text`, unless its first `room` characters are also another's. Then its start, and the places where they part."""
    alike = [other for other in others if other != text and other[:room] == text[:room]]
    if not alike:
        return text
    most_places = max(1, room // _CHARS_PER_PLACE)
    places = sorted({_parting(text, other) for other in alike})[:most_places]
    width = room // (len(places) + 1) - 1
    starts = [0, *(max(0, place - width // 2) for place in places)]
    return "…".join(text[start:][:width] for start in starts)


def _parting(one: str, other: str) -> int:
    """The index of the first character in which two texts differ. Comparing slices is far quicker than a loop."""
    indexes = range(min(len(one), len(other)))
    return bisect_left(indexes, True, key=lambda index: one[: index + 1] != other[: index + 1])


def quote(data: object) -> str:
    """Untrusted data as one line of JSON, which can neither start a line of its own nor spell a chat token."""
    text = json.dumps(data, ensure_ascii=False)
    for char, escape in _ESCAPES.items():
        text = text.replace(char, escape)
    return text


def quoted_size(data: object) -> int:
    return len(quote(data).encode(errors="replace"))


def _window(reasons: tuple[str, ...], offset: int, size: int) -> tuple[str, ...]:
    """Up to `size` reasons in a row, from `offset` on, as if they stood in a circle."""
    return tuple(reasons[(offset + index) % len(reasons)] for index in range(min(size, len(reasons))))
