"""The veto: a result that needs consent is decided only if the veto seats gave it (G2)."""

import json
from collections.abc import Mapping
from dataclasses import replace

from consensus.machine.events import Voted
from consensus.machine.settings import Consent, Settings
from consensus.machine.steps import Job, Poll, Script, Steps, passed_through
from consensus.machine.tally import Tally
from consensus.machine.verdict import OBJECTED, Limit, Reason, Ruling, Winner


def with_consent(script: Script, settings: Settings, phase: str = "vote") -> Script:
    """Any script whose polls of `phase` are votes, under the veto. It can withhold a result, and never change one."""
    if settings.veto is None:
        return (yield from script)
    watch = _VetoWatch(settings.veto, phase, quorum_decides=settings.rule.quorum_decides)
    ruling = yield from passed_through(script, watch.take)
    return watch.applied_to(ruling)


class _VetoWatch:
    """Follows the veto seats through a script's votes. A seat that has refused is not asked again."""

    def __init__(self, veto: Consent, phase: str, *, quorum_decides: bool) -> None:
        self._veto = veto
        self._phase = phase
        self._quorum_decides = quorum_decides
        self._standing: dict[str, Voted] = {}  # Ballots that refuse some answer, and so are final.
        self._refused_all: dict[str, str] = {}  # The words of the seats that refused with no ballot.
        self._rounds: dict[int, tuple[Tally, Limit | None]] = {}  # Each with the limit that cut it short.

    def take(self, step: Poll | Job) -> Steps[Limit | None]:
        if not isinstance(step, Poll) or step.phase != self._phase:
            return (yield step)
        veto, tally = self._veto, step.tally
        step.awaited = [seat for seat in veto.seats if seat in tally.seats]
        # Where only the rule decides, a quorum for a key says nothing of what will need consent.
        step.awaited_for = veto.keys if self._quorum_decides else None
        for seat in step.awaited:
            if seat in self._standing:
                tally.add(self._standing[seat])
            elif seat in self._refused_all:
                tally.abstain(seat)
        is_settled = step.settled
        step.settled = lambda: is_settled() and not self._unit_is_in_doubt(tally)
        limit = yield step
        self._rounds[tally.round] = tally, limit
        self._refused_all.update(tally.refusals)
        for seat in step.awaited:
            ballot = tally.ballots.get(seat)
            if ballot is not None and self._refuses_some_answer(ballot):
                self._standing[seat] = ballot
        return limit

    def _refuses_some_answer(self, ballot: Voted) -> bool:
        """Every ballot does, but one for the only key that needs consent."""
        return self._veto.keys != (ballot.key,)

    def _unit_is_in_doubt(self, tally: Tally) -> bool:
        """Whether the unheard seats may yet change if a veto seat's ballot is in the right unit (S5)."""
        winner = tally.winner if self._quorum_decides else None
        for seat in self._veto.seats:
            ballot = tally.ballots.get(seat)
            if ballot is None or not ballot.unit or winner not in (None, ballot.key):
                continue
            if self._veto.covers(ballot.key) and tally.stands_in(ballot.key, ballot.unit) is None:
                return True
        return False

    def applied_to(self, ruling: Ruling) -> Ruling:
        won = ruling.result
        if not isinstance(won, Winner) or not self._veto.covers(won.key):
            return ruling
        tally, limit = self._round_behind(won)
        refusals = self._refusals_of(won, tally)
        reason = withheld(self._veto, refusals, tally, limit)
        if reason is None and self._unit_is_in_doubt(tally):
            reason = limit or "too_few_ballots"
        if reason is None:
            return ruling
        limits = [limit for _, limit in self._rounds.values() if limit]
        if reason == "too_few_ballots" and limits:
            reason = limits[0]  # But for that, a later round might have heard the seat.
        details = {**ruling.details, **objected(won.value, refusals, self._veto)}
        return replace(ruling, result=reason, details=details)

    def _round_behind(self, won: Winner) -> tuple[Tally, Limit | None]:
        """The round that the winner names or, if that was no vote, the last that was."""
        if won.round in self._rounds:
            return self._rounds[won.round]
        if self._rounds:
            return self._rounds[max(self._rounds)]
        return Tally((), 1), None

    def _refusals_of(self, won: Winner, tally: Tally) -> dict[str, str]:
        """Each veto seat that refused outright or voted for something else, and its reason."""
        ballots = {seat: self._standing.get(seat) or tally.ballots.get(seat) for seat in self._veto.seats}
        named = [ballot.unit for ballot in ballots.values() if ballot and ballot.key == won.key and ballot.unit]
        # Bare ballots can give a quorum to two units, but the veto seats must agree on one.
        units = ("", next((unit for unit in named if tally.stands_in(won.key, unit) is not False), ""))
        refusals = {}
        for seat, ballot in ballots.items():
            if seat in self._refused_all:
                refusals[seat] = self._refused_all[seat]
            elif ballot is not None and (ballot.key != won.key or ballot.unit not in units):
                refusals[seat] = ballot.reason
        return refusals


def withheld(veto: Consent, refusals: Mapping[str, str], tally: Tally, limit: Limit | None) -> Reason | None:
    """Why a result lacks consent, if it does. A veto seat that has a ballot in `tally` and no refusal has consented."""
    if refusals:
        return "vetoed"
    missing = {seat for seat in veto.seats if seat not in tally.ballots}
    if missing and limit:
        return limit  # A seat that a limit cut off is not silent: it might have refused.
    never_heard_out = missing - tally.silent
    if len(missing) > veto.silent or never_heard_out:
        return "too_few_ballots"
    return None


def objected(value: str, reasons: Mapping[str, str], veto: Consent | None) -> dict[str, object]:
    """The details that say who refused `value`, which is JSON text, and why. Veto seats come first."""
    if not reasons:
        return {}
    veto_seats = veto.seats if veto else ()
    refused_by = [{"seat": seat, "reason": why, "veto": seat in veto_seats} for seat, why in reasons.items()]
    refused_by.sort(key=lambda refusal: not refusal["veto"])
    return {OBJECTED: {"refused": json.loads(value), "refused_by": refused_by}}
