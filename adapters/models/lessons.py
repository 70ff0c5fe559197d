"""Changes to a request that only a server's complaint can call for, since no option is to blame."""

import re
from collections.abc import Callable
from typing import NamedTuple

from consensus.adapters.models import history
from consensus.adapters.models.history import Body

TOKEN_FIELDS = ("max_tokens", "max_completion_tokens")
_MOST_EXTRA_FIELDS = 50


def without_seed(body: Body) -> Body:
    if "seed" not in body:
        return body
    rest = {name: value for name, value in body.items() if name != "seed"}
    return rest | {"messages": history.with_sample_number(body["messages"], body["seed"])}


def _with_other_token_field(body: Body) -> Body:
    other = dict(zip(TOKEN_FIELDS, reversed(TOKEN_FIELDS), strict=True))
    return {other.get(name, name): value for name, value in body.items()}


def _without_reasoning_for_tools(body: Body) -> Body:
    return {**body, "reasoning_effort": "none"} if body.get("tools") else body


class Lesson(NamedTuple):
    """A change, and the complaint that calls for it. `{extra}` stands for the history's unusual fields."""

    change: Callable[[Body], Body]
    complaint: str

    def is_called_for(self, sent: Body, complaint: str) -> bool:
        fields = sorted(history.extra_fields(sent))[:_MOST_EXTRA_FIELDS]
        extra = "|".join(map(re.escape, fields)) or "(?!)"
        if not re.search(self.complaint.replace("{extra}", extra), complaint, re.I | re.S):
            return False
        return self.change(sent) != sent


_UNKNOWN = r"(?=.*(?:unsupported|not supported|unrecogni[sz]ed|unknown|not permitted|not allowed|unexpected|extra))"
# "max_tokens above 8192 is not supported". A server may ignore the other name, and there would then be no cap at all.
_NOT_OF_A_SIZE = r"(?!.*\b(?:above|over|greater|larger|more than|exceed\w*|too|at most|maximum|range|value)\b)"
NO_SEED = Lesson(without_seed, r"\bseed\b")
# They are applied in this order. They come from providers' guides and source, and from public bug reports:
# Gemini 3 wants signatures, and DeepSeek its reasoning back. Mistral wants no extra field, ids of nine characters and
# alternating roles. Qwen 3.5's template wants one system message, and Bedrock gateways the tools of past calls.
# gpt-5.6 takes no reasoning beside tools on chat completions.
LESSONS = (
    NO_SEED,
    Lesson(_with_other_token_field, rf"\A{_UNKNOWN}{_NOT_OF_A_SIZE}.*max_(?:completion_)?tokens"),
    Lesson(history.without_extra_fields, r"\A(?!.*(?:missing|passed back)).*\b(?:{extra})\b"),
    Lesson(history.with_signatures, r"thought.?signature"),
    Lesson(history.with_reasoning, r"\A(?=.*(?:missing|passed back|required|needs|must)).*reasoning_content"),
    Lesson(history.with_short_ids, r"call.?id|tool_use\.id|tool_calls\W+\d+\W+id\b"),
    Lesson(history.with_one_system_message, r"system (?:message|prompt|role)|role.{0,3}system|\bdeveloper\b"),
    Lesson(history.with_alternating_roles, r"alternat|(?:after|follow).{0,12}\btool\b"),
    Lesson(history.with_tools_named, r"toolconfig|without .?tools|\btools\b.{0,30}(?:required|must be (?:def|spec))"),
    Lesson(_without_reasoning_for_tools, r"\A(?=.*\btools\b).*reasoning_effort"),
)
