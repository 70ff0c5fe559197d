"""What a driver tells the machine. The journal stores these, so their names and fields are a file format."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from consensus.machine.budget import NO_USAGE, Limits, Usage


class Call(NamedTuple):
    """Names one request. A job has no seat, and its phase is the job's name."""

    seat: str
    round: int
    attempt: int
    phase: str = "vote"


@dataclass(slots=True)
class Started:
    """The call has left its queue, so its timeout begins. This changes no state and is not stored."""

    call: Call


@dataclass(frozen=True, slots=True)
class Voted:
    """A readable reply. Ballots with equal `key` agree; `value` is the whole answer as JSON text."""

    call: Call
    key: str
    value: str
    reason: str = ""
    usage: Usage = NO_USAGE
    unit: str = ""  # Of a number. Two different units never count together, and a bare number supports any.
    extra_input_tokens: int = 0  # Those in `usage` that are not the prompt's, since further requests took them.


@dataclass(frozen=True, slots=True)
class Failed:
    """No ballot. A `permanent` failure, such as a wrong key, retires the seat for this decision."""

    call: Call
    kind: str
    detail: str = ""
    usage: Usage = NO_USAGE
    permanent: bool = False
    billed: bool = True


@dataclass(frozen=True, slots=True)
class Computed:
    """A job's result, as JSON text."""

    call: Call
    result: str


@dataclass(frozen=True, slots=True)
class Expired:
    """A call's timer ran out or, with no call, the deadline passed."""

    call: Call | None


@dataclass(frozen=True, slots=True)
class RateLimited:
    """A server has turned away `times` requests of this call, unbilled. If `waiting`, the call is back in its queue."""

    call: Call
    times: int
    waiting: bool = False
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Waited:
    """One of a round's waits is over. `stragglers.py` describes the three."""

    call: Call
    name: Literal["hedge", "patience", "share"]


@dataclass(frozen=True, slots=True)
class Resumed:
    """The driver restarted: its open calls and timers are gone."""

    limits: Limits


News = Voted | Failed | Computed | RateLimited | Waited  # What the machine passes on to the step in progress.
Event = Started | Voted | Failed | Computed | Expired | RateLimited | Waited | Resumed
