"""Each kind of tool that a Responses client runs itself, as a function for seats, and its calls in both forms."""

import json
from typing import Any, NamedTuple

from consensus.adapters.proxy.translation import Json

INPUT = "input"  # The one argument of a custom tool.

_TEXT: Json = {"type": "string"}
_TEXTS: Json = {"type": "array", "items": _TEXT}
_WHOLE_NUMBER: Json = {"type": "integer"}
_LIMIT: Json = {"type": "integer", "minimum": 0}


def _object(required: Json, optional: Json | None = None) -> Json:
    properties = required | (optional or {})
    return {"type": "object", "properties": properties, "required": [*required], "additionalProperties": False}


def _one_of(*words: str) -> Json:
    return {"type": "string", "enum": [*words]}


_POINT: Json = {"x": _WHOLE_NUMBER, "y": _WHOLE_NUMBER}
_GESTURES: dict[str, Json] = {
    "click": _POINT | {"button": _one_of("left", "right", "wheel", "back", "forward")},
    "double_click": _POINT,
    "drag": {"path": {"type": "array", "items": _object(_POINT)}},
    "keypress": {"keys": _TEXTS},
    "move": _POINT,
    "screenshot": {},
    "scroll": _POINT | {"scroll_x": _WHOLE_NUMBER, "scroll_y": _WHOLE_NUMBER},
    "type": {"text": _TEXT},
    "wait": {},
}
_GESTURE: Json = {"anyOf": [_object({"type": _one_of(name), **more}) for name, more in _GESTURES.items()]}


class _BuiltIn(NamedTuple):
    """OpenAI's models know these tools from training, so a request does not describe them."""

    description: str
    parameters: Json


_BUILT_IN = {
    "local_shell": _BuiltIn(
        'Runs a program on the user\'s machine. `command` is the program and its arguments, such as ["ls", "-l"].',
        _object(
            {"command": _TEXTS | {"minItems": 1}},
            {
                "working_directory": _TEXT,
                "env": {"type": "object", "additionalProperties": _TEXT},
                "timeout_ms": _LIMIT,
                "user": _TEXT,
            },
        ),
    ),
    "shell": _BuiltIn(
        "Runs lines of shell on the user's machine. Each of `commands` is one line.",
        _object({"commands": _TEXTS | {"minItems": 1}}, {"timeout_ms": _LIMIT, "max_output_length": _LIMIT}),
    ),
    "apply_patch": _BuiltIn(
        "Creates, changes or deletes one file. To create it, `diff` is its lines, each after a '+'. To change it, "
        "`diff` is hunks with no file header and no line numbers: a line '@@', then lines that start with ' ' to stay, "
        "'-' to go or '+' to be added. To delete it, `diff` is empty.",
        _object({"type": _one_of("create_file", "update_file", "delete_file"), "path": _TEXT, "diff": _TEXT}),
    ),
    "computer": _BuiltIn(
        "Uses the mouse and keyboard, and then returns a screenshot. Places are in pixels from the top left.",
        _object({"actions": {"type": "array", "items": _GESTURE, "minItems": 1}}),
    ),
    "computer_use_preview": _BuiltIn(
        "Uses the mouse or keyboard once, and then returns a screenshot. Places are in pixels from the top left.",
        _object({"action": _GESTURE}),
    ),
}


def function_for(tool: Json) -> Json | None:
    """The description and parameters that seats are shown. `None` if the tool is not one that a client runs."""
    match tool:
        case {"type": "function"} | {"type": "tool_search", "execution": "client"}:
            kept = {name: tool[name] for name in ("description", "parameters", "strict") if tool.get(name) is not None}
            return _in_plain_text(kept)
        case {"type": "custom"}:
            return _free_form(tool)
        case {"type": "shell", "environment": {"type": place}} if place != "local":
            return None
        case {"type": str(kind), **settings} if kind in _BUILT_IN:
            description, parameters = _BUILT_IN[kind]
            if settings:  # Such as the screen's size, or the shell's skills.
                description += f"\nIts settings: {json.dumps(settings, ensure_ascii=False)}"
            return {"description": description, "parameters": parameters}
    return None


