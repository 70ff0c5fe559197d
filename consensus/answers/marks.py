"""The ways in which a judge marks its verdict or its score, beyond those in which any seat states an answer."""

import re
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from consensus.answers.canonical import Unreadable, number_key
from consensus.answers.numbers import OUT_OF

_SCORE_FIELD = re.compile(r"(?:(?:final|overall|total)[ _]?)?(?:score|rating|grade)", re.I)
_ANSWER_FIELD = re.compile(r"(?:final[ _])?answer", re.I)
_TOP_FIELD = re.compile(r"max(?:imum)?(?:[ _]?(?:score|rating|grade))?|out[ _]?of", re.I)


class Marks(NamedTuple):
    """A match of `pattern` holds its value in the group `said`, or else the value follows it.

    It has the group `label` if it cannot be passing talk.
    """

    pattern: re.Pattern[str]
    judging: re.Pattern[str] | None = None  # Words which show that the reply judges somebody else's answer.


# A number in double brackets that trails some words, or that is a link, cites a source.
_NO_CITATION = r"(?!(?:(?<=[\w.!?)\]])|(?<=[\w.!?)\]] ))\[\[\d+\]\]|\[\[\d+\]\]\()"
_BRACKETS = rf"{_NO_CITATION}\[\[[^\[\]\n]{{1,40}}\]\](?:{OUT_OF}[\d.]{{1,10}}\)?)?"  # MT-Bench's
_TAGGED = r"(?<=<score>)[^<]{1,40}(?=</score>)"
_RESULT = r"\[RESULT\]:?"  # Prometheus's
_SCORE = r"(?<!confidence )\b(?:(?:final|overall|total) )?(?:score|rating|grade)\b"
_GIVING = (
    r"\bI(?:['’]d|['’]ll| would| will)? (?:give|rate|score|grade|award|assign) (?:[a-z'’]{1,15} ){0,6}(?=\W{0,4}\d)"
)
_JUDGING = re.compile(
    r"\b(?:assistant|student|candidate|response|submission|wrong|incorrect|scor(?:e|es|ed)|rating|grade|out of"
    r"|rate (?:it|th)|(?:deserves|gets|earns|merits) (?:an? |only )?\d)|\d ?/ ?\d|\[\[|\[RESULT\]",
    re.I,
)

VERDICT_MARKS = Marks(re.compile(rf"(?=\[)(?:(?P<said>{_BRACKETS})|(?P<label>{_RESULT}))"))


@lru_cache(maxsize=64)
def score_marks(top: Decimal) -> Marks:
    """For a scale that ends at `top`."""
    written = rf"{re.escape(number_key(top))}(?![.,]?\d)"
    scale = rf" ?\([^()\n]{{0,20}}(?<![\d.]){written}\)"  # "Score (1-5):"
    label = rf"{_RESULT}|{_SCORE}(?:{scale})?[*_ ]{{0,4}}[:=：]|^[#* ]{{0,6}}{_SCORE}[* ]{{0,4}}(?=\r?\n)"
    in_passing = rf"{_SCORE} (?:is|would be)\b|{_GIVING}|(?<![\w.,/-])(?=\d{{1,9}}(?:\.\d{{1,9}})?{OUT_OF}{written})"
    first_character = r"(?=[\[#*\dfotsrgi])"  # It lets the search skip ahead.
    pattern = rf"{first_character}(?:(?P<said>{_BRACKETS}|{_TAGGED})|(?P<label>{label})|{in_passing})"
    return Marks(re.compile(pattern, re.I | re.M), _JUDGING)


def score_in(data: Mapping[str, Any], top: Decimal) -> Mapping[str, Any]:
    """`data`, with its score as its answer."""
    if data.keys() == {"reason", "answer"}:
        return data
    scores = [item for name, item in data.items() if _SCORE_FIELD.fullmatch(str(name))]
    if not scores:
        return data
    answers = [item for name, item in data.items() if _ANSWER_FIELD.fullmatch(str(name))]
    if any(item != scores[0] for item in scores + answers):
        raise Unreadable('the JSON gives more than one score; give it once, as "answer"')
    if any(_TOP_FIELD.fullmatch(str(name)) and item != top for name, item in data.items()):
        raise Unreadable(f"the score is on another scale; the top is {number_key(top)}")
    return data if answers else {**data, "answer": scores[0]}
