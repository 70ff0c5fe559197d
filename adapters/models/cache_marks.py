"""Marking the end of what prompts have in common, for providers that cache only up to a mark."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from consensus.adapters.models.history import Body
from consensus.adapters.models.options import CACHE_MARKS
from consensus.agent import Message, Request, first_text_of, text_of

BREAKPOINT = "prompt_cache_breakpoint"
_CACHEABLE_CHARS = 3000  # Providers cache no start of under about 1,000 tokens.


class CacheMark(NamedTuple):
    fields: Mapping[str, Any]  # They go in the last part that is to be cached.
    fewest_chars: int
    is_for_pydantic_ai: bool = False  # It has a setting for the system prompt, and one for a growing conversation.

    def fits(self, request: Request, own_system: str | None) -> bool:
        if request.tools:  # The next turn of a tool loop repeats the whole of this one.
            return self.is_for_pydantic_ai
        shared = request._shared_start  # noqa: SLF001
        if shared is None or any(map(_has_a_mark, request.messages)):
            return False
        earlier = [own_system or "", *map(text_of, request.messages[:-1]), shared]
        return sum(len(text.strip()) for text in earlier) >= self.fewest_chars

    def placed(self, body: Body, request: Request) -> Body:
        if request.tools:
            return body | {CACHE_MARKS: True}
        shared = request._shared_start or ""  # noqa: SLF001
        first, *later = messages = body["messages"]
        last = messages[-1]
        if shared.strip() and last["role"] == "user" and first_text_of(last).startswith(shared):
            return body | {"messages": [*messages[:-1], self._marked(last, shared)]}
        if first["role"] != "system" or not later or not first_text_of(first).strip():
            return body
        if self.is_for_pydantic_ai:
            return body | {CACHE_MARKS: {"messages": False}}
        return body | {"messages": [self._marked(first, first_text_of(first)), *later]}

    def _marked(self, message: Message, start: str) -> Message:
        others = [] if isinstance(message["content"], str) else message["content"][1:]
        rest = first_text_of(message).removeprefix(start)
        if rest.strip():  # Anthropic refuses a blank part.
            others = [{"type": "text", "text": rest}, *others]
        return {**message, "content": [{"type": "text", "text": start, **self.fields}, *others]}


def _has_a_mark(message: Message) -> bool:
    """Then the app has chosen for itself what to cache."""
    content = message.get("content")
    return isinstance(content, list) and any(BREAKPOINT in part or "cache_control" in part for part in content)


_AT_OPENAI = {BREAKPOINT: {"mode": "explicit"}}
# pydantic-ai knows which models take a mark, and rewrites this one as each wants it.
OF_PYDANTIC_AI = CacheMark(_AT_OPENAI, fewest_chars=1, is_for_pydantic_ai=True)
# Some models here refuse a mark, so it is sent only where it could pay.
BY_HOST = {
    "api.openai.com": CacheMark(_AT_OPENAI, _CACHEABLE_CHARS),
    "openrouter.ai": CacheMark({"cache_control": {"type": "ephemeral"}}, _CACHEABLE_CHARS),
}