def _free_form(tool: Json) -> Json | None:
    told = f"Put the tool's raw text in `{INPUT}`. Whatever is said here about its form applies to that text."
    match tool.get("format"):
        case None | {"type": "text"}:
            pass
        case {"type": "grammar", "syntax": str(syntax), "definition": str(definition)}:
            told += f" It must match this {syntax} grammar:\n{definition}"
        case _:
            return None
    description = f"{tool.get('description') or ''}\n\n{told}".lstrip()
    return {"description": description, "parameters": _object({INPUT: _TEXT})}


def _secret_arguments(tool: Json) -> list[str]:
    """Codex asks OpenAI to encrypt what one of its agents tells another."""
    match tool:
        case {"parameters": {"properties": dict(properties)}}:
            return [name for name, it in properties.items() if isinstance(it, dict) and "encrypted" in it]
    return []


def _in_plain_text(function: Json) -> Json:
    if not (secret := _secret_arguments(function)):
        return function
    properties = dict(function["parameters"]["properties"])
    for name in secret:
        properties[name] = {key: value for key, value in properties[name].items() if key != "encrypted"}
    return function | {"parameters": function["parameters"] | {"properties": properties}}


def call_item(tool: Json, arguments: str) -> tuple[str, Json]:
    """How the id of the output item starts, and its fields. `arguments` fit the parameters from `function_for`."""
    kind = tool["type"]
    named = {name: tool[name] for name in ("name", "namespace") if tool.get(name)}
    if kind == "function":
        plain: Json = {"encrypted_function_args": []} if _secret_arguments(tool) else {}
        return "fc", {"type": "function_call", **named, "arguments": arguments, **plain}
    given = json.loads(arguments)
    match kind:
        case "custom":
            return "ctc", {"type": "custom_tool_call", **named, "input": given[INPUT]}
        case "tool_search":
            return "tsc", {"type": "tool_search_call", "execution": "client", "arguments": given}
        case "local_shell":
            return "lsh", {"type": "local_shell_call", "action": {"type": "exec", "env": {}, **given}}
        case "shell":
            return "sh", {"type": "shell_call", "action": given}
        case "apply_patch":
            if given["type"] == "delete_file":
                del given["diff"]
            return "apc", {"type": "apply_patch_call", "operation": given}
    for gesture in given.get("actions") or [given["action"]]:
        if gesture["type"] == "double_click":
            gesture["keys"] = None  # The API requires it of this gesture alone.
    return "cu", {"type": "computer_call", "pending_safety_checks": [], **given}


def past_call(item: object) -> tuple[Json, str] | None:
    """The tool that an input item called, and the arguments as a seat would have written them."""
    match item:
        case {"type": "function_call", "name": str(name), "arguments": str(arguments), **more}:
            return {"type": "function", "name": name, "namespace": more.get("namespace")}, arguments
        case {"type": "custom_tool_call", "name": str(name), "input": str(text), **more}:
            return {"type": "custom", "name": name, "namespace": more.get("namespace")}, _written({INPUT: text})
        case {"type": "tool_search_call", "execution": "client", "arguments": dict(given)}:
            return {"type": "tool_search"}, _written(given)
        case {"type": "local_shell_call", "action": dict(action)}:
            return {"type": "local_shell"}, _written(action | {"type": None, "env": action.get("env") or None})
        case {"type": "shell_call", "action": dict(action)}:
            return {"type": "shell"}, _written(action)
        case {"type": "apply_patch_call", "operation": dict(operation)}:
            return {"type": "apply_patch"}, _written({"diff": ""} | operation)
        case {"type": "computer_call", "actions": list(actions)}:
            return {"type": "computer"}, _written({"actions": actions})
        case {"type": "computer_call", "action": dict(action)}:
            return {"type": "computer_use_preview"}, _written({"action": action})
    return None


def past_result(item: object) -> Any:
    """What a tool returned, as text or as a message's parts. `None` if the item is no result."""
    match item:
        case {"type": "function_call_output" | "custom_tool_call_output" | "local_shell_call_output", "output": output}:
            return output or ""
        case {"type": "shell_call_output", "output": list(outputs)}:
            return json.dumps(outputs, ensure_ascii=False)
        case {"type": "apply_patch_call_output", "status": str(status), **more}:
            return _written({"status": status, "output": more.get("output")})
        case {"type": "computer_call_output", "output": dict(screenshot)}:
            return [screenshot | {"type": "input_image"}]
    return None


def _written(fields: Json) -> str:
    return json.dumps({name: value for name, value in fields.items() if value is not None}, ensure_ascii=False)
