"""The anyio driver, with its prompts and reply reading, ends where the simulator does."""

import dataclasses
import functools
import json
import random

import anyio
import pytest
from trio.testing import MockClock

from consensus import AgentError, Choice, Council, Estimate, Reply
from consensus.driver.case import Case
from consensus.driver.decide import decide
from consensus.faults import run
from consensus.faults.simulator.scenario import Network, draw_scenario
from consensus.faults.simulator.seats import respond
from consensus.faults.simulator.subject import VARIED, VoteSubject
from consensus.machine.effects import Ask
from consensus.machine.events import Call, Failed
from consensus.machine.seeds import mix
from consensus.outcome import verdict_of
from consensus.protocols import Protocol
from consensus.rules.calibrated.script import Weighted

SETTINGS = ("rule", "quorum", "tolerate", "rounds", "stable", "retries", "staged", "wait_for_all")


class SameDraw(Protocol):
    def jobs(self, settings, seed, answer):
        async def draw(_):
            return mix(seed, "draw")

        return {"draw": draw}


async def both_ways(seed, virtual_time):
    rng = random.Random(seed)
    scenario = draw_scenario(rng, VoteSubject())
    while scenario.values is VARIED:  # No one answer type reads both its units and its texts.
        scenario = draw_scenario(rng, VoteSubject())
    if isinstance(rule := scenario.settings.rule, Weighted):  # A made-up profile fits no real council.
        settings = dataclasses.replace(scenario.settings, rule=Weighted(rule.weights, rule.leads))
        scenario = dataclasses.replace(scenario, settings=settings)

    async def agent(request):
        call = Call(request.seat, request.round, request.attempt)
        event, _, late = respond(scenario, Ask(call, request.seed, request.peers, request.brief))
        if virtual_time:
            await anyio.sleep(1000 if event is None or late else 59 * rng.random())
        elif event is None or late:
            raise AgentError("timeout")
        if isinstance(event, Failed):
            raise AgentError(event.kind, permanent=event.permanent)
        return Reply(json.dumps({"answer": json.loads(event.value)}), event.reason)

    seats = {seat: functools.partial(agent) for seat in scenario.seats}
    for seat, model in scenario.settings.models.items():
        seats[seat].model_id = model
    council = Council(
        seats,
        answer=Estimate(-10, 100) if scenario.settings.estimate else Choice(list("abcd")),
        protocol=SameDraw(),
        **{name: getattr(scenario.settings, name) for name in SETTINGS},
    )
    case = Case(council.plan, "q")
    scenario = dataclasses.replace(scenario, seed=case.seed, limits=case.limits(), network=Network(seed))
    return scenario.settings, verdict_of(await decide(case)), run(scenario, compare=False).verdict


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_the_driver_and_the_simulator_agree(backend):
    """Under trio the clock is virtual, so that calls really hang and time out."""

    async def compare():
        for seed in range(150):
            settings, real, simulated = await both_ways(seed, backend == "trio")
            assert getattr(real.result, "key", real.result) == getattr(simulated.result, "key", simulated.result), seed
            assert real.rounds == simulated.rounds, seed
            if settings.wait_for_all:
                assert (real.result, real.ballots, real.usage) == (simulated.result, simulated.ballots, simulated.usage)

    options = {"clock": MockClock(autojump_threshold=0)} if backend == "trio" else {}
    anyio.run(compare, backend=backend, backend_options=options)
