"""All that fixes one simulated decision: the council, its seats' conduct, and the network's."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from consensus.answers.reader import Reader
from consensus.driver.plan import STRETCH_FOR_FAILING, derived_deadline
from consensus.machine.budget import Budget, Ceiling, Limits
from consensus.machine.seeds import mix
from consensus.machine.settings import Settings
from consensus.protocol import Protocol
from consensus.sources.source import Source

# The simulator's counterparts of the injectors. The first of each list is what Hypothesis shrinks to.
HONEST = ("stubborn", "reconsider", "follow_majority", "swayed")
LYING = (
    *("lie", "random_lie", "flip_flop", "contradict", "collude", "stall", "sleeper", "inject_prompt", "sabotage"),
    "sway",  # Every honest seat that reads its words takes its answer.
)
TROUBLES = (
    *("crash", "hang", "delay", "rate_limit", "cut_off", "error_page", "huge_reply", "drift", "auth"),
    "decline",  # Words that are no ballot, and may be a refusal.
)

TIMEOUT = 10.0
_CEILINGS = (
    None,
    Ceiling(tokens=100, dollars=0.002),
    Ceiling(tokens=100, dollars=0.002),
    Ceiling(tokens=250, dollars=0.001),
    Ceiling(tokens=40),
    Ceiling(tokens=50, dollars=0.001, tokens_per_byte=0.25, dollars_per_byte=2e-6),
)


class Value(NamedTuple):
    """What a ballot holds: its key, the whole answer as JSON text, and a number's unit."""

    key: str
    json: str
    unit: str = ""


class Seat(NamedTuple):
    """How a seat votes, the place in `Scenario.values` that it starts from, and what befalls `rate` % of its calls."""

    conduct: str = "stubborn"
    belief: int = 0
    trouble: str | None = None
    rate: int = 100

    @property
    def lies(self) -> bool:
        return self.conduct in LYING


class Network(NamedTuple):
    """What decides timing. None of it may change the decided key (S5)."""

    seed: int = 0
    noisy: bool = False  # Whether replies are repeated, and cancelled calls and timers still arrive.
    queue: float = 0.0  # The longest wait before a call starts, in timeouts.
    crashes: tuple[tuple[int, Limits], ...] = ()  # After so many steps the coordinator dies, and resumes with these.
    refuses: bool = False  # Whether some of that wait comes of a rate limit's refusals.


class Setup(NamedTuple):
    """A council without its agents. `roster` is for seats that do not vote, and `reader` for real replies."""

    protocol: Protocol
    settings: Settings
    values: Sequence[Value]
    roster: Sequence[str] | None = None
    limits: Limits | None = None
    reader: Reader[Any] | None = None
    source: Source | None = None  # The `reader` must be one that checks it.


@dataclass(frozen=True, slots=True, kw_only=True)
class Scenario:
    subject: Any = field(repr=False)  # The `Subject` that drew it.
    protocol: Protocol
    settings: Settings
    values: Sequence[Value]
    seats: Mapping[str, Seat]
    limits: Limits
    network: Network = field(default_factory=Network)
    heals: int | None = None  # From this round on, every call gets through and the honest seats agree.
    seed: int = 0
    reader: Reader[Any] | None = field(default=None, repr=False)
    source: Source | None = field(default=None, repr=False)
    prompts: bool = False  # Whether requests are built and replies are read, as for real agents.

    @property
    def given_up(self) -> tuple[str, ...]:
        return (*self.protocol.gives_up, *self.settings.rule.gives_up)

    @property
    def has_default_deadline(self) -> bool:
        stretch = STRETCH_FOR_FAILING if self.limits.failing or self.limits.probed else 1
        return self.limits.deadline >= stretch * derived_deadline(self.settings, self.protocol, self.limits.timeout)

    @property
    def liars(self) -> list[str]:
        return [name for name in self.settings.seats if self.seats[name].lies]

    def twin(self) -> Scenario:
        """The same seats, heard in another order, with the opposite staging and no limits.

        Nor does it know which seats are failing, unless that may change which drafts there are.
        """
        failing = self.limits.failing if self.subject.skips_drafts(self) else ()
        wait_for_all = self.settings.wait_for_all if failing else self.seed % 4 == 1
        settings = replace(self.settings, staged=not self.settings.staged, wait_for_all=wait_for_all, order=())
        timeout = self.limits.timeout
        limits = Limits(timeout=timeout, deadline=1000 * derived_deadline(settings, self.protocol, timeout))
        limits = replace(limits, failing=failing, private=self.limits.private)
        return replace(self, settings=settings, limits=limits, network=Network(self.network.seed + 1))

    def with_other_budget(self) -> Scenario:
        """With none if it has one, since that can keep S5 and L2 from being tested. With one if not, for S6."""
        budget = None if self.limits.budget else Budget(calls=self.seed % (2 * len(self.seats)))
        return replace(self, limits=replace(self.limits, budget=budget), network=self.network._replace(crashes=()))


def chance(rng: random.Random, percent: int) -> bool:
    """Shrinks to `False` under Hypothesis."""
    return rng.randrange(100) >= 100 - percent


