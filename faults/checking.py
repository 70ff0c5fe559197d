"""The simulator's checks, for a council of the user's own. No agent is called."""

import random
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from consensus.council.chat.chat import Chat
from consensus.council.council import Council
from consensus.council.guard.guard import Guard
from consensus.faults.features.guard.own import subject_of_chat, subject_of_guard
from consensus.faults.simulator.coverage import Coverage
from consensus.faults.simulator.invariants import LIVENESS, SAFETY, InGroup
from consensus.faults.simulator.own import CouncilSubject
from consensus.faults.simulator.scenario import draw_scenario
from consensus.faults.simulator.subject import Subject
from consensus.faults.simulator.world import Violation, invariants_of, run
from consensus.machine.settings import whole_number

_OTHER_BUDGET_ONE_IN = 4


def check(
    council: Council[Any] | Chat | Guard | Subject,
    *,
    runs: int = 1000,
    seed: int = 0,
    answers: Sequence[Any] | None = None,
    options: Iterable[str] | None = None,
    guarantees: Collection[str] = (*SAFETY, *LIVENESS),
    prompts: bool = False,
) -> Coverage:
    """Simulate `runs` decisions with faulty seats, and raise `Violation` if one breaks any of `guarantees`.

    Seats choose among `answers`, which by default are made up from the answer type. With `prompts`, the real requests
    are built and real replies are read. An id that is listed by itself, and that no run tests, raises `ValueError`.
    """
    subject = _subject_of(council, answers, options)
    whole_number("runs", runs, 1)
    sample = draw_scenario(random.Random(seed), subject)
    known = dict.fromkeys([*SAFETY, *LIVENESS, *(invariant.guarantee for invariant in invariants_of(sample))])
    if not guarantees or not set(guarantees) <= known.keys():
        raise ValueError(f"guarantees lists some of {', '.join(known)}; got {guarantees!r}.")
    coverage = Coverage(guarantees=tuple(guarantees))
    began = time.process_time()
    for number in range(seed, seed + runs):
        rng = random.Random(number)
        scenario = replace(draw_scenario(rng, subject, tolerable=rng.random() < 0.4), prompts=prompts)
        try:
            history = run(scenario, guarantees)
            if subject is not council and (number % _OTHER_BUDGET_ONE_IN == 0 or runs < _OTHER_BUDGET_ONE_IN):
                history.tested |= run(scenario.with_other_budget(), guarantees).tested
        except Violation as violation:
            violation.add_note(f"\nRepeat it by passing runs=1, seed={number} to check.")
            raise
        coverage.count(history)
    coverage.seconds = time.process_time() - began
    for guarantee in guarantees:
        if not isinstance(guarantee, InGroup) and guarantee in coverage.untested:
            raise ValueError(
                f"{guarantee} was not tested: {coverage.untested[guarantee]}. Mend that, or do not list it."
            )
    return coverage


def _subject_of(checked: object, answers: Sequence[Any] | None, options: Iterable[str] | None) -> Subject:
    if isinstance(checked, Subject):
        return checked
    if isinstance(checked, Council):
        return CouncilSubject(checked, answers=answers, options=options)
    if not isinstance(checked, Chat | Guard):
        raise ValueError("check takes a Council, a Chat or a Guard. To check a rule or a protocol, build a council.")
    if options is not None or (answers is not None and isinstance(checked, Guard)):
        raise ValueError("A chat takes no options, and a guard neither options nor answers. Leave them out.")
    return subject_of_chat(checked, answers) if isinstance(checked, Chat) else subject_of_guard(checked)
