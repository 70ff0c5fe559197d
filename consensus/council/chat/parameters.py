"""The chat-completions parameters that a council can honour. Any other is refused by name."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from consensus.answers.canonical import storable
from consensus.answers.json_schema import Schema, with_local_times
from consensus.answers.schemas.checker import MAX_PATTERNS_SIZE
from consensus.protocols.fields.parts import Treatment
from consensus.protocols.fields.protocol import Fields, HasNoFields
from consensus.protocols.fields.readers import FieldsReader
from consensus.protocols.tool_calls.declared import DECLARED, Declared
from consensus.protocols.tool_calls.readers import FormatReader, Shape, Toolbox

MAX_TOOLS = 512
MAX_CACHED_SCHEMA_CHARS = 10_000

AgreeOn = Mapping[str, Sequence[str] | Callable[[Any], Any]]

# These concern the provider's records, its cache or its speed, and change no answer.
_LABELS = (
    *("user", "metadata", "safety_identifier", "store", "service_tier", "prediction"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
)
# These ask for nothing as long as they have one of these values.
_IDLE: dict[str, tuple[object, ...]] = {
    "n": (1,),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "logit_bias": ({},),
    "modalities": (["text"],),
}
_CHOOSING = ("tool_choice", "parallel_tool_calls")
_SAID = {"stop", "max_tokens", "presence_penalty", "frequency_penalty", "reasoning_effort", "verbosity"}


class ParameterError(ValueError):
    """A parameter of a chat turn that is malformed, or cannot be honoured."""

    def __init__(self, param: str, problem: str) -> None:
        super().__init__(param, problem)
        self.param = param

    def __str__(self) -> str:
        return f"{self.param}: {self.args[1]}"


class _Part(BaseModel):
    model_config = ConfigDict(strict=True)


class _Function(_Part):
    name: str = Field(pattern=r"^[\w.:/-]+$", max_length=128)  # A counted \w is slow to compile.
    parameters: dict[str, Any] | None = None


class _Tool(_Part):
    type: Literal["function"]
    function: _Function
    declared: Declared | None = None


class _NamedSchema(_Part):
    name: str = ""
    body: dict[str, Any] = Field({}, alias="schema")


class _Format(_Part):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _NamedSchema | None = None


class _Parameters(_Part):
    model_config = ConfigDict(extra="forbid")

    tools: list[_Tool] = Field([], max_length=MAX_TOOLS)
    tool_choice: Literal["auto", "none", "required"] | _Tool = "auto"
    parallel_tool_calls: bool = True
    response_format: _Format = _Format(type="text")
    seed: int | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    stop: str | Annotated[list[str], Field(max_length=16)] | None = None
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    reasoning_effort: str | None = None
    verbosity: str | None = None


class Parameters:
    """One turn's parameters, checked, and sorted by the steps whose requests carry them."""

    def __init__(
        self, given: Mapping[str, Any], agree_on: AgreeOn, treatments: Mapping[str, Treatment] | None = None
    ) -> None:
        self.given = _only_allowed_tools(_meaningful(given))
        self._agree_on = agree_on
        self._patterns_size = 0
        parsed = _parsed(self.given)
        self.declared = {tool.function.name: tool.declared for tool in parsed.tools if tool.declared}
        self.tool_names = [tool.function.name for tool in parsed.tools]
        self.seed = parsed.seed
        self.sampling = parsed.model_dump(include={"temperature", "top_p"}, exclude_none=True)
        self.for_saying = parsed.model_dump(include=_SAID, exclude_none=True)
        if parsed.max_completion_tokens:
            self.for_saying["max_tokens"] = parsed.max_completion_tokens
        self.reader = self._reader(parsed.response_format)
        self.fields_reader = None if treatments is None else self._fields_reader(treatments)
        if self.reader is not None:
            self.for_saying["response_format"] = self.given["response_format"]
        self.toolbox = self._toolbox(parsed)
        self.tools: list[Any] = []
        self.for_acting = dict(self.for_saying)
        if self.toolbox:
            self.tools = [{key: tool[key] for key in tool if key != DECLARED} for tool in self.given["tools"]]
            self.for_acting |= {name: self.given[name] for name in _CHOOSING if name in self.given}

    def _reader(self, wanted: _Format) -> FormatReader | None:
        if wanted.type == "text":
            return None
        named = _NamedSchema(schema={"type": "object"}) if wanted.type == "json_object" else wanted.json_schema
        if named is None:
            raise ParameterError("response_format", 'add "json_schema": {"name": ..., "schema": {...}}.')
        return FormatReader(named.body, self._shape("response_format", named.name, named.body))

    def _fields_reader(self, treatments: Mapping[str, Treatment]) -> FieldsReader | None:
        """A format that has no fields, or an `agree_on` of its own, is still matched whole."""
        if self.reader is None or self.reader.agree_on is not None:
            return None
        try:
            return Fields(self.reader.schema, treatments).reader().bare(self.reader.instructions)
        except HasNoFields:
            return None
        except ValueError as error:
            raise ParameterError("response_format", f"the server's treatments do not suit it. {error}") from None

    def _toolbox(self, parsed: _Parameters) -> Toolbox | None:
        shapes: dict[str, Shape] = {}
        for place, function in enumerate(tool.function for tool in parsed.tools):
            if function.name in shapes:
                raise ParameterError("tools", f"two tools are called {function.name}. Rename one.")
            where = f"tools[{place}].function.parameters"
            shapes[function.name] = self._shape(where, function.name, function.parameters or {})
        choice = parsed.tool_choice
        if isinstance(choice, _Tool):
            shapes = {name: shape for name, shape in shapes.items() if name == choice.function.name}
        if not shapes and choice not in ("auto", "none"):
            raise ParameterError("tool_choice", "it asks for a tool that is not in tools. Add the tool.")
        if not shapes or choice == "none":
            return None
        aliases = {it.full_name: name for name, it in self.declared.items() if it.full_name not in shapes}
        return Toolbox(shapes, required=choice != "auto", parallel=parsed.parallel_tool_calls, aliases=aliases)

    def _shape(self, param: str, name: str, written: Mapping[str, Any]) -> Shape:
        try:
            text = json.dumps(written)
            schema = _known_schema(text) if len(text) <= MAX_CACHED_SCHEMA_CHARS else Schema(with_local_times(written))
        except ValueError as error:
            raise ParameterError(param, str(error)) from None
        self._patterns_size += schema.patterns_size
        if self._patterns_size > MAX_PATTERNS_SIZE:
            raise ParameterError(param, "the schemas' patterns are too large. Use maxLength in place of long repeats.")
        agree_on = self._agree_on.get(name)
        if name in self.declared:
            agree_on = self._agree_on.get(self.declared[name].full_name, agree_on)
        if callable(agree_on):
            return Shape(schema, agree_on)
        # A misspelled name would leave the argument that was meant unguarded.
        for field in agree_on or ():
            if field not in schema.fields:
                problem = f"agree_on names {field!r}, which {name} does not have. Use some of {schema.fields[:20]}."
                raise ParameterError(param, problem)
        return Shape(schema, agree_on)


