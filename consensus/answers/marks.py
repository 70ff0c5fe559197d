"""The ways in which a judge marks its verdict or its score, beyond those in which any seat states an answer."""

import re
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from consensus.answers.canonical import Unreadable, number_key
from consensus.answers.grammar import APOSTROPHE, HEADING_MARKS, LINE_BREAK, either
from consensus.answers.number_grammar import NO_MORE_DIGITS, OUT_OF

_SCORE_WORD = "(?:score|rating|grade)"
_OVERALL = "(?:final|overall|total)"

# The keys of a judge's JSON.
# Examples: "score", "overall_rating"
_SCORE_FIELD = re.compile(f"(?:{_OVERALL}[ _]?)?{_SCORE_WORD}", re.I)
# Example: "final_answer"
_ANSWER_FIELD = re.compile("(?:final[ _])?answer", re.I)
# Examples: "max_score", "out of"
_TOP_FIELD = re.compile(either(f"max(?:imum)?(?:[ _]?{_SCORE_WORD})?", "out[ _]?of"), re.I)


class Marks(NamedTuple):
    """A match of `pattern` holds its value in the group `said`, or else the value follows it.

    It has the group `label` if it cannot be passing talk.
    """

    pattern: re.Pattern[str]
    judging: re.Pattern[str] | None = None  # Words which show that the reply judges somebody else's answer.


# A number in double brackets that trails some words, or that is a link, cites a source.
_BRACKETED_NUMBER = r"\[\[\d+\]\]"
_AFTER_WORDS = either(r"(?<=[\w.!?)\]])", r"(?<=[\w.!?)\]] )")
_CITATION = either(_AFTER_WORDS + _BRACKETED_NUMBER, rf"{_BRACKETED_NUMBER}\(")
_IN_DOUBLE_BRACKETS = r"\[\[[^\[\]\n]{1,40}\]\]"
_ITS_TOP = rf"{OUT_OF}[\d.]{{1,10}}\)?"
_BRACKETS = f"(?!{_CITATION}){_IN_DOUBLE_BRACKETS}(?:{_ITS_TOP})?"  # MT-Bench's: [[8]]/10
_TAGGED = "(?<=<score>)[^<]{1,40}(?=</score>)"  # <score>4</score>
_RESULT = r"\[RESULT\]:?"  # Prometheus's
_SCORE = rf"(?<!confidence )\b(?:{_OVERALL} )?{_SCORE_WORD}\b"  # Final score
_SCORE_HEADING = f"^{HEADING_MARKS}{_SCORE}[* ]{{0,4}}(?={LINE_BREAK})"  # ## Score
_I_WOULD = rf"\bI(?:{APOSTROPHE}d|{APOSTROPHE}ll| would| will)?"
_FEW_WORDS = "(?:[a-z'’]{1,15} ){0,6}"
_BEFORE_NUMBER = r"(?=\W{0,4}\d)"
_GIVING = f"{_I_WOULD} (?:give|rate|score|grade|award|assign) {_FEW_WORDS}{_BEFORE_NUMBER}"  # I'd give it a 4
_START_OF_NUMBER = r"(?<![\w.,/-])"
_NUMBER = r"\d{1,9}(?:\.\d{1,9})?"

_JUDGING_WORD = either(
    "assistant|student|candidate|response|submission",
    "wrong|incorrect|scor(?:e|es|ed)|rating|grade|out of",
    r"rate (?:it|th)|(?:deserves|gets|earns|merits) (?:an? |only )?\d",
)
_FRACTION = r"\d ?/ ?\d"
# Examples: "The student is right", "It deserves a 4", "4/5", "[[B]]"
_JUDGING = re.compile(either(rf"\b{_JUDGING_WORD}", _FRACTION, r"\[\[", r"\[RESULT\]"), re.I)

# Examples: "[[B]]", "[RESULT] B"
_VERDICT = re.compile(r"(?=\[)" + either(f"(?P<said>{_BRACKETS})", f"(?P<label>{_RESULT})"))
VERDICT_MARKS = Marks(_VERDICT)


@lru_cache(maxsize=64)
def score_marks(top: Decimal) -> Marks:
    """For a scale that ends at `top`."""
    the_top = re.escape(number_key(top)) + NO_MORE_DIGITS
    scale = rf" ?\([^()\n]{{0,20}}(?<![\d.]){the_top}\)"  # (1-5)
    score_label = f"{_SCORE}(?:{scale})?[*_ ]{{0,4}}[:=：]"  # Score (1-5):
    score_is = rf"{_SCORE} (?:is|would be)\b"
    out_of_top = f"{_START_OF_NUMBER}(?={_NUMBER}{OUT_OF}{the_top})"  # 4 out of 5
    mark = either(
        f"(?P<said>{_BRACKETS}|{_TAGGED})",
        f"(?P<label>{_RESULT}|{score_label}|{_SCORE_HEADING})",
        score_is,
        _GIVING,
        out_of_top,
    )
    first_character = r"(?=[\[#*\dfotsrgi])"  # It lets the search skip ahead.
    return Marks(re.compile(first_character + mark, re.I | re.M), _JUDGING)


def score_in(data: Mapping[str, Any], top: Decimal) -> Mapping[str, Any]:
    """`data`, with its score as its answer."""
    if data.keys() == {"reason", "answer"}:
        return data
    scores = _values_under(_SCORE_FIELD, data)
    if not scores:
        return data
    answers = _values_under(_ANSWER_FIELD, data)
    if any(item != scores[0] for item in scores + answers):
        raise Unreadable('the JSON gives more than one score; give it once, as "answer"')
    if any(item != top for item in _values_under(_TOP_FIELD, data)):
        raise Unreadable(f"the score is on another scale; the top is {number_key(top)}")
    return data if answers else {**data, "answer": scores[0]}


def _values_under(key: re.Pattern[str], data: Mapping[str, Any]) -> list[Any]:
    return [item for name, item in data.items() if key.fullmatch(str(name))]
