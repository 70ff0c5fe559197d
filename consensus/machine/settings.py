"""The voting settings, the arithmetic that makes them safe, and the base of the rule that is one of them."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from consensus.machine.budget import Limits
from consensus.machine.plugin import Plugin, support_of
from consensus.machine.support import Feature
from consensus.machine.tally import Tally
from consensus.machine.verdict import Reason


@dataclass(frozen=True, slots=True)
class Pick:
    """A rule's choice among the keys of a tally. `withstands` defaults to a vote's: its sealed backers, less one."""

    key: str
    withstands: int | None = None
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Consent:
    """A veto: whose consent is needed, for which keys (`None` is all), and how many of them may be silent."""

    seats: tuple[str, ...]
    keys: tuple[str, ...] | None = None
    silent: int = 0

    def covers(self, key: str) -> bool:
        """Case does not count, so that a slip leads to more guarding."""
        return self.keys is None or key.casefold() in map(str.casefold, self.keys)


class Rule(Plugin):
    """The base of every rule. Only `decide` is required; a rule keeps no state between calls."""

    default_rounds: ClassVar[int | None] = None  # None is one sealed round.
    needs_tolerate: ClassVar[bool] = False
    quorum_decides: ClassVar[bool] = True  # If false, only the rule decides, and its order of asking is kept.
    draws: ClassVar[bool] = False  # If true, `decide` gets the sealed round and a random `draw`.
    always_staged: ClassVar[bool] = False  # If true, it is staged without being told.
    _feature: ClassVar[Feature] = Feature.OTHER_RULE  # What a protocol must support to run under this rule.

    def __init_subclass__(cls, **options: Any) -> None:
        """`_feature` is not inherited: `Text` serves `Quorum` itself, but would never call a subclass's `decide`."""
        super().__init_subclass__(**options)
        if "_feature" not in vars(cls):
            cls._feature = Feature.OTHER_RULE

    def decide(self, tally: Tally, settings: Settings, draw: int) -> Pick | Reason:
        """Rule on a round that is complete, or `settled`."""
        raise NotImplementedError(f"{type(self).__name__} must define decide(tally, settings, draw).")

    def settled(self, tally: Tally, settings: Settings) -> bool:
        """Whether no pending ballot can change the outcome, not even by completing a quorum (S5)."""
        return False

    def needs_more(self, tally: Tally, settings: Settings, open_seats: Collection[str]) -> bool:
        """When staged: whether to ask another seat while `open_seats` have yet to reply."""
        return tally.winner is not None or tally.top + len(open_seats) < tally.quorum

    def order(self, settings: Settings) -> Sequence[str]:
        return settings.order or settings.seats

    def order_by_price(self, settings: Settings, prices: Mapping[str, float]) -> Sequence[str]:
        """For the library's own rules, when staged: what becomes `settings.order`. Empty leaves `order` as it is."""
        return ()

    def tally(self, settings: Settings, round: int) -> Tally:
        """A rule that needs running totals of its own returns a subclass."""
        return Tally(settings.seats, settings.quorum, round)

    def check(self, settings: Settings) -> None:
        """Raise `ValueError` for settings that the rule cannot serve."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """Everything that fixes how ballots are counted. Build it with `Settings.of`, which checks it."""

    seats: tuple[str, ...]
    rule: Rule
    quorum: int
    tolerate: int
    rounds: int
    stable: int
    retries: int
    staged: bool
    wait_for_all: bool
    estimate: bool
    seed: int
    veto: Consent | None = None  # Stored only if there is one.
    # These three are stored with the limits, since a change in them does not make another decision.
    order: tuple[str, ...] = ()
    models: Mapping[str, str] = field(default_factory=dict, hash=False)
    confirms_overflow: bool = False

    @property
    def features(self) -> Feature:
        """What a script must support to count ballots in this way."""
        features = Feature.ESTIMATE if self.estimate else Feature.EXACT
        features |= self.rule._feature  # noqa: SLF001
        if self.rounds > 1:
            features |= Feature.ROUNDS
        if self.stable > 1:
            features |= Feature.STABLE
        return features

    @property
    def enough(self) -> int:
        """n - f: the ballots that a round is sure to get."""
        return len(self.seats) - self.tolerate

    @property
    def few(self) -> int:
        """The most seats whose word alone proves nothing: f, or the one liar that any quorum of two withstands."""
        return max(self.tolerate, min(1, self.quorum - 1))

    def priced_order(self, prices: Mapping[str, float]) -> tuple[str, ...]:
        """The `order` for these prices of a call. It is empty where they change nothing."""
        if not self.staged:
            return ()
        order = tuple(self.rule.order_by_price(self, prices))
        return () if order == tuple(self.rule.order(self)) else order

    def under(self, limits: Limits) -> Settings:
        """With what is stored among a decision's first limits."""
        if (self.order, self.models, self.confirms_overflow) == (limits.order, limits.models, limits.confirms_overflow):
            return self
        return replace(self, order=limits.order, models=limits.models, confirms_overflow=limits.confirms_overflow)

    def one_model(self, backers: Collection[str]) -> str:
        """The model that all of several `backers` are, or else nothing."""
        if not self.models:
            return ""
        models = {self.models.get(seat, "") for seat in backers}
        if len(backers) > 1 and len(models) == 1:
            return models.pop()
        return ""

    @classmethod
    def of(
        cls,
        seats: Sequence[str],
        rule: Rule,
        *,
        quorum: int | None = None,
        tolerate: int | None = None,
        rounds: int | None = None,
        stable: int = 1,
        retries: int = 1,
        staged: bool = False,
        wait_for_all: bool = False,
        estimate: bool = False,
        seed: int = 0,
        **others: Any,
    ) -> Settings:
        """`others` are fields that need no check."""
        if not seats:
            raise ValueError("A council needs at least one seat.")
        quorum = _checked_quorum(len(seats), quorum)
        tolerate = _checked_tolerate(len(seats), quorum, tolerate, rule)
        if rounds is None:
            rounds = default_rounds(rule.default_rounds, stable)
        if whole_number("rounds", rounds, 1) < whole_number("stable", stable, 1):
            raise ValueError(f"stable={stable} cannot be met in rounds={rounds}. Use rounds={stable} or more.")
        settings = cls(
            seats=tuple(seats),
            rule=rule,
            quorum=quorum,
            tolerate=tolerate,
            rounds=rounds,
            stable=stable,
            retries=whole_number("retries", retries, 0),
            staged=bool(staged) or rule.always_staged,
            wait_for_all=bool(wait_for_all),
            estimate=estimate,
            seed=whole_number("seed", seed, 0),
            **others,
        )
        support_of(rule).require(settings.features, len(seats))
        rule.check(settings)
        return settings


