"""What outlives a round."""

from dataclasses import dataclass, field

from consensus.machine.budget import Account, Shortage
from consensus.machine.events import Failed, Voted
from consensus.machine.verdict import Fault


@dataclass(slots=True)
class Record:
    """What all the steps of one decision share, and what its verdict is made from."""

    account: Account
    retries: int  # For each seat, in each poll.
    seed: int
    failing: set[str]  # Seats that keep failing. `Poll.failing` says what a poll does about them.
    rounds: int = 0  # The highest in which a call has started.
    refusals: int = 0  # Requests that a rate limit turned away.
    shortage: Shortage | None = None  # The latest.
    ballots: list[Voted] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    cancelled: list[str] = field(default_factory=list)  # The seat of each call that was no longer needed.
    retired: set[str] = field(default_factory=set)  # Seats that failed for good, and are never asked again.

    def note_failure(self, failure: Failed) -> Fault:
        call = failure.call
        fault = Fault(call.seat, call.round, failure.kind, failure.detail, call.phase)
        self.faults.append(fault)
        if call.seat in self.account.limits.probed:
            self.failing.add(call.seat)  # It has had its one chance.
        if failure.permanent:
            self.retired.add(call.seat)
        return fault
