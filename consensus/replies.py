"""What an agent reports or raises, as data. Nothing here trusts it to be what its type says."""

import math
import re

from consensus.agent import AgentError
from consensus.answers.canonical import storable
from consensus.machine.budget import Usage
from consensus.machine.events import Call, Failed
from consensus.machine.verdict import REFUSAL

MAX_DETAIL_CHARS = 500

_BEARER = r"bearer\s+"
_QUOTE = r"""\\*["']?"""  # It may be escaped, or missing.
_NAME = rf"(?:api[-_ ]?key|token|secret){_QUOTE}\s*[=:]\s*{_QUOTE}"
_IN_A_QUERY = r"[?&]key="
# Bearer abcd1234, or "api_key": "abcd1234, or ?key=abcd1234
_ANNOUNCED_KEY = rf"(?i:{_BEARER}|{_NAME}|{_IN_A_QUERY})[\w.~+/\\%-]{{8,}}"
# sk-abcd1234, or sk-ab****34 as a provider masks it
_PROVIDERS_KEY = r"\b(?:sk-|gsk_|hf_|xai-|AIza)[\w*+/\\%-]{8,}"
# The user:password of https://user:password@host
_LOGIN_IN_A_URL = r"(?<=://)[^/\s@]{1,200}(?=@)"
_CREDENTIAL = re.compile(f"{_ANNOUNCED_KEY}|{_PROVIDERS_KEY}|{_LOGIN_IN_A_URL}")


def redacted(said: object) -> str:
    """An error message without whatever looks like a credential."""
    try:
        text = str.__str__(str(said))  # Plain text, even from a subclass of `str`.
    except BaseException:
        return "(its message could not be shown)"
    # It is cut to size only afterwards, since the start of a credential would not be recognised.
    cleaned = _CREDENTIAL.sub("[redacted]", text[: 4 * MAX_DETAIL_CHARS])
    return storable(cleaned[:MAX_DETAIL_CHARS])


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {redacted(error)}".removesuffix(": ")[:MAX_DETAIL_CHARS]


def failure(call: Call, error: BaseException, *, has_veto: bool = False) -> Failed:
    """The event for whatever an agent or a job raised. This never raises."""
    try:
        if isinstance(error, AgentError):
            kind = redacted(error.kind) or "error"
            detail = redacted(error.detail)
            if has_veto and kind == "cut_off":  # What was lost may have been a refusal.
                kind = REFUSAL
                detail = f"its reply was cut off, and so may be a refusal: {detail}"
            return Failed(call, kind, detail, usage_of(error.usage), bool(error.permanent), bool(error.billed))
    except Exception:  # A subclass that never set its fields.
        pass
    return Failed(call, "error", described(error))


def usage_of(source: object) -> Usage:
    return Usage(
        input_tokens=math.ceil(_amount(source, "input_tokens")),
        output_tokens=math.ceil(_amount(source, "output_tokens")),
        dollars=_amount(source, "dollars"),
    )


def extra_input_of(reply: object) -> int:
    return math.ceil(_amount(reply, "extra_input_tokens"))


def _amount(source: object, name: str) -> float:
    """Any kind of number counts. A negative or absurd one is not reported, so that a seat cannot refill the budget."""
    try:
        amount = float(getattr(source, name))
    except Exception:
        return 0.0
    return amount if 0 <= amount < 1e12 else 0.0
