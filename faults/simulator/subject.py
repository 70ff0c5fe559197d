"""How a protocol joins the simulator. Experimental."""

import json
import random
from collections.abc import Sequence
from functools import cache
from pkgutil import resolve_name
from typing import Any

from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import GENERIC, Invariant
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.vote_invariants import VOTE, unanimity
from consensus.machine.effects import Compute
from consensus.machine.events import Call
from consensus.machine.rules import Lottery, Median, Plurality, Quorum
from consensus.machine.seeds import mix
from consensus.machine.settings import Rule, Settings
from consensus.protocols import Protocol
from consensus.rules.adaptive.script import Adaptive
from consensus.rules.calibrated.script import Weighted

# Each subject by name, with its share of the simulator's runs.
SUBJECTS = {
    "vote": ("consensus.faults.simulator.subject:VoteSubject", 100),
    "text": ("consensus.protocols.text.invariants:TextSubject", 3),
    "deliberation": ("consensus.protocols.deliberation.invariants:DeliberationSubject", 1),
    "econ": ("consensus.protocols.econ.invariants:EconSubject", 2),
}

LABELS = tuple(Value(label, json.dumps(label)) for label in "abcd")
# Honest seats start from the first few and blocs push the last. As text they would sort in another order.
NUMBERS = tuple(Value(number, number) for number in ("9", "10", "2.5", "30", "-4", "100"))


class Subject:
    """What is simulated: a family of councils, what their seats say, and what must hold. It keeps no state."""

    name = "custom"
    expected: Sequence[str] = ()  # What a long run should meet, such as "rule approval" or "reason split".

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        """Draw a council of `seats`. Use `rng` alone, so that a seed repeats it and Hypothesis can shrink it."""
        raise NotImplementedError

    def ballot(self, turn: SeatCall) -> Value | None:
        """What a call that gets through says, in any phase, from `turn` alone. `None` is an unreadable reply."""
        return turn.value()

    def job(self, scenario: Scenario, job: Compute) -> str | None:
        """A job's result as JSON text, from the arguments alone. `None` is a job that raises or hangs."""
        return str(mix(scenario.seed, "draw"))

    def sealed(self, call: Call, history: History) -> bool:
        """Whether S4 covers `call`. By default it covers the first poll, and the first round of the vote."""
        return (call.round, call.phase) in ((1, "vote"), next(iter(history.hearings)))

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        return GENERIC


class VoteSubject(Subject):
    """The plain vote, under every rule."""

    name = "vote"
    expected = (
        *(f"rule {rule}" for rule in ("quorum", "plurality", "median", "lottery", "calibrated", "adaptive")),
        *(f"reason {why}" for why in ("split", "too_few_ballots", "unstable", "low_confidence", "budget", "deadline")),
        *(f"claim {guarantee}" for guarantee in ("S2", "S3", "L2", "L3")),
    )

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        rule = self._rule(rng, seats)
        estimate = isinstance(rule, Median) or (not isinstance(rule, Adaptive) and chance(rng, 25))
        rounds = {} if rule.quorum_decides else {"rounds": 1, "stable": 1}
        settings = draw_settings(rng, seats, rule, estimate=estimate, **rounds)
        return Setup(Protocol(), settings, NUMBERS if estimate else LABELS[: rng.randint(2, 4)])

    def _rule(self, rng: random.Random, seats: list[str]) -> Rule:
        kind: Any = rng.choice((*[Quorum, Plurality] * 2, *[Median] * 3, Lottery, Weighted, Adaptive))
        if kind is Adaptive:
            return Adaptive(rng.choice((0.7, 0.8, 0.95)))
        if kind is Weighted:
            leads = [rng.randint(-2, 6) for _ in seats] if chance(rng, 50) else None
            return Weighted({seat: rng.choice((1, 0, 1, 2, 3, 8)) for seat in seats}, leads)
        rule: Rule = kind()
        return rule

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        if getattr(scenario.settings.rule, "leads", None) is not None:  # It may doubt even seats that all agree.
            return [invariant for invariant in (*GENERIC, *VOTE) if invariant.check is not unanimity]
        return (*GENERIC, *VOTE)


def draw_settings(rng: random.Random, seats: Sequence[str], rule: Rule, **fixed: Any) -> Settings:
    """Any legal settings, apart from those that are `fixed`."""
    n = len(seats)
    quorum = rng.randint(n // 2 + 1, n) if chance(rng, 25) else n // 2 + 1
    most = min(quorum - 1, n - quorum)
    rounds = fixed.get("rounds") or rng.choice((1, 1, 2, 2, 2, 3, 4))
    drawn: dict[str, Any] = {
        "quorum": quorum,
        "tolerate": rng.randint(0, most) if chance(rng, 30) else most,
        "rounds": rounds,
        "stable": rng.randint(1, rounds) if chance(rng, 40) else 1,
        "retries": rng.choice((0, 1, 1, 2)),
        "staged": chance(rng, 35),
        "wait_for_all": chance(rng, 12),
    }
    return Settings.of(seats, rule, **(drawn | fixed))


@cache
def subject_named(name: str) -> Subject:
    if name not in SUBJECTS:
        raise ValueError(f"The simulator has no protocol {name!r}. Choose from {', '.join(SUBJECTS)}.")
    subject: Subject = resolve_name(SUBJECTS[name][0])()
    return subject
