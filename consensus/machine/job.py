"""Running outside code, between rounds."""

from consensus.machine.effects import Cancel, Compute, Effect
from consensus.machine.events import Call, Computed, Failed, News, Refused, Waited
from consensus.machine.record import Record
from consensus.machine.steps import Job
from consensus.machine.verdict import Fault, Limit


class RunningJob:
    """One job in progress. It has a round's interface, but no seat, no retry and no cost."""

    def __init__(self, job: Job, record: Record, number: int) -> None:
        self._job, self._record = job, record
        self._call = Call("", number, 1, job.name)
        self._running = self._done = False

    def is_open(self, call: Call) -> bool:
        return self._running and call == self._call

    def hear(self, event: News) -> None:
        if isinstance(event, Refused | Waited):
            return
        self._running, self._done = False, True
        if isinstance(event, Computed):
            self._job.result = event.result
        elif isinstance(event, Failed):
            self._record.faults.append(Fault("", self._record.rounds, event.kind, event.detail, self._job.name))

    def restart(self) -> None:
        self._running = False

    def advance(self, effects: list[Effect]) -> bool:
        if not self._running and not self._done:
            self._running = True
            effects.append(Compute(self._call, self._job.argument))
        return self._running

    def close(self, effects: list[Effect], *, overdue: bool) -> Limit | None:
        if self._running:
            effects.append(Cancel(self._call))
        return None
