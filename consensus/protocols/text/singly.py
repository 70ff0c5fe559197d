"""Approval of drafts that are too long to be shown together, such as summaries of a full context."""

from collections.abc import Sequence
from statistics import median_low

from consensus.machine.digest import quoted_size
from consensus.machine.events import Voted
from consensus.machine.seeds import shuffled
from consensus.machine.steps import Script
from consensus.protocols.text.script import Approval


class SingleApproval(Approval):
    """Seats draft once. Each round then reviews one draft, and the first that has a quorum is decided."""

    def script(self, first_round: int = 1) -> Script:
        drafting = self._drafting(first_round)
        limit = yield drafting
        drafts = self._in_turn(drafting.tally.in_roster_order())
        for number, draft in zip(range(first_round, self._settings.rounds + 1), drafts, strict=False):
            ruling = yield from self.review([draft], number, is_last=True)
            if ruling is not None:
                return ruling
            if self.limit:
                break
        return self.undecided(self.limit or limit)

    def _in_turn(self, drafts: Sequence[Voted]) -> list[Voted]:
        """By lot, but the longer half last: a liar's draft that overflowed the reviewers would put them all out."""
        if not drafts:
            return []
        sizes = {draft.call.seat: quoted_size(self._text_of(draft)) for draft in drafts}
        usual = median_low(sizes.values())
        authors = shuffled(list(self._distinct(drafts)), self._seed, "turns")
        authors.sort(key=lambda author: max(sizes[author], usual))
        by_author = {draft.call.seat: draft for draft in drafts}
        return [by_author[author] for author in authors]
