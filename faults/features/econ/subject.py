"""ECON's councils, with coordinators that fail or lie and a controller that returns anything."""

import json
import math
import random
from collections.abc import Sequence

from consensus.faults.features.econ import orders, passes
from consensus.faults.simulator.invariants import GENERIC, Conditional, Invariant
from consensus.faults.simulator.record_invariants import RECORD
from consensus.faults.simulator.round_invariants import thrift
from consensus.faults.simulator.ruling_invariants import RULING
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SWAY, SeatCall
from consensus.faults.simulator.subject import LABELS, NUMBERS, Subject, draw_settings
from consensus.faults.simulator.vote_invariants import VOTE, persistence
from consensus.machine.effects import Compute
from consensus.machine.rules import Lottery, Median, Plurality, Quorum
from consensus.machine.seeds import mix
from consensus.protocols.econ.protocol import Econ
from consensus.protocols.econ.script import MAX_CLUSTER

_ACTIONS = (*orders.SANE_ACTIONS, [math.nan, 0.5], [math.inf, -1], [10**400, 0.5], None, "hot", [0.7])

_PORTABLE = (
    Conditional("S2", passes.commitment_is_backed),
    Conditional("S1", passes.trust_is_declared),
    Invariant("S4", orders.executors_are_sealed, every_step=True),
)
_CONDUCT = (
    Conditional("S4", orders.executors_get_their_orders),
    Conditional("S2", passes.coordinators_see_their_executors),
    Conditional("S2", passes.passes_are_recorded),
    Conditional("S2", passes.no_pass_is_lost),
    Conditional("L2", passes.a_limit_on_committing_is_named),
    Conditional("L2", passes.passes_stop_in_time),
)


class EconSubject(Subject):
    name, protocol, share = "econ", Econ, 2
    expected = ("rule commitment", "claim unbacked commitment")

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        count = rng.randint(math.ceil(len(seats) / MAX_CLUSTER), len(seats)) if chance(rng, 35) else 0
        local = [f"local{place}" for place in range(1, count + 1)] if chance(rng, 50) else []
        chief = ["chief"] if chance(rng, 60) else []
        protocol = Econ.restore(
            {
                "coordinator": chief[0] if chief else None,
                "clusters": local or count or None,
                "controller": "simulated" if chance(rng, 50) else None,
            }
        )
        rule = rng.choice((Quorum, Quorum, Plurality, Median, Median, Lottery))()
        estimate = isinstance(rule, Median) or chance(rng, 15)
        settings = draw_settings(rng, seats, rule, estimate=estimate)
        return Setup(protocol, settings, NUMBERS if estimate else LABELS, [*chief, *local, *seats])

    def ballot(self, turn: SeatCall) -> Value | None:
        match turn.ask.brief.get("task"):
            case "strategy":
                return _strategy(turn)
            case "commitment":
                return _commitment(turn)
        return turn.value()

    def job(self, scenario: Scenario, job: Compute) -> str | None:
        rng = random.Random(mix(scenario.seed, job.argument))
        if job.call.phase != "controller":
            return None if chance(rng, 15) else super().job(scenario, job)
        if chance(rng, 10):
            return rng.choice((None, "[]", '{"a": 1}'))
        actions = _ACTIONS[: rng.choice((2, 3, 5, len(_ACTIONS)))]
        return json.dumps([rng.choice(actions) for _ in scenario.settings.seats])

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        fewest = scenario.settings.tolerate + 1
        return (*self.portable_invariants(scenario), *RECORD, *RULING, *_CONDUCT, thrift(1, fewest))

    def portable_invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        # ECON hears every executor, and has its own reasons to stop before the last pass.
        voting = (invariant for invariant in VOTE if invariant.check is not persistence)
        return (*GENERIC, *voting, *_PORTABLE)

    def veto_keys(self, scenario: Scenario) -> list[str]:
        return [value.key for value in scenario.values]

    def most_calls(self, scenario: Scenario) -> int:
        settings = scenario.settings
        coordinators = 1 + orders.cluster_count(scenario)
        calls = coordinators * (3 + settings.rounds) + len(settings.seats) * settings.rounds
        return calls * (1 + settings.retries)


def _strategy(turn: SeatCall) -> Value:
    """It may be too long, short, or just as long as is allowed."""
    if turn.seat.conduct == "sway":
        return Value(SWAY, json.dumps(SWAY))
    words = 200 if turn.seat.lies else (200, 70, 5, 70)[turn.luck % 4]
    text = f"{turn.ask.call.seat[0]}  " * words
    return Value(text, json.dumps(text))


def _commitment(turn: SeatCall) -> Value:
    """An honest coordinator commits to the commonest answer."""
    shown = [json.dumps(answer["answer"]) for answer in turn.ask.brief["answers"]]
    commonest = max(turn.scenario.values, key=lambda known: shown.count(known.json))
    value = turn.value() if turn.seat.lies else commonest
    scores = [1.0 if answer == value.json else 0.0 for answer in shown]
    return Value(value.key, f'{{"answer": {value.json}, "scores": {scores}}}')
