"""One decision, from the journal's past to its outcome."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from consensus.driver.calls import Calls, Heard
from consensus.driver.case import Case
from consensus.driver.drift_watch import watch_for_drift
from consensus.driver.entry import Entry, open_entry
from consensus.driver.health_watcher import HealthWatcher
from consensus.driver.logs import log_watchers
from consensus.driver.recording import current_recorder
from consensus.driver.runners import RUNNERS
from consensus.driver.spans import app_tracer, traced
from consensus.machine.effects import Effect, Finish
from consensus.machine.events import Event, Resumed
from consensus.machine.machine import Machine
from consensus.machine.verdict import Verdict
from consensus.outcome import Outcome
from consensus.tasks import compute, invoke, load_anyio

# Sees each event that the machine is given, and each effect just before it is performed.
Watcher = Callable[[Event | Effect], None]


async def decide(case: Case, watchers: Sequence[Watcher] = ()) -> Outcome[Any]:
    load_anyio()
    watchers = [*watchers, *log_watchers(case)]
    tracer = app_tracer()
    if tracer is None:
        return await _decide(case, watchers, Calls(case))
    return await traced(tracer, case, partial(_decide, case, watchers))


async def _decide(case: Case, watchers: Sequence[Watcher], calls: Calls) -> Outcome[Any]:
    plan = case.plan
    if plan.keywords["skip_failing"]:
        case.failing, case.probed = plan.health.take_failing()
    stored = None
    try:
        if plan.journal is not None:
            async with open_entry(plan.journal, case) as entry:
                stored = entry.verdict
                verdict = stored or await _drive(case, entry, watchers, calls)
        elif recorder := current_recorder():
            verdict = await recorder.keep(case, lambda copy: _drive(case, copy, watchers, calls))
        else:
            verdict = await _drive(case, None, watchers, calls)
    finally:
        plan.health.end_probes(case.probed)
    if stored is None:
        await watch_for_drift(case, verdict)
    if case.values.are_quick_to_load(verdict):
        return case.outcome(verdict)
    return await compute(case.outcome, verdict)


async def prepare(case: Case) -> None:
    """Let agents load what they need before any clock starts. One that cannot will fail its call, and say why."""
    prepared = set()  # One agent may fill several seats.
    for agent in case.plan.agents.values():
        hook = getattr(agent, "prepare", None)
        if hook and id(agent) not in prepared:
            prepared.add(id(agent))
            with suppress(Exception):
                await invoke(hook)


async def _drive(case: Case, entry: Entry | None, watchers: Sequence[Watcher], calls: Calls) -> Verdict:
    """Pass events to the machine, and perform its effects, until it has a verdict."""
    if case.plan.keywords["temporal"] is not None:
        return await _run_elsewhere(case, entry, watchers)
    await prepare(case)
    limits = case.limits()
    machine = case.machine(limits if entry is None else entry.limits)
    effects = machine.start()
    heard: list[Heard] = []
    if entry is not None and entry.resumed:
        resumed = Resumed(limits)
        heard = [(resumed, None)]
        effects = _resume(machine, entry.events, resumed)
    health = HealthWatcher(case.plan.health)
    try:
        while True:
            if entry is not None:
                # An event is stored before its effects happen.
                await entry.append(heard, machine.verdict, seconds=min(limits.deadline, calls.seconds_left()))
            happenings = [event for event, _ in heard] + effects
            for watcher in watchers:
                for happening in happenings:
                    watcher(happening)
            health.see(happenings)
            for effect in effects:
                calls.perform(effect)
            if machine.verdict is not None:
                return machine.verdict
            heard, effects = _handle(machine, await calls.next_events())
    finally:
        health.close()
        await calls.close()


def _handle(machine: Machine, arrived: list[Heard]) -> tuple[list[Heard], list[Effect]]:
    """Those that came before the verdict, and their effects."""
    effects = []
    for handled, (event, _) in enumerate(arrived, 1):
        effects += machine.handle(event)
        if machine.verdict is not None:
            return arrived[:handled], effects
    return arrived, effects


def _resume(machine: Machine, past: Sequence[Event], resumed: Resumed) -> list[Effect]:
    """Bring the machine to where the journal ends. The effects of the `past` have happened already."""
    for event in past:
        machine.handle(event)
    if machine.verdict is not None:
        return [Finish(machine.verdict)]
    return machine.handle(resumed)


async def _run_elsewhere(case: Case, entry: Entry | None, watchers: Sequence[Watcher]) -> Verdict:
    verdict = await RUNNERS["temporal"](case, entry)
    for watcher in watchers:
        watcher(Finish(verdict))
    return verdict
