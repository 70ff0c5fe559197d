"""L1 to L3 for ECON: a coordinator that fails or lies cannot hold up a decision."""

from consensus import Budget, Econ, Median, Quorum
from consensus.faults import LIVENESS, check, run
from consensus.faults.features.econ import EconSubject
from consensus.faults.simulator.scenario import Scenario, Seat, Setup
from consensus.faults.simulator.subject import LABELS, NUMBERS
from consensus.faults.strategies import scenarios
from consensus.machine.budget import Limits
from consensus.machine.settings import Settings
from support.simulation import run_drawn


def test_no_tolerable_scenario_breaks_liveness():
    run_drawn(scenarios(EconSubject(), tolerable=True), LIVENESS, examples=30, decided=6)


def test_a_seeded_slice_is_live():
    seen = check(EconSubject(), runs=300, guarantees=LIVENESS).seen
    assert min(seen["claim L2"], seen["claim L3"], seen["rule commitment"]) > 20


def test_a_retired_coordinator_does_not_complete_a_round_for_the_executors():
    scenario = Scenario(
        subject=EconSubject(),
        protocol=Econ(coordinator="chief"),
        settings=Settings.of(["executor"], Median(), estimate=True),
        values=NUMBERS,
        seats={"chief": Seat(trouble="auth"), "executor": Seat()},
        limits=Limits(timeout=10, deadline=1000, budget=Budget(calls=1)),
    )
    history = run(scenario, LIVENESS)
    assert history.verdict.result == "budget"
    assert "claim L3" not in history.notes


def test_passes_without_a_leader_stop_once_the_sampling_settles():
    class Leaderless(EconSubject):
        def setup(self, rng, seats):
            protocol = Econ.restore({"coordinator": None, "clusters": None, "controller": "simulated"})
            return Setup(protocol, Settings.of(["a", "b"], Quorum(), rounds=4), LABELS)

        def ballot(self, turn):
            return LABELS["ab".index(turn.ask.call.seat)] if turn.ask.call.phase == "vote" else None

    assert check(Leaderless(), runs=150, guarantees=LIVENESS).seen["reason split"] > 50
