"""A worker: runs the workflow, and makes its calls with a council's agents."""

import asyncio
import dataclasses
from collections.abc import Callable
from datetime import timedelta
from functools import lru_cache
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.common import RawValue
from temporalio.worker import Worker

from consensus.adapters.temporal.messages import ACTIVITY, Submission, Work, fitted, pack, unpack
from consensus.adapters.temporal.server import connect, queue_of, submission_of
from consensus.adapters.temporal.workflow import Decision
from consensus.council.council import Council
from consensus.driver.calls import Calls
from consensus.driver.case import Case
from consensus.driver.decide import prepare
from consensus.driver.plan import Plan
from consensus.journal.replay import restore_settings
from consensus.machine.effects import SetTimer
from consensus.machine.events import RateLimited, Started
from consensus.machine.plugin import Plugin
from consensus.plugins.registry import available

HEARTBEAT_SECONDS = 2.0
GRACE = timedelta(seconds=20)
CACHED_CASES = 128


async def run_worker(
    council: Council[Any], *, concurrency: int = 100, on_ready: Callable[[str], object] = lambda queue: None
) -> None:
    """Serve a council that was built with `temporal=`, with at most `concurrency` calls at once, until cancelled.

    Needs asyncio. Once cancelled, it gives open calls 20 seconds to finish.
    """
    plan = council.plan
    if plan.keywords["temporal"] is None:
        raise ValueError('Say which server to work for: --temporal HOST:PORT, or Council(..., temporal="HOST:PORT").')
    available(Plugin)  # A workflow must not stop to import.
    client = await connect(plan.keywords["temporal"])
    await prepare(Case(plan, "?", options=None if plan.reader else ["a", "b"]))
    worker = Worker(
        client,
        task_queue=queue_of(plan),
        workflows=[Decision],
        activities=[_Seats(plan, client).call],
        max_concurrent_activities=concurrency,
        max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),  # A heartbeat brings back a cancel.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=3),
        graceful_shutdown_timeout=GRACE,
    )
    async with worker:
        on_ready(worker.task_queue)
        await asyncio.Future()


class _Seats:
    def __init__(self, plan: Plan, client: Client) -> None:
        self._plan, self._client = plan, client
        self._lookup = lru_cache(CACHED_CASES)(lambda id, run: asyncio.create_task(self._case(id, run)))

    async def _case(self, id: str, run: str) -> tuple[Case, Submission]:
        given = await submission_of(self._client, self._client.get_workflow_handle(id, run_id=run))
        if given.is_older:
            raise ValueError(given.why_not_run())
        plan = dataclasses.replace(self._plan, settings=restore_settings(given.stored_setup).under(given.limits))
        arguments: dict[str, Any] = {"source": given.source, "options": given.options, "private": given.private}
        case = Case(plan, given.question, id=given.id, **arguments)
        case.seed, case.budget = given.seed, given.limits.budget
        case.limits()  # As for the submitter, this leaves out a PDF that the budget cannot pay for.
        return case, given

    @activity.defn(name=ACTIVITY)
    async def call(self, given: RawValue) -> RawValue:
        beating = asyncio.create_task(_beat())
        try:
            return await self._call(unpack(Work, given))
        finally:
            beating.cancel()

    async def _call(self, work: Work) -> RawValue:
        """The local driver's `Calls`, on one effect: the same prompt, reader, queue and timeout."""
        info, effect = activity.info(), work.ask or work.compute
        if effect is None:
            raise ValueError("The activity holds no call.")
        try:
            case, submission = await asyncio.shield(self._lookup(info.workflow_id, info.workflow_run_id))
        except Exception:
            self._lookup.cache_clear()
            raise
        calls = Calls(case)
        try:
            calls.perform(effect)
            refusals = 0
            while True:
                for event, raw in await calls.next_events():
                    if isinstance(event, Started):
                        calls.perform(SetTimer(event.call, submission.limits.timeout))
                    elif isinstance(event, RateLimited):
                        refusals = event.times
                    else:
                        return pack(dataclasses.replace(fitted(event, raw, submission.reply_bytes), refusals=refusals))
        finally:
            await calls.close()


async def _beat() -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        activity.heartbeat()
