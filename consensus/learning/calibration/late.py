"""Asking now for the ballots that a quorum cut off, or that a new seat never cast."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import asdict, replace
from typing import Any

from consensus.driver.batch import Batch
from consensus.driver.plan import Plan
from consensus.explain import printable, what_was_short
from consensus.fingerprint import SeatFingerprint
from consensus.journal.additions import add_late_ballot
from consensus.journal.exhibits import candidates_of, exhibit_of
from consensus.journal.store import Journal, Stored
from consensus.learning.calibration.hearing import MAX_SILENT_RUN, Asking, hearing_all, why_silent
from consensus.learning.past import PastDecision
from consensus.learning.rounds import empty_round
from consensus.learning.sealed import SealedRound
from consensus.machine.budget import Budget
from consensus.machine.verdict import QUESTION_FAULTS, Fault, Verdict
from consensus.outcome import verdict_of
from consensus.protocols.ranking import Ranking
from consensus.sources.source import Document, Source


class LateHearing:
    """Asks one seat at a time, and stores each answer as it comes, beside what the seat's fingerprint `stated`."""

    def __init__(self, journal: Journal, plan: Plan, asking: Asking, stated: Mapping[str, SeatFingerprint]) -> None:
        self.calls = 0
        self.warnings: list[str] = []
        self._journal = journal
        self._plan = plan
        self._asking = asking
        self._stated = stated
        self._budget_left = asking.budget
        self._done = self._total = 0

    async def complete(self, decisions: Sequence[PastDecision]) -> None:
        askable = [(one.stored, one.sealed()) for one in decisions if can_be_asked_again(self._journal, one.stored)]
        wanted = {
            seat: [stored for stored, sealed in askable if self._is_wanted(seat, sealed)] for seat in self._plan.agents
        }
        self._total = sum(map(len, wanted.values()))
        for seat, lacking in wanted.items():
            for plan, alike in self._by_plan(seat, lacking):
                if outage := await self._ask(plan, seat, alike):
                    cause = f"{printable(outage.kind, 40)}: {printable(outage.detail, 400)}"
                    self.warnings.append(f"{seat} could not be heard ({cause}). Mend that, and calibrate again.")
                    break

    def _by_plan(self, seat: str, decisions: Sequence[Stored]) -> Iterator[tuple[Plan, Sequence[Stored]]]:
        """A ranking is asked in as many orders as it was for the other seats, whatever the council now says."""
        plan = replace(hearing_all(self._plan, [seat]), journal=None)
        if not isinstance(plan.answer, Ranking):
            yield plan, decisions
            return
        for both_ways in (False, True):
            alike = [one for one in decisions if one.setup["protocol"]["settings"]["both_ways"] == both_ways]
            yield replace(plan, answer=Ranking(both_ways=both_ways), reader=None), alike

    def _is_wanted(self, seat: str, sealed: SealedRound) -> bool:
        if sealed.missing([seat]):
            return True
        return self._asking.retry_failed and seat in sealed.outages

    async def _ask(self, plan: Plan, seat: str, decisions: Sequence[Stored]) -> Fault | None:
        """Returns the seat's last outage. That says nothing about a question, and so is not stored."""
        batch = Batch(plan, concurrency=self._asking.concurrency, budget=self._budget_left, retry=lambda _: False)
        by_id = {decision.id: decision for decision in decisions}
        outage = None
        silent_run = 0
        async with aclosing(batch.run_all(self._arguments(plan, decision) for decision in decisions)) as finished:
            async for work in finished:
                outcome = work.outcome()
                verdict = verdict_of(outcome)
                self._count(verdict)
                ballots = empty_round(by_id[outcome.id].setup).whole_ballots(verdict)
                heard = ballots.get(seat) or why_silent(verdict, seat)
                if isinstance(heard, Fault) and heard.kind not in QUESTION_FAULTS:
                    outage = heard
                    silent_run += 1
                else:
                    add_late_ballot(self._journal, by_id[outcome.id], seat, heard, self._stated.get(seat, {}))
                    silent_run = 0
                if silent_run == MAX_SILENT_RUN:
                    break
        return outage

    def _arguments(self, plan: Plan, decision: Stored) -> dict[str, Any]:
        setup = decision.setup
        options = None
        if plan.reader is None:
            texts = candidates_of(setup, exhibit_of(self._journal, decision.id))
            options = texts or setup["answer"].get("enum") or setup["answer"].get("ranking")
        stored = setup.get("source")
        source = stored and Source((Document.of_text(stored["text"]),))
        return {"question": setup["question"], "source": source, "id": decision.id, "options": options}

    def _count(self, verdict: Verdict) -> None:
        if verdict.result == "budget":
            kept = "The journal keeps what was heard, so calibrate again."
            raise ValueError(f"The budget ran out. {kept}{what_was_short(verdict)}")
        self.calls += verdict.usage.calls
        if self._budget_left is not None:
            self._budget_left = _less(self._budget_left, verdict.charged)
        self._done += 1
        if self._asking.progress:
            self._asking.progress(self._done, self._total)


def can_be_asked_again(journal: Journal, decision: Stored) -> bool:
    """Private text and files are stored only as hashes, and a guard's call is no part of its question."""
    if decision.setup["private"] or "call" in decision.setup:
        return False
    has_texts = "ranking" in decision.setup["answer"] and decision.setup["answer"].get("texts")
    if has_texts and not candidates_of(decision.setup, exhibit_of(journal, decision.id)):
        return False
    source = decision.setup.get("source")
    if source is not None and source["has_scans"]:
        return False
    question = decision.setup["question"]
    if isinstance(question, str):
        return True
    contents = [message["content"] for message in question if isinstance(message.get("content"), list)]
    return all(part.get("type") == "text" for parts in contents for part in parts)


def _less(budget: Budget, spent: Budget) -> Budget:
    left = {}
    for measure, limit in asdict(budget).items():
        if limit is not None:
            left[measure] = max(0, limit - (getattr(spent, measure) or 0))
    return Budget(**left)
