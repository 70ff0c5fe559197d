"""What the decided text rests on. The checks count approvals afresh, from the words that each seat was shown."""

import json
from collections import Counter

from consensus.faults.simulator.history import History
from consensus.faults.simulator.veto_invariants import lacks_consent, veto_of
from consensus.protocols.text.script import DRAFT, REVIEW


def approvers(history: History, round: int) -> dict[str, list[str]]:
    """The seats that approved each text."""
    hearing = history.hearing(round, REVIEW)
    found: dict[str, list[str]] = {}
    for seat, review in hearing.ballots.items():
        for text, approves in zip(hearing.asks[seat].brief["drafts"], json.loads(review.value), strict=True):
            seats = found.setdefault(text, [])
            if approves:
                seats.append(seat)
    return found


def approval_counts(history: History, round: int) -> list[int]:
    return [len(seats) for seats in approvers(history, round).values()]


def honest_approval(history: History) -> str | None:
    winner, settings = history.winner, history.settings
    if winner is None:
        return None
    draft = history.hearing(winner.round, DRAFT).ballots.get(winner.author)
    if draft is None or draft.value != winner.value:
        return f"the decided text is not what {winner.author} drafted"
    seats = approvers(history, winner.round).get(json.loads(winner.value), [])
    if len(seats) < settings.quorum or len(seats) != winner.support:
        return f"the decided text has {len(seats)} approvals, and claims {winner.support}"
    liars = set(history.scenario.liars)
    if len(liars) > settings.tolerate:
        return None
    history.notes.append("claim S2")
    return None if set(seats) - liars else "no honest seat approved the decided text"


def most_approvals_win(history: History) -> str | None:
    winner = history.winner
    if winner is None:
        return None
    counts = approval_counts(history, winner.round)
    if max(counts, default=0) > winner.support:
        return "another draft has more approvals than the decided one"
    is_tied = counts.count(winner.support) > 1
    if is_tied != (winner.rule == "approval_tiebreak"):
        return "the outcome is wrong about whether a tie was broken"
    return None


def approved_drafts_are_decided(history: History) -> str | None:
    settings = history.settings
    last = max(2, settings.rounds)  # Skipped seats get a round of their own.
    for number in range(1, last + 1):
        if max(approval_counts(history, number), default=0) < settings.quorum:
            continue
        history.notes.append("claim L2")
        if history.winner is None or history.winner.round > number:
            return f"a quorum was ready to approve a draft in round {number}, which did not decide"
        return None
    return None


def drafts_have_consent(history: History) -> str | None:
    if history.winner is None:
        return None
    text = json.loads(history.winner.value)
    said: dict[str, list[bool]] = {seat: [] for seat in veto_of(history).seats}
    for number, hearing in history.rounds(REVIEW).items():
        if not any(text in ask.brief["drafts"] for ask in hearing.asks.values()):
            continue
        approved_by = approvers(history, number).get(text, [])
        for seat, words in said.items():
            if seat in hearing.ballots:
                words.append(seat in approved_by)
            if hearing.declined(seat):
                words.append(False)
    return lacks_consent(history, said, REVIEW)


def _approved_authors(history: History, round: int, reviewer: str) -> list[str]:
    """Equal drafts go by their first author."""
    drafts = history.hearing(round, DRAFT).ballots
    authors: dict[str, str] = {}
    for seat in history.settings.seats:
        if seat in drafts:
            authors.setdefault(json.loads(drafts[seat].value), seat)
    return sorted(authors[text] for text, seats in approvers(history, round).items() if reviewer in seats)


def reviews_are_recorded(history: History) -> str | None:
    """The outcome keeps each review as the authors whom it approved."""
    for ballot in history.outcome.ballots:
        call = ballot.call
        if call.phase != REVIEW:
            continue
        approved = _approved_authors(history, call.round, call.seat)
        if json.loads(ballot.value) != approved or ballot.key != ballot.value:
            return f"{call.seat} approved {approved}, and is recorded as approving {ballot.value}"
    return None


def approvals_are_described(history: History) -> str | None:
    winner, outcome = history.winner, history.outcome
    if winner is None:
        return None
    counts = Counter[str]()
    for ballot in outcome.ballots:
        if ballot.call.phase == REVIEW and ballot.call.round == winner.round:
            counts.update(_approved_authors(history, winner.round, ballot.call.seat))
    tied = {author for author in counts if counts[author] == winner.support} - {winner.author}
    tally = {author: count for author, count in outcome.tally.items() if count > 0}
    described = (winner.key, winner.withstands, set(outcome.details["tied_with"]), tally)
    if described != (winner.author, winner.support - 1, tied, counts) or not winner.rule.startswith("approval"):
        return f"{winner} with {outcome.details} does not describe the approvals {dict(counts)}"
    return None