@lru_cache(MAX_TOOLS)
def _known_schema(text: str) -> Schema:
    """An app sends the same tools on every turn."""
    return Schema(with_local_times(json.loads(text)))


def _meaningful(given: Mapping[str, Any]) -> dict[str, Any]:
    """A private copy of the parameters that ask for something."""
    kept = {}
    for name, value in given.items():
        if value is None or name in _LABELS or value in _IDLE.get(name, ()):
            continue
        try:
            text = json.dumps(value, allow_nan=False, ensure_ascii=False)
            kept[storable(name)] = json.loads(storable(text))
        except (TypeError, ValueError, RecursionError):
            problem = "it must be JSON data, as the chat-completions API takes it."
            raise ParameterError(storable(name), problem) from None
    return kept


def _only_allowed_tools(given: dict[str, Any]) -> dict[str, Any]:
    """Few servers know `allowed_tools`, and offering only those tools asks for the same."""
    match given:
        case {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": allowed}}}:
            names = {tool.function.name for tool in _parsed({"tools": allowed}).tools}
            tools = given.get("tools", [])
            offered = zip(_parsed({"tools": tools}).tools, tools, strict=True)
            return given | {"tool_choice": mode, "tools": [tool for it, tool in offered if it.function.name in names]}
    return given


def _parsed(given: dict[str, Any]) -> _Parameters:
    try:
        return _Parameters.model_validate(given)
    except ValidationError as error:
        problems = error.errors(include_url=False, include_input=False)
    if refused := [str(problem["loc"][0])[:100] for problem in problems if problem["type"] == "extra_forbidden"]:
        others = f" The same goes for {', '.join(refused[1:10])}." if refused[1:] else ""
        raise ParameterError(refused[0], f"a council cannot honour this parameter. Leave it out.{others}")
    name, *inner = problems[0]["loc"]
    within = f" (at {'.'.join(map(str, inner))})" if inner and name in ("tools", "response_format") else ""
    raise ParameterError(str(name), f"{problems[0]['msg']}{within}.")
