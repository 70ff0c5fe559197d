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
APPROVE, REJECT, UNSURE = VERDICTS = ("approve", "reject", "unsure")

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
        self.top, *others = sorted(self.counts.values(), reverse=True)
        self.second = max(others, default=0)

    def against(self, author: str) -> dict[str, str]:
        """Each seat that rejected a draft, and its reason."""
        rejections = [review for review in self.in_roster_order() if author not in json.loads(review.value)]
        reasons = {review.call.seat: review.reason for review in rejections}
        return reasons | dict(sorted(self.refusals.items()))

    def reasons(self) -> list[str]:
        """Those that other seats may read."""
        said = [review.reason for review in self.in_roster_order() if review.call.seat not in self.private]
        said += sorted(words for seat, words in self.refusals.items() if seat not in self.private)
        return [reason[:MAX_REASON_CHARS] for reason in said if reason]

    def could_be_won_by(self, more: int) -> bool:
        """Whether `more` approvals would give the leader a quorum and a lead that the rest cannot close (S5)."""
        top = self.top + more
        if top < self.quorum:
            return False
        best_for_a_rival = self.second + self.pending - more
        return len(self.counts) == 1 or top > best_for_a_rival

    def needs_more(self, open_seats: Collection[str]) -> bool:
        return not self.could_be_won_by(len(open_seats))


def review_poll(tally: Tally, settings: Settings) -> Poll:
    """The step in which seats judge, whether drafts, a turn's calls or one call. Its script says when it is settled."""
    veto_seats = settings.veto.seats if settings.veto else ()
    return Poll(tally, REVIEW, fewest=settings.quorum, order=settings.order, awaited=veto_seats)


def _text_of_draft(draft: Voted) -> str:
    text: str = json.loads(draft.value)
    return text


class Approval:
    """`Approval(settings, seed).script()` is the protocol of `Text()`. `text_of` is what reviewers see of a draft.

    A protocol that gets its drafts in another way calls `review` on them, and `pass_on` for the next.
    """

    brief: Mapping[str, Any] = MappingProxyType({})  # What reviewers are given beside the drafts.

    def __init__(self, settings: Settings, seed: int, *, text_of: Callable[[Voted], str] = _text_of_draft) -> None:
        self._settings = settings
        self._seed = seed
        self._text_of = text_of
        self.reviews: Approvals | None = None  # The latest that approved nothing.
        self.limit: Limit | None = None  # What cut the latest review short.
        self._vetoes: dict[str, dict[str, str]] = {}  # By draft: each veto seat that ever refused it, and its reason.

    def script(self, first_round: int = 1) -> Script:
        last_round = max(first_round, self._settings.rounds)
        for number in range(first_round, last_round + 1):
            drafting = self._drafting(number)
            ruling = yield from self._draft_and_review(drafting, is_last=number == last_round)
            if ruling is not None:
                return ruling
        if drafting.skipped:
            late = self._drafting_late(last_round + 1, drafting.skipped)
            ruling = yield from self._draft_and_review(late, is_last=True)
        return ruling or self.undecided(None)

    def _draft_and_review(self, drafting: Poll, *, is_last: bool) -> Steps[Ruling | None]:
        """One round. There is a ruling if a draft wins it, or a limit cuts it short."""
        limit = yield drafting
        drafts = drafting.tally.in_roster_order()
        if drafts:
            ruling = yield from self.review(drafts, drafting.tally.round, is_last=is_last)
            if ruling is not None:
                return ruling
        limit = self.limit or limit
        return self.undecided(limit) if limit else None

    def undecided(self, reason: Reason | None) -> Ruling:
        reviews = self.reviews or Tally(self._settings.seats, self._settings.quorum)
        return Ruling(result=reason or shortfall(reviews), tally=reviews.standings())

    def review(self, drafts: Sequence[Voted], number: int, *, is_last: bool) -> Steps[Ruling | None]:
        """One round of reviews. If a draft wins it, the ruling: that draft, or why it lacks consent."""
        texts = self._distinct(drafts)
        approvals = Approvals(self._settings, number, list(texts), mix(self._seed, number))
        self.limit = yield self._reviewing(approvals, texts, is_last)
        self._note_vetoes(approvals, texts)
        if approvals.winner is None:
            if approvals.ballots or not self.limit:
                self.reviews = approvals
            return None
        winner, tied = self._winner(approvals, drafts)
        without_consent = self._without_consent(winner, texts[winner.author], approvals)
        return without_consent or Ruling(result=winner, tally=approvals.standings(), details={"tied_with": tied})

    def _note_vetoes(self, approvals: Approvals, texts: Mapping[str, str]) -> None:
        """A veto binds a text for good, with the reason that was first given."""
        veto = self._settings.veto
        if veto is None:
            return
        for author, text in texts.items():
            refused = {seat: why for seat, why in approvals.against(author).items() if seat in veto.seats}
            identity = self._identity(text)
            self._vetoes[identity] = refused | self._vetoes.get(identity, {})

    def _without_consent(self, winner: Winner, text: str, approvals: Approvals) -> Ruling | None:
        """The ruling, if the veto seats have not consented to the winner."""
        veto = self._settings.veto
        if veto is None:
            return None
        vetoes = self._vetoes[self._identity(text)]
        reason = withheld(veto, vetoes, approvals, self.limit)
        if reason is None:
            return None
        against = approvals.against(winner.author) | vetoes if vetoes else {}
        return Ruling(result=reason, tally=approvals.standings(), details=objected(winner.value, against, veto))

    def pass_on(self, poll: Poll, **more: str) -> None:
        """Give the seats of `poll` the reasons of the last review."""
        number = poll.tally.round
        reasons = self.reviews.reasons() if self.reviews else []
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
        """Heard in full, so that what is reviewed never depends on timing (S5)."""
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

        poll = review_poll(approvals, settings)
        poll.brief = lambda seat: {"drafts": [texts[author] for author in approvals.shown_to(seat)], **self.brief}
        poll.added_bytes = sum(quoted_size(text) + _BYTES_PER_DRAFT for text in texts.values())
        poll.leaves_time = lambda: not last or approvals.winner is not None
        if not settings.wait_for_all:
            poll.settled = settled
            poll.failing = SkipIfWon()
            if settings.staged:
                poll.needs_more = approvals.needs_more
        return poll

    def _winner(self, approvals: Approvals, drafts: Sequence[Voted]) -> tuple[Winner, list[str]]:
        """The winner, and the authors of the drafts that tied with it."""
        tied = [author for author, count in approvals.counts.items() if count == approvals.top]
        # The order rests on who wrote a draft and not on its words, so no wording can win a tie.
        author, *others = sorted(tied, key=lambda author: mix(self._seed, approvals.round, "tie", author))
        values = {draft.call.seat: draft.value for draft in drafts}
        winner = Winner(
            key=author,
            value=values[author],
            author=author,
            round=approvals.round,
            rule="approval_tiebreak" if others else "approval",
            support=approvals.top,
            withstands=approvals.top - 1,
            one_model=self._settings.one_model(approvals.ballots.keys() - approvals.against(author)),
        )
        return winner, others
