"""L1 and L2 under `Deliberation`."""

import random
import threading

import pytest

from consensus import Council, Deliberation, faults
from consensus.faults.features.deliberation import DeliberationSubject
from consensus.faults.simulator.scenario import draw_scenario
from consensus.faults.simulator.world import run
from support.simulation import winners_in


def proposing(value):
    async def agent(request):
        if request.phase == "vote":
            return request.brief["proposals"][0]["id"]
        return value if request.phase == "propose" else []

    return agent


@pytest.fixture(params=["raises", "hangs"])
def broken(request):
    release = threading.Event()
    yield (lambda: 1 / 0) if request.param == "raises" else release.wait
    release.set()


def test_a_broken_check_or_solver_costs_only_its_own_proposal(broken):
    def check(ledger, value):
        if value == 13:
            yield broken()

    protocol = Deliberation(check=check, solve=lambda ledger: broken())
    council = Council([proposing(13), proposing(7)], answer=int, protocol=protocol, timeout=1)
    outcome = council.decide_sync("Which?")
    assert outcome.value == 7
    assert [fault.phase for fault in outcome.faults if not fault.seat] == ["solve", "check"]


def test_seats_that_never_stop_correcting_meet_the_call_bound():
    async def restless(request):
        if request.attempt == 1:
            raise RuntimeError
        seat = int(request.seat)
        return seat if request.phase in ("propose", "vote") else [f"News {request.seed}."]

    council = Council(dict.fromkeys("123", restless), answer=int, protocol=Deliberation(revisions=2), wait_for_all=True)
    outcome = council.decide_sync("Which?")
    assert (outcome.reason, outcome.usage.calls) == ("split", 3 * 2 * (2 + 2 * 3 + 2))


@pytest.mark.parametrize("kind", [kind for kind in faults.INJECTORS if kind not in ("hang", "delay")])
def test_one_faulty_seat_of_three_cannot_block_a_checked_plan(kind):
    agents = [*faults.INJECTORS[kind]([proposing(7)]), proposing(7), proposing(7)]
    protocol = Deliberation(check=lambda ledger, value: [] if value == 7 else ["wrong"])
    assert Council(agents, answer=int, protocol=protocol).decide_sync("Which?").value == 7


def test_every_simulated_deliberation_ends():
    scenarios = (draw_scenario(random.Random(seed), DeliberationSubject(), tolerable=True) for seed in range(150))
    assert winners_in(run(scenario, ("L1", "L2"), compare=False) for scenario in scenarios) > 50
