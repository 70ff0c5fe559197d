"""What the advice keeps of a journal's votes. It is bounded, however long the journal."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from consensus.answers.described import plain_kind
from consensus.driver.drift import council_key
from consensus.fingerprint import Fingerprint
from consensus.journal.store import Stored
from consensus.learning.advice.identity import OPEN_OPTIONS, CouncilIdentity
from consensus.learning.agreement import Alpha
from consensus.learning.past import Past, PastDecision
from consensus.learning.sealed import PastFailure, SealedRound
from consensus.machine.budget import NO_USAGE, Ceiling, Usage
from consensus.machine.cost import Cost
from consensus.machine.events import Failed
from consensus.machine.seeds import mix
from consensus.machine.verdict import Verdict, opening_ballots
from consensus.stored_setup import SeatNote

K = TypeVar("K")
V = TypeVar("V")

MAX_RECENT = 1000
MAX_LABELLED = 5000
MAX_PANELS = 20


@dataclass(frozen=True, slots=True)
class AsRun:
    """A decision's sealed round, and what the whole decision really took."""

    sealed: SealedRound
    calls: int
    cost: Cost
    unreported: tuple[str, ...]  # The seat of each call that was not waited for, or whose ballot gave no cost.
    # With these, the round can be priced for seats whose prices or caps are others.
    seat_notes: Mapping[str, SeatNote]
    usage: Mapping[str, Usage]
    failed_usage: Mapping[str, Sequence[Usage]]  # One for each of the round's failures.
    ceilings: Mapping[str, Ceiling]


@dataclass
class _Stint:
    """A panel's labelled decisions under one way of voting."""

    labelled: OrderedDict[str, AsRun] = field(default_factory=OrderedDict)
    is_all_labelled: bool = True


class Panel:
    """One council's votes."""

    def __init__(self, first: Stored) -> None:
        self.seats = [*first.setup["seats"]]
        self.alpha = Alpha(interval=first.setup["estimate"])
        self.latest = first
        self.decisions = 0
        self.heard_in_full = 0
        self.identity = CouncilIdentity(first)
        self.seat_notes: dict[str, SeatNote] = {}  # The latest of each seat.
        self.recent: OrderedDict[str, AsRun] = OrderedDict()  # By id, since a retry replaces an attempt.
        self.labelled_ids: set[str] = set()
        self._have_options_varied = False
        self._drawn: OrderedDict[str, AsRun] = OrderedDict()
        self._stints: dict[str, _Stint] = {}

    @property
    def fingerprint(self) -> Fingerprint | None:
        return self.identity.fingerprint

    @property
    def has_veto(self) -> bool:
        return "veto" in self.latest.setup

    @property
    def has_open_options(self) -> bool:
        if self.identity.options is None:
            return self._have_options_varied
        return self.identity.options == OPEN_OPTIONS

    @property
    def weight(self) -> tuple[int, int]:
        """How much there is to say of it."""
        return len(self.labelled_ids), self.decisions

    def sample(self) -> list[AsRun]:
        """The decisions whose labels can measure accuracy.

        Those were drawn at random, or are all that the panel decided under some rule. So a few decisions of another
        council, or under another rule, leave the sample as it was.
        """
        sample = dict(self._drawn)
        for stint in self._stints.values():
            sample |= stint.labelled
        return list(sample.values())[-MAX_LABELLED:]

    def add(self, decision: PastDecision, verdict: Verdict, failed: Sequence[Failed], *, is_drawn: bool) -> None:
        self._note_settings(decision.stored)
        self.decisions += 1
        if decision.label:
            self.labelled_ids.add(decision.id)
        sealed = decision.sealed()
        if not sealed.missing(self.seats):
            self.heard_in_full += 1
        self.alpha.add([ballot.key for ballot in opening_ballots(verdict).values() if ballot.call.phase == "vote"])
        if not decision.has_exact_ballots:
            return
        as_run = _as_run(decision, verdict, sealed, failed)
        _keep_latest(self.recent, decision.id, as_run, MAX_RECENT)
        self._keep_if_sampled(decision, as_run, is_drawn=is_drawn)

    def _note_settings(self, stored: Stored) -> None:
        setup = stored.setup
        if plain_kind(setup["answer"]) == "choice" and setup["answer"] != self.latest.setup["answer"]:
            self._have_options_varied = True
        self.latest = stored
        self.seat_notes = stored.notes.get("seats", {})

    def _keep_if_sampled(self, decision: PastDecision, as_run: AsRun, *, is_drawn: bool) -> None:
        stint = self._stints.setdefault(council_key(decision.stored.setup), _Stint())
        if not (is_drawn or stint.is_all_labelled):
            return
        gold = _gold(decision)
        if gold is None:
            stint.is_all_labelled = False
            stint.labelled.clear()
            return
        with_gold = replace(as_run.sealed, gold=gold, digest=f"{mix('example', decision.id):x}")
        labelled = replace(as_run, sealed=with_gold)
        if is_drawn:
            _keep_latest(self._drawn, decision.id, labelled, MAX_LABELLED)
        if stint.is_all_labelled:
            _keep_latest(stint.labelled, decision.id, labelled, MAX_LABELLED)


