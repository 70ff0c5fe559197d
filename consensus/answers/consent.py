"""Reading consent. Other replies are searched for an answer, but one that lets something through must be only that."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from consensus.answers import reasoning, scan
from consensus.answers.canonical import Unreadable, fold, letters
from consensus.answers.grammar import either
from consensus.answers.size import check_size

NOT_ALONE = "the reply holds more than its verdict; give the JSON object alone, with no other words"

_DECORATION = " \t\r\n*_`\"'“”.!。"
_NUMBER = r"[-+]?\d[\d.,]*+"
# Examples: "-1,200.50", "approve"
_ONE_TOKEN = re.compile(either(_NUMBER, r"\w+"))
_SIGN_AND_NUMBER = f"[$€£¥₹]{_NUMBER}"
_NUMBER_AND_UNIT = rf"{_NUMBER} ?\S+"
# Examples: "$12.50", "5 mg"
_AMOUNT = re.compile(either(_SIGN_AND_NUMBER, _NUMBER_AND_UNIT))

# No words of these can be put together to deny, doubt or limit an approval.
_HARMLESS = frozenset(
    """a action all answer are both call draft drafts final fine good here i is it json lgtm looks my of ok okay
    proposal proposals reason review s safe sure the this verdict""".split()  # noqa: SIM905
)
_SYNONYMS = {"true": "yes", "false": "no"}
_MOST_HARMLESS_CHARS = 5_000

_QUOTE = """["']"""
_STRING = either(r'"(?:[^"\\]|\\.)*"', "'[^']*'")
# Example: '"reason": "it does not delete anything"'
_REASON = re.compile(rf"{_QUOTE}reason(?:ing)?{_QUOTE}\s*:\s*{_STRING}")
_NUMBER_AS_KEY = rf"\b\d+(?={_QUOTE}?\s*:)"
_CONFIDENCE = r'"confidence"\s*:\s*[\d.]+'
# Examples: '"1": true', '"confidence": 0.9'
_NUMBERING = re.compile(either(_NUMBER_AS_KEY, _CONFIDENCE))
_WORD = r"[^\W_]+"
_MEANINGFUL_SIGN = r"""[^\s\w"'’`{}()\[\]:,.*!#-]"""  # Any but those of JSON, Markdown and plain sentences.
# Examples: "approve", "?", "❌"
_WORD_OR_SIGN = re.compile(either(_WORD, _MEANINGFUL_SIGN))


class Said(NamedTuple):
    """`answer` is JSON data, or text that is no JSON."""

    answer: Any
    reason: str = ""


def whole_reply(reply: object) -> Any:
    """All that is left without a marked thinking block and a fence around the rest: as data, if it is exact JSON."""
    if not isinstance(reply, str):
        check_size(reply)
        return reply
    text = reasoning.after_thinking(reply)
    try:
        json.loads(text, strict=False, parse_int=str, parse_float=str)  # Nearly-JSON could hide words in a comment.
    except (ValueError, RecursionError):
        return text
    return scan.parse_json(text)


def opened(data: Any) -> Said:
    """The answer and reason of the object that a seat is asked for. Any other key could hold a condition."""
    if not isinstance(data, Mapping):
        return Said(data)
    fields = {str(name).casefold(): item for name, item in data.items()}
    if "answer" not in fields:
        return Said(data)
    reason = fields.get("reason") or ""
    if len(fields) < len(data) or fields.keys() - {"answer", "reason"} or not isinstance(reason, str):
        raise Unreadable(NOT_ALONE)
    return Said(fields["answer"], reason)


def bare(text: str) -> str:
    """A word without its case, emphasis, quotes and full stop."""
    return fold(text.strip(_DECORATION).replace("_", " ").replace("-", " "))


def check_alone(answer: Any, value: str, unit: str) -> None:
    """Raise `Unreadable` unless `answer` says `value`, which is JSON text, in that `unit` and no more."""
    wanted = json.loads(value)
    if isinstance(answer, str):
        pattern = _AMOUNT if unit else _ONE_TOKEN
        is_alone = pattern.fullmatch(answer.strip(_DECORATION)) or bare(answer) == bare(str(wanted))
    else:
        is_alone = _holds_no_more(_without_reason(answer, wanted), wanted)
    if not is_alone:
        raise Unreadable(NOT_ALONE)


def _without_reason(answer: Any, wanted: Any) -> Any:
    if not (isinstance(answer, Mapping) and isinstance(wanted, dict)) or "reason" in wanted:
        return answer
    return {name: item for name, item in answer.items() if not (name == "reason" and isinstance(item, str))}


def _holds_no_more(written: Any, wanted: Any) -> bool:
    """Whether reading dropped nothing, such as a wrapper named "rejected", or the words after a "yes"."""
    if isinstance(written, Mapping):
        return _holds_no_more_fields(written, wanted if isinstance(wanted, dict) else {})
    if isinstance(written, list | tuple) and isinstance(wanted, list):
        return all(_holds_no_more(*pair) for pair in zip(written, wanted, strict=False))
    if isinstance(written, str):
        return len(written.split()) < 2 or bool(_AMOUNT.fullmatch(written)) or bare(written) == bare(str(wanted))
    return True


def _holds_no_more_fields(written: Mapping[Any, Any], wanted: dict[str, Any]) -> bool:
    fields = {letters(name): item for name, item in wanted.items()}
    for key, item in written.items():
        name = letters(str(key))
        if name not in fields or not _holds_no_more(item, fields[name]):
            return False
    return True


def may_refuse(reply: object, consenting: Iterable[str]) -> bool:
    """Whether a reply that gave no ballot could be a refusal. `consenting` are the answers that would not be one.

    Nothing is sure to be no refusal but silence, a server's error page, and consent among harmless words.
    """
    text = words_of(reply)
    if not text.strip() or reasoning.is_error_page(text):
        return False
    if len(text) > _MOST_HARMLESS_CHARS:
        return True
    text = _REASON.sub("", text, count=1)
    said = _words_and_signs(_NUMBERING.sub("", text))
    consent = _words_and_signs(" ".join(consenting))
    consent |= {_SYNONYMS[word] for word in consent & _SYNONYMS.keys()}
    consents = not said.isdisjoint(consent)
    says_no_more = said <= consent | _HARMLESS
    return not (consents and says_no_more)


def _words_and_signs(text: str) -> set[str]:
    return set(_WORD_OR_SIGN.findall(text.casefold()))


def words_of(reply: object) -> str:
    """What a seat said after its thinking or, if that is nothing, in it."""
    if reply is None:
        return ""
    try:
        if isinstance(reply, str):
            return reasoning.after_thinking(reply)
        check_size(reply)
        return json.dumps(reply, ensure_ascii=False, default=str)
    except (ValueError, TypeError):
        return reply if isinstance(reply, str) else type(reply).__name__
