"""Seats rank the options under seal. One option beats another if a quorum put it higher.

A quorum is more than f seats, so an honest one did so too (R1). Two quorums share a seat, so a later ballot can add to
what beats what, but never undo it (S5).
"""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from consensus.machine.digest import quoted_size
from consensus.machine.events import Voted
from consensus.machine.seeds import mix
from consensus.machine.settings import Settings
from consensus.machine.steps import Failing, Poll, Script, Steps
from consensus.machine.tally import Tally
from consensus.machine.verdict import PARTS, Limit, Reason, Ruling, Winner

RANK, REVERSE = "rank", "reverse"

Below = dict[str, set[str]]  # For each option, those that one seat put below it.


class Preferences:
    """For each pair of options, how many seats put the first above the second."""

    def __init__(self, options: Sequence[str], quorum: int) -> None:
        self._options = options
        self._quorum = quorum
        self.below: dict[str, Below] = {}  # By seat.
        self.counts = {option: dict.fromkeys(options, 0) for option in options}
        self._beaten: dict[str, set[str]] = {option: {option} for option in options}

    def add(self, seat: str, *rankings: Sequence[str]) -> None:
        """Only the pairs on which all of the seat's `rankings` agree count. What is not listed ties for last."""
        first, *others = map(self._below, rankings)
        self.below[seat] = {name: lower.intersection(*(one[name] for one in others)) for name, lower in first.items()}
        for option, lower in self.below[seat].items():
            for other in lower:
                self.counts[option][other] += 1
                if self.counts[option][other] == self._quorum:
                    self._beaten[option].add(other)

    def _below(self, ranking: Sequence[str]) -> Below:
        below: Below = {option: set() for option in self._options}
        lower = set(self._options)
        for option in ranking:
            lower = lower - {option}
            below[option] = lower
        return below

    def places(self, top: int) -> list[str]:
        """The leading options, for as long as each beats every option after it."""
        most_wins_first = sorted(self._options, key=lambda option: -len(self._beaten[option]))
        left = set(self._options)
        placed = []
        for option in most_wins_first[:top]:
            if not left <= self._beaten[option]:
                break
            placed.append(option)
            left.remove(option)
        return placed


class _Rankings(Tally):
    def __init__(self, seats: Sequence[str], quorum: int, on_ballot: Callable[[str, list[str]], None]) -> None:
        super().__init__(seats, quorum)
        self._on_ballot = on_ballot

    def add(self, ballot: Voted) -> None:
        super().add(ballot)
        self._on_ballot(ballot.call.seat, json.loads(ballot.value))


def turns_of(seats: Sequence[str], seed: int, options: int) -> dict[str, int]:
    """Rotations put each option in each place equally often, so a liking for a place cancels out."""
    first_turn = mix(seed, "rotation")
    return {seat: (first_turn + at) % options for at, seat in enumerate(seats)}


def order_shown(turn: int, options: int, phase: str) -> list[int]:
    turned = [*range(turn, options), *range(turn)]
    return turned[::-1] if phase == REVERSE else turned


