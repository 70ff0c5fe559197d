"""An Agents SDK tool whose calls pass a guard.

`needs_approval` can pause a run and cannot refuse a call. A guardrail can refuse and cannot pause. So the first
reviews the call, and the second lets through only what was allowed. The SDK skips the first at times, never the second.
"""

import copy
import inspect
import json
from typing import Any
from uuid import uuid4

import agents
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval, parse_function_tool_arguments

from consensus.adapters.frameworks.guarding.conversation import for_review, running_a_tool, written
from consensus.adapters.frameworks.guarding.gate import CHANGED, Facts, Gate, refusal, stated, summary_of
from consensus.adapters.frameworks.guarding.openai_agents_history import history_of
from consensus.adapters.frameworks.guarding.openai_agents_notes import CallNote, changing_notes, notes_in
from consensus.agent import Message
from consensus.council.guard.guard import Guard
from consensus.council.guard.review import Review
from consensus.protocols.tools import ToolCall

_Context = agents.RunContextWrapper[Any]
_GUARDRAIL = "consensus"


def check_guardable(agent: agents.Agent[Any]) -> None:
    if not isinstance(agent, agents.Agent):
        raise ValueError(f"guarded takes an Agent, with its tools; got a {type(agent).__name__}.")
    if agent.mcp_servers:
        raise ValueError(
            "The tools of mcp_servers cannot be guarded, since they are listed during the run. "
            "List them first, with agents.mcp.MCPUtil.get_all_function_tools, and give them as tools."
        )
    for tool in agent.tools:
        if not isinstance(tool, agents.FunctionTool):
            raise ValueError(
                f"A {type(tool).__name__} cannot be guarded: only function tools can. "
                "To use it with no review, add it to the tools of the agent that guarded returns."
            )
        if any(guardrail.name == _GUARDRAIL for guardrail in tool.tool_input_guardrails or ()):
            raise ValueError(f"{tool.name} is guarded already. Guard it once, with all the seats in one Guard.")


class ToolHooks:
    def __init__(
        self, tool: agents.FunctionTool, agent: agents.Agent[Any], guard: Guard, facts: Facts, *, is_subagent: bool
    ) -> None:
        self._tool = tool
        self._agent = agent
        self._guard = guard
        self._facts = facts
        self._is_subagent = is_subagent

    def guarded_tool(self) -> agents.FunctionTool:
        tool = copy.copy(self._tool)
        tool.is_enabled = self._is_enabled
        tool.needs_approval = self._needs_approval
        guardrail: agents.ToolInputGuardrail[Any] = agents.ToolInputGuardrail(self._guardrail, name=_GUARDRAIL)
        tool.tool_input_guardrails = [*(tool.tool_input_guardrails or ()), guardrail]
        # With its own invoker, the SDK would pause with no review for any argument that has a default or a model.
        tool.on_invoke_tool = self._invoke
        return tool

    async def _is_enabled(self, context: _Context, agent: agents.AgentBase[Any]) -> bool:
        """The one hook that runs before every turn and on every resume, with the run's own context."""
        if isinstance(context, ToolContext):  # An agent that runs as a tool is given its call's context.
            with changing_notes(context, self._agent) as notes:
                notes["is_subagent"] = True
        self._store_rejections(context)
        own = self._tool.is_enabled
        enabled = own(context, agent) if callable(own) else own
        return bool(await enabled if inspect.isawaitable(enabled) else enabled)

    def _store_rejections(self, context: _Context) -> None:
        """A rejected call reaches no other hook."""
        name = self._tool.qualified_name
        for call_id, note in notes_in(context)["calls"].items():
            if note["tool"] == name and context.is_tool_approved(name, call_id) is False:
                Gate(self._guard, note["place"]).deny()

    async def _needs_approval(self, context: _Context, arguments: dict[str, Any], call_id: str) -> bool:
        place = uuid4().hex
        instructions = await self._agent.get_system_prompt(context)
        review = await self._review(Gate(self._guard, place), context, arguments, instructions)
        is_paused = review.action == "ask"
        if review.action == "allow":
            own = await evaluate_function_tool_approval(self._tool, context, json.dumps(arguments), call_id)
            is_paused = own.outcome != "invoke"
        note = CallNote(
            place=place,
            tool=self._tool.qualified_name,
            review=summary_of(review),
            is_paused=is_paused,
            instructions=instructions,
        )
        with changing_notes(context, self._agent) as notes:
            notes["calls"][call_id] = note
        return is_paused

    async def _guardrail(self, data: agents.ToolInputGuardrailData) -> agents.ToolGuardrailFunctionOutput:
        review = await self._standing(data.context)
        if review["action"] == "allow":
            return agents.ToolGuardrailFunctionOutput.allow(review)
        return agents.ToolGuardrailFunctionOutput.reject_content(refusal(review["why"]), review)

    async def _standing(self, context: ToolContext[Any]) -> dict[str, str]:
        note = notes_in(context)["calls"].get(context.tool_call_id)
        if note is not None and not note["is_paused"]:
            with changing_notes(context, self._agent) as notes:
                del notes["calls"][context.tool_call_id]
            return note["review"]
        arguments = parse_function_tool_arguments(context.tool_arguments or "{}")
        if arguments is None:
            return {"action": "deny", "why": "Its arguments are not a JSON object."}
        if note is None:  # Any approval was given with no review to see, as by `always_approve`.
            instructions = await self._agent.get_system_prompt(context)
            return summary_of(await self._review(Gate(self._guard, uuid4().hex), context, arguments, instructions))
        gate = Gate(self._guard, note["place"])
        review = await self._review(gate, context, arguments, note["instructions"])
        if review.action == "ask" and self._is_about_to_pause(context):
            return {**summary_of(review), "action": "allow"}
        if review.action == "ask" and review.id != note["review"]["id"]:
            return {**summary_of(review), "why": CHANGED}
        return summary_of(gate.allow(review) if note["review"]["action"] == "ask" else review)

    def _is_about_to_pause(self, context: ToolContext[Any]) -> bool:
        """The SDK can be set to run guardrails before it pauses, as well as after."""
        execution = context.run_config and context.run_config.tool_execution
        if not execution or not execution.pre_approval_tool_input_guardrails or context.tool_call is None:
            return False
        agent = context.agent if isinstance(context.agent, agents.Agent) else self._agent
        item = agents.ToolApprovalItem(agent=agent, raw_item=context.tool_call)
        status = context.get_approval_status(
            context.tool_name, context.tool_call_id, tool_namespace=context.tool_namespace, current_invocation=item
        )
        return status is None

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        with running_a_tool(self._messages(context)):
            return await self._tool.on_invoke_tool(context, arguments)

    async def _review(
        self, gate: Gate, context: _Context, arguments: dict[str, Any], instructions: str | None
    ) -> Review:
        tool = self._tool
        call = ToolCall(tool.qualified_name, arguments)
        definition = {"name": call.name, "description": tool.description, "parameters": tool.params_json_schema}
        messages = self._messages(context)
        if instructions:
            messages.insert(0, written("system", [instructions]))
        passage = await gate.review(call, messages, definition, stated(self._facts, call, context))
        return passage.review

    def _messages(self, context: _Context) -> list[Message]:
        is_subagent = self._is_subagent or notes_in(context)["is_subagent"]
        return for_review(list(history_of(context.turn_input)), is_subagent=is_subagent)
