"""Handing a case to the workers, and waiting for its verdict."""

import asyncio
import dataclasses
import json
import os
import time
from functools import cache
from typing import Any, cast

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowFailureError, WorkflowHandle
from temporalio.common import RawValue, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from consensus.adapters.temporal import messages
from consensus.adapters.temporal.messages import Note, Result, Submission, pack, unpack
from consensus.adapters.temporal.older import name_in_use
from consensus.adapters.temporal.server import connect, name_of, queue_of, status_of, submission_of
from consensus.answers.canonical import storable
from consensus.driver.case import Case
from consensus.driver.entry import Entry
from consensus.driver.health_watcher import HealthWatcher
from consensus.driver.question import for_the_record
from consensus.errors import JournalError
from consensus.fingerprint import changes
from consensus.journal.questions import is_same_question
from consensus.journal.reuse import Reuse
from consensus.machine.budget import Ceiling, Limits
from consensus.machine.effects import Ask, Cancel
from consensus.machine.events import Call, Event
from consensus.machine.seeds import mix
from consensus.machine.verdict import Verdict, Winner
from consensus.plugins.records import NotRestorable, restore, stored_copy
from consensus.stored_setup import StoredSetup
from consensus.tasks import asyncio_loop, in_thread, run_sync

WORKER_WAIT_SECONDS = 15.0
GRACE_SECONDS = 5.0  # Past the deadline. It covers the handing of a dead worker's decision to another.
MAX_ID_BYTES = 900

Handle = WorkflowHandle[Any, Any]


async def submit(case: Case, entry: Entry | None) -> Verdict:
    """Cancelling this stops the waiting, but not the workflow."""
    wanted = _submission(case, entry)
    work = _server(str(case.plan.keywords["temporal"]), os.getpid()).decide(
        case, wanted, entry.generation if entry else 1
    )
    # Temporal's client needs asyncio.
    submission, result = await (work if asyncio_loop() else in_thread(run_sync, work))
    if entry is not None:
        if (submission.past, submission.first_limits) != (wanted.past, wanted.first_limits):
            raise JournalError(f"The id {case.id!r} was begun both with and without Temporal. Finish it without.")
        case.seed, entry.limits = submission.seed, submission.first_limits or submission.limits
        await entry.append([(note.event(), note.raw) for note in result.notes], result.verdict)
    _learn(case, result, submission.limits)
    return result.verdict


async def _name(client: Client, case: Case, wanted: Submission, generation: int) -> str:
    """`generation` is the journal's. A batch must not be answered with what other models once decided."""
    usual = await name_in_use(client, case, wanted)
    if case.reuse is Reuse.IF_SAME_SETTINGS:
        return usual
    fingerprint = case.council_plan.fingerprint
    own = name_of({**case.setup(), "fingerprint": fingerprint, "generation": generation}, wanted.id)
    if generation > 1:
        return own
    first = client.get_workflow_handle(f"{usual}/1")
    if await status_of(first) and changes((await submission_of(client, first)).fingerprint, fingerprint):
        return own
    return usual


def _learn(case: Case, result: Result, limits: Limits) -> None:
    """The submitter sees calls only once the decision has ended, and never how long they took."""
    watcher = HealthWatcher(case.plan.health)
    dropped = [fault for fault in result.verdict.faults if fault.kind == "too_slow"]
    ends: list[Event | Cancel] = [note.event() for note in result.notes]
    ends += [Cancel(Call(fault.seat, fault.round, 0), fault.kind) for fault in dropped]
    ends += [Cancel(Call(seat, 0, 0)) for seat in result.verdict.cancelled]
    for end in ends:
        if call := getattr(end, "call", None):
            ceiling = limits.ceilings.get(call.seat, Ceiling()).dollars
            watcher.see([Ask(call, 0, (), {}, ceiling=ceiling), end])


def _submission(case: Case, entry: Entry | None) -> Submission:
    plan, limits = case.plan, case.limits()
    if case.context is not None:
        raise ValueError("context= is never stored, so it cannot reach a worker. Let the agent look it up by id.")
    if len(case.id.encode()) > MAX_ID_BYTES:
        raise ValueError(f"Temporal takes ids of up to {MAX_ID_BYTES} bytes. Use a shorter one.")
    setup = json.loads(json.dumps({**case.setup(), "question": None, "private": None}))
    setup.pop("source", None)
    try:
        for what, plugin in zip(("protocol", "rule"), plan.plugins, strict=True):
            if type(restore(what, setup[what])) is not type(stored_copy(plugin)):
                raise NotRestorable(f"its {what} {type(plugin).__qualname__} has been defined again. Use the latest")
    except NotRestorable as error:
        raise ValueError(f"This council cannot run on Temporal: {error}, or run it without temporal=.") from None
    submission = Submission(
        version=messages.FORMAT_VERSION,
        id=case.id,
        seed=case.seed,
        setup=setup,
        limits=limits,
        question=case.bare_question,
        source=case.source and dataclasses.replace(case.source, paths=()),  # They are this machine's own affair.
        private={seat: storable(text) for seat, text in case.private.items()},
        options=case.options,
        reply_bytes=messages.reply_bytes(plan.protocol.most_calls(plan.settings), plan.settings.retries),
        past=[Note.of(event) for event in entry.events] if entry else [],
        first_limits=entry.limits if entry and entry.resumed else None,
        fingerprint=case.council_plan.fingerprint,
    )
    if submission.source is not None and messages.size(submission) > messages.MAX_PAYLOAD_BYTES:
        submission = dataclasses.replace(submission, source=submission.source.without_originals())
    if messages.size(submission) > messages.MAX_PAYLOAD_BYTES:
        raise ValueError("The question and its settings are over Temporal's 2 MB. Shorten it, or link its images.")
    return submission


