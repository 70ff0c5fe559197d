"""What a prompt's size says about a server's count of its tokens."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from consensus.adapters.models.token_bounds import least_tokens, many_tokens
from consensus.agent import Message

SYSTEM_ROLES = ("system", "developer")
TEXT_TYPES = ("text", "input_text", "output_text")
MEDIA_TYPES = ("image_url", "image", "input_image", "file", "input_file")

_MEDIA_TOKENS = 768  # What Ollama sets aside for an image.
_LARGE_MEDIA_CHARS, _LARGE_MEDIA_TOKENS = 20_000, 32  # No model reads a photograph or a page in fewer.
_TEMPLATE_TOKENS = 8  # Around one message.
MOST_OF_A_TEMPLATE = 100  # Around them all.


class Prompt(NamedTuple):
    """What a model was sent."""

    messages: list[Message]
    tools: Sequence[Mapping[str, Any]] = ()


class PartSize(NamedTuple):
    """A text, an image, a file or some tool calls. Ollama keeps or drops each as a whole."""

    role: str
    least: int
    many: int
    words: int = 0
    is_media: bool = False


class PromptSize:
    def __init__(self, prompt: Prompt) -> None:
        parts = [part for message in prompt.messages for part in _sizes(message)] or [PartSize("user", 0, 0)]
        self.last = parts[-1]
        self.droppable = [part for part in parts[:-1] if part.role not in SYSTEM_ROLES]
        self.system = [part for part in parts[:-1] if part.role in SYSTEM_ROLES]
        self.media = sum(part.is_media for part in parts)
        self.many_of_tools = many_tokens(json.dumps(prompt.tools, default=str)) if prompt.tools else 0
        self.many = sum(part.many for part in parts) + self.many_of_tools
        # Templates word tools in their own ways, but all of them give the descriptions.
        described = (str(tool.get("function", tool).get("description") or "") for tool in prompt.tools)
        self.least = sum(part.least for part in parts) + sum(map(least_tokens, described))
        # Even a server that only estimates its count, as a quarter of the characters or by the words, reaches this.
        of_text = sum(part.least for part in parts if not part.is_media)
        self.surely = min(of_text, max(of_text // 2, sum(part.words for part in parts) * 9 // 10))

    @property
    def least_kept(self) -> int:
        """Of the parts that no server drops."""
        return sum(part.least for part in (*self.system, self.last))

    @property
    def many_kept(self) -> int:
        return sum(part.many for part in (*self.system, self.last)) + self.many_of_tools

    def may_have_dropped(self, count: int, context: int) -> bool:
        """Whether `count` could be that of the later parts alone, the one before them being too much for `context`."""
        kept = self.many_kept + MOST_OF_A_TEMPLATE
        for part in reversed(self.droppable):
            if count <= kept and count + part.many + self.media * _MEDIA_TOKENS > context:
                return True
            kept += part.many
        return False


def parts_of(message: Message) -> list[Any]:
    """Its content as a list, in which each text is a string."""
    content = message.get("content") or []
    parts = content if isinstance(content, list) else [content]
    return [part.get("text") if _is_of(TEXT_TYPES, part) else part for part in parts]


def is_media(part: object) -> bool:
    return _is_of(MEDIA_TYPES, part)


def _is_of(types: tuple[str, ...], part: object) -> bool:
    return isinstance(part, Mapping) and part.get("type") in types


def _sizes(message: Message) -> Iterator[PartSize]:
    role = message["role"]
    for part in parts_of(message):
        if is_media(part):
            least = _LARGE_MEDIA_TOKENS if len(str(part)) > _LARGE_MEDIA_CHARS else 0
            yield PartSize(role, least, _MEDIA_TOKENS, is_media=True)
        elif isinstance(part, str):
            # Templates leave out the thinking of earlier turns.
            text = part.rpartition("</think>")[2] if role == "assistant" else part
            yield PartSize(role, least_tokens(text), many_tokens(text) + _TEMPLATE_TOKENS, len(text.split()))
    if calls := message.get("tool_calls"):
        yield PartSize(role, 0, many_tokens(str(calls)) + _TEMPLATE_TOKENS)