def majority(seats: int) -> int:
    return seats // 2 + 1


def _checked_quorum(seats: int, quorum: int | None) -> int:
    """Any two quorums share a seat, so two values cannot both have one."""
    if quorum is None:
        return majority(seats)
    if majority(seats) <= whole_number("quorum", quorum, 1) <= seats:
        return quorum
    problem = "could never be reached" if quorum > seats else "would let two values both reach it"
    raise ValueError(f"quorum={quorum} of {seats} seats {problem}. Use a quorum from {majority(seats)} to {seats}.")


def _checked_tolerate(seats: int, quorum: int, tolerate: int | None, rule: Rule) -> int:
    """The faulty seats must be too few to form a quorum, and too few to prevent one."""
    most = min(quorum - 1, seats - quorum)
    if tolerate is None and rule.needs_tolerate:
        raise ValueError(
            f"{type(rule).__name__} can decide on tolerate + 1 ballots, so state how many seats may lie: "
            f"tolerate from 0 to {most}."
        )
    if tolerate is None:
        return most
    if whole_number("tolerate", tolerate, 0) <= most:
        return tolerate
    problem = "could form a quorum alone" if tolerate >= quorum else "could block every quorum by staying silent"
    if 2 * tolerate < seats:
        cure = f"a quorum from {majority(seats)} to {seats - tolerate}"
    else:
        cure = f"at least {2 * tolerate + 1} seats"
    raise ValueError(
        f"With {seats} seats and quorum={quorum}, tolerate={tolerate} faulty seats {problem}. "
        f"Use tolerate={most} or less, or {cure}."
    )


def default_rounds(usual: int | None, stable: int) -> int:
    """A round after the first shows seats each other's words, so there is none unless something asks for it.

    A run of `stable` rounds gets one to spare, in which a quorum can form.
    """
    rounds = usual or 1
    if whole_number("stable", stable, 1) > rounds:
        return stable + 1
    return rounds


def whole_number(name: str, value: int, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise ValueError(f"{name} must be a whole number from {least} up; got {value!r}.")
    return value
