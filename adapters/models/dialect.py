"""What a seat learns of its server from refusals, which cost nothing.

A refusal changes only the request that met it. The change is kept once the server has accepted it. A parameter is
remembered with its value, so that one request's schema or temperature says nothing about another's.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from consensus.adapters.models import history
from consensus.adapters.models.history import Body

TOKEN_FIELDS = ("max_tokens", "max_completion_tokens")
MOST_REMEMBERED_VALUES = 256


def _without_seed(body: Body) -> Body:
    """Without a sample number, a cache would give every seat the same reply."""
    if "seed" not in body:
        return body
    sample = {"role": "system", "content": f"(Sample {body['seed']}.)"}
    first, *rest = body["messages"]
    opening = [history.joined(first, sample)] if first["role"] == "system" else [sample, first]
    return {name: value for name, value in body.items() if name != "seed"} | {"messages": [*opening, *rest]}


def _with_other_token_field(body: Body) -> Body:
    other = dict(zip(TOKEN_FIELDS, reversed(TOKEN_FIELDS), strict=True))
    return {other.get(name, name): value for name, value in body.items()}


def _without_reasoning_for_tools(body: Body) -> Body:
    return {**body, "reasoning_effort": "none"} if body.get("tools") else body


class Lesson(NamedTuple):
    """A change, and the complaint that calls for it. `{extra}` stands for the history's unusual fields."""

    change: Callable[[Body], Body]
    complaint: str


_UNKNOWN = r"(?=.*(?:unsupported|not supported|unrecogni[sz]ed|unknown|not permitted|not allowed|unexpected|extra))"
NO_SEED = Lesson(_without_seed, r"\bseed\b")
# They are applied in this order.
LESSONS = (
    NO_SEED,
    Lesson(_with_other_token_field, rf"\A{_UNKNOWN}.*max_(?:completion_)?tokens"),
    Lesson(history.without_extra_fields, r"\A(?!.*(?:missing|passed back)).*\b(?:{extra})\b"),
    Lesson(history.with_signatures, r"thought.?signature"),
    Lesson(history.with_reasoning, r"\A(?=.*(?:missing|passed back|required|needs|must)).*reasoning_content"),
    Lesson(history.with_short_ids, r"call.?id|tool_use\.id|tool_calls\W+\d+\W+id\b"),
    Lesson(history.with_one_system_message, r"system (?:message|prompt|role)|role.{0,3}system|\bdeveloper\b"),
    Lesson(history.with_alternating_roles, r"alternat|(?:after|follow).{0,12}\btool\b"),
    Lesson(history.with_tools_named, r"toolconfig|without .?tools|\btools\b.{0,30}(?:required|must be (?:def|spec))"),
    Lesson(_without_reasoning_for_tools, r"\A(?=.*\btools\b).*reasoning_effort"),
)
# A request can do without these, and without its schema: the prompt states the format, and the reader enforces it and
# the choice of tools.
_OPTIONAL = (
    *("temperature", "top_p", "presence_penalty", "frequency_penalty"),
    *("reasoning_effort", "verbosity", "parallel_tool_calls", "tool_choice"),
)
SCHEMA = "response_format"
_NAMES_THE_SCHEMA = re.compile(r"schema|grammar|(?:response|output|text).?(?:format|mime|config)|json.?mode", re.I)


def may_be_the_schema(status: int | None, complaint: str) -> bool:
    """Whether to try without it. Ollama answers 500 to a schema that it cannot compile, but most 500s are outages."""
    return status in (400, 422) or (status == 500 and _NAMES_THE_SCHEMA.search(complaint) is not None)


@dataclass(frozen=True)
class Dialect:
    lessons: frozenset[Lesson] = frozenset()
    refused: tuple[int, ...] = ()  # Hashes of a parameter and its value.
    is_last_resort: bool = False  # This one is never kept, since the refusal was not understood.
    suspect: int | None = None  # The hash of a schema that is left out, to see whether that helps.

    def accepts(self, name: str, value: object) -> bool:
        if name not in (*_OPTIONAL, SCHEMA) or not (self.refused or self.suspect):
            return True
        return _hashed(name, value) not in (*self.refused, self.suspect)

    def applied(self, body: Body) -> Body:
        body = history.with_calls_as_text(body) if self.is_last_resort else body
        for lesson in LESSONS if self.lessons else ():
            body = lesson.change(body) if lesson in self.lessons else body
        return {name: value for name, value in body.items() if self.accepts(name, value)}

    def after(self, sent: Body, status: int, complaint: str, *, needs_schema: bool = False) -> "Dialect | None":
        """What to try next. Every second step, at least, adds something for good, so the steps come to an end."""
        # llama.cpp answers 500 when a model's chat template refuses the conversation.
        if status not in (400, 422, 500):
            return None
        can_drop = SCHEMA in sent and not needs_schema and may_be_the_schema(status, complaint)
        without_schema = replace(self, suspect=_hashed(SCHEMA, sent[SCHEMA])) if can_drop else None
        # A complaint about a schema may quote its fields, and one of those may be called "seed".
        if without_schema and _NAMES_THE_SCHEMA.search(complaint):
            return without_schema
        # Any other change brings the schema back, so that it is never blamed for what that change cured.
        with_schema = replace(self, suspect=None)
        if named := with_schema.as_named(sent, status, complaint):
            return named
        if without_schema:
            return without_schema
        if status != 500 and not self.is_last_resort and history.with_calls_as_text(sent) != sent:
            return replace(with_schema, is_last_resort=True)
        return None

    def as_named(self, sent: Body, status: int, complaint: str) -> "Dialect | None":
        """With the change that the complaint calls for, if it is understood."""
        extra = "|".join(map(re.escape, sorted(history.extra_fields(sent))[:50])) or "(?!)"
        for lesson in LESSONS:
            is_called_for = re.search(lesson.complaint.replace("{extra}", extra), complaint, re.I | re.S)
            if is_called_for and lesson not in self.lessons and lesson.change(sent) != sent:
                return replace(self, lessons=self.lessons | {lesson})
        for name in _OPTIONAL if status != 500 else ():
            if name in sent and re.search(rf"\b{name}\b", complaint, re.I):
                return replace(self, refused=(*self.refused, _hashed(name, sent[name])))
        return None

    def with_accepted(self, tried: "Dialect") -> "Dialect":
        if tried is self or tried.is_last_resort:
            return self
        refused = [*self.refused, *tried.refused, *([tried.suspect] if tried.suspect else [])]
        return Dialect(self.lessons | tried.lessons, tuple(dict.fromkeys(refused))[-MOST_REMEMBERED_VALUES:])


def _hashed(name: str, value: object) -> int:
    return hash((name, json.dumps(value)))
