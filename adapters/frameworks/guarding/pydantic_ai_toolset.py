"""A pydantic-ai toolset whose calls pass a guard."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import pydantic_ai as ai
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.tools import AgentDepsT
from pydantic_ai.toolsets import ToolsetTool, WrapperToolset

from consensus.adapters.frameworks.guarding.arguments import as_json
from consensus.adapters.frameworks.guarding.conversation import for_review
from consensus.adapters.frameworks.guarding.gate import Facts, Gate, Passage, refusal, stated, summary_of
from consensus.adapters.frameworks.guarding.pydantic_ai_history import denials, history_of, place_of, until_the_call
from consensus.council.guard.guard import Guard
from consensus.protocols.tools import ToolCall

KEY = "consensus"  # Ours, in a deferred call's metadata.
MAX_OWN_PROMPTS = 10_000

# The ids of calls whose tool asked for its own approval. By guard, since an app may build a toolset for each run.
_OWN_PROMPTS: WeakKeyDictionary[Guard, deque[str]] = WeakKeyDictionary()


@dataclass
class GuardedToolset(WrapperToolset[AgentDepsT]):
    """pydantic-ai says that a call was approved, and not which question that answers: the guard's or the tool's."""

    guard: Guard
    facts: Facts
    is_subagent: bool

    @property
    def _own_prompts(self) -> deque[str]:
        return _OWN_PROMPTS.setdefault(self.guard, deque(maxlen=MAX_OWN_PROMPTS))

    async def get_tools(self, ctx: ai.RunContext[AgentDepsT]) -> dict[str, ToolsetTool[AgentDepsT]]:
        # A denied call never reaches a toolset, so this is the first that we hear of it.
        for place, by in denials(ctx.messages):
            Gate(self.guard, place).deny(by)
        tools = await super().get_tools(ctx)
        for name, tool in tools.items():
            if tool.tool_def.kind == "external":
                raise ai.UserError(
                    f"The tool {name!r} runs outside the agent, so this toolset cannot guard it. "
                    "Give it to the agent apart, and call guard.review where it runs."
                )
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: ai.RunContext[AgentDepsT], tool: ToolsetTool[AgentDepsT]
    ) -> Any:
        try:
            call = ToolCall(name, as_json(tool_args))
        except ValueError:
            raise ToolFailed(refusal("Its arguments cannot be shown to the reviewers.")) from None
        past = until_the_call(ctx.messages)
        gate = Gate(self.guard, place_of(past[-1], ctx.tool_call_id))
        messages = for_review(history_of(past), is_subagent=self.is_subagent)
        passage = await gate.review(call, messages, _definition(name, tool.tool_def), stated(self.facts, call, ctx))

        review = passage.review
        asker = self._asker(gate, passage, ctx) if ctx.tool_call_approved else None
        if asker == "guard" and passage.was_shown(_shown(ctx).get("id")):
            review = gate.allow(review, by=_who(ctx))
        if review.action == "deny":
            raise ToolFailed(refusal(review.why))  # Not `ToolDenied`, which the history keeps for a person's answer.
        if review.action == "ask":
            if gate.id in self._own_prompts:
                self._own_prompts.remove(gate.id)
            raise ai.ApprovalRequired({KEY: summary_of(review)})

        # For a tool with `requires_approval`, the framework asked before it came here.
        if asker != "tool" and tool.tool_def.kind != "unapproved":
            ctx = replace(ctx, tool_call_approved=False)
        try:
            with gate.running(messages):
                return await super().call_tool(name, tool_args, ctx, tool)
        except ai.ApprovalRequired as own:
            if gate.id not in self._own_prompts:
                self._own_prompts.append(gate.id)
            raise ai.ApprovalRequired({KEY: summary_of(review), **(own.metadata or {})}) from own

    def _asker(self, gate: Gate, passage: Passage, ctx: ai.RunContext[AgentDepsT]) -> str | None:
        """Whose question an approval answers: "guard", "tool", or None if nothing shows that."""
        if gate.id in self._own_prompts:
            return "tool"
        shown = _shown(ctx)
        if gate.names(shown.get("id")):
            return "guard" if shown.get("action") == "ask" else "tool"
        if passage.was_asked:
            return "guard"
        if passage.was_known or passage.review.decided_by == "rule":
            return "tool"
        return None


def _definition(name: str, tool: ai.ToolDefinition) -> dict[str, Any]:
    return {"name": name, "description": tool.description, "parameters": tool.parameters_json_schema}


def _metadata(ctx: ai.RunContext[Any]) -> Mapping[str, Any]:
    return ctx.tool_call_metadata if isinstance(ctx.tool_call_metadata, Mapping) else {}


def _shown(ctx: ai.RunContext[Any]) -> Mapping[str, Any]:
    """The review that the paused run showed, if the app has handed it back."""
    shown = _metadata(ctx).get(KEY)
    return shown if isinstance(shown, Mapping) else {}


def _who(ctx: ai.RunContext[Any]) -> object:
    """Older releases have no `answered_by`, and newer ones give a toolset no public way to it."""
    return _metadata(ctx).get("by") or getattr(ctx, "_answered_by", None)
