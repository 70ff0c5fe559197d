"""`council.calibrate` and `council.calibrate_from_journal`: check, ask, fit."""

import logging
from collections.abc import Iterable

from consensus.driver.plan import Plan
from consensus.errors import require_extra
from consensus.learning.calibration.examples import Examples
from consensus.learning.calibration.from_journal import JournalExamples
from consensus.learning.calibration.hearing import Asking
from consensus.learning.calibration.survey import Example, Survey, check_enough
from consensus.machine.budget import Budget
from consensus.rules.calibrated.profile import Profile, answer_kind
from consensus.tasks import in_thread


async def calibrate(
    plan: Plan, examples: Iterable[Example], *, concurrency: int, budget: Budget | None, retry_failed: bool
) -> Profile:
    require_extra("calibrate", "numpy", "scipy")
    from consensus.learning.calibration.fit import fit

    answer = answer_kind(plan)
    survey = Survey(plan)
    labelled = survey.labelled(examples)
    check_enough(labelled)
    rounds = await survey.hear(labelled, Asking(concurrency=concurrency, budget=budget, retry_failed=retry_failed))
    return await in_thread(fit, Examples(list(plan.agents), answer, rounds, fingerprint=plan.fingerprint))


async def from_journal(plan: Plan, *, concurrency: int, budget: Budget | None, retry_failed: bool) -> Profile:
    require_extra("calibrate", "numpy", "scipy")
    from consensus.learning.calibration.fit import fit

    if plan.journal is None:
        raise ValueError("This council has no journal. Give it the one that holds the labels, with journal=.")
    stored = await in_thread(JournalExamples, plan.journal, plan)
    await stored.ask_the_missing(Asking(concurrency=concurrency, budget=budget, retry_failed=retry_failed))
    examples = await in_thread(stored.gathered)
    for warning in examples.warnings:
        logging.getLogger("consensus").warning("%s", warning)
    return await in_thread(fit, examples)
