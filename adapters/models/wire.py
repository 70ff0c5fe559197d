"""The chat-completions wire format, as servers really speak it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from consensus.adapters.models.plain_patterns import with_plain_patterns
from consensus.adapters.models.prices import Tier, Tokens
from consensus.adapters.models.strict import StrictForm, strict_form
from consensus.agent import AgentError, Message
from consensus.answers import reasoning
from consensus.answers.size import has_too_many_values
from consensus.answers.windows import matches

MAX_BODY_VALUES = 100_000

_SAMPLE_NUMBER = r"(?:\n\n\(Sample \d+\.\))?"
_FORMAT_PARAGRAPH = re.compile(rf"(?:\A|\n\n)Reply with one JSON object[^\n]*(?={_SAMPLE_NUMBER}\Z)")


def parse_body(content: bytes, where: str) -> dict[str, Any]:
    if has_too_many_values(content, MAX_BODY_VALUES):
        raise AgentError("bad_response", f"{where} answered with over {MAX_BODY_VALUES:,} JSON values.")
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = None
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        raise AgentError("bad_response", f"{where} did not answer with JSON. Check that the base URL is its API's.")
    return body


def without_key(text: str, key: str) -> str:
    """`text` without `key`, also where JSON or a URL has escaped some of its letters."""
    if "\\" not in text and "%" not in text:
        return text.replace(key, "[redacted]")
    spellings = (rf"(?:{re.escape(c)}|\\{{1,8}}+(?:{re.escape(c)}|(?i:u{ord(c):04x}))|(?i:%{ord(c):02x}))" for c in key)
    kept, start = [], 0
    for found in matches(re.compile("".join(spellings)), text, 13 * len(key)):
        kept.append(text[start : found.start()])
        start = found.end()
    return "[redacted]".join([*kept, text[start:]])


def first_choice(body: Mapping[str, Any]) -> Mapping[str, Any]:
    choices = body.get("choices")
    return choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}


def _count(usage: object, *path: str) -> int:
    for name in path:
        usage = usage.get(name) if isinstance(usage, dict) else 0
    return usage if isinstance(usage, int) and 0 < usage < 10**9 else 0


def token_counts(body: Mapping[str, Any]) -> Tokens:
    usage = body.get("usage")
    sent, written = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    total = _count(usage, "total_tokens")
    cached = _count(usage, "prompt_tokens_details", "cached_tokens") or _count(usage, "prompt_cache_hit_tokens")
    cached = cached or _count(usage, "cache_read_input_tokens") or _count(body, "timings", "cache_n")
    stored = _count(usage, "prompt_tokens_details", "cache_write_tokens") or _count(
        usage, "cache_creation_input_tokens"
    )
    is_apart = cached + stored > sent or total == sent + cached + stored + written
    if is_apart:
        sent += cached + stored
    if sent:  # Gemini and xAI count thinking only in the total.
        written = max(written, total - sent)
    for_an_hour = min(stored, _count(usage, "cache_creation", "ephemeral_1h_input_tokens"))
    return Tokens(sent, written, cached, stored, for_an_hour, Tier.named_in(body, usage))


def is_mostly_thinking(body: Mapping[str, Any]) -> bool:
    """Of a reply that was cut off."""
    message, usage = first_choice(body)["message"], body.get("usage")
    text, written = content_text(message), token_counts(body).written
    unlisted = written - _count(usage, "completion_tokens")
    if 2 * max(unlisted, _count(usage, "completion_tokens_details", "reasoning_tokens")) > written:
        return True
    return reasoning.is_unfinished(text) or not (text or message.get("tool_calls"))


def without_format(messages: list[Message]) -> list[Message]:
    """For a model whose reply is sure to fit, and which answers worse for having read about the format."""
    last = messages[-1]
    if isinstance(content := last.get("content"), str):
        return [*messages[:-1], {**last, "content": _FORMAT_PARAGRAPH.sub("", content)}]
    return messages


def content_text(message: Mapping[str, Any]) -> str:
    """The reply proper. Reasoning, whether in a field of its own or a part, is left out."""
    content = message.get("content")
    if isinstance(content, list):
        parts = [part for part in content if isinstance(part, dict) and part.get("type") in ("text", "output_text")]
        return "".join(str(part.get("text") or "") for part in parts)
    return content if isinstance(content, str) else ""


def schema_format(schema: Mapping[str, Any], form: StrictForm | None = None) -> dict[str, Any]:
    """A `response_format`, strict if `schema` has such a `form`. Many servers enforce one that is not strict, too."""
    form = form or strict_form(schema)
    sent = form.schema if form else with_plain_patterns(schema)
    return {"type": "json_schema", "json_schema": {"name": "ballot", "strict": form is not None, "schema": sent}}
