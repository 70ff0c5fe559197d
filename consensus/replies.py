"""What an agent reports or raises, as data. Nothing here trusts it to be what its type says."""

import math
import re

from consensus.agent import AgentError
from consensus.answers.canonical import storable
from consensus.machine.budget import Usage
from consensus.machine.events import Call, Failed
from consensus.machine.verdict import REFUSAL

MAX_DETAIL_CHARS = 500

_CREDENTIAL = re.compile(
    r"(?i:bearer\s+|(?:api[-_ ]?key|token|secret)\\*[\"']?\s*[=:]\s*\\*[\"']?|[?&]key=)[\w.~+/\\%-]{8,}"
    r"|\b(?:sk-|gsk_|hf_|xai-|AIza)[\w*+/\\%-]{8,}|(?<=://)[^/\s@]{1,200}(?=@)"
)


def redacted(said: object) -> str:
    """An error message without whatever looks like a credential."""
    try:
        text = str.__str__(str(said))
    except BaseException:
        return "(its message could not be shown)"
    return storable(_CREDENTIAL.sub("[redacted]", text[: 4 * MAX_DETAIL_CHARS])[:MAX_DETAIL_CHARS])


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {redacted(error)}".removesuffix(": ")[:MAX_DETAIL_CHARS]


def failure(call: Call, error: BaseException, *, has_veto: bool = False) -> Failed:
    """The event for whatever an agent or a job raised. This never raises."""
    try:
        if isinstance(error, AgentError):
            kind, detail = redacted(error.kind) or "error", redacted(error.detail)
            if has_veto and kind == "cut_off":  # What was lost may have been a refusal.
                kind, detail = REFUSAL, f"its reply was cut off, and so may be a refusal: {detail}"
            return Failed(call, kind, detail, usage_of(error.usage), bool(error.permanent), bool(error.billed))
    except Exception:  # A subclass that never set its fields.
        pass
    return Failed(call, "error", described(error))


def usage_of(source: object) -> Usage:
    input_tokens, output_tokens, dollars = (
        _amount(source, name) for name in ("input_tokens", "output_tokens", "dollars")
    )
    return Usage(input_tokens=math.ceil(input_tokens), output_tokens=math.ceil(output_tokens), dollars=dollars)


def _amount(source: object, name: str) -> float:
    """Any kind of number counts. A negative or absurd one is not reported, so that a seat cannot refill the budget."""
    try:
        amount = float(getattr(source, name))
    except Exception:
        return 0.0
    return amount if 0 <= amount < 1e12 else 0.0
