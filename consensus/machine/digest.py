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
MAX_REASON_CHARS = 280
MAX_VALUE_CHARS = 1000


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
        self._seed, self._private = mix(seed, tally.round), tally.private
        backers: dict[str, list[Voted]] = {}
        for seat in tally.seats if among is None else dict.fromkeys(among):
            if ballot := tally.ballots.get(seat):
                backers.setdefault(ballot.key, []).append(ballot)
        shown = sorted(backers, key=lambda key: (-len(backers[key]), mix(self._seed, key)))[:MAX_VALUES]
        self._sample = min(3, MAX_REASONS // max(1, len(shown)))
        values = [most_written(backers[key]).value for key in shown]
        self._peers = [self._pool(backers[key], value, values) for key, value in zip(shown, values, strict=True)]

    def _pool(self, backers: list[Voted], value: str, rivals: list[str]) -> Peer:
        if len(value) > MAX_VALUE_CHARS:
            value = json.dumps(told_apart(value, rivals, MAX_VALUE_CHARS)[:MAX_VALUE_CHARS] + "…", ensure_ascii=False)
        shared = [ballot for ballot in backers if ballot.call.seat not in self._private]
        reasons = [ballot.reason[:MAX_REASON_CHARS] for ballot in shared if ballot.reason]
        return Peer(value, len(backers), tuple(shuffled(reasons, self._seed)))

    def for_seat(self, seat: str) -> tuple[Peer, ...]:
        offset = mix(self._seed, seat)
        return tuple(
            Peer(peer.value_json, peer.ballots, _window(peer.reasons, offset, self._sample))
            for peer in shuffled(self._peers, offset)
        )

    def most_bytes(self) -> int:
        """A bound on any seat's view once it is quoted in a prompt."""
        return sum(
            quoted_size(peer.value_json) + self._sample * max(map(quoted_size, peer.reasons), default=0) + 64
            for peer in self._peers
        )


def told_apart(text: str, others: Iterable[str], room: int) -> str:
    """`text`, unless its first `room` characters are also another's. Then its start, and the places where they part."""
    alike = [other for other in others if other != text and other[:room] == text[:room]]
    places = sorted({_parting(text, other) for other in alike})[: max(1, room // 80)]
    share = room // (len(places) + 1) - 1
    return "…".join([text[:share], *(text[max(0, at - share // 2) :][:share] for at in places)]) if places else text


def _parting(one: str, other: str) -> int:
    return bisect_left(range(min(len(one), len(other))), True, key=lambda at: one[: at + 1] != other[: at + 1])


def quote(data: object) -> str:
    """Untrusted data as one line of JSON, which can neither start a line of its own nor spell a chat token."""
    text = json.dumps(data, ensure_ascii=False)
    for char, escape in _ESCAPES.items():
        text = text.replace(char, escape)
    return text


def quoted_size(data: object) -> int:
    return len(quote(data).encode(errors="replace"))


_ESCAPES = {char: f"\\u{ord(char):04x}" for char in "<\x85\u2028\u2029"}


def _window(reasons: tuple[str, ...], offset: int, size: int) -> tuple[str, ...]:
    return tuple(reasons[(offset + index) % len(reasons)] for index in range(min(size, len(reasons))))
