"""Whether a reply came to its own end. Providers spell the reason for a stop in many ways, from a few stems."""

import re
from collections.abc import Iterable

from consensus.agent import AgentError

_FILTERED = r"filter|refus|safety|guardrail|recitation|block|prohibit|spii|armor|sensitive|moderat|toxic|censor|policy"
_BROKEN = r"error|fail|abort|cancel|interrupt|time|malformed|insufficient|unload|pause|progress|queued|repetition"
_BROKEN_AT_GOOGLE = r"\A(?:(?:image_)?other|language|unexpected_tool_call|too_many_tool_calls)\Z"
_CAPPED = r"length|max|limit|context|truncat|out_of_tokens|incomplete|continuation"
# The first that fits holds, since a filtered reply is also "incomplete".
_KINDS = {
    "refusal": re.compile(_FILTERED, re.I),
    "bad_response": re.compile(f"{_BROKEN}|{_BROKEN_AT_GOOGLE}", re.I),
    "cut_off": re.compile(_CAPPED, re.I),
}
_DETAILS = {
    "refusal": "the model declined, or a content filter stopped it",
    "bad_response": "the server stopped before the reply was finished",
    "cut_off": "the reply hit its token cap; it must be shorter, or the cap higher",
}
_REASON_CHARS = 100
_TIGHT_CAP = 16  # Below this, a cap is often chosen to fit the reply exactly.


def ending_fault(
    reasons: Iterable[object], *, text: str = "", written: int = 0, cap: object = None
) -> AgentError | None:
    """`reasons` is all that the response says of why it stopped. `None` means that the reply is whole."""
    given = [reason[:_REASON_CHARS] for reason in reasons if isinstance(reason, str)]
    for kind, stems in _KINDS.items():
        if any(map(stems.search, given)):
            return AgentError(kind, _DETAILS[kind])
    # Ollama's Responses API calls every reply "completed", so the count has to tell.
    if written != cap or (written < _TIGHT_CAP and given and "completed" not in given):
        return None
    is_one_object = text.lstrip().startswith("{") and text.rstrip().endswith("}")
    return None if is_one_object else AgentError("cut_off", _DETAILS["cut_off"])
