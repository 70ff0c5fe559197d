"""Approval: how prose is decided, where no two drafts are equal. Seats draft under seal, then judge every draft.

S2 here means that an honest seat approved the decided draft: a quorum is more than f seats.
"""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from consensus.machine.consent import objected, withheld
from consensus.machine.digest import MAX_REASON_CHARS, MAX_REASONS, quoted_size
from consensus.machine.events import Voted
from consensus.machine.rules import Quorum, shortfall
from consensus.machine.seeds import mix, shuffled
from consensus.machine.settings import Settings
from consensus.machine.steps import Failing, Poll, Script, SkipIfWon, Steps
from consensus.machine.tally import Tally
from consensus.machine.verdict import Limit, Reason, Ruling, Winner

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

    def against(self, author: str) -> dict[str, str]:
        """Each seat that rejected a draft, and its reason."""
        rejected = {it.call.seat: it.reason for it in self.in_roster_order() if author not in json.loads(it.value)}
        return rejected | dict(sorted(self.refusals.items()))

    def reasons(self) -> list[str]:
        """Those that other seats may read."""
        said = [review.reason for review in self.in_roster_order() if review.call.seat not in self.private]
        said += sorted(words for seat, words in self.refusals.items() if seat not in self.private)
        return [reason[:MAX_REASON_CHARS] for reason in said if reason]

    def could_be_won_by(self, more: int) -> bool:
        """Whether `more` approvals would give the leader a quorum and a lead that the rest cannot close (S5)."""
        return self.top + more >= self.quorum and (
            len(self.counts) == 1 or self.top + more > self.second + self.pending - more
        )


class Approval:
    """`Approval(settings, seed).script()` is the protocol of `Text()`. `text_of` is what reviewers see of a draft.

    A protocol that gets its drafts in another way calls `review` on them, and `pass_on` for the next.
    """

    brief: Mapping[str, Any] = MappingProxyType({})  # What reviewers are given beside the drafts.

    def __init__(
        self, settings: Settings, seed: int, *, text_of: Callable[[Voted], str] = lambda draft: json.loads(draft.value)
    ) -> None:
        self._settings, self._seed, self._text_of = settings, seed, text_of
        self.reviews: Approvals | None = None  # The latest that approved nothing.
        self.limit: Limit | None = None  # What cut the latest review short.
        self._vetoes: dict[str, dict[str, str]] = {}  # By draft: each veto seat that ever refused it, and its reason.

    def script(self, first_round: int = 1) -> Script:
        last_round = max(first_round, self._settings.rounds)
        limit: Limit | None = None
        skipped: Sequence[str] = ()
        for number in range(first_round, max(last_round, first_round + 1) + 1):
            if number > last_round and not skipped:
                break
            # Heard in full, so that what is reviewed never depends on timing (S5).
            poll = self._drafting(number) if number <= last_round else self._drafting_late(number, skipped)
            limit = yield poll
            drafts, skipped = poll.tally.in_roster_order(), poll.skipped
            if drafts and (ruling := (yield from self.review(drafts, number, is_last=number >= last_round))):
                return ruling
            if limit := self.limit or limit:
                break
        return self.undecided(limit)

    def undecided(self, reason: Reason | None) -> Ruling:
        reviews = self.reviews or Tally(self._settings.seats, self._settings.quorum)
        return Ruling(result=reason or shortfall(reviews), tally=reviews.standings())

    def review(self, drafts: Sequence[Voted], number: int, *, is_last: bool) -> Steps[Ruling | None]:
        """One round of reviews. If a draft wins it, the ruling: that draft, or why it lacks consent."""
        veto, texts = self._settings.veto, self._distinct(drafts)
        approvals = Approvals(self._settings, number, list(texts), mix(self._seed, number))
        self.limit = yield self._reviewing(approvals, texts, is_last)
        for author, text in texts.items() if veto else ():
            refused = {seat: why for seat, why in approvals.against(author).items() if veto and seat in veto.seats}
            self._vetoes[self._identity(text)] = refused | self._vetoes.get(self._identity(text), {})
        if approvals.winner is None:
            self.reviews = self.reviews if self.limit and not approvals.ballots else approvals
            return None
        winner, tied = self._winner(approvals, drafts)
        vetoes = self._vetoes.get(self._identity(texts[winner.author]), {})
        if reason := veto and withheld(veto, vetoes, approvals, self.limit):
            against = approvals.against(winner.author) | vetoes if vetoes else {}
            return Ruling(result=reason, tally=approvals.standings(), details=objected(winner.value, against, veto))
        return Ruling(result=winner, tally=approvals.standings(), details={"tied_with": tied})

    def pass_on(self, poll: Poll, **more: str) -> None:
        """Give the seats of `poll` the reasons of the last review."""
        number, reasons = poll.tally.round, self.reviews.reasons() if self.reviews else []
        objections = shuffled(reasons, self._seed, number)[:MAX_REASONS]
        if objections or more:
            poll.brief = lambda seat: {"objections": shuffled(objections, self._seed, number, seat), **more}
            poll.added_bytes += quoted_size({"objections": objections, **more})

    def _identity(self, text: str) -> str:
        """What a refusal binds."""
        return text

    def _distinct(self, drafts: Sequence[Voted]) -> dict[str, str]:
        """Each text once, under the name of the first seat that wrote it."""
        authors: dict[str, str] = {}
        for draft in drafts:
            authors.setdefault(self._text_of(draft), draft.call.seat)
        return {author: text for text, author in authors.items()}

    def _drafting(self, number: int) -> Poll:
        settings = self._settings
        written = Tally(settings.seats, settings.quorum, number)
        poll = Poll(written, DRAFT, fewest=settings.quorum)
        if number == 1 and not settings.wait_for_all:
            poll.failing = Failing.SKIP_IF_ENOUGH
        self.pass_on(poll)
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
            brief=lambda seat: {"drafts": [texts[author] for author in approvals.shown_to(seat)], **self.brief},
            added_bytes=sum(quoted_size(text) + _BYTES_PER_DRAFT for text in texts.values()),
            fewest=settings.quorum,
            order=settings.order,
            leaves_time=lambda: not last or approvals.winner is not None,
            awaited=settings.veto.seats if settings.veto else (),
        )
        if not settings.wait_for_all:
            poll.settled = settled
            poll.failing = SkipIfWon()
            if settings.staged:
                poll.needs_more = needs_more
        return poll

    def _winner(self, approvals: Approvals, drafts: Sequence[Voted]) -> tuple[Winner, list[str]]:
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
            one_model=self._settings.one_model(approvals.ballots.keys() - approvals.against(author)),
        )
        return winner, others
