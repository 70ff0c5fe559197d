"""A council's checked configuration, shared by all of its decisions."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, Unpack

from consensus.answers.canonical import Unreadable
from consensus.answers.reader import Reader
from consensus.answers.rotation import Place
from consensus.charter import Charter
from consensus.driver.drift import DriftWatch
from consensus.driver.formats import SeatFormat
from consensus.driver.health import Health, SeatHealth
from consensus.driver.notes import notes_on
from consensus.driver.priced import require_prices
from consensus.driver.showing import LearnedViews
from consensus.explain import printable
from consensus.journal.notes import PackedNotes
from consensus.journal.store import Journal
from consensus.keywords import Keywords
from consensus.machine.budget import Budget
from consensus.machine.settings import Settings
from consensus.protocol import Protocol
from consensus.tasks import is_async
from consensus.veto import consent_for

# Failing seats are asked after the others, and may draft after a review. A derived deadline is stretched to allow that.
STRETCH_FOR_FAILING = 3


@dataclass(frozen=True, kw_only=True)
class Plan(Charter):
    """A charter, and what its decisions share. Front ends change the first three, so `keywords` may differ."""

    deadline: float
    budget: Budget | None
    journal: Journal | None
    lead: str | None = None  # In a chat, the seat that alone proposes.
    stretches: bool = True  # If false, a client waits no longer than `deadline`, even if that was derived.
    health: Health = field(default_factory=Health, compare=False)  # Decisions change only this and the next two.
    views: LearnedViews = field(default_factory=LearnedViews, compare=False)
    drift: DriftWatch | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        require_prices(self.agents, self.budget)

    def seat_health(self) -> dict[str, SeatHealth]:
        if self.drift is None or self.drift.alarm is None:
            return self.health.report({})
        alarm = self.drift.alarm
        return self.health.report(dict.fromkeys(alarm.seats, alarm.id))

    @cached_property
    def formats(self) -> dict[str, SeatFormat]:
        """By place in the whole roster, so that a seat asked alone, as in calibration, is shown what it always is."""
        return {seat: SeatFormat(Place(at, len(self.agents))) for at, seat in enumerate(self.agents)}

    @cached_property
    def notes(self) -> PackedNotes | None:
        notes = notes_on(self)
        return PackedNotes.of(notes) if notes else None

    @cached_property
    def async_seats(self) -> frozenset[str]:
        return frozenset(seat for seat, agent in self.agents.items() if is_async(agent))

    @property
    def longest_deadline(self) -> float:
        if self.stretches and self.has_derived_deadline:
            return self.deadline * STRETCH_FOR_FAILING
        return self.deadline

    @property
    def has_derived_deadline(self) -> bool:
        return self.deadline == derived_deadline(self.settings, self.protocol, self.keywords["timeout"])

    def with_keywords(self, **changed: Unpack[Keywords]) -> Self:
        """For those that only the driver reads, since `settings` stays as it is."""
        return replace(self, keywords=self.keywords | changed)


def for_many(plan: Plan) -> Plan:
    """The plan of a batch or a server, where failing seats are asked last unless the app has said otherwise."""
    return plan.with_keywords(skip_failing=plan.keywords["skip_failing"] is not False)


def with_veto_keys(plan: Plan, reader: Reader[Any]) -> Plan:
    """The answers that need consent, as `reader` keys them. A misspelled one would leave the right one unguarded."""

    def key_of(answer: Any) -> str:
        try:
            return reader.key_of_given(answer)
        except Unreadable:
            given = printable(repr(answer), 80)
            wanted = printable(reader.wanted)
            raise ValueError(f"The veto is on {given}, which is not {wanted}. Correct it.") from None

    veto = plan.keywords["veto"]
    if veto is None:
        return plan
    consent = consent_for(veto, plan.settings.seats, key_of)
    return replace(plan, settings=replace(plan.settings, veto=consent))


def derived_deadline(settings: Settings, protocol: Protocol, timeout: float) -> float:
    """Long enough for every attempt to time out, so that only queueing can make it bind."""
    waves = len(settings.seats) if settings.staged else 1
    attempts_in_a_row = protocol.most_steps(settings) * waves * (1 + settings.retries)
    return timeout * (attempts_in_a_row + 1)
