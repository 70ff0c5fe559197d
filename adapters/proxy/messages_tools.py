"""The tools of a Messages request that may be called at the end of its conversation."""

import json
from hashlib import sha256
from typing import Any

from consensus.adapters.proxy.anthropic_tools import defined_function
from consensus.adapters.proxy.translation import Json, refused
from consensus.protocols.tool_calls.declared import DECLARED, Declared
from consensus.protocols.tools import ParameterError

_MAX_SEATS_NAME_CHARS = 64  # OpenAI's limit. Anthropic's is twice that, and the tools of MCP servers use it.
_DIGEST_CHARS = 8
_SERVERS_SEARCH = "tool_search_tool_"


class ToolShelf:
    """A deferred tool is offered once the conversation has loaded it, or at once if nothing could load it."""

    def __init__(self, request: Json) -> None:
        self._functions: dict[str, Json] = {}
        self._offered: set[str] = set()
        self._removed: set[str] = set()
        tools = _listed(request.get("tools"))
        own = [tool for tool in tools if not _is_servers_search(tool)]
        for tool in own:
            name, function = _function(tool)
            if name in self._functions:
                raise ParameterError("tools", f"two tools are called {name:.128}. Rename one.")
            self._functions[name] = function
            # There is no server here to search for tools, so seats are shown all that it could have found.
            if not tool.get("defer_loading") or len(own) < len(tools):
                self._offered.add(name)
        for message in _listed(request.get("messages")):
            for block in _blocks_of(message):
                self._follow(block, message.get("role"))
        match request.get("tool_choice"):
            case {"name": str(name)}:
                self._offered.add(name)
        if not any(map(_finds_tools, self._offered - self._removed)):
            self._offered.update(self._functions)

    def functions(self) -> list[Json]:
        offered = self._offered - self._removed
        return [_chat_tool(name, function) for name, function in self._functions.items() if name in offered]

    def clients_names(self) -> dict[str, str]:
        """By the name that seats know."""
        return {seats_name(name): name for name in self._functions}

    def _follow(self, block: object, role: object) -> None:
        match role, block:
            case "assistant", {"type": "tool_use", "name": str(name)}:
                self._offered.add(name)
            case "user", {"type": "tool_result", "content": list(found)}:
                self._offered.update(filter(None, map(_referred_to, found)))
            case "system", {"type": "tool_addition", "tool": {"type": "tool_reference", "name": str(name)}}:
                self._add(name)
            case "system", {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool}}:
                name, function = _function(tool)
                self._functions[name] = function
                self._add(name)
            case "system", {"type": "tool_removal", "tool": {"type": "tool_reference", "name": str(name)}}:
                self._removed.add(name)
            case _, {"type": "tool_addition" | "tool_removal"}:
                raise refused("messages", "change of tools", block, "Name or define one tool, in a system message")

    def _add(self, name: str) -> None:
        self._offered.add(name)
        self._removed.discard(name)


def seats_name(name: str) -> str:
    if len(name) <= _MAX_SEATS_NAME_CHARS:
        return name
    digest = sha256(name.encode(errors="replace")).hexdigest()[:_DIGEST_CHARS]
    kept = _MAX_SEATS_NAME_CHARS - _DIGEST_CHARS - len("t_")
    return f"t{digest}_{name[-kept:]}"  # Its end tells the most, and some servers want a letter first.


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _blocks_of(message: object) -> list[Any]:
    return _listed(message.get("content")) if isinstance(message, dict) else []


def _referred_to(block: object) -> str | None:
    match block:
        case {"type": "tool_reference", "tool_name": str(name)}:
            return name
    return None


def _finds_tools(name: str) -> bool:
    """Nothing but its name, such as ToolSearch or search_tools, marks a client's own search for tools."""
    return "tool" in name.lower() and "search" in name.lower()


def _is_servers_search(tool: object) -> bool:
    return isinstance(tool, dict) and str(tool.get("type")).startswith(_SERVERS_SEARCH)


def _function(tool: Any) -> tuple[str, Json]:
    function = None
    match tool:
        case {"allowed_callers": list(callers)} if "direct" not in callers:
            raise refused("tools", "tool that only Anthropic's code may call", tool, "Add 'direct' to allowed_callers")
        case {"name": str(), "input_schema": schema} if tool.get("type") in (None, "custom"):
            described = {"description": tool["description"]} if tool.get("description") else {}
            function = {**described, "parameters": schema}
        case {"name": str()}:
            function = defined_function(tool)
    if function is None:
        raise refused("tools", "tool", tool, "Offer tools with an input_schema, or bash, editor, memory or computer")
    if examples := tool.get("input_examples"):
        function = _adding(function, f"Examples of its arguments: {json.dumps(examples, ensure_ascii=False)}")
    return tool["name"], function


def _adding(function: Json, sentence: str) -> Json:
    return function | {"description": f"{function.get('description', '')}\n\n{sentence}".lstrip()}


def _chat_tool(name: str, function: Json) -> Json:
    if seats_name(name) == name:
        return {"type": "function", "function": {"name": name, **function}}
    renamed = {"name": seats_name(name), **_adding(function, f"This is the tool {name}.")}
    return {"type": "function", "function": renamed, DECLARED: Declared(name=name).model_dump()}
