"""Tool calls that arrive as text, because the server has no parser for the model that wrote them."""

import re
from collections.abc import Collection
from itertools import islice
from typing import Any

from consensus.answers import reasoning, scan
from consensus.answers.canonical import Unreadable
from consensus.answers.grammar import APOSTROPHE, either
from consensus.answers.windows import matches

# What opens a model's calls, and what may close them.
FORMS = {
    "<tool_call>": "</tool_call>",  # Hermes, Qwen, SmolLM, GLM
    "<tool_calls>": "</tool_calls>",  # Hunyuan, Jamba
    "<TOOLCALL>": "</TOOLCALL>",  # Nemotron
    "<function_call>": "</function_call>",  # Granite
    "<function_calls>": "</function_calls>",
    "<minimax:tool_call>": "</minimax:tool_call>",
    "<seed:tool_call>": "</seed:tool_call>",
    "<function=": "</function>",  # Llama
    "<|python_tag|>": "<|eom_id|>",
    "[TOOL_CALLS]": "</s>",  # Mistral
    "<|tool_call|>": "<|/tool_call|>",  # Phi, Granite
    "<|tool_call>": "<tool_call|>",  # Gemma
    "<|tool_call_start|>": "<|tool_call_end|>",  # LFM
    "<|tool_calls_section_begin|>": "<|tool_calls_section_end|>",  # Kimi
    "<｜tool▁calls▁begin｜>": "<｜tool▁calls▁end｜>",  # DeepSeek
    "<|START_ACTION|>": "<|END_ACTION|>",  # Command
    "<|start|>assistant<|channel|>commentary to=": "<|call|>",  # gpt-oss
    "<|channel|>commentary to=": "<|call|>",
    "commentary to=": "<|call|>",
}
_START_OF_SENTENCE = "(?:^|(?<=[.!:])) {0,3}"
# Example: "Let me check. <tool_call>"
_OPENER = re.compile(f"{_START_OF_SENTENCE}(?P<opens>{either(*map(re.escape, FORMS))})", re.M)

# call = ["functions."] name [separator] object
_NAME = r"(?P<name>[\w.:/-]{1,128}?)"
_SAYS_JSON = r" ?(?:<\|constrain\|>)?json(?:<\|message\|>)?"  # gpt-oss
_SEPARATOR = either(">", r"\[ARGS\]", r"\n", _SAYS_JSON, r"<\|message\|>")
# Examples: 'weather>{"city": "Oslo"}', 'functions.weather json{"city": "Oslo"}'
_NAME_FIRST = re.compile(rf"(?:functions\.)?{_NAME}{_SEPARATOR}?\s*(?P<arguments>\{{.*)", re.S)
# Example: "[weather(city='Oslo')]"
_PYTHON_CALL = re.compile(r"\[(?P<name>[\w.]{1,128})\(")

_ASSENT = r"(?:(?:sure|ok|okay|certainly)\W+)?"
_I_WILL = rf"(?:i{APOSTROPHE}ll|i will|let me)\b"
_WORDS_THAT_QUOTE_NOTHING = r"[^:\n\"“`]{0,300}"
# Example: "Sure, I'll look that up."
_ANNOUNCEMENT = re.compile(f"{_ASSENT}{_I_WILL}{_WORDS_THAT_QUOTE_NOTHING}[.!]", re.I)

_SHAPES = [{name, held} for name in ("name", "tool_name") for held in ("arguments", "parameters")]
_MOST_CALLS = 1000
_MOST_QUOTED = 100
_CURE = (
    'make the call itself, or write nothing but <tool_call>{"name": ..., "arguments": {...}}</tool_call>. '
    "The server may need a tool parser for this model"
)


def calls_in(text: str, tools: Collection[str], *, may_be_json: bool) -> list[dict[str, Any]] | None:
    """The calls that are all of a reply, or `None` if it makes none. Calls amid prose may be quoted, so they raise.

    If the reply `may_be_json` of the client's, a bare object is not taken for a call.
    """
    first = _first_opener(text)
    if first is None:
        return None if may_be_json else _unmarked(text, tools)
    before = text[: first.start()].strip()
    if before and not _ANNOUNCEMENT.fullmatch(before):
        raise Unreadable(f"the reply has a tool call as text, among other words; {_CURE}")
    opens = first["opens"]
    rest = text[first.start("opens") :]
    calls = []
    for part in rest.split(opens, _MOST_CALLS)[1:]:
        inside, _, after = part.partition(FORMS[opens])
        found = None if after.strip() else _calls(inside.strip())
        if found is None:
            raise Unreadable(f"the reply has a tool call as text that cannot be read; {_CURE}")
        calls += found
    return calls


def _first_opener(text: str) -> re.Match[str] | None:
    """The first that is outside every code fence."""
    for opener in islice(matches(_OPENER, text), _MOST_QUOTED):
        if text.count("```", 0, opener.start()) % 2 == 0:
            return opener
    return None


def _unmarked(text: str, tools: Collection[str]) -> list[dict[str, Any]] | None:
    """Llama writes the bare object, or Python."""
    python = _PYTHON_CALL.match(text)
    if python and python["name"] in tools and text.endswith(")]"):
        raise Unreadable(f"the reply has a tool call as Python; {_CURE}")
    inner = reasoning.unfenced(text)
    calls = _calls(inner) if inner.startswith(("{", "[")) else None
    if not calls or not all(call["name"] in tools for call in calls):
        return None
    if inner != text:
        raise Unreadable(f"the reply is a tool call in a code fence, or an example of one; {_CURE}")
    return calls


def _calls(text: str) -> list[dict[str, Any]] | None:
    if named := _NAME_FIRST.fullmatch(text):
        arguments = scan.container_in(named["arguments"])
        return None if arguments is None else [{"name": named["name"], "arguments": arguments}]
    data = scan.container_in(text)
    calls = [_call(item) for item in (data if isinstance(data, list) else [data])]
    return [call for call in calls if call] if calls and all(calls) else None


def _call(data: object) -> dict[str, Any] | None:
    if not isinstance(data, dict) or data.keys() - {"id", "type", "tool_call_id"} not in _SHAPES:
        return None
    name = data.get("name", data.get("tool_name"))
    return {"name": name, "arguments": data.get("arguments", data.get("parameters"))} if isinstance(name, str) else None
