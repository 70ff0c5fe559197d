"""Histories that a release stored: finished ones are read, and running ones are refused by name."""

import dataclasses
import secrets

import pytest

pytest.importorskip("temporalio")

from temporalio import workflow
from temporalio.client import WorkflowFailureError, WorkflowHistory
from temporalio.common import RawValue
from temporalio.worker import Replayer, Worker

from consensus import Budget, Council
from consensus.adapters.temporal import messages
from consensus.adapters.temporal.messages import Result, Submission, pack, unpack
from consensus.adapters.temporal.server import connect
from consensus.adapters.temporal.workflow import Decision
from support.paths import FIXTURES
from support.seats import says

pytestmark = pytest.mark.anyio

# The programs that submitted the stored histories, and what each was told.
PROGRAMS = {
    1: (["ann", "bob", "cy", "dee", "eve"], {"answer": int, "timeout": 1, "budget": Budget(calls=30)}, "How many?", 1),
    2: (["ann", "bob", "cy"], {"answer": bool, "staged": True, "patience": 0.2}, "Approve?", True),
}
each_older_format = pytest.mark.parametrize("version", PROGRAMS)


def history_of(version):
    return WorkflowHistory.from_json("stored", (FIXTURES / f"temporal-history-v{version}.json").read_text())


def result_of(history):
    return RawValue(history.events[-1].workflow_execution_completed_event_attributes.result.payloads[0])


@workflow.defn(name=messages.WORKFLOW, sandboxed=False)
class OlderRelease:
    @workflow.run
    async def run(self, given: RawValue) -> RawValue:
        return result_of(history_of(unpack(Submission, given).version))


async def submitted_as_then(client, version):
    """The stored submission under a fresh id, which is also its queue."""
    started, id = history_of(version).events[0].workflow_execution_started_event_attributes, secrets.token_hex(4)
    submission = dataclasses.replace(unpack(Submission, RawValue(started.input.payloads[0])), id=id)
    name = f"{started.workflow_id.rsplit('/', 2)[0]}/{id}/1"
    return id, await client.start_workflow(messages.WORKFLOW, pack(submission), id=name, task_queue=id)


async def run_again(address, version, id):
    seats, settings, question, _ = PROGRAMS[version]
    return await Council(dict.fromkeys(seats, says("?")), temporal=address, **settings).decide(question, id=id)


async def test_a_history_in_todays_format_replays(monkeypatch):
    """If this fails, the change would strand running workflows. Raise the format, and keep a sample of it."""
    history, packed = history_of(messages.FORMAT_VERSION), []

    def pack_and_keep(message):
        packed.append(message)
        return pack(message)

    monkeypatch.setattr("consensus.adapters.temporal.workflow.pack", pack_and_keep)
    await Replayer(workflows=[Decision]).replay_workflow(history)
    assert packed[-1].verdict.result.value == unpack(Result, result_of(history)).verdict.result.value


@each_older_format
async def test_a_finished_workflow_gives_the_same_program_its_outcome_with_no_worker(temporal_address, version):
    client = await connect(temporal_address)
    id, handle = await submitted_as_then(client, version)
    async with Worker(client, task_queue=id, workflows=[OlderRelease]):
        await handle.result()
    assert (await run_again(temporal_address, version, id)).value == PROGRAMS[version][-1]


@each_older_format
async def test_a_running_workflow_is_refused_by_name(temporal_address, version):
    client = await connect(temporal_address)
    id, handle = await submitted_as_then(client, version)
    refusal = f"'{id}' was submitted by an older release, in format {version}"
    with pytest.raises(ValueError, match=refusal):
        await run_again(temporal_address, version, id)
    async with Worker(client, task_queue=id, workflows=[Decision]):
        with pytest.raises(WorkflowFailureError) as failed:
            await handle.result()
    assert refusal in str(failed.value.cause)


@each_older_format
async def test_one_that_has_paid_for_calls_is_left_for_a_worker_of_its_own_release(version):
    with pytest.raises(RuntimeError, match="Let a worker of that release finish it"):
        await Replayer(workflows=[Decision]).replay_workflow(history_of(version))