def draw_scenario(rng: random.Random, subject: Any, *, seats: int | None = None, tolerable: bool = False) -> Scenario:
    """If `tolerable`, at most f seats stay faulty and no limit is tight, so that L2 and L3 have a claim."""
    size = seats or rng.choice((1, 2, 3, 3, 4, 4, 5, 5, 5, 6, 7, 7, 9))
    setup = subject.setup(rng, [f"s{place}" for place in range(1, size + 1)])
    settings = setup.settings
    roster = setup.roster or settings.seats
    heals = rng.randint(1, settings.rounds) if chance(rng, 60 if tolerable else 20) else None
    limits = setup.limits or _draw_limits(rng, setup, roster, tolerable)
    seats_drawn = _draw_seats(rng, setup, roster, tolerable, heals is not None)
    limits = _draw_health(rng, limits, seats_drawn)
    crashes = _draw_crashes(rng, setup, limits, len(roster))
    scenario = Scenario(
        subject=subject,
        protocol=setup.protocol,
        settings=settings,
        values=setup.values,
        seats=seats_drawn,
        limits=limits,
        network=_draw_network(rng, crashes, tolerable),
        heals=heals,
        seed=rng.getrandbits(30),
        reader=setup.reader,
        source=setup.source,
    )
    return _with_private_text(scenario) if subject.keeps_private and setup.limits is None else scenario


def _draw_crashes(rng: random.Random, setup: Setup, limits: Limits, seats: int) -> list[tuple[int, Limits]]:
    crashes: list[tuple[int, Limits]] = []
    while len(crashes) < 3 and chance(rng, 15):
        resumed = limits
        if limits.budget is not None and setup.limits is None and chance(rng, 30):
            resumed = replace(limits, budget=_draw_budget(rng, seats))
        crashes.append((rng.randint(1, 4 * seats), resumed))
    return crashes


def _draw_network(rng: random.Random, crashes: Sequence[tuple[int, Limits]], tolerable: bool) -> Network:
    queue = 0.0 if tolerable else rng.choice((0.0, 0.0, 0.0, 0.3, 2.0))
    return Network(
        seed=rng.getrandbits(30),
        noisy=chance(rng, 40),
        queue=queue,
        crashes=tuple(crashes),
        refuses=queue > 0 and chance(rng, 60),
    )


def _with_private_text(scenario: Scenario) -> Scenario:
    """In one run of four, about half of the seats have some."""
    if scenario.seed % 4 != 3:
        return scenario
    private = tuple(seat for seat in scenario.seats if mix(scenario.seed, seat) % 2)
    crashes = tuple((step, replace(limits, private=private)) for step, limits in scenario.network.crashes)
    network = scenario.network._replace(crashes=crashes)
    return replace(scenario, limits=replace(scenario.limits, private=private), network=network)


def _draw_seats(
    rng: random.Random, setup: Setup, roster: Sequence[str], tolerable: bool, heals: bool
) -> dict[str, Seat]:
    size = len(roster)
    f = setup.settings.tolerate
    values = len(setup.values)
    liars = rng.choice((0, f, f, rng.randint(0, f if tolerable else size)))
    troubled = rng.choice((0, f - min(f, liars), rng.randint(0, size) if heals or not tolerable else 0))
    opinions = rng.randint(1, values)
    seats = {}
    for place, name in enumerate(rng.sample(roster, size)):
        seat = Seat(rng.choice(HONEST), rng.randrange(opinions))
        if place < liars:
            seat = Seat(rng.choice(LYING), values - 1 - rng.randrange(values))
        if place >= size - troubled:
            seat = Seat(seat.conduct, seat.belief, rng.choice(TROUBLES), rng.choice((100, 100, 50, 25)))
        seats[name] = seat
    return {name: seats[name] for name in roster}


def _draw_limits(rng: random.Random, setup: Setup, roster: Sequence[str], tolerable: bool) -> Limits:
    deadline = derived_deadline(setup.settings, setup.protocol, TIMEOUT)
    if not tolerable and chance(rng, 10):
        deadline *= rng.randint(1, 60) / 100
    patience = rng.choice((0.0, 0.1, 0.3, 0.3, 1.2)) * TIMEOUT if not tolerable and chance(rng, 25) else None
    limits = Limits(timeout=TIMEOUT, deadline=deadline, patience=patience)
    if tolerable or not chance(rng, 25):
        return limits
    drawn = {name: rng.choice(_CEILINGS) for name in roster}
    ceilings = {name: ceiling for name, ceiling in drawn.items() if ceiling}
    return replace(limits, budget=_draw_budget(rng, len(roster)), ceilings=ceilings)


def _draw_health(rng: random.Random, limits: Limits, seats: Mapping[str, Seat]) -> Limits:
    """What earlier decisions found may be out of date, so any seat can be taken to be failing."""
    if not chance(rng, 25):
        return limits
    suspects = [name for name, seat in seats.items() if chance(rng, 80 if seat.trouble else 20)]
    probed = tuple(name for name in suspects if chance(rng, 15))
    failing = tuple(name for name in suspects if name not in probed)
    return replace(limits, failing=failing, probed=probed, deadline=limits.deadline * STRETCH_FOR_FAILING)


def _draw_budget(rng: random.Random, seats: int) -> Budget:
    calls = rng.randint(0, 4 * seats)
    return rng.choice(
        (
            Budget(calls=calls),
            Budget(tokens=100 * calls),
            Budget(dollars=calls / 500),
            Budget(calls=calls + 1, tokens=120 * calls, dollars=calls / 400),
        )
    )
