"""The kinds of judgement that a seat gives. A seat may be good at one and bad at another, so they are counted apart."""

from enum import Enum
from typing import NamedTuple

from consensus.learning.rounds import empty_round
from consensus.learning.scored import ScoredRound
from consensus.stored_setup import StoredSetup


class Names(NamedTuple):
    title: str
    units: str  # What a share is a share of.
    decision: str


class DecisionKind(Enum):
    VOTES = Names("Votes", "votes", "vote")
    SCORES = Names("Scores", "scores", "score")
    FIELDS = Names("Fields", "fields", "extraction")
    RANKINGS = Names("Rankings", "ranked pairs", "ranking")
    CALLS = Names("Tool calls", "turns with tools", "turn")
    REVIEWS = Names("Reviews of calls", "reviews", "review")
    DRAFTS = Names("Reviews of drafts", "reviews of drafts", "text")


def is_guards(setup: StoredSetup) -> bool:
    """Whether a `Guard` made it, and so it ends in allow, ask or deny."""
    return "call" in setup


def is_reviewed_turn(setup: StoredSetup) -> bool:
    return setup["protocol"]["name"] in ("lead", "review")


def kind_of_decision(setup: StoredSetup) -> DecisionKind:
    """By what it decides. A turn with tools may hold reviews and fields too."""
    name = setup["protocol"]["name"]
    if is_guards(setup) or name == "advice":
        return DecisionKind.REVIEWS
    if is_reviewed_turn(setup) or name == "act_first":
        return DecisionKind.CALLS
    if name == "fields" and isinstance(empty := empty_round(setup), ScoredRound) and empty.is_all_scores:
        return DecisionKind.SCORES
    by_protocol = {"fields": DecisionKind.FIELDS, "ranking": DecisionKind.RANKINGS, "text": DecisionKind.DRAFTS}
    return by_protocol.get(name, DecisionKind.SCORES if setup["estimate"] else DecisionKind.VOTES)
