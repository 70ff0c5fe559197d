"""The chat-completions wire format, as servers really speak it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from consensus.adapters.models.prices import Tokens
from consensus.agent import AgentError, Message
from consensus.answers import reasoning
from consensus.answers.size import has_too_many_values
from consensus.answers.windows import matches

MAX_BODY_VALUES = 100_000

# OpenAI refuses a strict schema that has one of these, or a format other than those below.
_LENIENT_ONLY = frozenset(
    {"oneOf", "allOf", "not", "if", "prefixItems", "patternProperties", "uniqueItems", "contains", "propertyNames"}
    | {"minProperties", "maxProperties", "dependentRequired", "dependentSchemas", "definitions"}
)
_STRICT_FORMATS = (None, "date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_STRICT_REFERENCE = re.compile(r"#(?:/\$defs/[^/]+)?")
_LOOK_AROUND = re.compile(r"\(\?<?[=!]")
_FORMAT_PARAGRAPH = re.compile(r"(?:\A|\n\n)Reply with one JSON object[^\n]*\Z")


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
    if sent:  # Gemini and xAI count thinking only in the total.
        written = max(written, _count(usage, "total_tokens") - sent)
    cached = _count(usage, "prompt_tokens_details", "cached_tokens") or _count(usage, "prompt_cache_hit_tokens")
    cached = min(cached, sent)
    return Tokens(
        sent, written, cached, min(_count(usage, "prompt_tokens_details", "cache_write_tokens"), sent - cached)
    )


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


class _NotStrict(Exception):
    pass


def schema_format(schema: Mapping[str, Any]) -> dict[str, Any]:
    """A `response_format` that is strict wherever closing the schema's objects loses no answer."""
    try:
        sent, strict = _closed(schema), True
        if sent.get("type") != "object":
            raise _NotStrict
    except _NotStrict:
        sent, strict = dict(schema), False
    return {"type": "json_schema", "json_schema": {"name": "ballot", "strict": strict, "schema": sent}}


def _closed(node: Any) -> dict[str, Any]:
    if not isinstance(node, Mapping) or node.keys() & _LENIENT_ONLY or not node.keys() & {"type", "$ref", "anyOf"}:
        raise _NotStrict
    if node.get("format") not in _STRICT_FORMATS or _LOOK_AROUND.search(node.get("pattern") or ""):
        raise _NotStrict
    if not _STRICT_REFERENCE.fullmatch(node.get("$ref") or "#") or (
        "array" in (node.get("type") or ()) and "items" not in node
    ):
        raise _NotStrict
    closed = {"$ref": node["$ref"]} if "$ref" in node else {k: v for k, v in node.items() if k != "default"}
    for word in ("properties", "$defs"):
        if word in node:
            closed[word] = {name: _closed(part) for name, part in node[word].items()}
    if "items" in node:
        closed["items"] = _closed(node["items"])
    if "anyOf" in node:
        closed["anyOf"] = [_closed(part) for part in node["anyOf"]]
    if "object" in (node.get("type") or ()):
        properties, required = node.get("properties"), node.get("required", ())
        if not properties or node.get("additionalProperties"):
            raise _NotStrict
        if any(name not in required and "default" not in part for name, part in properties.items()):
            raise _NotStrict
        closed |= {"required": list(properties), "additionalProperties": False}
    return closed
