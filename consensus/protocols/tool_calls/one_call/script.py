"""One sealed round on one call. It decides "approve" or "reject", and whatever stays undecided is a person's."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from consensus.machine.consent import objected
from consensus.machine.settings import Settings
from consensus.machine.steps import Failing, Script
from consensus.machine.tally import Tally
from consensus.machine.verdict import QUESTION_FAULTS, REFUSAL, Fault, Limit, Ruling, Winner
from consensus.protocols.text.script import APPROVE, REJECT, UNSURE, review_poll

OPINIONS = "opinions"  # In `details`: the "seat", "verdict" and "reason" of each seat that counted.
VETOED = "vetoed"

Verdicts = Mapping[str, str]  # By seat. One that is down has none.


def _veto_seats(settings: Settings) -> tuple[str, ...]:
    return settings.veto.seats if settings.veto else ()


def _carries(verdict: str, verdicts: Verdicts, quorum: int) -> bool:
    """Whether a quorum gave `verdict`, and is more than two thirds of those who gave any."""
    backers = Counter(verdicts.values())[verdict]
    others = len(verdicts) - backers
    return backers >= quorum and backers > 2 * others


def by_two_thirds(verdicts: Verdicts, settings: Settings) -> str | None:
    """The guard's count. A narrow majority is a doubt, and there is a person to ask."""
    vetoes = [verdicts.get(seat) for seat in _veto_seats(settings)]
    if REJECT in vetoes or _carries(REJECT, verdicts, settings.quorum):
        return REJECT
    has_consent = all(verdict == APPROVE for verdict in vetoes)
    if has_consent and _carries(APPROVE, verdicts, settings.quorum):
        return APPROVE
    return None


def by_quorum(verdicts: Verdicts, settings: Settings) -> str | None:
    """The count of a vote whose veto is on approving."""
    counts = Counter(verdicts.values())
    if counts[REJECT] >= settings.quorum:
        return REJECT
    if counts[APPROVE] < settings.quorum:
        return None
    if settings.veto is None:
        return APPROVE
    vetoes = [verdicts.get(seat) for seat in settings.veto.seats]
    if REJECT in vetoes or UNSURE in vetoes:
        return VETOED
    return APPROVE if vetoes.count(None) <= settings.veto.silent else None


class Count(NamedTuple):
    """Under any `result`, a verdict that turns into an approval can only help the call, and a rejection only hurt."""

    result: Callable[[Verdicts, Settings], str | None]
    unsure_faults: Collection[str]  # A seat that has no ballot is unsure after one of these, and else it is down.

    def is_opposed(self, verdicts: Verdicts, settings: Settings) -> bool:
        """Whether seats stood in the call's way. Asking again must not undo that, as it may an outage."""
        if self.result({**dict.fromkeys(settings.seats, APPROVE), **verdicts}, settings) != APPROVE:
            return True
        return len(verdicts) >= settings.quorum and self.result(verdicts, replace(settings, veto=None)) != APPROVE


TWO_THIRDS = Count(by_two_thirds, QUESTION_FAULTS)
QUORUM = Count(by_quorum, (REFUSAL,))


