"""The veto: a result that needs consent is decided only if the veto seats gave it (G2)."""

import json
from collections.abc import Mapping
from dataclasses import replace

from consensus.machine.events import Voted
from consensus.machine.settings import Consent, Settings
from consensus.machine.steps import Job, Poll, Script, Steps, passed_through
from consensus.machine.tally import Tally
from consensus.machine.verdict import OBJECTED, Limit, Reason, Winner


def with_consent(script: Script, settings: Settings, phase: str = "vote") -> Script:
    """Any script whose polls of `phase` are votes, under the veto. It can withhold a result, and never change one."""
    if (veto := settings.veto) is None:
        return (yield from script)
    standing: dict[str, Voted] = {}  # Ballots that refuse some answer, and so are final.
    refused_all: dict[str, str] = {}  # The words of the seats that refused with no ballot.
    rounds: dict[int, tuple[Tally, Limit | None]] = {}

    def hear(step: Poll | Job) -> Steps[Limit | None]:
        if not isinstance(step, Poll) or step.phase != phase:
            return (yield step)
        tally = step.tally
        step.awaited = [seat for seat in veto.seats if seat in tally.seats]
        step.awaited_for = veto.keys if settings.rule.quorum_decides else None
        for seat in step.awaited:
            if seat in standing:
                tally.add(standing[seat])
            elif seat in refused_all:
                tally.abstain(seat)
        limit = yield step
        rounds[tally.round] = tally, limit
        refused_all.update(tally.refusals)
        for seat in step.awaited:
            if (ballot := tally.ballots.get(seat)) and veto.keys != (ballot.key,):
                standing[seat] = ballot
        return limit

    ruling = yield from passed_through(script, hear)
    won = ruling.result
    if not isinstance(won, Winner) or not veto.covers(won.key):
        return ruling
    tally, limit = rounds.get(won.round) or rounds.get(max(rounds, default=0), (Tally((), 1), None))
    refusals = {}
    for seat in veto.seats:
        ballot = standing.get(seat) or tally.ballots.get(seat)
        if seat in refused_all:
            refusals[seat] = refused_all[seat]
        elif ballot and (ballot.key != won.key or ballot.unit not in ("", tally.unit_of(won.key))):
            refusals[seat] = ballot.reason
    if (reason := withheld(veto, refusals, tally, limit)) is None:
        return ruling
    if reason == "too_few_ballots":  # But for a limit, a later round might have heard the seat.
        reason = next((cut for _, cut in rounds.values() if cut), reason)
    return replace(ruling, result=reason, details={**ruling.details, **objected(won.value, refusals, veto)})


def withheld(veto: Consent, refusals: Mapping[str, str], tally: Tally, limit: Limit | None) -> Reason | None:
    """Why a result lacks consent, if it does. A veto seat that has a ballot in `tally` and no refusal has consented."""
    missing = {seat for seat in veto.seats if seat not in tally.ballots}
    if refusals:
        return "vetoed"
    if missing and limit:
        return limit  # A seat that a limit cut off is not silent: it might have refused.
    return "too_few_ballots" if len(missing) > veto.silent or not missing <= tally.silent else None


def objected(value: str, reasons: Mapping[str, str], veto: Consent | None) -> dict[str, object]:
    """The details that say who refused `value`, which is JSON text, and why."""
    by = [{"seat": seat, "reason": why, "veto": bool(veto and seat in veto.seats)} for seat, why in reasons.items()]
    by.sort(key=lambda one: not one["veto"])
    return {OBJECTED: {"refused": json.loads(value), "refused_by": by}} if by else {}
