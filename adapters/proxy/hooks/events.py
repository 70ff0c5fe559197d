"""What a hook sends. Both clients use one form. No path in it is ever opened."""

import json
from hashlib import sha256
from typing import Any, NamedTuple

from consensus.adapters.proxy.guards import Refusal
from consensus.adapters.proxy.translation import Json
from consensus.answers.canonical import storable
from consensus.protocols.tools import ToolCall

PROMPT_EVENT = "UserPromptSubmit"
TOOL_EVENT = "PreToolUse"
MAX_FIELD_CHARS = 4096

# Their `description` is the agent's prose, and has no part in what runs. In another tool's call it may have.
_SHELLS = ("Bash", "PowerShell", "Monitor")


class SubmittedPrompt(NamedTuple):
    text: str
    folder: str
    is_for_subagent: bool


class ToolUse(NamedTuple):
    call: ToolCall
    folder: str
    id: str  # The client's own, which may come from the model, and so may repeat.
    parent: str | None  # Codex sends a shell command that applies a patch, and then that patch, as its child.


def event_in(body: Json) -> str:
    return _field(body, "hook_event_name")


def session_in(body: Json) -> str:
    """A subagent's calls come under the session of the agent that started it."""
    return _field(body, "session_id")


def prompt_in(body: Json) -> SubmittedPrompt:
    if not isinstance(body.get("prompt"), str):
        raise _malformed("prompt", "text")
    return SubmittedPrompt(storable(body["prompt"]), _field(body, "cwd"), bool(body.get("agent_id")))


def tool_use_in(body: Json) -> ToolUse:
    tool = _field(body, "tool_name")
    if not isinstance(body.get("tool_input"), dict):
        raise _malformed("tool_input", "an object")
    arguments = dict(body["tool_input"])
    if tool in _SHELLS:
        arguments.pop("description", None)
    parent = _field(body, "parent_tool_use_id") if body.get("parent_tool_use_id") else None
    return ToolUse(ToolCall(tool, arguments), _field(body, "cwd"), _field(body, "tool_use_id"), parent)


def key_of(*parts: Any) -> str:
    """A short name for JSON data, whatever the order of its keys."""
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _field(body: Json, name: str) -> str:
    value = body.get(name)
    if not isinstance(value, str) or not value.strip() or len(value) > MAX_FIELD_CHARS:
        raise _malformed(name, f"text of 1 to {MAX_FIELD_CHARS:,} characters")
    return storable(value)


def _malformed(name: str, wanted: str) -> Refusal:
    message = f"The hook's input needs {name}, as {wanted}. Pass on what the client gives the hook, unchanged."
    return Refusal(400, "invalid_parameter", message, param=name)
