"""What a server's error means for a seat."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time
from typing import Any

from consensus.agent import AgentError

_NO_CREDIT = ("no_credit", "Add credit to the account, or raise its spending limit.")
_WRONG_KEY = ("auth", "Check the seat's API key: api_key= in Python, api_key_env in a config file, or --api-key-env.")
_PERMANENT = {
    401: _WRONG_KEY,
    402: _NO_CREDIT,
    403: _WRONG_KEY,
    404: ("not_found", "Check the model's name, and that the base URL ends as the server expects, usually in /v1."),
}
# Codes of a 400 that is about one sample, and not about the request. The first two are Groq's, the rest Azure's.
_OF_ONE_SAMPLE = {
    "tool_use_failed": ("unreadable", "the tool call was malformed; make it again, with arguments that fit"),
    "json_validate_failed": ("unreadable", "the JSON did not fit its schema"),
    "content_filter": ("refusal", "a content filter stopped it"),
    "content_policy_violation": ("refusal", "a content filter stopped it"),
}
# A 403 may be about one input. OpenRouter's then has one of these in its metadata.
_MARKS_OF_MODERATION = frozenset({"flagged_input", "reasons", "patterns"})
_FLAGGED = re.compile(r"(?:input|prompt|content|message) (?:was|is) flagged|moderation|content.policy|guardrail", re.I)
# OpenAI's 400 where a model is still thinking at the cap. Unlike other refusals, it is billed.
_OUT_OF_TOKENS = re.compile(r"could not finish the message|higher max_(?:\w+_)?tokens", re.I)
_CONTEXT = r"context[ _](?:length|window|size|limit)|maximum (?:model|prompt) length"
_TOO_MUCH = r"exceed|maximum|too (?:long|large)|longer than|greater than|is only"
_LONG_PROMPT = r"(?:prompt|input) (?:is )?too long|input token(?:s| count).{0,30}exceed|too many (?:input )?tokens"
# "This model's maximum context length is 8192", "context_length_exceeded", "prompt is too long: 210000 tokens"
_OVERFLOW = re.compile(rf"\A(?=.*(?:{_CONTEXT}))(?=.*(?:{_TOO_MUCH}))|{_LONG_PROMPT}|reduce the length of", re.I | re.S)
_READ_CHARS = 10_000
_RETRY_DELAY = re.compile(r"""retryDelay['"]: ['"](\d{1,9}(?:\.\d{1,9})?)s""")  # Gemini's, among its details.
_NEVER_CONNECTED = {"ConnectError", "ClientConnectorError", "EndpointConnectionError"}


class ErrorResponse(Exception):
    """A status of 300 or more, or an error sent as 200. `body` is what came with it, as JSON data or text."""

    def __init__(self, status: int, headers: Mapping[str, str], body: object) -> None:
        self.status, self.error, self.pause = status, _with_relayed(error_of(body)), retry_after(headers)
        code = self.error.get("code")
        if status == 200 and isinstance(code, int):
            self.status = code
        if self.status == 404 and "tool_choice" in str(self.error.get("message")):
            self.status = 400  # OpenRouter has the model, but no endpoint that takes this value.
        if self.pause is None and (delay := _RETRY_DELAY.search(str(self.error.get("details"))[:_READ_CHARS])):
            self.pause = float(delay[1])


class Unsent(ErrorResponse):
    """A library refused the request on the server's behalf."""

    def __init__(self, problem: str) -> None:
        super().__init__(400, {}, problem)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The pause that a response asks for, in seconds."""
    for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if 0 <= (seconds := float(headers[name]) / unit) < 1e9:
                return seconds
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time())
    return None


def error_of(body: object) -> Mapping[str, Any]:
    """The error object in a body, which may be wrapped, bare, in a list, or only text."""
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, Mapping):
        body = body.get("error") or body
    return body if isinstance(body, Mapping) else {"message": str(body or "")}


def _with_relayed(error: Mapping[str, Any]) -> Mapping[str, Any]:
    """OpenRouter says only "Provider returned error", and puts the provider's own answer in its metadata."""
    raw = _metadata(error).get("raw")
    if not raw:
        return error
    if isinstance(raw, str):
        with suppress(ValueError, RecursionError):
            raw = json.loads(raw)
    relayed = error_of(raw)
    return {**error, "message": f"{error.get('message')}: {relayed.get('message') or raw}"}


