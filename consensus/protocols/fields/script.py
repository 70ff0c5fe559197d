"""Seats fill in the object under seal, a job merges their ballots, and later rounds ask about what is disputed."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from consensus.machine.digest import quoted_size
from consensus.machine.events import Voted
from consensus.machine.settings import Settings
from consensus.machine.steps import Failing, Job, Poll, Script, Steps
from consensus.machine.tally import Tally
from consensus.machine.verdict import PARTS, Limit, Reason, Ruling, Winner
from consensus.rules.calibrated.script import Weighted, bloc_of

FILL, SETTLE, MERGE = "fill", "settle", "merge"
INCOMPLETE = "?"  # Ends the key of a ballot that leaves something open even if a quorum writes it.
UNFOUND = "!"  # Ends the key of any other ballot with a value that is not in the source.

RawBallots = dict[str, tuple[str, str]]  # Each seat's key, and its `packed` ballot.


def backers_if_unfound(settings: Settings) -> int:
    """For a value that is not in the source. With one or two seats, there is no further one to ask."""
    seats = len(settings.seats)
    return settings.quorum if seats <= 2 else min(settings.quorum + 1, seats)


def weights_in(settings: Settings) -> Mapping[str, int] | None:
    return settings.rule.weights if isinstance(settings.rule, Weighted) else None


def packed(notes: str, data: str) -> str:
    """A ballot as JSON text, from which the data can be cut without parsing: JSON has no raw line break."""
    return data if notes == "{}" else f"[{notes},\n{data}]"


def unpacked_text(ballot: str) -> tuple[str, str]:
    """The notes and the data that were `packed`."""
    notes, line_break, data = ballot.partition(",\n")
    if not line_break:
        return "{}", ballot
    return notes.removeprefix("["), data.removesuffix("]")


class FieldTally(Tally):
    """Counts whole ballots. The outcome gets each one's data, and the merge also gets the reader's notes."""

    def __init__(self, settings: Settings, round: int) -> None:
        super().__init__(settings.seats, settings.quorum, round)
        self.for_merge: RawBallots = {}
        self._backers_if_unfound = backers_if_unfound(settings)
        self._weights = weights_in(settings)

    def add(self, ballot: Voted) -> None:
        self.for_merge[ballot.call.seat] = ballot.key, ballot.value
        _, data = unpacked_text(ballot.value)
        super().add(replace(ballot, value=data))

    def is_final(self) -> bool:
        """Whether enough seats wrote all of it alike. Short of that, one more ballot could change how rows match."""
        if self.winner is None or self.winner.endswith(INCOMPLETE):
            return False
        return self.top >= self._enough() and self._outweighs_the_rest(self.winner)

    def _outweighs_the_rest(self, key: str) -> bool:
        """If so, every weighted median is theirs."""
        if self._weights is None:
            return True
        writers = bloc_of([ballot.call.seat for ballot in self.backers(key)], self._weights)
        return 2 * writers.weight > bloc_of(self.seats, self._weights).weight

    def needs_more(self, open_seats: Collection[str]) -> bool:
        if self.leader is not None and self.leader.endswith(INCOMPLETE):
            return True
        return self.top + len(open_seats) < self._enough()

    def _enough(self) -> int:
        is_unfound = self.leader is not None and self.leader.endswith(UNFOUND)
        return self._backers_if_unfound if is_unfound else self.quorum


def script(settings: Settings) -> Script:
    return _Filling(settings).script()


class _Filling:
    """One decision's ballots, and the latest that the merge made of them."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._filled: RawBallots = {}  # The whole objects.
        self._answers: list[RawBallots] = []  # For each later round, the answers about what was disputed.
        self._merged: dict[str, Any] = {}

    def script(self) -> Script:
        settings = self._settings
        for number in range(1, settings.rounds + 1):
            tally = FieldTally(settings, number)
            questions = self._merged.get("questions")
            limit = yield from self._hear(tally, questions)
            if tally.ballots and len(self._filled) >= settings.quorum:
                merge = Job(MERGE, json.dumps([self._filled, *self._answers], sort_keys=True))
                limit = (yield merge) or limit
                if merge.result is None:
                    return self._ruling("deadline")
                self._merged = json.loads(merge.result)
            if "winner" in self._merged:
                return self._ruling(Winner(round=number, rule="fields", **self._merged["winner"]))
            if limit:
                return self._ruling(limit)
            has_nothing_new_to_ask = self._merged.get("questions") in (None, [], questions)
            if self._merged and has_nothing_new_to_ask:
                break
        if "invalid" in self._merged:
            return self._ruling("invalid")
        return self._ruling("split" if self._merged else "too_few_ballots")

    def _hear(self, tally: FieldTally, questions: list[Any] | None) -> Steps[Limit | None]:
        """Ask the merge's `questions`. While too few have answered for a merge, all seats fill in the object again."""
        if questions is None:
            limit = yield self._poll(tally, FILL, {}, may_stop=True)
            self._filled |= tally.for_merge
            return limit
        # What a further round shows must not depend on timing (S5), so only the last may stop early.
        asks_all_that_is_disputed = len(questions) == len(self._merged["parts"]["disputed"])
        is_last = tally.round == self._settings.rounds or asks_all_that_is_disputed
        limit = yield self._poll(tally, SETTLE, {"disputed": questions}, may_stop=is_last)
        self._answers.append(tally.for_merge)
        return limit

    def _poll(self, tally: FieldTally, phase: str, brief: Mapping[str, Any], *, may_stop: bool) -> Poll:
        settings = self._settings
        poll = Poll(tally, phase, brief=lambda seat: brief, fewest=settings.quorum, order=settings.rule.order(settings))
        if brief:
            poll.added_bytes = 2 * quoted_size(brief)  # It goes into the prompt, and its schemas into the request's.
        if may_stop and not settings.wait_for_all:
            poll.settled = tally.is_final
            if settings.staged:
                poll.needs_more = tally.needs_more
                poll.failing = Failing.LAST
        return poll

    def _ruling(self, result: Winner | Reason) -> Ruling:
        empty: dict[str, Any] = {"partial": None, "disputed": {}, "field_support": {}, "not_agreed": {}, "herded": []}
        details = {PARTS: self._merged.get("parts", empty)}
        if "invalid" in self._merged:
            details["invalid"] = self._merged["invalid"]
        return Ruling(result=result, tally=self._standings(), details=details)

    def _standings(self) -> dict[str, int]:
        """Counts whole objects, each under the name of the first seat that wrote it."""
        writers: dict[str, list[str]] = {}
        for seat in self._settings.seats:
            if seat in self._filled:
                key, _ = self._filled[seat]
                writers.setdefault(key, []).append(seat)
        return {seats[0]: len(seats) for seats in sorted(writers.values(), key=len, reverse=True)}
