"""A vote in which a seat may refuse every proposal (D6)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from consensus.machine.settings import Settings
from consensus.machine.steps import Poll, Script
from consensus.machine.tally import Sieve, Tally
from consensus.machine.verdict import Winner
from consensus.machine.vote import Vote

REJECT_ALL = "(reject all)"  # The key of a vote against every proposal. Its value is null.


class RefusableVote(Vote):
    """Among labels, a refusal is one more key. An estimate's ballots are ranked, so there it is counted apart."""

    def __init__(self, settings: Settings, seed: int, *, brief: Mapping[str, Any]) -> None:
        super().__init__(settings, seed, brief=brief)
        self._latest: Tally | None = None

    def poll(self, tally: Tally) -> Poll:
        poll = super().poll(tally)
        if not self.settings.estimate:
            return poll
        heard = Sieve(tally, lambda ballot: ballot.key != REJECT_ALL)
        self._latest = poll.tally = heard
        settled = poll.settled  # As the plain vote has it.
        enough = self.settings.enough
        # S5: whether there will be no value for want of ballots, or because seats refuse, takes every seat to say.
        poll.settled = lambda: settled() and (tally.winner is not None or len(tally.ballots) >= enough)
        poll.enough = lambda: len(heard.ballots) >= enough
        return poll

    def script(self) -> Script:
        ruling = yield from super().script()
        heard = self._latest
        if heard is None or isinstance(ruling.result, Winner) or REJECT_ALL not in heard.counts:
            return ruling
        is_split = ruling.result == "too_few_ballots" and len(heard.ballots) >= self.settings.quorum
        return replace(
            ruling,
            result="split" if is_split else ruling.result,
            tally=heard.standings(),
            details={"rejected": True} if heard.winner == REJECT_ALL else {},
        )
