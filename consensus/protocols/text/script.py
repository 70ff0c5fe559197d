"""Approval: how prose is decided, where no two drafts are equal. Seats draft under seal, then judge every draft.

S2 here means that an honest seat approved the decided draft: a quorum is more than f seats.
"""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from consensus.machine.digest import MAX_REASON_CHARS, MAX_REASONS, quoted_size
from consensus.machine.events import Voted
from consensus.machine.rules import Quorum, shortfall
from consensus.machine.seeds import mix, shuffled
from consensus.machine.settings import Settings
from consensus.machine.steps import Poll, Script
from consensus.machine.tally import Tally
from consensus.machine.verdict import Limit, Ruling, Winner

DRAFT, REVIEW = "draft", "review"

# A bound on what a draft adds to a request besides its text: its number, and its part of the schema.
_BYTES_PER_DRAFT = 120


class Approvals(Tally):
    """The reviews of one round. A draft is named after its author, and `counts` holds the approvals of each."""

    def __init__(self, settings: Settings, round: int, authors: Sequence[str], seed: int) -> None:
        super().__init__(settings.seats, settings.quorum, round)
        self.counts = dict.fromkeys(shuffled(authors, seed, "drafts"), 0)
        self._turns = {seat: turn for turn, seat in enumerate(shuffled(settings.seats, seed, "reviewers"))}

    def shown_to(self, seat: str) -> list[str]:
        """Rotations of one order put each draft in each place equally often, so a liking for a place cancels out."""
        authors = list(self.counts)
        turn = self._turns[seat] % len(authors)
        return authors[turn:] + authors[:turn]

    def add(self, ballot: Voted) -> None:
        """A review arrives as one bool for each draft as shown, and is kept as the names of those approved."""
        judged = zip(self.shown_to(ballot.call.seat), json.loads(ballot.value), strict=True)
        approved = sorted(author for author, approves in judged if approves)
        named = json.dumps(approved, ensure_ascii=False)
        self.pending -= 1
        self.ballots[ballot.call.seat] = replace(ballot, key=named, value=named)
        for author in approved:
            self.counts[author] += 1
        self.leader = max(self.counts, key=self.counts.__getitem__)
        self.top, self.second, *_ = *sorted(self.counts.values(), reverse=True), 0

    def could_be_won_by(self, more: int) -> bool:
        """Whether `more` approvals would give the leader a quorum and a lead that the rest cannot close (S5)."""
        return self.top + more >= self.quorum and (
            len(self.counts) == 1 or self.top + more > self.second + self.pending - more
        )


class Approval:
    """`Approval(settings, seed).script()` is the protocol of `Text()`. `text_of` is what reviewers see of a draft."""

    def __init__(
        self, settings: Settings, seed: int, *, text_of: Callable[[Voted], str] = lambda draft: json.loads(draft.value)
    ) -> None:
        self._settings, self._seed, self._text_of = settings, seed, text_of

    def script(self, drafts: Sequence[Voted] | None = None, first_round: int = 1) -> Script:
        """`drafts`, in roster order, stand in for the drafting of `first_round`."""
        settings = self._settings
        last_round = max(first_round, settings.rounds)
        reviews: Tally = Tally(settings.seats, settings.quorum)
        limit: Limit | None = None
        skipped: Sequence[str] = ()
        for number in range(first_round, max(last_round, first_round + 1) + 1):
            if number > last_round and not skipped:
                break
            if drafts is None or number > first_round:
                # Heard in full, so that what is reviewed never depends on timing (S5).
                poll = self._drafting(number, reviews) if number <= last_round else self._drafting_late(number, skipped)
                limit = yield poll
                drafts, skipped = poll.tally.in_roster_order(), poll.skipped
            if drafts:
                texts = self._distinct(drafts)
                approvals = Approvals(settings, number, list(texts), mix(self._seed, number))
                limit = (yield self._reviewing(approvals, texts, number >= last_round)) or limit
                if approvals.winner is not None:
                    return self._decided(approvals, drafts)
                reviews = reviews if limit and not approvals.ballots else approvals
            if limit:
                break
        return Ruling(result=limit or shortfall(reviews), tally=reviews.standings())

    def _distinct(self, drafts: Sequence[Voted]) -> dict[str, str]:
        """Each text once, under the name of the first seat that wrote it."""
        authors: dict[str, str] = {}
        for draft in drafts:
            authors.setdefault(self._text_of(draft), draft.call.seat)
        return {author: text for text, author in authors.items()}

    def _drafting(self, number: int, earlier: Tally) -> Poll:
        settings = self._settings
        written = Tally(settings.seats, settings.quorum, number)
        poll = Poll(written, DRAFT, fewest=settings.quorum)
        if number == 1 and not settings.wait_for_all:
            poll.can_skip = poll.has_enough
        reasons = [review.reason[:MAX_REASON_CHARS] for review in earlier.in_roster_order() if review.reason]
        if objections := shuffled(reasons, self._seed, written.round)[:MAX_REASONS]:
            poll.brief = lambda seat: {"objections": shuffled(objections, self._seed, written.round, seat)}
            poll.added_bytes = quoted_size({"objections": objections})
        return poll

    def _drafting_late(self, number: int, skipped: Sequence[str]) -> Poll:
        """Seats that the only round skipped are heard before the outcome is undecided."""
        return Poll(Tally(skipped, len(skipped), number), DRAFT, is_optional=True)

    def _reviewing(self, approvals: Approvals, texts: Mapping[str, str], last: bool) -> Poll:
        settings = self._settings

        def settled() -> bool:
            # An earlier round that fails is heard in full, since its reasons go into the next.
            return approvals.could_be_won_by(0) or (last and Quorum().settled(approvals, settings))

        def needs_more(open_seats: Collection[str]) -> bool:
            return not approvals.could_be_won_by(len(open_seats))

        poll = Poll(
            approvals,
            REVIEW,
            brief=lambda seat: {"drafts": [texts[author] for author in approvals.shown_to(seat)]},
            added_bytes=sum(quoted_size(text) + _BYTES_PER_DRAFT for text in texts.values()),
            fewest=settings.quorum,
            leaves_time=lambda: not last or approvals.winner is not None,
        )
        if not settings.wait_for_all:
            poll.settled, poll.can_skip = settled, lambda: approvals.winner is not None
            if settings.staged:
                poll.needs_more = needs_more
        return poll

    def _decided(self, approvals: Approvals, drafts: Sequence[Voted]) -> Ruling:
        # The order rests on who wrote a draft and not on its words, so no wording can win a tie.
        tied = [author for author, count in approvals.counts.items() if count == approvals.top]
        author, *others = sorted(tied, key=lambda author: mix(self._seed, approvals.round, "tie", author))
        winner = Winner(
            key=author,
            value=next(draft.value for draft in drafts if draft.call.seat == author),
            author=author,
            round=approvals.round,
            rule="approval_tiebreak" if others else "approval",
            support=approvals.top,
            withstands=approvals.top - 1,
        )
        return Ruling(result=winner, tally=approvals.standings(), details={"tied_with": others})
