"""What the machine tells a driver to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from consensus.machine.digest import Peer
from consensus.machine.events import Call, Waited
from consensus.machine.verdict import Verdict


@dataclass(slots=True)
class Ask:
    """Call a seat. `brief` is the protocol's data for it; `cause` says why its last reply was not counted."""

    call: Call
    seed: int
    peers: tuple[Peer, ...]
    brief: Mapping[str, Any]
    cause: str = ""
    has_veto: bool = False  # If true, the reply is the seat's consent or its refusal.
    ceiling: float | None = field(default=None, compare=False, repr=False)  # The dollars that are set aside for it.


@dataclass(frozen=True, slots=True)
class Compute:
    """Run the job named by `call.phase` on a JSON `argument`; answer with `Computed` or `Failed`."""

    call: Call
    argument: str


@dataclass(slots=True)
class Cancel:
    """Stop a call and its timer. `fault` is the kind of fault that this is recorded as, if any."""

    call: Call
    fault: str = ""
    gives_up: bool = False  # Whether its poll goes on without the seat.


@dataclass(slots=True)
class SetTimer:
    """Send `Expired(call)` after `seconds`. This replaces the call's earlier timer."""

    call: Call | None
    seconds: float


@dataclass(slots=True)
class Wait:
    """Send `event` after `seconds` or, with none, after half of the time that is left until the deadline."""

    event: Waited
    seconds: float | None


@dataclass(slots=True)
class Finish:
    """The last effect of a decision."""

    verdict: Verdict


Effect = Ask | Compute | Cancel | SetTimer | Wait | Finish
