"""One decision, from the journal's past to its outcome."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from consensus.driver.calls import Calls, Heard
from consensus.driver.case import Case
from consensus.driver.drift_watch import watch_for_drift
from consensus.driver.entry import Entry, open_entry
from consensus.driver.health import HealthWatcher
from consensus.driver.logs import log_watchers
from consensus.driver.recording import current_recorder
from consensus.driver.runners import RUNNERS
from consensus.driver.spans import app_tracer, traced
from consensus.machine.effects import Effect, Finish
from consensus.machine.events import Event, Resumed
from consensus.machine.verdict import Verdict
from consensus.outcome import Outcome
from consensus.tasks import compute, invoke, load_anyio

# Sees each event that the machine is given, and each effect just before it is performed.
Watcher = Callable[[Event | Effect], None]


async def decide(case: Case, watchers: Sequence[Watcher] = ()) -> Outcome[Any]:
    load_anyio()
    run = partial(_decide, case, [*watchers, *log_watchers(case)])
    tracer = app_tracer()
    return await (run(Calls(case)) if tracer is None else traced(tracer, case, run))


async def _decide(case: Case, watchers: Sequence[Watcher], calls: Calls) -> Outcome[Any]:
    health, is_new = case.plan.health, True
    if case.plan.keywords["skip_failing"]:
        case.failing, case.probed = health.take_failing()
    try:
        if case.plan.journal is not None:
            async with open_entry(case.plan.journal, case) as entry:
                is_new = entry.verdict is None
                verdict = entry.verdict or await _drive(case, entry, watchers, calls)
        elif recorder := current_recorder():
            verdict = await recorder.keep(case, lambda copy: _drive(case, copy, watchers, calls))
        else:
            verdict = await _drive(case, None, watchers, calls)
    finally:
        health.end_probes(case.probed)
    if is_new:
        await watch_for_drift(case, verdict)
    return case.outcome(verdict) if case.is_quick_to_conclude(verdict) else await compute(case.outcome, verdict)


async def prepare(case: Case) -> None:
    """Let agents load what they need before any clock starts. One that cannot will fail its call, and say why."""
    for agent in {id(agent): agent for agent in case.plan.agents.values()}.values():
        if hook := getattr(agent, "prepare", None):
            with suppress(Exception):
                await invoke(hook)


async def _drive(case: Case, entry: Entry | None, watchers: Sequence[Watcher], calls: Calls) -> Verdict:
    if case.plan.keywords["temporal"] is not None:
        verdict = await RUNNERS["temporal"](case, entry)
        for watcher in watchers:
            watcher(Finish(verdict))
        return verdict
    await prepare(case)
    health = HealthWatcher(case.plan.health)
    limits, watchers = case.limits(), [*watchers, health]
    machine = case.machine(entry.limits if entry else limits)
    effects = machine.start()
    heard: list[Heard] = []
    if entry is not None and entry.resumed:
        for event in entry.events:
            machine.handle(event)
        heard = [(Resumed(limits), None)]
        effects = [Finish(machine.verdict)] if machine.verdict else machine.handle(heard[0][0])
    try:
        while True:
            if entry is not None:
                # An event is stored before its effects happen.
                await entry.append(heard, machine.verdict, seconds=min(limits.deadline, calls.seconds_left()))
            for watcher in watchers:
                for happening in (*(event for event, _ in heard), *effects):
                    watcher(happening)
            for effect in effects:
                calls.perform(effect)
            if machine.verdict is not None:
                return machine.verdict
            heard, effects = [], []
            for event, raw in await calls.next_events():
                if machine.verdict is None:
                    heard.append((event, raw))
                    effects += machine.handle(event)
    finally:
        health.close()
        await calls.close()