class Panels:
    """Sorts votes into their panels."""

    def __init__(self, past: Past) -> None:
        self.votes = 0
        self._past = past
        self._panels: list[Panel] = []  # The latest first.

    @property
    def latest(self) -> Panel | None:
        return self._panels[0] if self._panels else None

    def weightiest(self, most: int) -> list[Panel]:
        """The weightiest first. The latest is always among them."""
        others = sorted(self._panels[1:], key=lambda panel: panel.weight, reverse=True)
        return sorted([*self._panels[:1], *others[: most - 1]], key=lambda panel: panel.weight, reverse=True)

    def add(self, decision: PastDecision, verdict: Verdict) -> None:
        has_voted = any(ballot.call.phase == "vote" for ballot in verdict.ballots)
        if decision.stored.setup["protocol"]["name"] != "vote" and not has_voted:
            return
        self.votes += 1
        panel = self._take_out(decision.stored)
        failed = self._past.failed_calls(decision.stored) if verdict.faults else []
        panel.add(decision, verdict, failed, is_drawn=decision.id in self._past.sample)
        if len(self._panels) == MAX_PANELS:
            self._panels.remove(min(reversed(self._panels), key=lambda other: other.weight))
        self._panels.insert(0, panel)

    def _take_out(self, stored: Stored) -> Panel:
        identity = CouncilIdentity(stored)
        for panel in self._panels:
            if panel.identity.admits(identity):
                panel.identity.join(identity)
                self._panels.remove(panel)
                return panel
        return Panel(stored)


def _gold(decision: PastDecision) -> str | None:
    if decision.label is None:
        return None
    try:
        return decision.gold()
    except ValueError:  # An older release took labels that today's reader refuses.
        return None


def _as_run(decision: PastDecision, verdict: Verdict, sealed: SealedRound, failed: Sequence[Failed]) -> AsRun:
    failures: dict[str, list[PastFailure]] = {}
    failed_usage: dict[str, list[Usage]] = {}
    events = {(it.call.seat, it.call.attempt): it for it in failed if (it.call.round, it.call.phase) == (1, "vote")}
    for fault in verdict.faults:
        if (fault.round, fault.phase) != (1, "vote") or fault.kind == "too_slow" or fault.seat in decision.late:
            continue
        earlier = failures.setdefault(fault.seat, [])
        event = events.get((fault.seat, len(earlier) + 1))  # A timeout has none.
        is_last = fault is sealed.silent.get(fault.seat)
        earlier.append(PastFailure(fault.kind, _dollars_of(event, is_last=is_last)))
        failed_usage.setdefault(fault.seat, []).append(event.usage if event else NO_USAGE)
    return AsRun(
        replace(sealed, failures=failures),
        verdict.usage.calls,
        decision.cost,
        _unreported(verdict),
        seat_notes=decision.stored.notes.get("seats", {}),
        usage={seat: ballot.usage for seat, ballot in opening_ballots(verdict).items()},
        failed_usage=failed_usage,
        ceilings=decision.stored.limits.ceilings,
    )


def _dollars_of(failed: Failed | None, *, is_last: bool) -> float | None:
    """A seat's last failure stands in for its ballot, so that a seat that was down does not seem free."""
    if failed is None:
        return None
    if failed.usage.dollars:
        return failed.usage.dollars
    return None if failed.billed or is_last else 0.0


def _unreported(verdict: Verdict) -> tuple[str, ...]:
    unpaid = [ballot.call.seat for ballot in verdict.ballots if not ballot.usage.dollars]
    given_up = [fault.seat for fault in verdict.faults if fault.seat and fault.kind in ("timeout", "too_slow")]
    return (*unpaid, *given_up, *verdict.cancelled)


def _keep_latest(kept: OrderedDict[K, V], key: K, value: V, most: int) -> None:
    kept[key] = value
    kept.move_to_end(key)
    if len(kept) > most:
        kept.popitem(last=False)
