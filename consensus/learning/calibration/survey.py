"""Hearing every seat, alone, on every labelled example."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from consensus.driver.batch import Batch, Item, arguments_of
from consensus.driver.case import Case
from consensus.driver.comparison import changed_fingerprint
from consensus.driver.plan import Plan
from consensus.driver.priced import dollar_ceiling
from consensus.explain import what_was_short
from consensus.journal.additions import SURVEY_PREFIX
from consensus.journal.reuse import Reuse
from consensus.learning.sealed import Sealed, known_costs
from consensus.machine.budget import Budget, Usage
from consensus.machine.events import Call, Voted
from consensus.machine.rules import Quorum
from consensus.machine.settings import Settings
from consensus.machine.verdict import OWN_FAULTS, Fault, Verdict
from consensus.outcome import verdict_of

FEWEST_EXAMPLES = 5
MAX_SEATS = 100
MAX_SILENT_RUN = 20  # After this many examples running with no ballot at all, the rest would only cost money.

Example = tuple[Item, Any] | tuple[Item, Any, Mapping[str, Any]]


@dataclass(frozen=True, slots=True)
class Labelled:
    arguments: Mapping[str, Any]  # Of `decide`.
    gold: str  # The right ballot's key.
    fingerprint: str  # Of the question alone. It fixes which examples are set aside, whatever their order.


@dataclass(frozen=True, slots=True)
class Observation:
    """The key of each seat that gave a ballot on one example, and the seats that an outage silenced."""

    fingerprint: str
    gold: str
    keys: Mapping[str, str]
    outages: Mapping[str, Fault]
    dollars: Mapping[str, float] = field(default_factory=dict)  # What each ballot cost, where that is known.

    def sealed(self, seats: Sequence[str]) -> Sealed:
        usage = {seat: Usage(dollars=self.dollars.get(seat, 0.0)) for seat in self.keys}
        ballots = {seat: Voted(Call(seat, 1, 1), key, "null", usage=usage[seat]) for seat, key in self.keys.items()}
        silent = {seat: Fault(seat, 1, "silent", "") for seat in seats if seat not in ballots}
        return Sealed(ballots, silent, {seat: 0.0 for seat, dollars in self.dollars.items() if not dollars})


def check_size(seats: Sequence[str]) -> None:
    if len(seats) > MAX_SEATS:
        raise ValueError(f"Calibration takes at most {MAX_SEATS} seats. For samples of one model, use Adaptive().")


def hearing_all(plan: Plan, seats: Sequence[str]) -> Plan:
    """Only unanimity decides, so an example that lacks a ballot is stored as undecided, and can be asked again."""
    retries, seed = plan.settings.retries, plan.settings.seed
    settings = Settings.of(seats, Quorum(), quorum=len(seats), rounds=1, retries=retries, wait_for_all=True, seed=seed)
    return dataclasses.replace(plan, settings=settings, drift=None)


class Survey:
    """`salt` keeps apart, in one journal, the replies of seats that have the same names but other settings."""

    def __init__(self, plan: Plan, salt: object = None) -> None:
        check_size(seats := tuple(plan.agents))
        self._plan, self._salt = hearing_all(plan, seats), salt

    def label(self, example: Example) -> Labelled:
        """Check an example, before anything is spent on any."""
        match example:
            case (question, gold):
                arguments = arguments_of(question)
            case (question, gold, Mapping() as more):
                arguments = arguments_of({**arguments_of(question), **more})
            case _:
                raise ValueError("An example is (question, gold), or (question, gold, {'options': [...]}).")
        if iter(options := arguments.get("options") or ()) is options:
            arguments = {**arguments, "options": list(options)}
        case = Case(self._plan, **arguments)
        setup, name = case.setup(), case.named and case.id
        return Labelled(
            {**arguments, "id": f"{SURVEY_PREFIX}{_digest(setup, name, self._salt)}"},
            case.gold_key(gold),
            _digest(setup["question"], setup["private"], arguments.get("options"), name),
        )

    def labelled(self, examples: Iterable[Example]) -> list[Labelled]:
        found = []
        for place, example in enumerate(examples, 1):
            try:
                found.append(self.label(example))
            except ValueError as error:
                raise ValueError(f"Example {place:,}: {error}") from None
        return found

    async def observe(
        self,
        examples: Sequence[Labelled],
        *,
        concurrency: int = 8,
        budget: Budget | None = None,
        retry_failed: bool = False,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> list[Observation]:
        """A copy of an example is no new evidence, so it is asked once and counts once."""
        distinct: dict[str, dict[str, Labelled]] = {}
        for example in examples:
            distinct.setdefault(example.fingerprint, {})[example.gold] = example
        questions = [list(by_gold.values()) for by_gold in distinct.values()]

        def retry(verdict: Verdict) -> bool:
            return verdict.result == "budget" or bool((retry_failed or not verdict.ballots) and self._outages(verdict))

        batch = Batch(self._plan, concurrency=concurrency, budget=budget, retry=retry, reuse=_unless_changed)
        observations: list[Observation] = []
        done = silent_run = 0
        ceilings = {seat: dollar_ceiling(agent) for seat, agent in self._plan.agents.items()}
        async with aclosing(batch.run_all(same[0].arguments for same in questions)) as finished:
            async for work in finished:
                verdict = verdict_of(work.outcome())
                if verdict.result == "budget":
                    kept = "The journal keeps them" if self._plan.journal else "A journal would keep them"
                    raise ValueError(
                        f"The budget ran out after {done:,} of {len(questions):,} examples, each of which asks all "
                        f"{len(self._plan.agents)} seats. {kept}. Raise the budget, and calibrate again."
                        + what_was_short(verdict)
                    )
                keys = {ballot.call.seat: ballot.key for ballot in verdict.ballots}
                outages, paid = self._outages(verdict), known_costs(verdict.ballots, ceilings)
                observations += [Observation(e.fingerprint, e.gold, keys, outages, paid) for e in questions[done]]
                done, silent_run = done + 1, 0 if keys else silent_run + 1
                if silent_run == min(MAX_SILENT_RUN, len(questions)):
                    fault = [*outages.values(), *verdict.faults][0]
                    raise ValueError(
                        f"No seat gave a ballot on {silent_run} examples running. Mend the cause, and calibrate "
                        f"again. {fault.seat} ({fault.kind}): {fault.detail}"
                    )
                progress(done, len(questions))
        return observations

    def _outages(self, verdict: Verdict) -> dict[str, Fault]:
        last = {fault.seat: fault for fault in verdict.faults}
        voted = {ballot.call.seat for ballot in verdict.ballots}
        faults = (
            last.get(s, Fault(s, 1, "deadline", "the deadline passed")) for s in self._plan.agents if s not in voted
        )
        return {fault.seat: fault for fault in faults if fault.kind not in OWN_FAULTS}


def _unless_changed(case: Case) -> Reuse:
    """A profile describes today's seats, so what others said about an example is asked again."""
    stored = case.plan.journal.latest(case.id) if case.plan.journal else None
    is_stale = stored is not None and changed_fingerprint(stored, case)
    return Reuse.NEVER if is_stale else Reuse.IF_SAME_BALLOTS


def _digest(*parts: object) -> str:
    return sha256(json.dumps(parts, sort_keys=True, default=list).encode()).hexdigest()[:24]