class OneReview:
    """`OneReview(settings, count).script()`. What the seats are shown is the same for all, and is no matter here."""

    def __init__(self, settings: Settings, count: Count) -> None:
        self._settings = settings
        self._count = count
        self._tally = Tally(settings.seats, settings.quorum)
        self._poll = review_poll(self._tally, settings)

    def script(self) -> Script:
        poll = self._poll
        poll.enough = self._has_enough
        poll.leaves_time = lambda: False
        if not self._settings.wait_for_all:
            poll.settled = self._is_settled
            poll.settles_vetoes = True
            poll.failing = Failing.SKIP_IF_ENOUGH
            if self._settings.staged:
                poll.needs_more = self._needs_more
        limit = yield poll
        return self._ruling(limit)

    # What has been heard.

    def _doubts(self) -> dict[str, Fault]:
        """Each seat that was reached and gave no ballot, with its last such fault."""
        faults = [fault for fault in self._poll.faults if fault.kind in self._count.unsure_faults]
        return {fault.seat: fault for fault in faults if fault.seat not in self._tally.ballots}

    def _has_enough(self) -> bool:
        unsure = self._tally.silent.intersection(self._doubts())
        return len(self._tally.ballots) + len(unsure) >= self._settings.quorum

    def _unheard(self) -> set[str]:
        """The seats that may yet give a verdict. One that keeps failing is down, once the others are enough."""
        unheard = set(self._settings.seats) - self._tally.ballots.keys() - self._tally.silent
        if self._has_enough():
            unheard.difference_update(self._poll.held)
        return unheard

    def _verdicts(self) -> dict[str, str]:
        unsure = self._doubts().keys() - self._unheard()
        return self._tally.keys_by_seat() | dict.fromkeys(unsure, UNSURE)

    # What it comes to.

    def _is_fixed(self, verdicts: Verdicts, unheard: Iterable[str]) -> bool:
        """Every other way in which the `unheard` could answer lies between these two."""
        at_best = self._count.result({**verdicts, **dict.fromkeys(unheard, APPROVE)}, self._settings)
        at_worst = self._count.result({**verdicts, **dict.fromkeys(unheard, REJECT)}, self._settings)
        return at_best == at_worst

    def _is_settled(self) -> bool:
        return self._is_fixed(self._verdicts(), self._unheard())

    def _needs_more(self, open_seats: Collection[str]) -> bool:
        """Not while the seats that are being asked could settle it by agreeing."""
        verdicts = self._verdicts()
        unasked = self._unheard().difference(open_seats)
        hopes = [verdicts | dict.fromkeys(open_seats, verdict) for verdict in (APPROVE, REJECT)]
        return not any(self._is_fixed(hope, unasked) for hope in hopes)

    def _ruling(self, limit: Limit | None) -> Ruling:
        verdicts = self._verdicts()
        opinions = self._opinions(verdicts)
        counts = dict(sorted(Counter(verdicts.values()).items(), key=lambda item: (-item[1], item[0])))
        ruling = Ruling(result="split", tally=counts, details={OPINIONS: opinions})
        if limit is not None and self._was_cut_short(limit):
            return replace(ruling, result=limit)
        result = self._count.result(verdicts, self._settings)
        if result is None:
            is_split = self._count.is_opposed(verdicts, self._settings)
            return ruling if is_split else replace(ruling, result="too_few_ballots")
        if result == VETOED:
            return replace(ruling, result="vetoed", details={OPINIONS: opinions, **self._vetoes(opinions)})
        return replace(ruling, result=self._winner(result, verdicts))

    def _was_cut_short(self, limit: Limit) -> bool:
        """A limit silences seats that are slow or due a retry. They are not down, and one might have objected."""
        if limit == "deadline" and not self._settings.wait_for_all:
            return True  # The round had not settled.
        attempts = Counter(fault.seat for fault in self._poll.faults)
        silenced = {seat for seat in self._tally.silent if attempts[seat] <= self._settings.retries}
        return not self._is_fixed(self._verdicts(), self._unheard() | silenced)

    def _opinions(self, verdicts: Verdicts) -> list[dict[str, str]]:
        reasons = {seat: fault.detail for seat, fault in self._doubts().items()}
        reasons |= {seat: ballot.reason for seat, ballot in self._tally.ballots.items()}
        heard = [seat for seat in self._settings.seats if seat in verdicts]
        return [{"seat": seat, "verdict": verdicts[seat], "reason": reasons[seat]} for seat in heard]

    def _vetoes(self, opinions: list[dict[str, str]]) -> dict[str, Any]:
        against = [opinion for opinion in opinions if opinion["verdict"] != APPROVE]
        reasons = {it["seat"]: it["reason"] for it in against if it["seat"] in _veto_seats(self._settings)}
        return objected(json.dumps(APPROVE), reasons, self._settings.veto)

    def _winner(self, verdict: str, verdicts: Verdicts) -> Winner:
        backers = [ballot.call.seat for ballot in self._tally.backers(verdict)]
        is_counted = self._count.result(verdicts, replace(self._settings, veto=None)) == verdict
        return Winner(
            key=verdict,
            value=json.dumps(verdict),
            author=backers[0],
            round=1,
            rule="review" if is_counted else "veto",
            support=len(backers),
            withstands=len(backers) - 1,
            one_model=self._settings.one_model(backers),
        )


def foregone(ruling: Ruling) -> Script:
    """A review that asks nobody. It is still a decision, so it is stored, shown and replayed as any other."""
    yield from ()
    return ruling
