"""The parts of a request that it can do without.

The prompt states the reply's format, and the reader enforces that and the choice of tools. The token cap is no option.
Nor is a field that we do not know, which may say where the data can go.
"""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from consensus.agent import Request

SCHEMA = "response_format"
STRICT_TOOLS = "strict"
SEED = "seed"
CACHE_MARKS = "cache"

_SAMPLING = "temperature|top_p|top_k|(?:presence|frequency)_penalty|verbosity"
_TOOL_USE = "parallel_tool_calls|tool_choice"
_THINKING = r"\w*(?:think|reasoning|effort)\w*"  # reasoning_effort, thinking, anthropic_effort
_OPTIONAL_PARAMETER = re.compile(f"{_SAMPLING}|{_TOOL_USE}|{_THINKING}")
_OF_ONE_QUESTION = (SCHEMA, STRICT_TOOLS)


class OptionalPart(NamedTuple):
    """A part with its value, so that a refusal of one schema or temperature says nothing of another."""

    name: str
    value: int

    @classmethod
    def of(cls, name: str, value: object) -> "OptionalPart":
        return cls(name, hash(json.dumps(value, default=repr)))

    @property
    def is_of_one_question(self) -> bool:
        return self.name in _OF_ONE_QUESTION


def is_optional(parameter: str) -> bool:
    return _OPTIONAL_PARAMETER.fullmatch(parameter) is not None


def has_strict(tools: Sequence[Mapping[str, Any]]) -> bool:
    return any(tool["function"].get("strict") for tool in tools)


def lenient(tools: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    return [{**tool, "function": {**tool["function"], "strict": False}} for tool in tools]


class OptionalParts:
    """Those of one request. Few are ever refused, so nothing is worked out until it is needed."""

    def __init__(self, request: Request, added: Mapping[str, object], *parameters: Mapping[str, Any]) -> None:
        """`added` has the seat's own additions, such as `SCHEMA`. One that is empty is not sent."""
        self._request, self._added, self._parameters = request, added, parameters

    @cached_property
    def all(self) -> tuple[OptionalPart, ...]:
        """The likeliest to be refused come first."""
        tools = self._request.tools
        found = [OptionalPart.of(name, value) for name, value in self._added.items() if value]
        if has_strict(tools):
            found.append(OptionalPart.of(STRICT_TOOLS, tools))
        for parameters in self._parameters:
            found += [OptionalPart.of(name, value) for name, value in parameters.items() if is_optional(name)]
        return tuple(sorted(dict.fromkeys(found), key=lambda option: option.name == SEED))

    def named(self, name: str) -> list[OptionalPart]:
        return [option for option in self.all if option.name == name]

    @cached_property
    def setting(self) -> int:
        """The same for requests that differ only in their words and schemas.

        A server may refuse an option only beside something else, as with a temperature beside thinking.
        """
        options = [option.name if option.is_of_one_question else option for option in self.all]
        contents = [message.get("content") for message in self._request.messages]
        media = {str(part.get("type")) for content in contents if isinstance(content, list) for part in content}
        return hash((frozenset(options), frozenset(media - {"text"}), bool(self._request.tools)))

    @cached_property
    def shape(self) -> int:
        """The same for requests that differ only in their words."""
        return hash((self.setting, frozenset(self.all)))
