"""LangChain middleware whose tool calls pass a guard."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any
from uuid import uuid4

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from consensus.adapters.frameworks.guarding.conversation import for_review
from consensus.adapters.frameworks.guarding.gate import CHANGED, Facts, Gate, Passage, refusal, stated
from consensus.adapters.frameworks.guarding.langchain_approval import ResumeAnswer, answer_in, question
from consensus.adapters.frameworks.guarding.langchain_history import history_of, until_the_call
from consensus.council.guard.guard import Guard
from consensus.council.guard.review import Review
from consensus.protocols.tools import ToolCall
from consensus.tasks import run_sync

_Result = ToolMessage | Command[Any]

_SENT = "__pregel_push"  # What triggers a task that `Send` made.
_NOT_ALONE = "A person must approve it, and can only be asked about one call at a time. Make this call on its own."
_UNMATCHED = "A person's answer could not be matched to it. Make the call again."
_UNCLEAR = "A person was asked, and did not approve it as it is."


class GuardMiddleware(AgentMiddleware[Any, Any]):
    def __init__(self, guard: Guard, facts: Facts, *, is_subagent: bool) -> None:
        self._guard = guard
        self._facts = facts
        self._is_subagent = is_subagent

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]) -> _Result:
        call = _GraphCall(self._guard, request, is_subagent=self._is_subagent)
        if why := call.objection(run_sync(call.review(self._facts))):
            return _tool_error(request, why)
        with call.gate.running(call.messages):
            return handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        call = _GraphCall(self._guard, request, is_subagent=self._is_subagent)
        if why := call.objection(await call.review(self._facts)):
            return _tool_error(request, why)
        with call.gate.running(call.messages):
            return await handler(request)


class _GraphCall:
    """One call, in a task that LangGraph runs again from its start on each resume."""

    def __init__(self, guard: Guard, request: ToolCallRequest, *, is_subagent: bool) -> None:
        self._request = request
        self._call = ToolCall(request.tool_call["name"], request.tool_call["args"])
        config = request.runtime.config
        # A namespace names the task and its parents. No other thread, step or fork has that task.
        task = config.get("configurable", {}).get("checkpoint_ns") or uuid4().hex
        past = until_the_call(request.state)
        calls = getattr(past[-1], "tool_calls", ()) if past else ()
        is_sent = _SENT in config.get("metadata", {}).get("langgraph_triggers", ())
        # Calls in one task take its answers in the order that they happen to ask, and all run again on each resume.
        self._can_pause = is_sent or len(calls) == 1
        place: list[object] = ["langgraph", task, request.tool_call["id"]]
        if not self._can_pause:
            place.append(request.tool_call)  # Some providers give every call of a reply the same id.
        self.gate = Gate(guard, place)
        is_in_a_tool = any(parent.startswith("tools:") for parent in task.split("|")[:-1])
        self.messages = for_review(history_of(past), is_subagent=is_subagent or is_in_a_tool)

    def review(self, facts: Facts) -> Coroutine[Any, Any, Passage]:
        tool = self._request.tool
        definition = None if tool is None else convert_to_openai_tool(tool)
        vouched = stated(facts, self._call, self._request.runtime)
        return self.gate.review(self._call, self.messages, definition, vouched)

    def objection(self, passage: Passage) -> str | None:
        """Why the call may not run, or None if it may. Pauses the graph if a person must decide."""
        review = passage.review
        if not self._can_pause:
            return _NOT_ALONE if review.action == "ask" else _unless_allowed(review)
        if not _may_have_asked(passage):
            return _unless_allowed(review)
        try:
            value = interrupt(question(self._call, review))
        except GraphInterrupt:
            if review.action == "ask":
                raise
            return _unless_allowed(review)
        return self._after(answer_in(value), passage)

    def _after(self, answer: ResumeAnswer, passage: Passage) -> str | None:
        review = passage.review
        if review.action == "deny":
            return review.why
        if answer.id is not None and not self.gate.names(answer.id):
            return _UNMATCHED
        # If the guard has lost the review, the answer may be to a question of the tool's own.
        is_ours = passage.was_asked or (answer.id is not None and review.action == "ask")
        if answer.type == "reject":
            if is_ours:
                self.gate.deny(answer.by, review)
            return f"A person denied this call. {answer.message or ''}".strip()
        if not is_ours:
            return _UNMATCHED
        if answer.type == "approve":
            if review.action == "ask" and not passage.was_shown(answer.id):
                return CHANGED
            return _unless_allowed(self.gate.allow(review, answer.by))
        if answer.type is None and review.decided_by == "person":  # The app gave the answer to `settle`.
            return None
        return _UNCLEAR


def _may_have_asked(passage: Passage) -> bool:
    """If so, a waiting answer must be read. It may be a denial, and the tool must not take it for its own."""
    if passage.review.decided_by == "rule":
        return False
    return passage.review.action == "ask" or passage.was_asked or not passage.was_known


def _unless_allowed(review: Review) -> str | None:
    return None if review.action == "allow" else review.why


def _tool_error(request: ToolCallRequest, why: str) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(refusal(why), name=call["name"], tool_call_id=call["id"], status="error")
