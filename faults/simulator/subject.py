"""How a protocol joins the simulator."""

import json
import random
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, TypeVar, cast

from consensus.faults.simulator.claim_invariants import QUALIFIED, WITHSTANDS
from consensus.faults.simulator.history import History
from consensus.faults.simulator.invariants import GENERIC, Invariant, result_of
from consensus.faults.simulator.record_invariants import RECORD
from consensus.faults.simulator.round_invariants import ROUNDS, thrift
from consensus.faults.simulator.ruling_invariants import EXPLAINED, RULING
from consensus.faults.simulator.scenario import Scenario, Setup, Value, chance
from consensus.faults.simulator.seats import SeatCall
from consensus.faults.simulator.veto_invariants import VETOED_VOTE, consenting
from consensus.faults.simulator.vote_invariants import VOTE
from consensus.faults.simulator.waiting_invariants import STAGING, waiting
from consensus.machine.effects import Ask, Compute
from consensus.machine.events import Call
from consensus.machine.rules import Lottery, Median, Plurality, Quorum
from consensus.machine.seeds import mix
from consensus.machine.settings import Rule, Settings
from consensus.plugins.registry import is_built_in, selectable, subclasses
from consensus.protocol import Protocol, check_settings

T = TypeVar("T")
BASIC_RULES = (Quorum, Plurality, Quorum, Plurality, Median, Median, Lottery)  # Each as often as it is drawn.

LABELS = tuple(Value(label, json.dumps(label)) for label in "abcd")
# Honest seats start from the first few and blocs push the last. As text they would sort in another order.
NUMBERS = tuple(Value(number, number) for number in ("9", "10", "2.5", "30", "-4", "100"))

# As numbers with units, or texts under `agree_on`, these share a key and yet differ.
VARIED = (
    Value("5", '"5"', "mg"),
    Value("5", '"5"'),
    Value("5", '"5"', "g"),
    Value("7", '"7"', "kg"),
    Value("5", '"5."', "g"),
)


class Subject:
    """What is simulated: a family of councils, what their seats say, and what must hold. It keeps no state."""

    name = "custom"
    protocol: ClassVar[type[Protocol] | None] = None  # With it, `simulate` and `check` find this subject.
    share = 3  # Of the simulator's runs, beside the vote's 100.
    expected: Sequence[str] = ()  # What a long run should meet, such as "rule approval" or "reason split".
    shared_reasons: Collection[str] = ()  # The phases whose reasons a later sealed request is meant to show.
    keeps_private = False  # If true, some seats are drawn to have private text, and S7 covers their reasons.

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        """Draw a council of `seats`. Use `rng` alone, so that a seed repeats it and Hypothesis can shrink it."""
        raise NotImplementedError

    def ballot(self, turn: SeatCall) -> Value | None:
        """What a call that gets through says, in any phase, from `turn` alone. `None` is an unreadable reply."""
        return turn.value()

    def answers_for(self, scenario: Scenario, ask: Ask, value: Any) -> Sequence[object]:
        """With real prompts: what a seat replies, to give a ballot of this `value`. The first that is read counts."""
        return [value]

    def job(self, scenario: Scenario, job: Compute) -> str | None:
        """A job's result as JSON text, from the arguments alone. `None` is a job that raises or hangs."""
        return str(mix(scenario.seed, "draw"))

    def sealed(self, call: Call, history: History) -> bool:
        """Whether S4 covers `call`. By default it covers the first poll, and the first round of the vote."""
        return (call.round, call.phase) in ((1, "vote"), next(iter(history.hearings)))

    def skips_drafts(self, scenario: Scenario) -> bool:
        """Whether a failing seat may be left out, although that can change what is decided."""
        return False

    def result(self, history: History) -> str:
        """What timing must not change (S5)."""
        return result_of(history)

    def flood(self, scenario: Scenario, ask: Ask) -> tuple[object, int] | None:
        """A reply that grows the most when it is quoted, and the most characters that the manual lets it take."""
        return None

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        return GENERIC

    def portable_invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        """Those that hold whatever seats and jobs reply. They serve an app's council, and real prompts."""
        return self.invariants(scenario)

    def veto_keys(self, scenario: Scenario) -> list[str] | None:
        """The keys that a drawn veto may be on, or `None` if no veto is to be drawn."""
        return None

    def under_veto(self, scenario: Scenario) -> Sequence[Invariant]:
        """These replace `invariants`: a veto may withhold a result, and a refusal is a ballot that is not asked for."""
        own = [it for it in self.portable_invariants(scenario) if not it.guarantee.startswith(("S", "L"))]
        return (*GENERIC, *own, *consenting("vote"))

    def most_calls(self, scenario: Scenario) -> int | None:
        """The call bound that the manual gives, worked out apart from the protocol's own figure."""
        return None


class RuleChecks:
    """What the simulator must know of a rule that has options to draw, or invariants of its own."""

    rule: ClassVar[type[Rule] | None] = None

    def __init__(self, kind: type[Any]) -> None:
        self.kind = kind

    def draw(self, rng: random.Random, seats: list[str]) -> Rule:
        return cast(Rule, self.kind())

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        return VOTE


