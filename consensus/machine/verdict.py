"""How a decision ended, in plain data. The journal stores a `Verdict`, so its fields are a file format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from consensus.machine.budget import Budget, Shortage, Usage
from consensus.machine.events import Voted

Limit = Literal["budget", "deadline"]
Reason = Literal[
    "split", "tie", "too_few_ballots", "unstable", "low_confidence", "invalid", "vetoed", "budget", "deadline"
]

# In `details`, where an answer is decided in parts: "partial", "disputed", "field_support" and "not_agreed".
# `Fields` adds "confidence", "suggested" if that is not `partial`, and with a source "evidence", "quotations" and
# "unsupported". `Ranking` adds "preference" and, after a tie, the options that are "tied".
PARTS = "agreed_parts"
# In `details`, where labels have taught the rule how likely its value is to be right.
PROBABILITY = "calibrated_probability"
# In `details`, where a veto or a review turned something down: "refused" and "refused_by".
OBJECTED = "objected_to"

REFUSAL = "refusal"  # The fault of a seat that would not answer. From a veto seat, it refuses all that needs consent.
# The seat was reached, and this is what it made of the question. Any other kind of fault is an outage.
OWN_FAULTS = ("unreadable", "cut_off", REFUSAL)
OVERFLOW_FAULTS = ("prompt_cut", "context_overflow")  # The seat had no room for the prompt.
CANNOT_SEE = "cannot_see"  # The source has scanned pages, and the seat reads only text.
# These may be the doing of one question.
QUESTION_FAULTS = (*OWN_FAULTS, *OVERFLOW_FAULTS, CANNOT_SEE, "bad_request")


@dataclass(frozen=True, slots=True)
class Fault:
    """One call that gave no ballot."""

    seat: str
    round: int
    kind: str
    detail: str
    phase: str = "vote"


@dataclass(frozen=True, slots=True, kw_only=True)
class Winner:
    """The decided value as JSON text, and the round whose ballots decided it."""

    key: str
    value: str
    author: str
    round: int
    rule: str
    support: int
    withstands: int
    # What qualifies the value:
    herded: bool = False
    briefed: bool = False  # Seats read what another seat wrote before their first ballot.
    one_model: str = ""  # The model behind every backer, if it is the same.
    not_agreed: tuple[str, ...] = ()  # The fields that at most f backers wrote as they stand. "" is the whole value.


@dataclass(frozen=True, slots=True, kw_only=True)
class Ruling:
    """What a protocol concludes. `details` is JSON data of its own or its rule's, passed on to the outcome."""

    result: Winner | Reason
    tally: Mapping[str, int]
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict(Ruling):
    """A ruling, with the machine's record of everything that was heard and spent."""

    rounds: int
    ballots: tuple[Voted, ...]
    faults: tuple[Fault, ...]
    usage: Usage
    charged: Budget
    refusals: int = 0
    cancelled: tuple[str, ...] = ()  # The seat of each call that was no longer needed.
    unpriced: int | None = None  # Calls with neither a reported cost nor a ceiling. `None` if that was not stored.
    shortage: Shortage | None = None  # If it ended for a budget in tokens or dollars.


def opening_ballots(verdict: Verdict) -> dict[str, Voted]:
    """Those of the vote's first round or, under a protocol that has none, of its first poll."""
    first = [ballot for ballot in verdict.ballots if ballot.call.round == 1]
    if not first:
        return {}
    phases = [ballot.call.phase for ballot in first]
    phase = "vote" if "vote" in phases else phases[0]
    return {ballot.call.seat: ballot for ballot in first if ballot.call.phase == phase}
