"""The chat-completions wire format, as servers really speak it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from consensus.agent import AgentError
from consensus.answers.size import has_too_many_values
from consensus.answers.windows import matches

MAX_BODY_VALUES = 100_000

_NO_CREDIT = ("no_credit", "Add credit to the account, or raise its spending limit.")
_WRONG_KEY = ("auth", "Check the seat's API key: api_key= in Python, api_key_env in a config file, or --api-key-env.")
_PERMANENT = {
    401: _WRONG_KEY,
    402: _NO_CREDIT,
    403: _WRONG_KEY,
    404: ("not_found", "Check the model's name, and that the base URL ends as the server expects, usually in /v1."),
}
_LENIENT_ONLY = frozenset({"oneOf", "allOf", "not", "prefixItems", "patternProperties", "uniqueItems"})


def error_of(body: object) -> Mapping[str, Any]:
    """The error object in a body, which may be wrapped, bare, in a list, or only text."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, Mapping) and body.get("error"):
        body = body["error"]
    return body if isinstance(body, Mapping) else {"message": str(body or "")}


def server_fault(status: int, error: Mapping[str, Any], where: str) -> AgentError:
    said = " ".join(str(error.get("message") or error.get("detail") or "").split())
    said = "" if said.startswith("<") else said[:200].removesuffix(".")
    problem = f"{where} answered {status}" + (f": {said}." if said else ".")
    out_of_quota = "insufficient_quota" in (error.get("code"), error.get("type"))
    if found := _NO_CREDIT if out_of_quota else _PERMANENT.get(status):
        return AgentError(found[0], f"{problem} {found[1]}", permanent=True, billed=False)
    if status == 429 and "request too large" not in said.lower():  # That one would be refused however long it waits.
        return AgentError("rate_limit", f"{problem} Allow a longer deadline, or raise the rate limit.", billed=False)
    if 400 <= status < 500 and status not in (408, 409):
        return AgentError("bad_request", f"{problem} Check the seat's settings.", permanent=True, billed=False)
    return AgentError("server_error", f"{problem} Check the server, or try again later.")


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


def token_counts(body: Mapping[str, Any]) -> tuple[int, int]:
    usage = body.get("usage")
    counts = [usage.get(name) if isinstance(usage, dict) else 0 for name in ("prompt_tokens", "completion_tokens")]
    sent, written = (count if isinstance(count, int) and 0 < count < 10**9 else 0 for count in counts)
    return sent, written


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
    except _NotStrict:
        sent, strict = dict(schema), False
    return {"type": "json_schema", "json_schema": {"name": "ballot", "strict": strict, "schema": sent}}


def _closed(node: Any) -> dict[str, Any]:
    if not isinstance(node, Mapping) or node.keys() & _LENIENT_ONLY or not node.keys() & {"type", "$ref", "anyOf"}:
        raise _NotStrict
    closed = {"$ref": node["$ref"]} if "$ref" in node else {k: v for k, v in node.items() if k != "default"}
    for word in ("properties", "$defs", "definitions"):
        if word in node:
            closed[word] = {name: _closed(part) for name, part in node[word].items()}
    if "items" in node:
        closed["items"] = _closed(node["items"])
    if "anyOf" in node:
        closed["anyOf"] = [_closed(part) for part in node["anyOf"]]
    if "object" in node.get("type", ()):
        properties, required = node.get("properties"), node.get("required", ())
        if not properties or node.get("additionalProperties"):
            raise _NotStrict
        if any(name not in required and "default" not in part for name, part in properties.items()):
            raise _NotStrict
        closed |= {"required": list(properties), "additionalProperties": False}
    return closed
