"""Stored reviews, read back. A review names only the drafts that it approves, so the others come from the verdict."""

import json
from collections.abc import Iterable, Mapping, Sequence

from consensus.machine.events import Call, Voted
from consensus.machine.verdict import Verdict
from consensus.protocols.text.script import APPROVE, DRAFT, REJECT, REVIEW

Judgements = Mapping[Call, Mapping[str, bool]]  # For each review, whether it approves each draft, by its author.

_UNKNOWN_AUTHOR = ""


def ballots_in(verdict: Verdict, phase: str, round: int) -> list[Voted]:
    return [ballot for ballot in verdict.ballots if (ballot.call.phase, ballot.call.round) == (phase, round)]


def rounds_of_review(verdict: Verdict) -> list[int]:
    return sorted({ballot.call.round for ballot in verdict.ballots if ballot.call.phase == REVIEW})


def first_authors(drafts: Iterable[Voted]) -> list[str]:
    """Equal drafts are reviewed as one, under the name of the first seat that wrote it."""
    authors: dict[str, str] = {}
    for draft in drafts:
        authors.setdefault(draft.value, draft.call.seat)
    return list(authors.values())


def judgements_in(verdict: Verdict, round: int, authors: Sequence[str]) -> Judgements:
    """With no `authors`, one draft was reviewed, and only an approval can tell whose."""
    approvals = {review.call: json.loads(review.value) for review in ballots_in(verdict, REVIEW, round)}
    approved_by_any = [author for approved in approvals.values() for author in approved]
    shown = list(dict.fromkeys([*authors, *approved_by_any])) or [_UNKNOWN_AUTHOR]
    return {call: {author: author in approved for author in shown} for call, approved in approvals.items()}


def judgements_of_drafts(verdict: Verdict, *, singly: bool) -> Judgements:
    found: dict[Call, Mapping[str, bool]] = {}
    for round in rounds_of_review(verdict):
        authors = [] if singly else first_authors(ballots_in(verdict, DRAFT, round))
        found |= judgements_in(verdict, round, authors)
    return found


def in_words(judgements: Judgements) -> dict[Call, str]:
    return {call: _one_in_words(judged) for call, judged in judgements.items()}


def _one_in_words(judged: Mapping[str, bool]) -> str:
    """As in "approve ann, bob; reject cy". A lone draft needs no name."""
    approved = [author for author, approves in judged.items() if approves]
    rejected = [author for author, approves in judged.items() if not approves]
    if len(judged) == 1:
        return APPROVE if approved else REJECT
    lists = {APPROVE: approved, REJECT: rejected}
    return "; ".join(f"{word} {', '.join(authors)}" for word, authors in lists.items() if authors)
