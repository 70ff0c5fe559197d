"""How many tokens one conversation has. Clients take that for the size of their context, and shorten it to fit."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from consensus.adapters.models.prompt_size import is_media, parts_of
from consensus.adapters.models.token_bounds import likely_tokens
from consensus.agent import Message
from consensus.council.chat.turn import Turn
from consensus.driver.plan import Plan
from consensus.outcome import Decided, verdict_of
from consensus.protocols.fields.script import SETTLE
from consensus.protocols.text.script import REVIEW
from consensus.tasks import compute

_MEDIA_TOKENS = 1_000  # For an image or a file, whatever its size.
_TEMPLATE_TOKENS = 4  # Around one message.
_QUICK_CHARS = 20_000


async def usage_of(outcome: Decided[Turn], plan: Plan, body: Mapping[str, Any]) -> dict[str, int]:
    """The prompt as one seat read it, and the reply as one wrote it. `body` is the chat-completions request."""
    answers = [ballot for ballot in verdict_of(outcome).ballots if ballot.call.phase not in (REVIEW, SETTLE)]
    last_round = max((ballot.call.round for ballot in answers), default=1)
    # A retry or a later round adds the council's own words to the conversation.
    first = [ballot for ballot in answers if ballot.call.round == ballot.call.attempt == 1]
    read = [ballot.usage.input_tokens - ballot.extra_input_tokens for ballot in first]
    written = [ballot.usage.output_tokens for ballot in answers if ballot.call.round == last_round]
    is_alone = len(plan.agents) == 1
    prompt = await _middle(read, body, is_alone=is_alone)
    reply = await _middle(written, {"messages": [outcome.value.message()]}, is_alone=is_alone)
    return {"prompt_tokens": prompt, "completion_tokens": reply, "total_tokens": prompt + reply}


async def _middle(reported: Sequence[int], body: Mapping[str, Any], *, is_alone: bool) -> int:
    """The median, which one wild count cannot move past the others. Our estimate of `body` breaks a tie."""
    counts = [count for count in reported if count > 0]
    if len(counts) == 1 and not is_alone:
        counts = []  # There is nothing to check it against.
    if len(counts) % 2 == 0:
        counts.append(await estimate(body))
    return sorted(counts)[len(counts) // 2]


async def estimate(body: Mapping[str, Any]) -> int:
    """The tokens in a chat-completions request, with no tokeniser. benchmarks/token_bounds.py measures this."""
    messages: list[Message] = body["messages"]
    text = "\n".join(_texts(body))
    of_text = likely_tokens(text) if len(text) < _QUICK_CHARS else await compute(likely_tokens, text)
    media = [part for message in messages for part in parts_of(message) if is_media(part)]
    return of_text + len(media) * _MEDIA_TOKENS + len(messages) * _TEMPLATE_TOKENS


def _texts(body: Mapping[str, Any]) -> Iterator[str]:
    structures = [body.get("tools"), body.get("response_format")]
    for message in body["messages"]:
        yield from (part for part in parts_of(message) if isinstance(part, str))
        structures.append(message.get("tool_calls"))
    yield from (json.dumps(structure, ensure_ascii=False) for structure in structures if structure)
