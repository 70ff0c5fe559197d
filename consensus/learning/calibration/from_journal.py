"""Examples from a journal: its labels, its sealed ballots, and those that a quorum cut off, asked for now."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from typing import Any, NamedTuple

from consensus.answers.described import kind_of
from consensus.driver.batch import Batch
from consensus.driver.plan import Plan
from consensus.explain import count, printable, what_was_short
from consensus.fingerprint import Fingerprint, SeatFingerprint, changes, seat_changes
from consensus.journal.additions import add_late_ballot, labels_in, late_ballots
from consensus.journal.spending import dollar_ceilings
from consensus.journal.store import Journal, Stored
from consensus.learning.answers import reader_of, right_key
from consensus.learning.calibration.survey import FEWEST_EXAMPLES, MAX_SILENT_RUN, Observation, check_size, hearing_all
from consensus.learning.labels import random_sample
from consensus.learning.sealed import Sealed, has_exact_ballots, known_costs, sealed_of
from consensus.machine.budget import Budget
from consensus.machine.seeds import mix
from consensus.machine.verdict import OWN_FAULTS, QUESTION_FAULTS, Fault
from consensus.outcome import verdict_of
from consensus.rules.calibrated.profile import ONLY_EXACT, answer_kinds

_ASK_THEM = "To ask those seats, name the council, as with --config FILE."


class Gathered(NamedTuple):
    """`sample` was drawn at random. `picked` was not, and serves only to fit weights."""

    sample: list[Observation]
    picked: list[Observation]
    warnings: list[str]


class JournalExamples:
    """The seats and the answer type are those of `plan` or, without one, of the latest labelled decision."""

    def __init__(self, journal: Journal, plan: Plan | None, *, retry_failed: bool) -> None:
        self._journal, self._plan, self._retry_failed = journal, plan, retry_failed
        self._labels, self._warnings = labels_in(journal), list[str]()
        if not self._labels:
            raise ValueError("The journal has no labels yet. Add some with `consensus review` or `consensus label`.")
        stored = [one for id in self._labels if (one := journal.latest(id)) and one.verdict]
        exact = sorted((one for one in stored if has_exact_ballots(one.setup)), key=lambda one: one.started)
        if not exact:
            raise ValueError(ONLY_EXACT if stored else "No labelled decision has finished. Decide them first.")
        kinds = answer_kinds(plan) if plan else [kind_of(exact[-1].setup)]
        self.seats: list[str] = list(plan.agents) if plan else exact[-1].setup["seats"]
        self.answer = kinds[0]
        check_size(self.seats)
        self._decisions = [one for one in exact if kind_of(one.setup) in kinds]
        if not self._decisions:
            raise ValueError(
                f"The labels are for another answer type: {kind_of(exact[-1].setup)}, and this council's is "
                f"{self.answer}. Name the council that made the journal."
            )
        if others := len(stored) - len(self._decisions):
            self._warnings.append(f"Left out {count(others, 'label')} for another answer type or protocol.")
        self._todays = self._todays_fingerprint()
        self._leave_out_the_stale()

    @property
    def fingerprint(self) -> Fingerprint | None:
        """For the profile, which must not vouch for ballots whose models nobody noted."""
        return self._todays if all("fingerprint" in one.setup for one in self._decisions) else None

    def _todays_fingerprint(self) -> Fingerprint | None:
        latest: Fingerprint | None = self._decisions[-1].setup.get("fingerprint")
        if self._plan is None:
            return latest
        return {**(latest or {}), **self._plan.fingerprint}  # A plan that leaves the answer open has no descriptions.

    def _leave_out_the_stale(self) -> None:
        """Another model's ballots say nothing about the one that now has its seat."""
        if self._todays is None:
            return
        changed = {one.id: changes(one.setup.get("fingerprint"), self._todays) for one in self._decisions}
        stale = [found for found in changed.values() if found]
        if not stale:
            return
        self._decisions = [one for one in self._decisions if not changed[one.id]]
        cause = f"{count(len(stale), 'label')} whose ballots were cast before a change of {'; '.join(stale[-1])}"
        if len(self._decisions) < FEWEST_EXAMPLES:
            raise ValueError(
                f"The journal has {cause}. Name the council that made them, or decide them anew with "
                "`consensus batch --fresh`, which keeps the labels."
            )
        self._warnings.append(f"Left out {cause}.")

    def _stated(self, seat: str) -> SeatFingerprint:
        stated: SeatFingerprint = self._todays["seats"].get(seat, {}) if self._todays else {}
        return stated

    def _sealed(self) -> dict[str, Sealed]:
        late = late_ballots(self._journal, lambda seat, stored: not seat_changes(stored, self._stated(seat)))
        return {
            one.id: sealed_of(one.setup, one.verdict, late.get(one.id, {})) for one in self._decisions if one.verdict
        }

    async def ask_the_missing(
        self, *, concurrency: int, budget: Budget | None, progress: Callable[[int, int], None] = lambda *_: None
    ) -> int:
        """Each answer is stored as it comes. Returns how many calls it took."""
        if self._plan is None:
            return 0
        sealed, calls, done = self._sealed(), 0, 0
        askable = [one for one in self._decisions if _can_be_asked_again(one.setup)]
        by_id = {one.id: one for one in askable}
        wanted = {seat: [one for one in askable if self._is_wanted(seat, sealed[one.id])] for seat in self.seats}
        for seat, decisions in wanted.items():
            plan = dataclasses.replace(hearing_all(self._plan, [seat]), journal=None)
            batch, outages = Batch(plan, concurrency=concurrency, budget=budget, retry=lambda _: False), list[Fault]()
            silent_run = 0
            async with aclosing(batch.run_all(_arguments(plan, one) for one in decisions)) as finished:
                async for work in finished:
                    verdict = verdict_of(outcome := work.outcome())
                    if verdict.result == "budget":
                        kept = "The journal keeps what was heard, so calibrate again."
                        raise ValueError(f"The budget ran out. {kept}{what_was_short(verdict)}")
                    calls, done, budget = calls + verdict.usage.calls, done + 1, _less(budget, verdict.charged)
                    progress(done, sum(map(len, wanted.values())))
                    faults = verdict.faults or [Fault(seat, 1, "deadline", "the deadline passed")]
                    heard = verdict.ballots[0] if verdict.ballots else faults[-1]
                    if not isinstance(heard, Fault) or heard.kind in QUESTION_FAULTS:
                        add_late_ballot(self._journal, by_id[outcome.id], seat, heard, self._stated(seat))
                        silent_run = 0
                        continue
                    outages.append(heard)
                    if (silent_run := silent_run + 1) == MAX_SILENT_RUN:
                        break
            if outages:
                cause = f"{printable(outages[-1].kind, 40)}: {printable(outages[-1].detail, 400)}"
                self._warnings.append(f"{seat} could not be heard ({cause}). Mend that, and calibrate again.")
        return calls

    def _is_wanted(self, seat: str, sealed: Sealed) -> bool:
        fault = sealed.silent.get(seat)
        return seat not in sealed.ballots and (fault is None or (self._retry_failed and fault.kind not in OWN_FAULTS))

    def gathered(self) -> Gathered:
        sealed, warnings = self._sealed(), list(self._warnings)
        if self.fingerprint is None and self._todays and self._todays["seats"]:
            warnings.append(
                "An older release stored some of these ballots, and noted no models or prompts. "
                "If those have changed since, the weights are wrong: decide anew with `consensus batch --fresh`."
            )
        complete = {
            one.id: self._observation(one, sealed[one.id])
            for one in self._decisions
            if not sealed[one.id].missing(self.seats)
        }
        cure = _ASK_THEM if self._plan is None else ""
        if not cure and any(one.id not in complete and not _can_be_asked_again(one.setup) for one in self._decisions):
            cure = "A question with private text or a file cannot be asked again."
        if incomplete := len(sealed) - len(complete):
            seats = ", ".join(dict.fromkeys(seat for one in sealed.values() for seat in one.missing(self.seats)))
            warnings.append(
                f"Left out {incomplete:,} of {count(len(sealed), 'label')}, for want of ballots from "
                f"{printable(seats, 300)}. {cure}".strip()
            )
        if len(complete) < FEWEST_EXAMPLES:
            needed = f"Calibration needs at least {FEWEST_EXAMPLES} labels with every seat's ballot, and got"
            raise ValueError("\n".join([f"{needed} {len(complete)}. Thirty are a good start.", *warnings]))
        drawn = random_sample(self._journal, self._labels) & sealed.keys()
        if not drawn <= complete.keys():
            # The decisions that stopped early are the easy ones, so the rest are no longer a random sample.
            warnings.append("The random sample lacks ballots, so it measures no accuracy and certifies nothing.")
        if not drawn <= complete.keys() or len(drawn) < FEWEST_EXAMPLES:
            drawn = set()
        sample, picked = ([seen for id, seen in complete.items() if (id in drawn) is it] for it in (True, False))
        return Gathered(sample, picked, warnings)

    def _observation(self, decision: Stored, sealed: Sealed) -> Observation:
        own = self._plan.reader if self._plan and callable(self._plan.agree_on) else None
        ballots = {seat: ballot for seat, ballot in sealed.ballots.items() if seat in self.seats}
        return Observation(
            fingerprint=f"{mix('example', decision.id):x}",
            gold=right_key(own or reader_of(decision.setup), self._labels[decision.id].value, ballots.values()),
            keys={seat: ballot.key for seat, ballot in ballots.items()},
            outages={s: f for s, f in sealed.silent.items() if s in self.seats and f.kind not in OWN_FAULTS},
            dollars=known_costs(ballots.values(), dollar_ceilings(decision)),
        )


def _can_be_asked_again(setup: Mapping[str, Any]) -> bool:
    """Private text and files are stored only as hashes."""
    messages: Sequence[Any] = () if isinstance(setup["question"], str) else setup["question"]
    parts = (part for message in messages if isinstance(message.get("content"), list) for part in message["content"])
    return not setup["private"] and all(part.get("type") == "text" for part in parts)


def _arguments(plan: Plan, decision: Stored) -> dict[str, Any]:
    options = decision.setup["answer"].get("enum") if plan.reader is None else None
    return {"question": decision.setup["question"], "id": decision.id, "options": options}


def _less(budget: Budget | None, spent: Budget) -> Budget | None:
    if budget is None:
        return None
    limits = {name: limit for name, limit in dataclasses.asdict(budget).items() if limit is not None}
    return Budget(**{name: max(0, limit - (getattr(spent, name) or 0)) for name, limit in limits.items()})
