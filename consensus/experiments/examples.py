"""Questions with known answers, for training and for comparing protocols."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from consensus.agent import Question, plain_text
from consensus.driver.case import Case
from consensus.driver.plan import Plan
from consensus.experiments.summary import Mean, Pooled, Rate
from consensus.machine.verdict import OWN_FAULTS, Verdict, Winner
from consensus.outcome import Outcome, verdict_of

SCORES = (
    Rate("correct"),
    Pooled("correct_if_decided", "correct", "decided"),
    Rate("decided"),
    Mean("calls"),
    Mean("tokens"),
)


@dataclass(frozen=True)
class Example:
    id: str
    question: Question
    gold: Any
    options: Sequence[str] | None = None

    @property
    def text(self) -> str:
        return plain_text(self.question)

    def case(self, plan: Plan) -> Case:
        return Case(plan, self.question, id=self.id, options=self.options)


def decided_key(outcome: Outcome[Any]) -> str | None:
    result = verdict_of(outcome).result
    return result.key if isinstance(result, Winner) else None


def is_right(outcome: Outcome[Any], key: str) -> bool:
    return decided_key(outcome) == key


def is_outage(verdict: Verdict) -> bool:
    if verdict.ballots or not verdict.faults:
        return False
    return all(fault.kind not in OWN_FAULTS for fault in verdict.faults)


def run_settings(plan: Plan, examples: Sequence[Example]) -> dict[str, Any]:
    """The council and the questions, as the settings of a run that may be resumed."""
    setup = examples[0].case(plan).setup()
    questions = json.dumps([[e.id, e.question, e.options, e.gold] for e in examples], default=str)
    return {
        **{name: value for name, value in setup.items() if name not in ("question", "private")},
        "questions": f"{len(examples)}, sha256 {sha256(questions.encode()).hexdigest()[:16]}",
    }


def require_ballots(outcome: Outcome[Any]) -> None:
    """Stop a long run when no seat can be reached, and do not score the outage as wrong answers."""
    if is_outage(verdict_of(outcome)):
        raise ValueError(f"Every seat failed: {outcome.faults[-1].detail}\nThe same command resumes the run.")