def _metadata(error: Mapping[str, Any]) -> Mapping[str, Any]:
    metadata = error.get("metadata")
    return metadata if isinstance(metadata, Mapping) else {}


def server_fault(status: int, error: Mapping[str, Any], where: str) -> AgentError:
    said = " ".join(str(error.get("message") or error.get("detail") or "").split())
    said = "" if said.startswith("<") else said[:200].removesuffix(".")
    problem = f"{where} answered {status}" + (f": {said}." if said else ".")
    if sample := _OF_ONE_SAMPLE.get(str(error.get("code"))):
        return AgentError(*sample)
    if fault := _fault_of_the_question(status, error, problem):
        return fault
    out_of_quota = "insufficient_quota" in (error.get("code"), error.get("type")) or "credit balance is too" in said
    if found := _NO_CREDIT if out_of_quota else _PERMANENT.get(status):
        return AgentError(found[0], f"{problem} {found[1]}", permanent=True, billed=False)
    if 300 <= status < 400:
        cure = "A seat follows no redirect to another server. If you trust that one, give it as the base URL."
        return AgentError("not_found", f"{problem} {cure}", permanent=True, billed=False)
    if status == 429 and "request too large" not in said.lower():  # That one would be refused however long it waits.
        return AgentError("rate_limit", f"{problem} Allow a longer deadline, or raise the rate limit.", billed=False)
    if 400 <= status < 500 and status not in (408, 409):
        return AgentError("bad_request", f"{problem} Check the seat's settings.", permanent=True, billed=False)
    return AgentError("server_error", f"{problem} Check the server, or try again later.")


def _fault_of_the_question(status: int, error: Mapping[str, Any], problem: str) -> AgentError | None:
    """The seat is sound, and may answer the next one."""
    metadata = _metadata(error)
    told = (error.get("code"), error.get("type"), metadata.get("error_type"), error.get("message"), error.get("detail"))
    said = " ".join(map(str, filter(None, told)))[:_READ_CHARS]
    if status == 403 and (_MARKS_OF_MODERATION & metadata.keys() or _FLAGGED.search(said)):
        return AgentError("refusal", f"{problem} Its filter stopped this question.", permanent=True, billed=False)
    if status not in (200, 400, 413, 422):
        return None
    if _OUT_OF_TOKENS.search(said):
        return AgentError("cut_off", "the reply hit its token cap; it must be shorter, or the cap higher")
    if _OVERFLOW.search(said):
        cure = "The prompt and the token cap must fit its context. Ask less, or lower max_tokens."
        return AgentError("context_overflow", f"{problem} {cure}", permanent=True, billed=False)
    return None


def unreachable(error: BaseException, where: str) -> AgentError:
    """A request that never found a connection cannot have been billed."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and len(causes) < 10:
        causes.append(cause)
    is_unsent = any(kind.__name__ in _NEVER_CONNECTED for cause in causes for kind in type(cause).__mro__)
    name = "ConnectError" if is_unsent else type(causes[-1]).__name__
    detail = f"{where} cannot be reached ({name}). Start the server, or correct the base URL."
    return AgentError("connection", detail, billed=not is_unsent)


def too_long_a_pause(seconds: float) -> AgentError:
    detail = f"the server asks for a pause of {seconds:.0f} s. Try again after that."
    return AgentError("rate_limit", detail, permanent=True, billed=False)


def unsupported(part: Mapping[str, Any]) -> AgentError:
    detail = f"This seat takes text, images and PDFs, but the question has a part of type {part.get('type')!r}."
    return AgentError("unsupported", detail, permanent=True, billed=False)