def _asked(submission: Submission) -> StoredSetup:
    asked = {"question": for_the_record(submission.question)}
    source = {"source": submission.source.for_the_record()} if submission.source else {}
    return cast(StoredSetup, {**asked, **source})


class _Server:
    def __init__(self, address: str) -> None:
        self._address = address
        self._connected: Client | None = None
        self._served_at: dict[str, float] = {}

    async def decide(self, case: Case, wanted: Submission, in_journal: int) -> tuple[Submission, Result]:
        """As in the journal, a retry is the id's next generation, and the latest generation answers to the id."""
        client = self._connected = self._connected or await connect(self._address)
        queue = queue_of(case.council_plan)
        generation, retry = 1, case.retry_undecided
        try:
            name = await _name(client, case, wanted, in_journal)
            while True:
                handle, submission, is_new = await self._start(client, f"{name}/{generation}", queue, wanted)
                # An outcome that is still on its way is a fresh one.
                retry = retry and not is_new and (await handle.describe()).close_time is not None
                result = await self._result(client, handle, queue, submission)
                generation += 1
                if is_new or isinstance(result.verdict.result, Winner):
                    return submission, result
                if await status_of(client.get_workflow_handle(f"{name}/{generation}")) or retry:
                    wanted = dataclasses.replace(wanted, seed=mix(submission.seed, "again"))
                else:
                    return submission, result
        except RPCError as error:
            raise ConnectionError(
                f"Temporal at {self._address} failed: {error.message}. Mend that, and submit the same id again."
            ) from None
        except WorkflowFailureError as error:
            raise ValueError(f"The workflow of {wanted.id!r} ended with no outcome: {error.cause}") from None

    async def _start(self, client: Client, id: str, queue: str, wanted: Submission) -> tuple[Handle, Submission, bool]:
        try:
            handle = await client.start_workflow(
                messages.WORKFLOW,
                pack(wanted),
                id=id,
                task_queue=queue,
                result_type=RawValue,
                id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY,
            )
            return handle, wanted, True
        except WorkflowAlreadyStartedError as started:
            handle = client.get_workflow_handle(id, run_id=started.run_id, result_type=RawValue)
        stored = await submission_of(client, handle)
        if stored.private != wanted.private or not is_same_question(_asked(stored), _asked(wanted)):
            raise ValueError(f"On Temporal, the id {wanted.id!r} already names another question. Use a new id.")
        if stored.is_older and await status_of(handle) is WorkflowExecutionStatus.RUNNING:
            raise ValueError(stored.why_not_run())
        return handle, stored, False

    async def _result(self, client: Client, handle: Handle, queue: str, submission: Submission) -> Result:
        give_up = time.monotonic() + submission.limits.deadline + GRACE_SECONDS
        waiting = asyncio.ensure_future(handle.result())
        try:
            while not (await asyncio.wait([waiting], timeout=min(WORKER_WAIT_SECONDS, give_up - time.monotonic())))[0]:
                await self._expect_worker(client, queue)
                # Temporal lists a dead worker for five more minutes.
                if time.monotonic() >= give_up:
                    raise TimeoutError(
                        f"No worker finished {submission.id!r} by its deadline. Start or add workers, and submit the "
                        "same id again: the decision stays queued."
                    )
            return unpack(Result, waiting.result())
        finally:
            waiting.cancel()

    async def _expect_worker(self, client: Client, queue: str) -> None:
        if queue in self._served_at and time.monotonic() < self._served_at[queue] + WORKER_WAIT_SECONDS:
            return
        request = DescribeTaskQueueRequest(
            namespace=client.namespace,
            task_queue=TaskQueue(name=queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        if not (await client.workflow_service.describe_task_queue(request, retry=True)).pollers:
            raise ConnectionError(
                f"No worker serves this council ({queue}), so the decision stays queued. Start one with the same "
                f"seats, answer and protocol: consensus worker --config FILE --temporal {self._address}"
            )
        self._served_at[queue] = time.monotonic()


@cache
def _server(address: str, process: int) -> _Server:
    """One connection per process, since it cannot cross a fork."""
    return _Server(address)
