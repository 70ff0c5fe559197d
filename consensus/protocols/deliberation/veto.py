"""A deliberation's votes under a veto: what the veto seats have refused stays off every later ballot (G2)."""

from collections.abc import Iterable
from dataclasses import replace

from consensus.machine.consent import with_consent
from consensus.machine.digest import MAX_REASON_CHARS
from consensus.machine.settings import Settings
from consensus.machine.steps import Job, Poll, Script, Steps, passed_through
from consensus.machine.tally import Tally
from consensus.machine.verdict import Limit, Winner

VETOED = "a seat with a veto refused it"


class Votes:
    """Holds one vote after another. `refused` maps each key that can no longer be decided to the reason."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tallies: list[Tally] = []  # Those of the latest vote.
        self.refused: dict[str, str] = {}
        self.refusers: set[str] = set()  # The veto seats that refused any.
        self.latest_round = 0

    def hold(self, vote: Script, earlier_rounds: int) -> Script:
        def take(step: Poll | Job) -> Steps[Limit | None]:
            if isinstance(step, Poll):
                step.earlier_rounds = earlier_rounds
                self._tallies.append(step.tally)
                self.latest_round = step.round
            return (yield step)

        settings = self._settings
        if self.refused and settings.veto:
            # The new proposal may be the refused one in other words, so no seat's silence lets it through.
            settings = replace(settings, veto=replace(settings.veto, silent=0))
        self._tallies = []
        ruling = yield from passed_through(with_consent(vote, settings), take)
        if isinstance(ruling.result, Winner):
            return replace(ruling, result=replace(ruling.result, round=earlier_rounds + ruling.result.round))
        return ruling

    def strike(self, keys: Iterable[str]) -> None:
        """Of the `keys` on the latest ballot, refuse those that need consent and that a veto seat passed over."""
        veto = self._settings.veto
        if veto is None:
            return
        cast = [tally.ballots[seat] for tally in self._tallies for seat in veto.seats if seat in tally.ballots]
        # What a seat wrote that was no ballot may be its thinking, so no other seat is shown it (D3).
        declined = {seat: "" for tally in self._tallies for seat in tally.refusals}
        for key in filter(veto.covers, keys):
            reasons = {ballot.call.seat: ballot.reason for ballot in cast if ballot.key != key} | declined
            if reasons:
                reason = next(filter(None, reasons.values()), "")[:MAX_REASON_CHARS]
                self.refused[key] = f"{VETOED}: {reason}" if reason else VETOED
                self.refusers.update(reasons)
