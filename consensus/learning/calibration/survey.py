"""Hearing every seat, alone, on every labelled example."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

from consensus.driver.batch import Batch, Item, arguments_of
from consensus.driver.case import Case
from consensus.driver.comparison import changed_fingerprint
from consensus.driver.plan import Plan
from consensus.driver.priced import dollar_ceiling
from consensus.explain import what_was_short
from consensus.fingerprint import json_digest
from consensus.journal.additions import SURVEY_PREFIX
from consensus.journal.reuse import Reuse
from consensus.learning.answers import read_label, reader_of
from consensus.learning.calibration.examples import FEWEST_EXAMPLES, check_size
from consensus.learning.calibration.hearing import MAX_SILENT_RUN, Asking, hearing_all, why_silent
from consensus.learning.rounds import empty_round, kind_in
from consensus.learning.sealed import PastBallot, SealedRound
from consensus.machine.verdict import OWN_FAULTS, Verdict
from consensus.outcome import verdict_of
from consensus.rules.calibrated.kinds import Kind
from consensus.sources.files import read_source
from consensus.stored_setup import StoredSetup

Example = tuple[Item, Any] | tuple[Item, Any, Mapping[str, Any]]


@dataclass(frozen=True, slots=True)
class Labelled:
    """An example that has been checked, and is yet to be asked."""

    arguments: Mapping[str, Any]  # Of `decide`.
    empty: SealedRound  # Its round, with its gold and its digest, and as yet no ballot.

    @property
    def digest(self) -> str:
        return self.empty.digest


class Survey:
    """`salt` keeps apart, in one journal, the replies of seats that have the same names but other settings."""

    def __init__(self, plan: Plan, salt: object = None) -> None:
        seats = tuple(plan.agents)
        check_size(seats)
        self._plan = hearing_all(plan, seats)
        self._salt = salt
        stated = {seat: dollar_ceiling(agent) for seat, agent in plan.agents.items()}
        self._ceilings = {seat: dollars for seat, dollars in stated.items() if dollars is not None}

    def label(self, example: Example) -> Labelled:
        """Check an example, before anything is spent on any."""
        match example:
            case (question, gold):
                arguments = arguments_of(question)
            case (question, gold, Mapping() as more):
                arguments = arguments_of({**arguments_of(question), **more})
            case _:
                raise ValueError("An example is (question, gold), or (question, gold, {'options': [...]}).")
        options = arguments.get("options") or ()
        if iter(options) is options:  # An iterator would be used up by this check.
            arguments = {**arguments, "options": list(options)}
        if arguments.get("source") is not None:
            arguments = {**arguments, "source": read_source(arguments["source"])}
        case = Case(self._plan, **arguments)
        setup = case.setup()
        name = case.id if case.named else False
        id = SURVEY_PREFIX + _digest(setup, name, self._salt)
        asked = setup["question"] if case.source is None else [setup["question"], case.source.hashes]
        digest = _digest(asked, setup["private"], arguments.get("options"), name)
        empty = replace(empty_round(setup), gold=_gold_key(case, setup, gold), digest=digest)
        return Labelled({**arguments, "id": id}, empty)

    def labelled(self, examples: Iterable[Example]) -> list[Labelled]:
        found = []
        for place, example in enumerate(examples, 1):
            try:
                found.append(self.label(example))
            except ValueError as error:
                raise ValueError(f"Example {place:,}: {error}") from None
        return found

    async def hear(self, examples: Sequence[Labelled], asking: Asking) -> list[SealedRound]:
        """A copy of an example is no new evidence, so it is asked once and counts once."""
        questions = _by_question([example for example in examples if not example.empty.needs_no_ballot])
        retry = partial(self._should_ask_again, retry_failed=asking.retry_failed)
        batch = Batch(
            self._plan, concurrency=asking.concurrency, budget=asking.budget, retry=retry, reuse=_unless_changed
        )
        rounds: list[SealedRound] = []
        done = silent_run = 0
        async with aclosing(batch.run_all(same[0].arguments for same in questions)) as finished:
            async for work in finished:
                verdict = verdict_of(work.outcome())
                if verdict.result == "budget":
                    raise ValueError(self._out_of_budget(done, len(questions)) + what_was_short(verdict))
                rounds += [self._sealed(verdict, example.empty) for example in questions[done]]
                sealed = rounds[-1]
                done += 1
                silent_run = 0 if sealed.ballots else silent_run + 1
                if silent_run == min(MAX_SILENT_RUN, len(questions)):
                    fault = [*sealed.outages.values(), *verdict.faults][0]
                    raise ValueError(
                        f"No seat gave a ballot on {silent_run} examples running. Mend the cause, and calibrate "
                        f"again. {fault.seat} ({fault.kind}): {fault.detail}"
                    )
                if asking.progress:
                    asking.progress(done, len(questions))
        return rounds

    def _sealed(self, verdict: Verdict, empty: SealedRound) -> SealedRound:
        ballots = {seat: PastBallot.of(voted, self._ceilings) for seat, voted in empty.whole_ballots(verdict).items()}
        silent = {seat: why_silent(verdict, seat) for seat in self._plan.agents if seat not in ballots}
        return replace(empty, ballots=ballots, silent=silent, ceilings=self._ceilings)

    def _should_ask_again(self, stored: Verdict, *, retry_failed: bool) -> bool:
        if stored.result == "budget":
            return True
        heard = {(ballot.call.seat, ballot.call.phase) for ballot in stored.ballots}
        silent = {fault.seat for fault in stored.faults if fault.seat and (fault.seat, fault.phase) not in heard}
        silent |= self._plan.agents.keys() - {seat for seat, _ in heard}
        if all(why_silent(stored, seat).kind in OWN_FAULTS for seat in silent):
            return False
        return retry_failed or not stored.ballots

    def _out_of_budget(self, done: int, total: int) -> str:
        kept = "The journal keeps them" if self._plan.journal else "A journal would keep them"
        return (
            f"The budget ran out after {done:,} of {total:,} examples, each of which asks all "
            f"{len(self._plan.agents)} seats. {kept}. Raise the budget, and calibrate again."
        )


def _gold_key(case: Case, setup: StoredSetup, gold: object) -> str:
    """An order or a set of scores is no one ballot's key. It is read as a person's label is."""
    if kind_in(setup) is Kind.EXACT:
        return case.gold_key(gold)
    return read_label(reader_of(setup), to_jsonable_python(gold, by_alias=True, serialize_unknown=True)).value


def check_enough(examples: Sequence[Labelled]) -> None:
    distinct = len({example.digest for example in examples if not example.empty.needs_no_ballot})
    if distinct < FEWEST_EXAMPLES:
        raise ValueError(
            f"Calibration needs at least {FEWEST_EXAMPLES} different examples, and got {distinct}. "
            "A few hundred give weights to rely on."
        )


def _by_question(examples: Sequence[Labelled]) -> list[list[Labelled]]:
    """For each question, one example for each answer that is called right."""
    distinct: dict[str, dict[str, Labelled]] = {}
    for example in examples:
        distinct.setdefault(example.digest, {})[example.empty.gold] = example
    return [list(by_gold.values()) for by_gold in distinct.values()]


def _unless_changed(case: Case) -> Reuse:
    """A profile describes today's seats, so what others said about an example is asked again."""
    stored = case.plan.journal.latest(case.id) if case.plan.journal else None
    is_stale = stored is not None and changed_fingerprint(stored, case)
    return Reuse.NEVER if is_stale else Reuse.IF_SAME_BALLOTS


def _digest(*parts: object) -> str:
    return json_digest(parts, 24, default=list)
