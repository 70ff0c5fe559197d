"""A question for a person, and the answer, in the form of LangChain's `HumanInTheLoopMiddleware`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from consensus.adapters.frameworks.guarding.gate import summary_of
from consensus.council.guard.review import Review
from consensus.protocols.tools import ToolCall


class ResumeAnswer(NamedTuple):
    """`type` is None if the value held no single decision. `by` and `id` are our additions to the form."""

    type: object = None
    message: object = None
    by: object = None
    id: object = None


def question(call: ToolCall, review: Review) -> dict[str, Any]:
    return {
        "action_requests": [{"name": call.name, "args": call.arguments, "description": review.why}],
        "review_configs": [{"action_name": call.name, "allowed_decisions": ["approve", "reject"]}],
        "consensus": summary_of(review),
    }


def answer_in(value: object) -> ResumeAnswer:
    """Takes `{"decisions": [decision]}`, or the decision alone."""
    match value:
        case {"decisions": [Mapping() as decision]}:
            pass
        case {"decisions": _}:
            return ResumeAnswer()
        case Mapping() as decision:
            pass
        case _:
            return ResumeAnswer()
    return ResumeAnswer(*map(decision.get, ResumeAnswer._fields))
