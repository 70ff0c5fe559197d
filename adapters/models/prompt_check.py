"""Whether a server read the whole prompt. Some cut what does not fit, from the front, and answer all the same.

The only sign is their count of tokens. Far too low a count settles it. A count that may have met the end of the context
is put to a test: the prompt is sent again without its opening, and a server that read the opening now counts fewer.

A server that leaves cached tokens out of its count, and reports them nowhere, looks as if it had cut the prompt.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, NamedTuple

from consensus.adapters.models.prices import Tokens
from consensus.adapters.models.prompt_size import (
    MOST_OF_A_TEMPLATE,
    SYSTEM_ROLES,
    Prompt,
    PromptSize,
    is_media,
    parts_of,
)
from consensus.adapters.models.token_bounds import MARGIN, end_of_pieces, many_tokens
from consensus.agent import AgentError, Message, Request
from consensus.tasks import compute

_FITS_ANY_CONTEXT = 512
_SMALLEST_USUAL_CONTEXT = 2048
FEWEST_OF_A_BALLOT = 16  # The shortest format instructions have more tokens, so a lower count is seldom a count.
_FEWEST_OF_A_TEMPLATE = 4
_OPENING_PIECES, _MOST_OPENING_TOKENS = 8, 64
_QUICK_CHARS = 20_000


class Counted(NamedTuple):
    """A prompt, and the tokens that the server reported for it."""

    prompt: Prompt
    used: Tokens


Recount = Callable[[Request], Awaitable[Counted]]


class PromptCheck:
    """For one seat."""

    def __init__(self) -> None:
        self._longest = 0  # The server's context holds at least this many tokens.

    async def is_cut(self, counted: Counted, request: Request, recount: Recount | None) -> bool:
        """`recount` sends a variant of `request`. Without it, the count alone decides."""
        sent, cached = counted.used.sent, counted.used.cached
        if cached > sent:  # This server counts cached tokens apart. Of others that report some, we cannot know.
            sent, cached = sent + cached, 0
        if not sent:
            return False
        is_quick = len(str(counted.prompt)) < _QUICK_CHARS
        size = PromptSize(counted.prompt) if is_quick else await compute(PromptSize, counted.prompt)
        self._longest = max(self._longest, sent)
        if size.many <= _FITS_ANY_CONTEXT:
            return False
        if sent + cached < FEWEST_OF_A_BALLOT:
            return _may_be_the_last_part(size, sent) and bool(await _missed_opening(counted, request, recount))
        if sent + cached < size.surely:
            return True
        is_full = _is_context_size(sent) and sent < size.many
        if not (is_full or sent < size.least or self._may_have_dropped(size, sent)):
            return False
        if (is_missed := await _missed_opening(counted, request, recount)) is not None:
            return is_missed
        return sent < size.least / MARGIN if is_full and cached in (0, sent) else sent + cached < size.least

    def _may_have_dropped(self, size: PromptSize, sent: int) -> bool:
        if size.media and size.droppable and sent <= size.many_kept + MOST_OF_A_TEMPLATE:
            return True
        context = _SMALLEST_USUAL_CONTEXT
        while context < self._longest:
            context *= 2
        return size.many > context and size.may_have_dropped(sent, context)


def prompt_cut(where: str, sent: int) -> AgentError:
    detail = f"{where} read only {sent} tokens of the prompt. Raise its context length, or ask less."
    return AgentError("prompt_cut", detail, permanent=True)


def _may_be_the_last_part(size: PromptSize, count: int) -> bool:
    is_long = size.many - size.many_of_tools > _SMALLEST_USUAL_CONTEXT
    return is_long and bool(size.droppable) and size.least_kept + _FEWEST_OF_A_TEMPLATE <= count


def _is_context_size(count: int) -> bool:
    """Ollama keeps a whole context, one token fewer, or half of it and two more, according to its version."""
    return count >= 500 and any((count + 1) % unit <= 3 for unit in (500, 512))


async def _missed_opening(counted: Counted, request: Request, recount: Recount | None) -> bool | None:
    """`None` if the server's counts cannot tell."""
    found = _opening(request.messages)
    if recount is None or found is None:
        return None
    opening, shortened = found
    again = await recount(replace(request, messages=shortened))
    pairs = zip(counted.prompt.messages, again.prompt.messages, strict=False)
    changed = [before for before, after in pairs if before != after]
    if len(changed) != 1 or not again.used.sent:  # An agent may choose for itself what its model sees.
        return None
    before, after = counted.used, again.used
    if before.cached and 0 < (before.sent + before.cached) - (after.sent + after.cached) <= _MOST_OPENING_TOKENS:
        return False
    # The count may also rise a little: if the opening's message was all that did not fit, the rest of it may fit now.
    room = sum(many_tokens(part) for part in parts_of(changed[0]) if isinstance(part, str)) + FEWEST_OF_A_BALLOT
    if not 0 <= after.sent - before.sent <= room:
        return False
    # That is a cut, unless the server gives the same count for anything, or leaves such an opening out of it.
    without = await count_alone([], request, recount)
    if without in (0, before.sent):
        return None
    return await count_alone([opening], request, recount) > without


async def count_alone(parts: list[dict[str, Any]], request: Request, recount: Recount) -> int:
    message = {"role": "user", "content": [*parts, _text("Say yes.")]}
    counted = await recount(replace(request, messages=[message], tools=(), parameters={}, schema={}))
    return counted.used.sent


def _opening(messages: list[Message]) -> tuple[dict[str, Any], list[Message]] | None:
    """The first few words or the first image that a server may drop, and the messages with a full stop in its place."""
    for index, message in enumerate(messages):
        for place, part in enumerate(parts_of(message) if message["role"] not in SYSTEM_ROLES else ()):
            if is_media(part):
                opening, rest = part, "."
            elif isinstance(part, str) and end_of_pieces(part, 1) < (end := end_of_pieces(part, _OPENING_PIECES)):
                opening, rest = _text(part[:end]), part[end:] if part[end:].strip() else "."
            else:
                continue
            content = message["content"]
            content = [*content[:place], _text(rest), *content[place + 1 :]] if isinstance(content, list) else rest
            return opening, [*messages[:index], {**message, "content": content}, *messages[index + 1 :]]
    return None


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
