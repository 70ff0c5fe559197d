"""Reading what a seat proposes: tool calls, or an answer in the client's format."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from consensus.answers import reasoning, scan
from consensus.answers.canonical import Unreadable, canonical, exact_key, storable
from consensus.answers.json_schema import Schema
from consensus.answers.reader import MAX_REASON_CHARS, Found, Reader, Reading
from consensus.answers.schemas.values import with_defaults
from consensus.answers.size import check_size
from consensus.protocols.tool_calls.script import NO_TOOL
from consensus.protocols.tool_calls.written import calls_in

MAX_PARALLEL_CALLS = 128
OUTPUT_TOOL = "final_result"  # pydantic-ai's. It takes this tool's arguments as text too.


@dataclass(frozen=True)
class ToolCall:
    """One call of a tool. `not_agreed` names the arguments that a single seat, perhaps a liar, may have written."""

    name: str
    arguments: Mapping[str, Any]
    id: str = ""
    not_agreed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Shape:
    """The JSON that a tool takes or a client wants, and the fields of it that must match: all, if `None`.

    If `agree_on` is a function, what it makes of them must match.
    """

    schema: Schema
    agree_on: Sequence[str] | Callable[[Any], Any] | None

    def key(self, value: Any) -> str:
        full = with_defaults(value)
        if callable(self.agree_on):
            return canonical(self.agree_on(json.loads(json.dumps(full))))  # A copy, which the function may change.
        if self.agree_on is not None and isinstance(full, dict):
            full = {name: full[name] for name in self.agree_on if name in full}
        return exact_key(full)  # A liar's spelling must not pass for an honest seat's.

    def not_agreed(self, value: Any) -> tuple[str, ...]:
        """Leaving a field out is a choice too, so every exempt field that the schema declares is listed."""
        if self.agree_on is None or not isinstance(value, dict):
            return ()
        agreed = () if callable(self.agree_on) else self.agree_on  # A function may overlook any of them.
        return tuple(name for name in dict.fromkeys([*self.schema.fields, *value]) if name not in agreed)


class FormatReader(Reader[Any]):
    """The bare JSON that a `response_format` asks for."""

    def __init__(self, schema: dict[str, Any], shape: Shape) -> None:
        self.is_quick = not callable(shape.agree_on)
        self.schema = self.reply_schema = schema
        self.shape, self.agree_on = shape, shape.agree_on
        self.wanted = "JSON that fits this schema: " + json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
        self.instructions = f"Reply with nothing but {self.wanted}"

    def read(self, reply: object) -> Reading:
        if not isinstance(reply, str):
            value = self.from_data(reply)
        elif (text := reasoning.visible(reply)).startswith(("[", '"')) or not scan.embedded(text):
            value = self.from_data(scan.parse_json(text))
        else:
            value = self.from_text(text).value
        return Reading(self.own_key(value), self.dump(value), "")

    def from_data(self, data: object) -> Any:
        check_size(data)
        return self.shape.schema.read(data)

    def from_object(self, data: Mapping[str, Any]) -> Found[Any]:
        return Found(self.from_data(data))

    def from_list(self, objects: list[Any]) -> Found[Any]:
        return Found(self.from_data(objects))

    def own_key(self, value: Any) -> str:
        return self.shape.key(value)

    def load(self, stored: str) -> Any:
        return json.loads(stored)


@dataclass(frozen=True)
class Toolbox:
    """The tools that may be called in one turn."""

    shapes: Mapping[str, Shape]
    required: bool
    parallel: bool
    aliases: Mapping[str, str] = field(default_factory=dict)  # An app's prompts call its tools by its own names.
    # By what was written, since honest seats often write the very same call.
    _checked: dict[tuple[str, str, int], tuple[Any, str]] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def is_quick(self) -> bool:
        return not any(callable(shape.agree_on) for shape in self.shapes.values())

    def reading(self, proposed: Sequence[object], reason: str) -> Reading:
        """Calls match as a multiset, by name and validated arguments."""
        if len(proposed) > (most := MAX_PARALLEL_CALLS if self.parallel else 1):
            raise Unreadable(f"that is too many tool calls at once; make at most {most}")
        calls = [self._validated(call, len(proposed)) for call in proposed]
        written = [f"{name}({key})" for name, _, key in calls]
        keys = sorted(written)
        value: dict[str, Any] = {"tool_calls": [{"name": name, "arguments": arguments} for name, arguments, _ in calls]}
        if written != keys:
            value["order"] = list(map(keys.index, written))
        return Reading(" ".join(keys), json.dumps(value, ensure_ascii=False), storable(reason[:MAX_REASON_CHARS]))

    @property
    def demand(self) -> str:
        """For a turn that requires a call. Some servers refuse `tool_choice`, and others ignore it."""
        which = f"the tool {next(iter(self.shapes))}" if len(self.shapes) == 1 else "one of the tools"
        return f"Reply with a call of {which}."

    def call_meant_by(self, text: str) -> list[dict[str, Any]] | None:
        """A model that is not forced to make a required call may write only its arguments, and name no tool."""
        meant = next(iter(self.shapes)) if len(self.shapes) == 1 else OUTPUT_TOOL
        arguments = scan.container_in(reasoning.unfenced(text))
        if not arguments or not isinstance(arguments, dict):
            return None
        # An open schema would also take {"error": "I will not."}, so each argument must be declared.
        declaring = [name for name, shape in self.shapes.items() if arguments.keys() <= set(shape.schema.fields)]
        fitting = [name for name in declaring if self._takes(name, arguments, len(declaring))]
        return [{"name": meant, "arguments": arguments}] if fitting == [meant] else None

    def _takes(self, name: str, arguments: dict[str, Any], one_of: int) -> bool:
        try:
            self.shapes[name].schema.read(arguments, one_of=one_of)
        except Unreadable:
            return False
        return True

    def _validated(self, call: object, one_of: int) -> tuple[str, Any, str]:
        call = vars(call) if isinstance(call, ToolCall) else call
        call = call.get("function", call) if isinstance(call, Mapping) else call
        name = call.get("name") if isinstance(call, Mapping) else None
        if isinstance(name, str):
            name = self.aliases.get(name, name)
        if not isinstance(call, Mapping) or not isinstance(name, str) or name not in self.shapes:
            raise Unreadable(f"{name!r:.80} is no tool that may be called; use {' or '.join(self.shapes)[:200]}")
        if not isinstance(arguments := call.get("arguments"), str):
            return name, *self._arguments(name, arguments, one_of)
        if (written := (name, arguments, one_of)) not in self._checked:
            self._checked[written] = self._arguments(*written)
        return name, *self._checked[written]

    def _arguments(self, name: str, arguments: object, one_of: int) -> tuple[Any, str]:
        try:
            if isinstance(arguments, str):  # Servers write no arguments as "", "null" or "{}".
                arguments = scan.parse_json(arguments.strip() or "null", one_of=one_of, is_literal=True)
            else:
                check_size(arguments, one_of=one_of)
            if not isinstance(arguments, Mapping | None):
                raise Unreadable("they must be one JSON object")
            value = self.shapes[name].schema.read(arguments or {}, one_of=one_of)
            return value, self.shapes[name].key(value)
        except Unreadable as error:
            raise Unreadable(f"the arguments of {name} are wrong: {error}") from None


class ActReader(Reader[Any]):
    """A reply that calls no tool is a ballot too, and `say` reads its answer."""

    def __init__(self, toolbox: Toolbox, say: Reader[Any]) -> None:
        self._toolbox, self._say, self.is_quick = toolbox, say, say.is_quick and toolbox.is_quick
        self.reply_schema = {}  # On most servers, a schema for the reply rules out calling a tool.
        self.instructions = f"Call a tool if one is needed. Otherwise: {say.instructions}" if say.instructions else ""
        if toolbox.required:
            self.instructions = toolbox.demand
        if not toolbox.shapes:
            self.reply_schema, self.instructions = say.reply_schema, say.instructions

    def read(self, reply: object) -> Reading:
        # With no tool on offer, text that looks like a call is only text.
        message = _message_in(reply) if self._toolbox.shapes or not isinstance(reply, str) else None
        if message is not None:
            calls, reply = message.get("tool_calls"), message.get("content") or ""
            if calls:
                reason = reply if isinstance(reply, str) else ""
                return self._toolbox.reading(calls if isinstance(calls, list | tuple) else [calls], reason)
        if self._toolbox.shapes and isinstance(reply, str) and (calls := self._written_calls(reply)):
            return self._toolbox.reading(calls, "")
        if self._toolbox.required:
            raise Unreadable(f"the reply calls no tool; call {' or '.join(self._toolbox.shapes)[:200]}")
        said = self._say.read(reply)
        key = f"{said.key} in {said.unit}" if said.unit else said.key  # The vote on what is said sees only keys.
        value = {"tool_calls": [], "answer": said.value, "key": key}
        return Reading(NO_TOOL, json.dumps(value, ensure_ascii=False), said.reason)

    def _written_calls(self, reply: str) -> list[dict[str, Any]] | None:
        text = (reasoning.prose if self._say.is_prose else reasoning.visible)(reply) if reply.strip() else ""
        may_be_json = not (self._say.is_prose or self._toolbox.required)
        calls = calls_in(text, self._toolbox.shapes, may_be_json=may_be_json)
        if calls is None and self._toolbox.required:
            return self._toolbox.call_meant_by(text)
        return calls


def _message_in(reply: object) -> Mapping[str, Any] | None:
    """The assistant message that a reply amounts to, unless it is a plain answer."""
    calls = reply if isinstance(reply, list | tuple) else [reply]
    if calls and all(isinstance(call, ToolCall) for call in calls):
        return {"tool_calls": calls}
    if isinstance(reply, str) and '"tool_calls"' in reply:
        text = reply if reply.startswith('{"tool_calls"') and reply.endswith("}") else reasoning.visible(reply)
        reply = scan.parse_json(text) if text.startswith("{") else reply
    if isinstance(reply, Mapping) and ("tool_calls" in reply or reply.get("role") == "assistant"):
        return reply
    return None
