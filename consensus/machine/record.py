"""What outlives a round."""

from dataclasses import dataclass, field

from consensus.machine.budget import Account, Shortage
from consensus.machine.events import Voted
from consensus.machine.verdict import Fault


@dataclass(slots=True)
class Record:
    account: Account
    retries: int
    seed: int
    failing: set[str]  # Seats that are asked last, where a poll allows it.
    rounds: int = 0
    refusals: int = 0
    shortage: Shortage | None = None  # The latest.
    ballots: list[Voted] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    cancelled: list[str] = field(default_factory=list)
    retired: set[str] = field(default_factory=set)
