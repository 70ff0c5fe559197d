"""`council.calibrate`: check, ask, fit."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial

from consensus.driver.plan import Plan
from consensus.errors import require_extra
from consensus.learning.calibration.from_journal import JournalExamples
from consensus.learning.calibration.survey import FEWEST_EXAMPLES, Example, Labelled, Survey
from consensus.machine.budget import Budget
from consensus.rules.calibrated.profile import Profile, answer_kind
from consensus.tasks import in_thread


async def calibrate(
    plan: Plan, examples: Iterable[Example], *, concurrency: int, budget: Budget | None, retry_failed: bool
) -> Profile:
    require_extra("calibrate", "numpy", "scipy")
    from consensus.learning.calibration.fit import fit

    answer, survey = answer_kind(plan), Survey(plan)
    labelled = survey.labelled(examples)
    check_enough(labelled)
    observations = await survey.observe(labelled, concurrency=concurrency, budget=budget, retry_failed=retry_failed)
    return await in_thread(fit, list(plan.agents), answer, observations, (), plan.fingerprint)


async def from_journal(plan: Plan, *, concurrency: int, budget: Budget | None, retry_failed: bool) -> Profile:
    require_extra("calibrate", "numpy", "scipy")
    from consensus.learning.calibration.fit import fit

    if plan.journal is None:
        raise ValueError("This council has no journal. Give it the one that holds the labels, with journal=.")
    stored = await in_thread(partial(JournalExamples, plan.journal, plan, retry_failed=retry_failed))
    await stored.ask_the_missing(concurrency=concurrency, budget=budget)
    sample, picked, warnings = await in_thread(stored.gathered)
    for warning in warnings:
        logging.getLogger("consensus").warning("%s", warning)
    return await in_thread(fit, stored.seats, stored.answer, sample, picked, stored.fingerprint)


def check_enough(examples: Sequence[Labelled]) -> None:
    if (distinct := len({example.fingerprint for example in examples})) < FEWEST_EXAMPLES:
        raise ValueError(
            f"Calibration needs at least {FEWEST_EXAMPLES} different examples, and got {distinct}. "
            "A few hundred give weights to rely on."
        )
