"""Reading a coordinator's replies."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from consensus.answers import reasoning, scan
from consensus.answers.canonical import Unreadable, storable
from consensus.answers.reader import Reader, Reading

# Far more than is passed on, so that a strategy which was too long can still be told from one that was not.
MAX_STRATEGY_CHARS = 4000
FEWEST_PLAN_WORDS = 2

_UNSPACED = r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{1,3}"  # From Thai to Chinese, a few characters are a word.
_WORD = re.compile(rf"{_UNSPACED}|[^\W_]\S*")


def _fields(reply: object) -> Mapping[Any, Any]:
    """The reply's last JSON object, if it has one."""
    if type(reply) is str:
        objects = [found.data for found in scan.embedded(reasoning.visible(reply)) if isinstance(found.data, dict)]
        return objects[-1] if objects else {}
    return reply if isinstance(reply, Mapping) else {}


def _is_a_plan(strategy: str) -> bool:
    """A name such as "divide_boxes" is none, and nor is a bare answer."""
    return any(map(str.isalpha, strategy)) and len(_WORD.findall(strategy)) >= FEWEST_PLAN_WORDS


class StrategyReader(Reader[str]):
    """A strategy, perhaps with a format, as an object or as plain text. One that is no plan is read as none."""

    is_quick = True

    def __init__(self) -> None:
        self.reply_schema = {
            "type": "object",
            "properties": {"strategy": {"type": "string"}},
            "required": ["strategy"],
            "additionalProperties": False,
        }

    def read(self, reply: object) -> Reading:
        fields = _fields(reply)
        strategy = fields.get("strategy") if fields or type(reply) is not str else reasoning.visible(reply)
        if not isinstance(strategy, str):
            raise Unreadable('the reply needs a "strategy", as text')
        if not _is_a_plan(strategy[:MAX_STRATEGY_CHARS]):
            strategy = ""
        elif isinstance(layout := fields.get("format"), str) and layout.strip():
            strategy += f" Format: {layout}"
        strategy = storable(" ".join(strategy.split())[:MAX_STRATEGY_CHARS])
        return Reading(strategy, self.dump(strategy), "")


class CommitmentReader(Reader[Any]):
    """An answer, with a score for each of `shown` answers. Only training uses scores, so bad ones are just dropped."""

    def __init__(self, answer: Reader[Any], shown: int) -> None:
        self._answer, self._shown, self.is_quick = answer, shown, answer.is_quick
        scores = {"type": "array", "items": {"type": "number"}, "minItems": shown, "maxItems": shown}
        plain = answer.reply_schema
        self.reply_schema = {
            **plain,
            "properties": {**plain["properties"], "scores": scores},
            "required": [*plain["required"], "scores"],
        }

    def read(self, reply: object) -> Reading:
        reading, scores = self._answer.read(reply), _fields(reply).get("scores")
        usable = isinstance(scores, list) and len(scores) == self._shown and all(map(_is_score, scores))
        kept = json.dumps(list(map(float, scores)) if scores and usable else [])
        return reading._replace(value=f'{{"answer": {reading.value}, "scores": {kept}}}')


def _is_score(score: object) -> bool:
    return isinstance(score, int | float | Decimal) and score == score and 0 <= score <= 1