class Contest:
    """`Contest(...).script()` is the protocol of `Ranking`. With `both_ways`, each seat also ranks them reversed."""

    def __init__(self, settings: Settings, seed: int, options: Sequence[str], top: int, both_ways: bool) -> None:
        self._settings = settings
        self._options = options
        self._top = top
        self._both_ways = both_ways
        self._turns = turns_of(settings.seats, seed, len(options))
        self._preferences = Preferences(options, settings.quorum)
        self._forward: dict[str, list[str]] = {}

    def script(self) -> Script:
        settings = self._settings
        seats = settings.order or settings.seats
        if not self._both_ways:
            limit = yield self._counted(seats, RANK, self._preferences.add)
        elif settings.staged and not settings.wait_for_all:
            limit = yield from self._both(seats[: settings.quorum])
            if not limit and not self._is_decided():
                limit = yield from self._both(seats[settings.quorum :])
        else:
            limit = yield from self._both(seats)
        return self._ruling(limit)

    def _both(self, seats: Sequence[str]) -> Steps[Limit | None]:
        forward = self._poll(seats, RANK, self._forward.__setitem__)
        forward.enough = lambda: len(self._forward) >= self._settings.quorum
        limit = yield forward
        heard = [seat for seat in seats if seat in self._forward]
        if heard:
            reverse = self._counted(heard, REVERSE, self._count_both_ways)
            limit = (yield reverse) or limit
        return limit

    def _count_both_ways(self, seat: str, reverse: list[str]) -> None:
        self._preferences.add(seat, self._forward[seat], reverse)

    def _poll(self, seats: Sequence[str], phase: str, on_ballot: Callable[[str, list[str]], None]) -> Poll:
        order = list(range(len(self._options)))

        def brief(seat: str) -> Mapping[str, Any]:
            return {"order": order_shown(self._turns[seat], len(order), phase)}

        needed = self._settings.quorum - len(self._preferences.below)
        tally = _Rankings(seats, self._settings.quorum, on_ballot)
        fewest = max(1, min(needed, len(seats)))
        return Poll(tally, phase, brief=brief, added_bytes=quoted_size({"order": order}), fewest=fewest)

    def _counted(self, seats: Sequence[str], phase: str, on_ballot: Callable[[str, list[str]], None]) -> Poll:
        """A poll that may decide. One that does not is heard in full, so that its places never depend on timing."""
        settings = self._settings
        poll = self._poll(seats, phase, on_ballot)
        poll.enough = self._has_enough
        poll.leaves_time = lambda: False
        if not settings.wait_for_all:
            poll.settled = self._is_decided
            if settings.staged:
                poll.needs_more = self._needs_more
                poll.failing = Failing.LAST
        return poll

    def _has_enough(self) -> bool:
        return len(self._preferences.below) >= self._settings.quorum

    def _needs_more(self, open_seats: Collection[str]) -> bool:
        """A quorum is asked at once, and then one seat at a time."""
        return not open_seats or len(self._preferences.below) + len(open_seats) < self._settings.quorum

    def _is_decided(self) -> bool:
        return len(self._preferences.places(self._top)) == self._top

    def _ruling(self, limit: Limit | None) -> Ruling:
        below = self._preferences.below
        ballots = {seat: below[seat] for seat in self._settings.seats if seat in below}
        placed = self._preferences.places(self._top)
        parts = self._parts(ballots, placed)
        favourites = self._rivals(ballots, placed=[])
        tally = {rival["value"]: len(rival["seats"]) for rival in favourites if rival["value"]}
        if not self._is_decided():
            reason: Reason = "split" if self._has_enough() else "too_few_ballots"
            return Ruling(result=limit or reason, tally=tally, details={PARTS: parts})
        value = json.dumps(placed, ensure_ascii=False)
        support = min(parts["field_support"].values())
        winner = Winner(
            key=value,
            value=value,
            author=max(ballots, key=lambda seat: _pairs_in_line_with(placed, ballots[seat])),
            round=1,
            rule="ranking",
            support=support,
            withstands=support - 1,
            one_model=parts.get("one_model", ""),
        )
        return Ruling(result=winner, tally=tally, details={PARTS: parts})

    def _parts(self, ballots: Mapping[str, Below], placed: list[str]) -> dict[str, Any]:
        """What was agreed place by place, and who disputes the next."""
        support = {}
        for place, option in enumerate(placed):
            counts = [self._preferences.counts[option][other] for other in self._after(placed, place)]
            support[str(place)] = min(counts, default=len(ballots))
        parts: dict[str, Any] = {"partial": None, "disputed": {}, "field_support": support, "not_agreed": {}}
        if self._has_enough():
            parts["partial"] = placed
            if not self._is_decided():
                parts["disputed"] = {str(len(placed)): self._rivals(ballots, placed)}
        if one_model := self._one_model(ballots, placed):
            parts["one_model"] = one_model
        return parts

    def _after(self, placed: Sequence[str], place: int) -> list[str]:
        """The options that the one in `place` had to beat."""
        return [option for option in self._options if option not in placed[: place + 1]]

    def _one_model(self, ballots: Mapping[str, Below], placed: Sequence[str]) -> str:
        """The model that alone decided some pair, if there is one."""
        if not self._settings.models:
            return ""
        for place, option in enumerate(placed):
            for other in self._after(placed, place):
                backers = [seat for seat, below in ballots.items() if other in below[option]]
                if model := self._settings.one_model(backers):
                    return model
        return ""

    def _rivals(self, ballots: Mapping[str, Below], placed: Sequence[str]) -> list[dict[str, Any]]:
        """Each seat's favourite among the options without a place. It is `None` for a seat that has none."""
        left = set(self._options).difference(placed)
        backers: dict[str | None, list[str]] = {}
        for seat, below in ballots.items():
            backers.setdefault(_favourite(left, below), []).append(seat)
        ranked = sorted(backers, key=lambda option: (-len(backers[option]), option or ""))
        return [{"value": option, "seats": backers[option]} for option in ranked]


def _favourite(options: set[str], below: Below) -> str | None:
    """The one that a seat put above all the others."""
    for option in options:
        if options - below[option] == {option}:
            return option
    return None


def _pairs_in_line_with(placed: Sequence[str], below: Below) -> int:
    """How many of the decided pairs a seat ordered in the same way."""
    return sum(len(below[option].difference(placed[:place])) for place, option in enumerate(placed))
