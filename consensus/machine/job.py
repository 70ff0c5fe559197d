"""Running outside code, between rounds."""

from enum import Enum, auto

from consensus.machine.effects import Cancel, Compute, Effect
from consensus.machine.events import Call, Computed, Failed, News, RateLimited, Waited
from consensus.machine.record import Record
from consensus.machine.steps import Job
from consensus.machine.verdict import Fault, Limit


class _JobState(Enum):
    DUE = auto()
    RUNNING = auto()
    DONE = auto()


class RunningJob:
    """One job in progress. It has a round's interface, but no seat, no retry and no cost."""

    def __init__(self, job: Job, record: Record, number: int) -> None:
        self._job = job
        self._record = record
        self._call = Call("", number, 1, job.name)
        self._state = _JobState.DUE

    def is_in_flight(self, call: Call) -> bool:
        return self._state is _JobState.RUNNING and call == self._call

    def hear(self, event: News) -> None:
        if isinstance(event, RateLimited | Waited):
            return
        self._state = _JobState.DONE
        if isinstance(event, Computed):
            self._job.result = event.result
        elif isinstance(event, Failed):
            self._record.faults.append(Fault("", self._record.rounds, event.kind, event.detail, self._job.name))

    def restart(self) -> None:
        if self._state is _JobState.RUNNING:
            self._state = _JobState.DUE

    def advance(self, effects: list[Effect]) -> bool:
        if self._state is _JobState.DUE:
            self._state = _JobState.RUNNING
            effects.append(Compute(self._call, self._job.argument))
        return self._state is _JobState.RUNNING

    def close(self, effects: list[Effect], *, overdue: bool) -> Limit | None:
        if self._state is _JobState.RUNNING:
            effects.append(Cancel(self._call))
        return None
