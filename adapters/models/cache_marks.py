"""Marking the end of what prompts have in common, for providers that cache only up to a mark."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from consensus.adapters.models.history import Body
from consensus.adapters.models.options import CACHE_MARKS
from consensus.agent import Request, first_text_of

BREAKPOINT = "prompt_cache_breakpoint"
_CACHEABLE_CHARS = 3000  # Providers cache no start of under about 1,000 tokens.


class CacheMark(NamedTuple):
    fields: Mapping[str, Any]  # They go in the last part that is to be cached.
    fewest_chars: int = 0
    for_tool_turns: bool = False  # The next turn of a tool loop repeats the whole of this one.

    def fits(self, request: Request) -> bool:
        if request.tools:
            return self.for_tool_turns
        shared = request._shared_start  # noqa: SLF001
        return bool(shared.strip()) and len(shared) + len(str(request.messages[:-1])) >= self.fewest_chars

    def placed(self, body: Body, request: Request) -> Body:
        if request.tools:
            return body | {CACHE_MARKS: True}
        shared = request._shared_start  # noqa: SLF001
        *earlier, last = body["messages"]
        text = first_text_of(last)
        if last["role"] != "user" or not text.startswith(shared):
            return body
        others = [] if isinstance(last["content"], str) else last["content"][1:]
        rest = text.removeprefix(shared)
        if rest.strip():  # Anthropic refuses a blank part.
            others = [{"type": "text", "text": rest}, *others]
        marked = {"type": "text", "text": shared, **self.fields}
        return body | {"messages": [*earlier, {**last, "content": [marked, *others]}]}


_AT_OPENAI = {BREAKPOINT: {"mode": "explicit"}}
# pydantic-ai knows which models take a mark, and rewrites this one as each wants it.
OF_PYDANTIC_AI = CacheMark(_AT_OPENAI, for_tool_turns=True)
# Some models here refuse a mark, so it is sent only where it could pay.
BY_HOST = {
    "api.openai.com": CacheMark(_AT_OPENAI, _CACHEABLE_CHARS),
    "openrouter.ai": CacheMark({"cache_control": {"type": "ephemeral"}}, _CACHEABLE_CHARS),
}
