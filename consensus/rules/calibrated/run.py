"""`council.calibrate`: check, ask, fit."""

from collections.abc import Iterable, Sequence

from consensus.council.plan import Plan
from consensus.driver.tasks import in_thread
from consensus.errors import require_extra
from consensus.machine.budget import Budget
from consensus.rules.calibrated.profile import Profile, answer_kind
from consensus.rules.calibrated.survey import Example, Labelled, Survey

FEWEST_EXAMPLES = 5


async def calibrate(
    plan: Plan, examples: Iterable[Example], *, concurrency: int, budget: Budget | None, retry_failed: bool
) -> Profile:
    require_extra("calibrate", "numpy", "scipy")
    from consensus.rules.calibrated.fit import fit

    answer, survey = answer_kind(plan), Survey(plan)
    labelled = survey.labelled(examples)
    check_enough(labelled)
    observations = await survey.observe(labelled, concurrency=concurrency, budget=budget, retry_failed=retry_failed)
    return await in_thread(fit, list(plan.agents), answer, observations)


def check_enough(examples: Sequence[Labelled]) -> None:
    if (distinct := len({example.fingerprint for example in examples})) < FEWEST_EXAMPLES:
        raise ValueError(
            f"Calibration needs at least {FEWEST_EXAMPLES} different examples, and got {distinct}. "
            "A few hundred give weights to rely on."
        )
