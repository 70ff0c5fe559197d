"""Calls that are approved rather than matched. Only `CallReview` can decide one, which is what G1 rests on."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from consensus.machine.consent import objected
from consensus.machine.events import Voted
from consensus.machine.overflow import ask_others
from consensus.machine.settings import Settings
from consensus.machine.steps import Poll, Script, Steps
from consensus.machine.tally import Sieve, Tally
from consensus.machine.verdict import Limit, Reason, Ruling, Winner
from consensus.machine.vote import Vote
from consensus.protocols.text.script import Approval
from consensus.protocols.tool_calls.script import ACT, NO_TOOL

NeedsReview = Callable[[str, int], bool]  # Of a tool's name, and the round in which it is called.


def to_review(value: str, round: int, needs_review: NeedsReview) -> str | None:
    """All of a ballot's calls as JSON text, if any of them needs review."""
    calls = json.loads(value)["tool_calls"]
    if any(needs_review(call["name"], round) for call in calls):
        return json.dumps(calls, ensure_ascii=False)
    return None


class CallReview(Approval):
    """The approval step of `Text()`, where a draft is all of a turn's calls."""

    brief = MappingProxyType({"are_calls": True})

    def __init__(self, settings: Settings, seed: int, needs_review: NeedsReview) -> None:
        def calls_of(ballot: Voted) -> str:
            return to_review(ballot.value, ballot.call.round, needs_review) or ""

        super().__init__(settings, seed, text_of=calls_of)
        self.last_round = 0
        self._refused = ""  # The proposal that came closest in the last review that approved none.
        self.objections: dict[str, Any] = {}  # Who rejected it, as details.

    def is_due(self, ballot: Voted) -> bool:
        return bool(self._text_of(ballot))

    def judge(self, proposals: Sequence[Voted], number: int) -> Steps[Ruling | None]:
        """The ruling, if a proposal wins this review."""
        texts = {ballot.call.seat: self._text_of(ballot) for ballot in proposals}
        whole = [replace(ballot, value=_as_value(texts[ballot.call.seat])) for ballot in proposals]
        self.last_round = number
        ruling = yield from self.review(whole, number, is_last=number == self._settings.rounds)
        if ruling is not None and isinstance(ruling.result, Winner):
            return replace(ruling, details={**ruling.details, **self.objections, "acts": True, "reviewed": True})
        reviews = self.reviews
        if ruling is None and reviews is not None and reviews.round == number:
            first_shown, *_ = reviews.counts
            closest = reviews.leader or first_shown
            self._refused = texts[closest]
            self.objections = objected(_as_value(self._refused), reviews.against(closest), self._settings.veto)
        return ruling

    def tell(self, poll: Poll) -> None:
        """A model keeps no memory between calls, so it is shown what was refused as well as why."""
        if self.objections:
            self.pass_on(poll, refused=self._refused)

    def undecided(self, reason: Reason | None) -> Ruling:
        return replace(super().undecided(reason), details=self.objections)

    def _identity(self, text: str) -> str:
        return json.dumps(json.loads(text), sort_keys=True)  # Reordering the arguments does not make a new proposal.


def _as_value(calls: str) -> str:
    return f'{{"tool_calls": {calls}}}'


def lead_turn(settings: Settings, seed: int, lead: str, needs_review: NeedsReview) -> Script:
    """The lead proposes until a proposal needs no review, wins one, or the rounds are used up."""
    review = CallReview(settings, seed, needs_review)
    for number in range(1, settings.rounds + 1):
        poll = Poll(Tally([lead], 1, number), ACT)
        review.tell(poll)
        limit: Limit | None = yield poll
        proposal = poll.tally.ballots.get(lead)
        if proposal is None:
            if number == 1 and settings.confirms_overflow:
                yield from ask_others(poll, settings.seats)
            return review.undecided(limit or "too_few_ballots")
        if not review.is_due(proposal):
            return _on_the_leads_word(proposal, review.objections)
        ruling = yield from review.judge([proposal], number)
        if ruling is not None:
            return ruling
        if review.limit or not review.objections:  # With nothing to mend, another proposal would fare no better.
            break
    return review.undecided(review.limit)


def _on_the_leads_word(proposal: Voted, objections: Mapping[str, Any]) -> Ruling:
    """The ruling for an answer, or for calls that need no review."""
    acts = proposal.key != NO_TOOL
    key, value = proposal.key, proposal.value
    if not acts:
        said = json.loads(proposal.value)
        key, value = said["key"], said["answer"]
    call = proposal.call
    winner = Winner(key=key, value=value, author=call.seat, round=call.round, rule="lead", support=1, withstands=0)
    return Ruling(result=winner, tally={key: 1}, details={**objections, "acts": acts})


class ReviewedVote(Vote):
    """The vote on the action. It never sees a proposal that needs review, and so cannot decide one.

    After `vote_rounds`, a round serves only to revise the proposals that were not approved.
    """

    def __init__(self, settings: Settings, seed: int, needs_review: NeedsReview, vote_rounds: int) -> None:
        super().__init__(settings, seed, phase=ACT)
        self._vote_rounds = vote_rounds
        self.review = CallReview(settings, seed, needs_review)
        self._proposals: list[Voted] = []  # Those of the latest round that need review.
        self._ruling: Ruling | None = None

    def script(self) -> Script:
        voted = yield from super().script()
        if self._ruling is not None:
            return self._ruling
        if self._proposals and not isinstance(voted.result, Winner):
            return self.review.undecided(self.limit)
        return replace(voted, details={**voted.details, **self.review.objections})

    def poll(self, tally: Tally) -> Poll:
        poll = super().poll(tally)
        heard = Sieve(tally, self._is_matched)
        poll.tally = heard
        poll.enough = lambda: len(heard.ballots) >= heard.quorum
        poll.leaves_time = lambda: tally.winner is None
        if not self.settings.wait_for_all:
            # Short of a quorum, every seat is heard, so that what is reviewed never depends on timing (S5).
            poll.settled = lambda: tally.winner is not None
        if tally.round > self._vote_rounds:
            self._only_revise(poll)
        self.review.tell(poll)
        return poll

    def _only_revise(self, poll: Poll) -> None:
        """No seat reads another's ballot, and those that needed no review stand."""
        poll.peers = lambda seat: ()
        poll.added_bytes = 0
        for ballot in self.complete[-1].in_roster_order():
            poll.tally.add(ballot)

    def hear(self, tally: Tally) -> Steps[bool]:
        self._proposals = []
        is_complete = yield from super().hear(tally)
        if tally.winner is not None or not self._proposals:
            return is_complete
        self._proposals.sort(key=lambda ballot: self.settings.seats.index(ballot.call.seat))
        self._ruling = yield from self.review.judge(self._proposals, tally.round)
        self.limit = self.review.limit or self.limit
        return is_complete and self._ruling is None

    def goes_on(self) -> Steps[bool]:
        if self._proposals:
            return True
        if len(self.complete) >= self._vote_rounds:
            return False
        return (yield from super().goes_on())

    def _is_matched(self, ballot: Voted) -> bool:
        """Whether the vote may count `ballot`. If not, it is set aside for the review."""
        is_due = self.review.is_due(ballot)
        if is_due:
            self._proposals.append(ballot)
        return not is_due
