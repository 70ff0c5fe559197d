"""Seats rank the options under seal. One option beats another if a quorum put it higher.

A quorum is more than f seats, so an honest one did so too (R1). Two quorums share a seat, so a later ballot can add to
what beats what, but never undo it (S5).
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from consensus.machine.digest import quoted_size
from consensus.machine.events import Voted
from consensus.machine.seeds import mix
from consensus.machine.settings import Settings
from consensus.machine.steps import Failing, Poll, Script, Steps
from consensus.machine.tally import Tally
from consensus.machine.verdict import PARTS, Limit, Reason, Ruling, Winner

RANK, REVERSE = "rank", "reverse"


class Preferences:
    """For each pair of options, how many seats put the first above the second."""

    def __init__(self, options: Sequence[str], quorum: int) -> None:
        self._options, self._quorum = options, quorum
        self.below: dict[str, dict[str, set[str]]] = {}  # For each seat and option, what the seat put below it.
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

    def _below(self, ranking: Sequence[str]) -> dict[str, set[str]]:
        listed = {option: set(self._options).difference(ranking[: at + 1]) for at, option in enumerate(ranking)}
        return {option: listed.get(option, set()) for option in self._options}

    def places(self, top: int) -> list[str]:
        """The leading options, for as long as each beats every option after it."""
        left, placed = set(self._options), []
        for option in sorted(self._options, key=lambda option: -len(self._beaten[option]))[:top]:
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


class Contest:
    def __init__(self, settings: Settings, seed: int, options: Sequence[str], top: int, both_ways: bool) -> None:
        self._settings, self._options, self._top, self._both_ways = settings, options, top, both_ways
        # Rotations put each option in each place equally often, so a liking for a place cancels out.
        self._turns = {seat: (mix(seed, "rotation") + at) % len(options) for at, seat in enumerate(settings.seats)}
        self._preferences = Preferences(options, settings.quorum)
        self._forward: dict[str, list[str]] = {}

    def script(self) -> Script:
        settings, seats = self._settings, self._settings.order or self._settings.seats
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
        if heard := [seat for seat in seats if seat in self._forward]:
            reverse = self._counted(
                heard, REVERSE, lambda seat, one: self._preferences.add(seat, self._forward[seat], one)
            )
            limit = (yield reverse) or limit
        return limit

    def _poll(self, seats: Sequence[str], phase: str, on_ballot: Callable[[str, list[str]], None]) -> Poll:
        order = list(range(len(self._options)))

        def brief(seat: str) -> Mapping[str, Any]:
            turned = order[self._turns[seat] :] + order[: self._turns[seat]]
            return {"order": turned[::-1] if phase == REVERSE else turned}

        needed = self._settings.quorum - len(self._preferences.below)
        tally = _Rankings(seats, self._settings.quorum, on_ballot)
        fewest = max(1, min(needed, len(seats)))
        return Poll(tally, phase, brief=brief, added_bytes=quoted_size({"order": order}), fewest=fewest)

    def _counted(self, seats: Sequence[str], phase: str, on_ballot: Callable[[str, list[str]], None]) -> Poll:
        """A poll that may decide. One that does not is heard in full, so that its places never depend on timing."""
        settings, counted, poll = self._settings, self._preferences.below, self._poll(seats, phase, on_ballot)
        poll.enough = lambda: len(counted) >= settings.quorum
        poll.leaves_time = lambda: False
        if not settings.wait_for_all:
            poll.settled = self._is_decided
            if settings.staged:
                poll.needs_more = lambda open_seats: not open_seats or len(counted) + len(open_seats) < settings.quorum
                poll.failing = Failing.LAST
        return poll

    def _is_decided(self) -> bool:
        return len(self._preferences.places(self._top)) == self._top

    def _ruling(self, limit: Limit | None) -> Ruling:
        settings, preferences = self._settings, self._preferences
        placed = preferences.places(self._top)
        ballots = {seat: preferences.below[seat] for seat in settings.seats if seat in preferences.below}
        support = {
            str(at): min(
                (n for other, n in preferences.counts[one].items() if other not in placed[: at + 1]),
                default=len(ballots),
            )
            for at, one in enumerate(placed)
        }
        has_enough, is_decided = len(ballots) >= settings.quorum, len(placed) == self._top
        parts: dict[str, Any] = {
            "partial": placed if has_enough else None,
            "disputed": {str(len(placed)): self._rivals(ballots, placed)} if has_enough and not is_decided else {},
            "field_support": support,
            "not_agreed": {},
        }
        if one_model := self._one_model(ballots, placed):
            parts["one_model"] = one_model
        tally = {rival["value"]: len(rival["seats"]) for rival in self._rivals(ballots, []) if rival["value"]}
        if not is_decided:
            reason: Reason = "split" if has_enough else "too_few_ballots"
            return Ruling(result=limit or reason, tally=tally, details={PARTS: parts})
        value, least = json.dumps(placed, ensure_ascii=False), min(support.values())
        author = max(
            ballots,
            key=lambda seat: sum(len(ballots[seat][one].difference(placed[:at])) for at, one in enumerate(placed)),
        )
        winner = Winner(
            key=value,
            value=value,
            author=author,
            round=1,
            rule="ranking",
            support=least,
            withstands=least - 1,
            one_model=one_model,
        )
        return Ruling(result=winner, tally=tally, details={PARTS: parts})

    def _one_model(self, ballots: Mapping[str, Mapping[str, set[str]]], placed: Sequence[str]) -> str:
        """The model that alone decided some pair, if there is one."""
        if not self._settings.models:
            return ""
        for at, option in enumerate(placed):
            for other in (other for other in self._options if other not in placed[: at + 1]):
                if model := self._settings.one_model([seat for seat in ballots if other in ballots[seat][option]]):
                    return model
        return ""

    def _rivals(self, ballots: Mapping[str, Mapping[str, set[str]]], placed: Sequence[str]) -> list[dict[str, Any]]:
        """Each seat's favourite among the options without a place. It is `None` for a seat that has none."""
        left = set(self._options).difference(placed)
        backers: dict[str | None, list[str]] = {}
        for seat, below in ballots.items():
            backers.setdefault(next((one for one in left if left - below[one] == {one}), None), []).append(seat)
        ranked = sorted(backers.items(), key=lambda item: (-len(item[1]), item[0] or ""))
        return [{"value": option, "seats": seats} for option, seats in ranked]
