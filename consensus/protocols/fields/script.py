"""Seats fill in the object under seal, a job merges their ballots, and later rounds ask about what is disputed."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from consensus.machine.digest import quoted_size
from consensus.machine.events import Voted
from consensus.machine.settings import Settings
from consensus.machine.steps import Failing, Job, Poll, Script
from consensus.machine.tally import Tally
from consensus.machine.verdict import PARTS, Limit, Reason, Ruling, Winner

FILL, SETTLE, MERGE = "fill", "settle", "merge"
INCOMPLETE = "?"  # Ends the key of a ballot that leaves something open even if a quorum writes it.


def packed(notes: str, data: str) -> str:
    """A ballot as JSON text, from which the data can be cut without parsing: JSON has no raw line break."""
    return data if notes == "{}" else f"[{notes},\n{data}]"


def unpacked_text(ballot: str) -> tuple[str, str]:
    notes, line_break, data = ballot.partition(",\n")
    return (notes[1:], data[:-1]) if line_break else ("{}", ballot)


class FieldTally(Tally):
    """Counts whole ballots. The outcome gets each one's data, and the merge also gets the reader's notes."""

    def __init__(self, settings: Settings, round: int) -> None:
        super().__init__(settings.seats, settings.quorum, round)
        self.for_merge: dict[str, tuple[str, str]] = {}

    def add(self, ballot: Voted) -> None:
        self.for_merge[ballot.call.seat] = ballot.key, ballot.value
        super().add(replace(ballot, value=unpacked_text(ballot.value)[1]))

    def is_final(self) -> bool:
        """Whether a quorum wrote all of it alike. Short of that, one more ballot could change how rows match."""
        return self.winner is not None and not self.winner.endswith(INCOMPLETE)

    def needs_more(self, open_seats: Collection[str]) -> bool:
        return (self.leader or "").endswith(INCOMPLETE) or self.top + len(open_seats) < self.quorum


def script(settings: Settings) -> Script:
    rounds: list[dict[str, tuple[str, str]]] = [{}]
    merged: dict[str, Any] = {}
    limit: Limit | None = None
    for number in range(1, settings.rounds + 1):
        tally, questions = FieldTally(settings, number), merged.get("questions")
        if questions is None:
            limit = yield _poll(settings, tally, FILL, may_stop=True)
            rounds[0] |= tally.for_merge  # While too few have answered, all are asked again.
        else:
            # What a further round shows must not depend on timing (S5).
            is_last = number == settings.rounds or len(questions) == len(merged["parts"]["disputed"])
            limit = yield _poll(settings, tally, SETTLE, {"disputed": questions}, may_stop=is_last)
            rounds.append(tally.for_merge)
        if tally.ballots and len(rounds[0]) >= settings.quorum:
            job = Job(MERGE, json.dumps(rounds, sort_keys=True))
            limit = (yield job) or limit
            if job.result is None:
                return _ruling("deadline", merged, rounds[0], settings)
            merged = json.loads(job.result)
            if "winner" in merged:
                return _ruling(Winner(round=number, rule="fields", **merged["winner"]), merged, rounds[0], settings)
        if limit or (merged and merged.get("questions") in (None, [], questions)):
            break
    reason: Reason = "invalid" if "invalid" in merged else "split" if merged else "too_few_ballots"
    return _ruling(limit or reason, merged, rounds[0], settings)


def _poll(settings: Settings, tally: FieldTally, phase: str, brief: Mapping[str, Any] = {}, *, may_stop: bool) -> Poll:
    # The brief goes into the prompt, and its schemas into the request's.
    poll = Poll(tally, phase, brief=lambda seat: brief, fewest=settings.quorum, order=settings.order)
    poll.added_bytes = 2 * quoted_size(brief) if brief else 0
    if may_stop and not settings.wait_for_all:
        poll.settled = tally.is_final
        if settings.staged:
            poll.needs_more = tally.needs_more
            poll.failing = Failing.LAST
    return poll


def _ruling(
    result: Winner | Reason, merged: Mapping[str, Any], filled: Mapping[str, tuple[str, str]], settings: Settings
) -> Ruling:
    """The tally counts whole objects, each under the name of the first seat that wrote it."""
    writers: dict[str, list[str]] = {}
    for seat in filter(filled.__contains__, settings.seats):
        writers.setdefault(filled[seat][0], []).append(seat)
    tally = {seats[0]: len(seats) for seats in sorted(writers.values(), key=len, reverse=True)}
    nothing: dict[str, Any] = {"partial": None, "disputed": {}, "field_support": {}, "not_agreed": {}, "herded": []}
    details = {PARTS: merged.get("parts", nothing), **({"invalid": merged["invalid"]} if "invalid" in merged else {})}
    return Ruling(result=result, tally=tally, details=details)
