"""What the advice keeps of a journal's votes. It is bounded, however long the journal."""

from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TypeVar

from consensus.answers.described import kind_of
from consensus.fingerprint import Fingerprint, changes
from consensus.learning.agreement import Alpha
from consensus.learning.past import PastDecision
from consensus.learning.sealed import SealedRound
from consensus.machine.cost import Cost
from consensus.machine.verdict import Verdict, opening_ballots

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


@dataclass
class Panel:
    """The decisions that one set of seats made on one answer type, under whatever rule."""

    seats: list[str]
    alpha: Alpha
    decisions: int = 0
    heard_in_full: int = 0
    has_veto: bool = False
    fingerprint: Fingerprint | None = None
    recent: OrderedDict[str, AsRun] = field(default_factory=OrderedDict)  # By id, since a retry replaces an attempt.
    labelled: OrderedDict[str, AsRun] = field(default_factory=OrderedDict)  # Those of the random sample.

    def add(self, decision: PastDecision, verdict: Verdict, *, is_sampled: bool) -> None:
        setup = decision.stored.setup
        self.has_veto = "veto" in setup
        self.fingerprint = setup.get("fingerprint")
        self.decisions += 1
        sealed = decision.sealed()
        if not sealed.missing(self.seats):
            self.heard_in_full += 1
        self.alpha.add([ballot.key for ballot in opening_ballots(verdict).values() if ballot.call.phase == "vote"])
        if not decision.has_exact_ballots:
            return
        as_run = AsRun(sealed, verdict.usage.calls, decision.cost, _unreported(verdict))
        _keep_latest(self.recent, decision.id, as_run, MAX_RECENT)
        if is_sampled and decision.label:
            with_gold = replace(sealed, gold=decision.gold())
            _keep_latest(self.labelled, decision.id, replace(as_run, sealed=with_gold), MAX_LABELLED)


class Panels:
    """Sorts votes into their panels. `sample` holds the ids whose labels can measure accuracy."""

    def __init__(self, sample: Collection[str]) -> None:
        self.latest: Panel | None = None
        self._sample = sample
        self._panels: OrderedDict[tuple[str, ...], Panel] = OrderedDict()

    def add(self, decision: PastDecision, verdict: Verdict) -> None:
        setup = decision.stored.setup
        has_voted = any(ballot.call.phase == "vote" for ballot in verdict.ballots)
        if setup["protocol"]["name"] != "vote" and not has_voted:
            return
        key = (kind_of(setup), str(setup["estimate"]), *sorted(setup["seats"]))
        panel = self._panels.get(key)
        fingerprint = setup.get("fingerprint")
        if panel is None or (fingerprint and changes(panel.fingerprint, fingerprint)):
            panel = Panel([*setup["seats"]], Alpha(interval=setup["estimate"]))  # Other models earn their own record.
        panel.add(decision, verdict, is_sampled=decision.id in self._sample)
        _keep_latest(self._panels, key, panel, MAX_PANELS)
        self.latest = panel


def _unreported(verdict: Verdict) -> tuple[str, ...]:
    unpaid = [ballot.call.seat for ballot in verdict.ballots if not ballot.usage.dollars]
    given_up = [fault.seat for fault in verdict.faults if fault.seat and fault.kind in ("timeout", "too_slow")]
    return (*unpaid, *given_up, *verdict.cancelled)


def _keep_latest(kept: OrderedDict[K, V], key: K, value: V, most: int) -> None:
    kept[key] = value
    kept.move_to_end(key)
    if len(kept) > most:
        kept.popitem(last=False)