class VoteSubject(Subject):
    """The plain vote, under every built-in rule or `only` one."""

    name, protocol, share = "vote", Protocol, 100
    keeps_private = True

    def __init__(self, only: type[Rule] | None = None) -> None:
        basic = [RuleChecks(kind) for kind in BASIC_RULES]
        self._rules = [checks for checks in (*basic, *_built_in_rules()) if only in (None, checks.kind)]
        expected = [f"rule {checks.kind.name}" for checks in self._rules]
        if only is None:
            reasons = ("split", "too_few_ballots", "unstable", "low_confidence", "budget", "deadline")
            expected += [f"reason {reason}" for reason in reasons]
            expected += ["claim S2", "claim S3", "claim L2", "claim L3"]
        self.expected = expected

    def setup(self, rng: random.Random, seats: list[str]) -> Setup:
        rule = rng.choice(self._rules).draw(rng, seats)
        try:
            settings = fitting_settings(rng, seats, rule, Protocol())
        except ValueError as refusal:
            return self.setup(rng, one_more(seats, refusal))
        if chance(rng, 8):
            return Setup(Protocol(), settings, VARIED)
        return Setup(Protocol(), settings, NUMBERS if settings.estimate else LABELS[: rng.randint(2, 4)])

    def most_calls(self, scenario: Scenario) -> int:
        return calls_per_poll(scenario) * scenario.settings.rounds

    def invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        settings = scenario.settings
        if scenario.values is VARIED:  # The others count by key alone.
            return (*GENERIC, *RECORD, *QUALIFIED, WITHSTANDS)
        fewest = settings.quorum if settings.rule.quorum_decides else settings.tolerate + 1
        return (
            *self.portable_invariants(scenario),
            *RECORD,
            *RULING,
            *QUALIFIED,
            *ROUNDS,
            *STAGING,
            *EXPLAINED,
            thrift(fewest, fewest),
        )

    def portable_invariants(self, scenario: Scenario) -> Sequence[Invariant]:
        kind: Any = type(scenario.settings.rule)
        return (*GENERIC, *waiting("vote"), *_checks_of(kind).invariants(scenario))

    def veto_keys(self, scenario: Scenario) -> list[str] | None:
        return list(dict.fromkeys(value.key for value in scenario.values))

    def under_veto(self, scenario: Scenario) -> Sequence[Invariant]:
        by_key_alone = () if scenario.values is VARIED else VETOED_VOTE
        return (*super().under_veto(scenario), *RECORD, *by_key_alone)


def calls_per_poll(scenario: Scenario) -> int:
    return len(scenario.settings.seats) * (1 + scenario.settings.retries)


def one_more(seats: list[str], refusal: ValueError) -> list[str]:
    """A rule or protocol may need a larger council than was drawn."""
    if len(seats) >= 40:
        raise refusal
    return [*seats, f"s{len(seats) + 1}"]


def fitting_settings(rng: random.Random, seats: Sequence[str], rule: Rule, protocol: Protocol) -> Settings:
    """Settings that neither the rule nor the protocol refuses. Each refusal narrows what is drawn next."""
    estimate = chance(rng, 25)
    usual = {"rounds": protocol.rounds_under(rule, 1), "stable": 1}
    attempts = [{"estimate": kind, **more} for kind in (estimate, not estimate) for more in ({}, usual)]
    for fixed in attempts * 5:
        try:
            settings = draw_settings(rng, seats, rule, **fixed)
            check_settings(protocol, settings)
            return settings
        except ValueError as error:
            refusal = error
    raise refusal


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
    settings = Settings.of(seats, rule, **(drawn | fixed))
    prices = {}
    if settings.staged:
        prices = {seat: rng.randrange(4) for seat in seats if chance(rng, 80)}
    models = {}
    if chance(rng, 20):
        models = {seat: rng.choice(("m1", "m1", "m2")) for seat in seats if chance(rng, 90)}
    return replace(settings, order=settings.priced_order(prices), models=models)


def registered(base: type[T], what: str) -> dict[type, type[T]]:
    """The subclasses of `base`, by the protocol or rule that each one sets."""
    return {vars(kind)[what]: kind for kind in subclasses(base) if vars(kind).get(what)}


@cache
def _built_in_rules() -> list[RuleChecks]:
    """One that has no checks of its own is drawn with its defaults."""
    own = registered(RuleChecks, "rule")
    kinds = [kind for kind in selectable("rule") if is_built_in(kind) and kind not in BASIC_RULES]
    return [own.get(kind, RuleChecks)(kind) for kind in sorted(kinds, key=lambda kind: kind.name)]


@cache
def _checks_of(kind: Any) -> RuleChecks:
    """Those of the class whose `decide` it has."""
    for rule, checks in registered(RuleChecks, "rule").items():
        if cast(Any, rule).decide is kind.decide:
            return checks(kind)
    return RuleChecks(kind)
