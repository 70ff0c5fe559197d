"""Seats rank the options under seal. `counts.py` says when one option beats another."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from consensus.machine.digest import quoted_size
from consensus.machine.events import Voted
from consensus.machine.seeds import mix
from consensus.machine.settings import Settings
from consensus.machine.steps import Failing, Poll, Script, Steps
from consensus.machine.tally import Tally
from consensus.machine.verdict import Limit
from consensus.protocols.ranking.comparisons import Comparisons
from consensus.protocols.ranking.counts import PairCount, WeightedPairCount
from consensus.protocols.ranking.ruling import ruling_of
from consensus.rules.calibrated.script import Weighted

RANK, REVERSE = "rank", "reverse"


class _Rankings(Tally):
    """Passes on what it hears to the count."""

    def __init__(self, seats: Sequence[str], quorum: int, count: PairCount) -> None:
        super().__init__(seats, quorum)
        self._count = count

    def add(self, ballot: Voted) -> None:
        super().add(ballot)
        seat = ballot.call.seat
        self._count.comparisons.add(seat, json.loads(ballot.value))
        if self._count.comparisons.is_heard(seat):
            self._count.finish(seat)

    def abstain(self, seat: str) -> None:
        super().abstain(seat)
        self._count.finish(seat)


def turns_of(seats: Sequence[str], seed: int, options: int) -> dict[str, int]:
    """Rotations put each option in each place equally often, so a liking for a place cancels out."""
    first_turn = mix(seed, "rotation")
    return {seat: (first_turn + at) % options for at, seat in enumerate(seats)}


def order_shown(turn: int, options: int, phase: str) -> list[int]:
    turned = [*range(turn, options), *range(turn)]
    return turned[::-1] if phase == REVERSE else turned


class Contest:
    """`Contest(...).script()` is the protocol of `Ranking`. With two readings, each seat also ranks them reversed.

    Unless it is staged it hears every seat, so that no share of the preference depends on who was quick.
    """

    def __init__(self, settings: Settings, seed: int, comparisons: Comparisons, top: int) -> None:
        self._settings = settings
        self._comparisons = comparisons
        self._top = top
        self._turns = turns_of(settings.seats, seed, len(comparisons.options))
        self._is_staged = settings.staged and not settings.wait_for_all
        self._count = PairCount(comparisons, settings.quorum)
        if isinstance(settings.rule, Weighted):
            self._count = WeightedPairCount(comparisons, settings.rule, settings.tolerate, settings.seats)

    def script(self) -> Script:
        limit = yield from self._hear(self._settings.rule.order(self._settings))
        return ruling_of(self._count, self._settings, self._top, limit)

    def _hear(self, seats: Sequence[str]) -> Steps[Limit | None]:
        if self._comparisons.are_all_same:
            return None
        if self._comparisons.readings == 1:
            return (yield self._one_way(seats))
        for wave in self._waves(seats):
            limit = yield from self._both_ways(wave)
            if limit or self._is_settled():
                return limit
        return None

    def _waves(self, seats: Sequence[str]) -> Iterator[Sequence[str]]:
        """Staged, the fewest that could decide come first. Weighted seats then follow one by one, as they differ."""
        sizes = (size for size in range(1, len(seats)) if self._count.could_settle(seats[:size]))
        size = next(sizes, len(seats)) if self._is_staged else len(seats)
        yield seats[:size]
        if self._count.weights is not None:
            yield from ([seat] for seat in seats[size:])
        elif seats[size:]:
            yield seats[size:]

    def _one_way(self, seats: Sequence[str]) -> Poll:
        poll = self._last_poll(seats, RANK)
        if self._settings.wait_for_all:
            return poll
        poll.failing = Failing.LAST
        if self._is_staged:
            poll.settled = self._is_settled
            poll.needs_more = self._needs_more
        else:  # Only seats that keep failing are done without.
            poll.settled = lambda: poll.tally.pending == len(poll.held) and self._is_settled()
        return poll

    def _both_ways(self, seats: Sequence[str]) -> Steps[Limit | None]:
        said = self._comparisons.said
        forward = self._poll(seats, RANK)
        forward.enough = lambda: len(said) >= self._settings.quorum
        limit = yield forward
        if heard := [seat for seat in seats if seat in said]:
            reverse = self._last_poll(heard, REVERSE)
            if self._is_staged:
                reverse.settled = self._is_settled
                reverse.needs_more = self._needs_more
                reverse.failing = Failing.LAST
            limit = (yield reverse) or limit
        return limit

    def _poll(self, seats: Sequence[str], phase: str) -> Poll:
        order = list(range(len(self._comparisons.options)))

        def brief(seat: str) -> Mapping[str, Any]:
            return {"order": order_shown(self._turns[seat], len(order), phase)}

        needed = self._count.fewest - len(self._comparisons.heard)
        tally = _Rankings(seats, self._settings.quorum, self._count)
        fewest = max(1, min(needed, len(seats)))
        return Poll(tally, phase, brief=brief, added_bytes=quoted_size({"order": order}), fewest=fewest)

    def _last_poll(self, seats: Sequence[str], phase: str) -> Poll:
        """After it, its seats have been heard in full."""
        poll = self._poll(seats, phase)
        poll.enough = self._has_enough
        poll.leaves_time = lambda: False
        return poll

    def _has_enough(self) -> bool:
        return len(self._comparisons.heard) >= self._settings.quorum

    def _needs_more(self, open_seats: Collection[str]) -> bool:
        """Those that could decide are asked at once, and then one seat at a time."""
        return not open_seats or not self._count.could_settle([*self._comparisons.heard, *open_seats])

    def _is_settled(self) -> bool:
        return len(self._count.places(self._top)) == self._top or bool(self._count.tied(self._top))
