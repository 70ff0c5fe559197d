"""One pass over a journal, keeping what the operator's questions need."""

from collections import Counter, OrderedDict
from dataclasses import dataclass, field, replace
from typing import TypeVar

from consensus.answers.described import kind_of
from consensus.driver.drift import Alarm, DriftWatch, council_key
from consensus.fingerprint import Fingerprint, changes
from consensus.journal.additions import SURVEY_PREFIX, labels_in, late_ballots
from consensus.journal.questions import is_still_asked
from consensus.journal.spending import cost_of, cost_of_finished, dollar_ceilings
from consensus.journal.store import Journal, Stored
from consensus.learning.advice.alternatives import Known
from consensus.learning.agreement import Alpha
from consensus.learning.answers import reader_of, right_key
from consensus.learning.labels import random_sample
from consensus.learning.sealed import has_exact_ballots, sealed_of
from consensus.machine.cost import Cost
from consensus.machine.verdict import Verdict, Winner, opening_ballots

K = TypeVar("K")
V = TypeVar("V")

MAX_RECENT = 1000
MAX_LABELLED = 5000
MAX_PANELS = 20


@dataclass(frozen=True, slots=True)
class Past:
    """A decision: what to compare a replay with, and what it really gave and cost."""

    known: Known
    won: str | None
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
    recent: OrderedDict[str, Past] = field(default_factory=OrderedDict)  # By id, since a retry replaces an attempt.
    labelled: OrderedDict[str, Past] = field(default_factory=OrderedDict)


class JournalReading:
    def __init__(self, journal: Journal) -> None:
        self.labels, self._late = labels_in(journal), late_ballots(journal)
        self.sample = random_sample(journal, self.labels)
        self.alarm: Alarm | None = None  # The latest.
        self.watch: DriftWatch | None = None  # That of the latest decision's settings.
        self.panel: Panel | None = None  # That of the latest vote.
        self.cost = Cost()  # Of every try, finished or not.
        self._journal = journal
        self._ends: dict[str, str] = {}
        self._watches: dict[str, DriftWatch] = {}
        self._panels: OrderedDict[tuple[str, ...], Panel] = OrderedDict()

    def ends(self) -> Counter[str]:
        """How many ids are decided, undecided and unfinished."""
        return Counter(self._ends.values())

    def add(self, decision: Stored) -> None:
        verdict, setup = decision.verdict, decision.setup
        self.cost += cost_of(self._journal, decision)
        if decision.id.startswith(SURVEY_PREFIX):
            return
        is_decided = verdict is not None and isinstance(verdict.result, Winner)
        self._ends[decision.id] = "decided" if is_decided else "undecided" if verdict else "unfinished"
        if verdict is None:
            return
        key = council_key(setup)
        self.watch = watch = self._watches[key] = self._watches.get(key) or DriftWatch(setup["seats"])
        if watch.alarm is None:
            watch.hear(decision.id, verdict)
            self.alarm = watch.alarm or self.alarm
        if setup["protocol"]["name"] == "vote" or any(ballot.call.phase == "vote" for ballot in verdict.ballots):
            self._add_vote(decision, verdict)

    def _add_vote(self, decision: Stored, verdict: Verdict) -> None:
        id, setup = decision.id, decision.setup
        key = (kind_of(setup), str(setup["estimate"]), *sorted(setup["seats"]))
        panel, fingerprint = self._panels.get(key), setup.get("fingerprint")
        if panel is None or (fingerprint and changes(panel.fingerprint, fingerprint)):
            panel = Panel(setup["seats"], Alpha(interval=setup["estimate"]))  # Other models earn their own record.
        self.panel, panel.fingerprint = panel, fingerprint
        _keep_latest(self._panels, key, panel, MAX_PANELS)
        sealed = replace(sealed_of(setup, verdict, self._late.get(id, {})), ceilings=dollar_ceilings(decision))
        panel.decisions, panel.has_veto = panel.decisions + 1, "veto" in setup
        panel.heard_in_full += not sealed.missing(panel.seats)
        voted = [ballot for ballot in opening_ballots(verdict).values() if ballot.call.phase == "vote"]
        panel.alpha.add([ballot.key for ballot in voted])
        if not has_exact_ballots(setup):
            return
        won = verdict.result.key if isinstance(verdict.result, Winner) else None
        past = Past(
            Known(sealed, won), won, verdict.usage.calls, cost_of_finished(decision, verdict), _unreported(verdict)
        )
        _keep_latest(panel.recent, id, past, MAX_RECENT)
        if id in self.sample and self._journal.read(lambda db: is_still_asked(db, id, decision.generation)):
            right = right_key(reader_of(setup), self.labels[id].value, [*verdict.ballots, *sealed.ballots.values()])
            _keep_latest(panel.labelled, id, replace(past, known=Known(sealed, right)), MAX_LABELLED)


def _unreported(verdict: Verdict) -> tuple[str, ...]:
    unpaid = [ballot.call.seat for ballot in verdict.ballots if not ballot.usage.dollars]
    given_up = [fault.seat for fault in verdict.faults if fault.seat and fault.kind in ("timeout", "too_slow")]
    return (*unpaid, *given_up, *verdict.cancelled)


def _keep_latest(kept: OrderedDict[K, V], key: K, value: V, most: int) -> None:
    kept[key] = value
    kept.move_to_end(key)
    if len(kept) > most:
        kept.popitem(last=False)
