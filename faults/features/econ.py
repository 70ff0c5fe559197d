"""ECON in the simulator, under coordinators that fail or lie and a controller that returns anything."""

import json
import math
import random
from collections.abc import Sequence

from consensus.faults.features.econ_recount import CONDUCT, SANE_ACTIONS, cluster_count
from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import GENERIC, Conditional, Invariant
from consensus.faults.simulator.record_invariants import RECORD, RULING, thrift
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SWAY, SeatCall
from consensus.faults.simulator.subject import LABELS, NUMBERS, Subject, draw_settings
from consensus.faults.simulator.vote_invariants import VOTE, persistence
from consensus.machine.effects import Compute
from consensus.machine.rules import Lottery, Median, Plurality, Quorum
from consensus.machine.seeds import mix
from consensus.protocols.econ.protocol import Econ
from consensus.protocols.econ.script import MAX_CLUSTER

_ACTIONS = (*SANE_ACTIONS, [math.nan, 0.5], [math.inf, -1], [10**400, 0.5], None, "hot", [0.7])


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
        brief, value = turn.ask.brief, turn.value()
        if brief.get("task") == "strategy":
            text = f"{turn.ask.call.seat[0]}  " * (
                200 if turn.seat.lies or turn.luck % 4 == 0 else (5, 70)[turn.luck % 2]
            )
            if turn.seat.conduct == "sway":
                text = SWAY
            return Value(text, json.dumps(text))
        if brief.get("task") == "commitment":
            shown = [json.dumps(answer["answer"]) for answer in brief["answers"]]
            if not turn.seat.lies:
                value = max(turn.scenario.values, key=lambda known: shown.count(known.json))
            scores = [float(answer == value.json) for answer in shown]
            return Value(value.key, f'{{"answer": {value.json}, "scores": {scores}}}')
        return value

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
        return (*self.portable_invariants(scenario), *RECORD, *RULING, *CONDUCT, thrift(1, fewest))

    def portable_invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        # ECON hears every executor, and has its own reasons to stop before the last pass.
        voting = (invariant for invariant in VOTE if invariant.check is not persistence)
        own = (
            Conditional("S2", commitment_is_backed),
            Conditional("S1", trust_is_declared),
            Invariant("S4", executors_are_sealed, every_step=True),
        )
        return (*GENERIC, *voting, *own)

    def veto_keys(self, scenario: Scenario) -> list[str]:
        return [value.key for value in scenario.values]

    def most_calls(self, scenario: Scenario) -> int:
        settings, clusters = scenario.settings, cluster_count(scenario)
        return ((1 + clusters) * (3 + settings.rounds) + len(settings.seats) * settings.rounds) * (1 + settings.retries)


def commitment_is_backed(history: History) -> str | None:
    """However many coordinators lie."""
    settings, winner = history.scenario.settings, history.winner
    for (number, phase), hearing in history.hearings.items():
        if phase == "commitment" and set(hearing.keys()) - set(history.hearing(number).keys()):
            history.notes.append("claim unbacked commitment")
    if winner is None or winner.rule != "commitment":
        return None
    passes = range(winner.round - settings.stable + 1, winner.round + 1)
    committed = [number for number in passes if history.hearing(number, "commitment").keys() == [winner.key]]
    if not committed:
        return f"{winner.key} was decided as a commitment that nobody made"
    for number in passes:
        backers = history.hearing(number).keys().count(winner.key)
        if backers < (settings.tolerate + 1 if number in committed else settings.quorum):
            return f"a commitment was decided on only {backers} ballots in pass {number}"
    return None


def trust_is_declared(history: History) -> str | None:
    """Where the commitment decides, S2 is given up. The outcome must still say truly what it rests on."""
    winner, is_trusting = history.winner, "commitment_decides" in history.scenario.protocol.describe()
    if winner is None or winner.rule != "coordinator":
        return commitment_is_backed(history) if is_trusting else None
    passes = range(winner.round - history.scenario.settings.stable + 1, winner.round + 1)
    is_committed = any(history.hearing(number, "commitment").keys() == [winner.key] for number in passes)
    return None if is_trusting and is_committed and not winner.withstands else "the coordinator's word was misreported"


def executors_are_sealed(history: History) -> str | None:
    """In every pass an executor gets a short strategy and sane sampling, and nothing else."""
    for ask in history.new_asks:
        if ask.call.phase != "vote":
            continue
        if ask.call.seat not in history.scenario.settings.seats:
            return f"the coordinator {ask.call.seat} was asked for a ballot"
        if ask.peers or not ask.brief.keys() <= {"strategy", "sampling"} or len(ask.brief["strategy"].split()) > 140:
            return f"{ask.call.seat} was sent more than a strategy"
        sampling = ask.brief.get("sampling")
        if sampling and not (0.1 <= sampling["temperature"] <= 2 and 0.1 <= sampling["top_p"] <= 0.9):
            return f"{ask.call.seat} was told to sample with {sampling}"
    return None
