"""The Temporal driver: the one workflow, which performs any machine's effects."""

import asyncio
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, FailureError

from consensus.adapters.temporal import messages
from consensus.adapters.temporal.messages import Note, Result, Submission, Work, pack, unpack
from consensus.journal.replay import restore_machine
from consensus.machine.effects import Ask, Cancel, Compute, Effect, Wait
from consensus.machine.events import Call, Expired, Failed, RateLimited, Resumed
from consensus.plugins.records import NotRestorable

HEARTBEAT_TIMEOUT = timedelta(seconds=10)
MAX_RESUMES = 3
SHORTEST_TIMER_SECONDS = 0.001


def refusal(message: str) -> ApplicationError:
    return ApplicationError(message, type=messages.REFUSED, non_retryable=True)


# The machine is pure already, and a sandbox would import the library afresh for every decision.
@workflow.defn(name=messages.WORKFLOW, sandboxed=False)
class Decision:
    @workflow.run
    async def run(self, given: RawValue) -> RawValue:
        submission = unpack(Submission, given)
        if submission.version > messages.FORMAT_VERSION:
            raise refusal(f"The decision has format {submission.version}, too new for its worker. Upgrade the workers.")
        if submission.is_older and workflow.unsafe.is_replaying():
            # Only this task fails, so a worker of that release can still use the replies that were paid for.
            raise RuntimeError(submission.why_not_run())
        if submission.is_older:
            raise refusal(submission.why_not_run())
        try:
            result = pack(await _Driver(submission).drive())
        except NotRestorable as error:
            raise refusal(f"The worker cannot run it: {error}.") from None
        except FailureError:
            raise
        except Exception as error:  # A plug-in's own bug, which Temporal would otherwise retry for ever.
            raise refusal(f"Its rule or protocol raised {type(error).__name__}: {error}") from None
        if len(result.payload.data) > messages.MAX_PAYLOAD_BYTES:
            raise refusal("The outcome is over Temporal's 2 MB payload. Use fewer seats or rounds.")
        return result


class _Driver:
    """Calls are activities, tried once. An activity keeps its call's timer, since only it sees the call start."""

    def __init__(self, submission: Submission) -> None:
        self._limits, self._past, self._begun = submission.limits, submission.past, submission.first_limits is not None
        self._machine = restore_machine(
            submission.stored_setup, submission.first_limits or self._limits, submission.seed
        )
        self._open: dict[Call, asyncio.Task[None]] = {}
        self._inbox: list[Note] = []
        self._lost: list[Call] = []
        self._resumes = 0
        self._waits: list[asyncio.Task[None]] = []
        self._due = workflow.time() + self._limits.deadline

    async def drive(self) -> Result:
        machine, notes = self._machine, list[Note]()
        effects = machine.start()
        if self._begun:
            for note in self._past:
                machine.handle(note.event())
            effects, self._inbox = [], [Note.of(Resumed(self._limits))]
        deadline = asyncio.create_task(self._keep_deadline())
        while machine.verdict is None:
            self._perform(effects)
            await workflow.wait_condition(lambda: bool(self._inbox or (self._lost and not self._open)))
            heard, self._inbox, effects = self._inbox or self._recover(), [], []
            for note in heard:
                if machine.verdict is None:
                    notes.append(note)
                    effects += machine.handle(note.event())
        for timer in (deadline, *self._waits):
            timer.cancel()
        return Result(machine.verdict, notes)  # Ending the workflow cancels the calls that are still open.

    def _recover(self) -> list[Note]:
        """Calls that died with their worker are cut off as by any crash: they spend budget, but no retry (S6).

        `Resumed` restarts every open call, so this waits until the lost ones are all that is left.
        """
        lost, self._lost = self._lost, []
        self._resumes += 1
        if self._resumes <= MAX_RESUMES:
            for wait in self._waits:
                wait.cancel()
            return [Note.of(Resumed(self._limits))]
        return [Note.of(Failed(call, "worker_lost", "its worker stopped answering. See its log")) for call in lost]

    def _perform(self, effects: list[Effect]) -> None:
        cancelled = {effect.call for effect in effects if isinstance(effect, Cancel)}
        self._lost = [call for call in self._lost if call not in cancelled]
        sent = 0
        for effect in effects:
            if isinstance(effect, Cancel) and effect.call in self._open:
                self._open.pop(effect.call).cancel()
            elif isinstance(effect, Wait):
                self._waits.append(asyncio.create_task(self._wait(effect)))
            elif isinstance(effect, Ask | Compute) and effect.call not in cancelled:
                work = pack(Work(ask=effect) if isinstance(effect, Ask) else Work(compute=effect))
                sent += len(work.payload.data)
                if (
                    len(work.payload.data) > messages.MAX_PAYLOAD_BYTES
                    or sent > messages.MAX_MESSAGE_BYTES
                    or sent + workflow.info().get_current_history_size() > messages.MAX_HISTORY_BYTES
                ):
                    for task in self._open.values():
                        task.cancel()
                    raise refusal("The requests are too large for Temporal's history. Use fewer seats or rounds.")
                self._open[effect.call] = asyncio.create_task(self._call(effect.call, work))

    async def _call(self, call: Call, work: RawValue) -> None:
        try:
            reply = await workflow.execute_activity(
                messages.ACTIVITY,
                work,
                result_type=RawValue,
                summary=f"{call.seat} {call.phase}, round {call.round}"[:100],
                start_to_close_timeout=timedelta(seconds=self._limits.deadline),
                heartbeat_timeout=HEARTBEAT_TIMEOUT,
                retry_policy=RetryPolicy(maximum_attempts=1),
            )
        except ActivityError:
            if self._open.pop(call, None):
                self._lost.append(call)
        else:
            if self._open.pop(call, None):
                note = unpack(Note, reply)
                self._inbox += [Note.of(RateLimited(call, note.refusals)), note] if note.refusals else [note]

    async def _wait(self, wait: Wait) -> None:
        seconds = (self._due - workflow.time()) / 2 if wait.seconds is None else wait.seconds
        await workflow.sleep(max(seconds, SHORTEST_TIMER_SECONDS))
        self._inbox.append(Note.of(wait.event))

    async def _keep_deadline(self) -> None:
        """It runs from the first start, however many workers die (L1)."""
        await workflow.sleep(self._limits.deadline)
        self._inbox.append(Note.of(Expired(None)))
