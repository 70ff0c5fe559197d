"""The statements of an answer in a reply, and how much each weighs."""

import re
from collections.abc import Iterator
from enum import Enum, IntEnum
from itertools import islice
from typing import Any, NamedTuple

from consensus.answers import scan
from consensus.answers.canonical import Unreadable
from consensus.answers.grammar import FENCE_LANGUAGE, LINE_BREAK, either
from consensus.answers.marks import Marks
from consensus.answers.phrases import has_words, hedges, plain
from consensus.answers.stance import Stance, stance_after
from consensus.answers.units import unit_named
from consensus.answers.windows import matches

MAX_STATEMENTS = 200  # That differ in their words.
MASK = "\ufffc"  # In masked text, it stands for each character of some JSON.


class Weight(IntEnum):
    PASSING = 1  # "the answer is"
    LABELLED = 2  # "Answer:", a box or a tag
    FINAL = 3  # "final answer", or JSON
    REVISED = 4  # After words such as "no, wait"


class Medium(Enum):
    WORDS = "words"
    JSON = "JSON"
    MARK = "mark"  # A judge's, such as "Score: 4".


class Statement(NamedTuple):
    """`said` is the text that follows the marker, or JSON data, or `None` for JSON that cannot be read."""

    said: Any
    stance: Stance
    weight: Weight
    is_binding: bool  # If true, it cannot be passing talk, so the reply has no ballot unless this is understood.
    overrides: int = 0  # It overrides the earlier statements that weigh less than this.
    medium: Medium = Medium.WORDS

    def may_override(self, earlier: "Statement") -> bool:
        """JSON may be a quotation, and the answer that a judge gives after its score may be the judged question's."""
        if self.medium is earlier.medium:
            return True
        return self.medium is not Medium.JSON and earlier.medium is not Medium.MARK


Placed = tuple[int, Statement]  # With where it starts.

# What opens a statement in words.
#
#   marker   = box / tag / hashes / JSON field / in words / the same in Chinese, Japanese or Korean
#   in words = ["final "] noun [quality] [" to the question"] (colon / end of a heading / verb) [ellipsis]
_TAGS = {
    "<answer>": "</answer>",
    "<final_answer>": "</final_answer>",
    "<|begin_of_box|>": "<|end_of_box|>",  # GLM
}
_BOX = r"(?P<boxed>\\boxed\s*+\{)"
_TAG = f"(?P<tag>{either(*map(re.escape, _TAGS))})"
_HASHES = r"(?P<hashes>^#### (?=[-$]?[\d.,]{1,30}[ \t]*\r?$))"  # GSM8K's
_FIELD = '(?P<field>"(?:final_)?answer" ?:)'

_FINAL = "(?P<final>final[ _])?"
_NOUN = either(
    "answer|verdict",
    "respuesta|resposta|réponse|risposta|antwort|antwoord|ответ",
    "(?:correct|best|closest) (?:option|choice)",
)
_QUALITY = "(?: (?:final|finale|correcta|correcte|correta|corretta))?"
_TO_THE_QUESTION = "(?: to (?:the|this|your) (?:question|problem))?"
_EMPHASIS = "[*_ ]{0,4}"
_VERB = "(?:is|would be|should be|must be|es|é|est|è|ist|lautet)"
_LINK = either("(?P<colon>[:=：])", f"(?P<heading>(?={LINE_BREAK}))", rf"{_VERB}\b(?:{_EMPHASIS}:)?")
_ELLIPSIS = r"(?: ?(?:\.{3}|…))?"
_IN_WORDS = rf"\b{_FINAL}{_NOUN}{_QUALITY}{_TO_THE_QUESTION}\b{_EMPHASIS}{_LINK}{_ELLIPSIS}"

_EASTERN_LINK = either("(?P<wide_colon>[:：])", "[是为為は은][:：]?")
_EASTERN_ANSWER_IS = "(?:答案|答え|정답)[* ]{0,3}" + _EASTERN_LINK
_BEFORE_LETTER = r"(?= ?[(（]?[A-Z]\b)"
_EASTERN_I_CHOOSE = "(?:我[选選][择擇]?|[选選][择擇])" + _BEFORE_LETTER

_FIRST_CHARACTER = r"(?=[\\<#\"答我选選정a-cfrvо])"  # It lets the search skip ahead.
# Examples: r"\boxed{", "<answer>", "#### 42", "**Final answer**:", "the best option is", "答案是", "我选B"
_MARKER = re.compile(
    _FIRST_CHARACTER + either(_BOX, _TAG, _HASHES, _FIELD, _IN_WORDS, _EASTERN_ANSWER_IS, _EASTERN_I_CHOOSE),
    re.I | re.M,
)
_LABELLING_GROUPS = ("boxed", "tag", "hashes", "field", "colon", "wide_colon")

# These are for what stands before a statement.
# Example: "Here it is: ```json\n"
_FENCE_OPENS = re.compile(rf"`{{1,3}}{FENCE_LANGUAGE}\s*\Z")
_AFTER_OTHER_KEY = r"""(?<!answer)["']\s*:\s*\[?"""
_AFTER_OTHER_ITEM = r"\}\s*,"
# Examples: '"steps": [', '{"a": 1}, '
_ITEM_OF_MORE = re.compile(either(_AFTER_OTHER_KEY, _AFTER_OTHER_ITEM, r"\[") + r"\s*\Z")
# Example: r"\boxed{3} or $"
_ALTERNATIVE = re.compile(r"\bor[\s$\\(]{0,4}\Z")
# Example: "The correct "
_JUDGED_ANSWER = re.compile(r"\b(?:correct|right|true|actual)[ *]+\Z", re.I)
_NOT_OF_THE_SCORE = "(?!overall|total|final|answer|verdict|result|score|rating|grade)"
_WORD_AND_COLON = r"[^\W\d]+[*_ ]*[:：][*_ ]*"
# Examples: "Confidence: ", "**Clarity:** "
_OTHER_HEADING = re.compile(rf"\b{_NOT_OF_THE_SCORE}{_WORD_AND_COLON}\Z", re.I)

# These are for what follows one.
_NO_REASON = "(?!because|since|as )"
# Example: "`, which is wrong"
_GOES_ON = re.compile(f"[\"'`]?,? {_NO_REASON}[a-z]")
# Example: "}"
_BRACE = re.compile("[{}]")
# Example: r"\,\text{ "
_LATEX_SPACING = re.compile(either(r"\\text", r"\\[,; ]?", "[{}$ ]") + "+")
_FEW_WORDS = r"(?: [^\W\d]{1,20}){1,3}"
# Examples: " square feet.", "%"
_WORDS_AFTER_BOX = re.compile(rf"(?P<words>{_FEW_WORDS}| ?%) ?(?:\.|$)", re.M)

# How many characters on each side of a marker are looked at.
_BEFORE = 300
_AFTER = 1000


def of_objects(masked: str, objects: list[scan.Embedded]) -> Iterator[Placed]:
    if len(objects) > MAX_STATEMENTS:
        raise Unreadable(f"the reply holds more than {MAX_STATEMENTS:,} JSON objects; give one")
    for start, end, data in objects:
        before = _FENCE_OPENS.sub("", _leading_up(masked, start))
        stance = stance_after(before, is_marked=before.rstrip(" *").endswith((":", "：", ">")))
        if stance is Stance.OWN and (_ITEM_OF_MORE.search(before) or _GOES_ON.match(masked, end)):
            stance = Stance.UNCLEAR
        yield start, Statement(data, stance, Weight.FINAL, is_binding=True, medium=Medium.JSON)


def of_marks(masked: str, marks: Marks) -> Iterator[Placed]:
    """Those that a judge makes, such as "Score: 4"."""
    for mark in _distinct(marks.pattern, masked):
        if statement := _of_mark(mark, masked):
            yield mark.start(), statement


def _of_mark(mark: re.Match[str], masked: str) -> Statement | None:
    before = _leading_up(masked, mark.start())
    rest = masked[mark.end() : mark.end() + _AFTER]
    introduces_brackets = mark["label"] and rest.lstrip(" *").startswith("[[")
    if introduces_brackets or _opens_with_json(rest):
        return None
    is_labelled = bool(mark["label"] or mark["said"])
    if not is_labelled and _OTHER_HEADING.search(before):
        return None
    said = mark["said"] or rest
    if mark["said"] and (hedges(rest) or _ALTERNATIVE.search(before)):
        said = ""  # It is one of two.
    stance = stance_after(before, is_marked=bool(mark["said"]) or mark[0].startswith("["))
    weight = Weight.LABELLED if is_labelled else Weight.PASSING
    return Statement(said, stance, weight, is_binding=is_labelled, medium=Medium.MARK)


def of_markers(text: str, masked: str, *, is_judging: bool) -> Iterator[Placed]:
    """Those that any seat makes, such as "The answer is 4"."""
    for marker in _distinct(_MARKER, masked):
        before = _leading_up(masked, marker.start())
        if marker["heading"] is not None and has_words(before.rpartition("\n")[2]):
            continue  # It only ends a line of prose.
        if _opens_with_json(masked[marker.end() : marker.end() + 20]):
            continue
        rest = text[marker.end() : marker.end() + _AFTER]
        statement = _of_marker(marker, before, rest)
        if is_judging and _may_answer_judged_question(statement, before):
            statement = statement._replace(stance=Stance.UNCLEAR)
        yield marker.start(), statement


def _of_marker(marker: re.Match[str], before: str, rest: str) -> Statement:
    is_enclosed = bool(marker["boxed"] or marker["tag"])
    is_labelled = any(marker.group(*_LABELLING_GROUPS))
    if is_enclosed:
        rest = "" if _ALTERNATIVE.search(before) else _enclosed(rest, marker["tag"])
    if marker["final"] or (is_enclosed and "final answer" in before[-40:].lower()):
        weight = Weight.FINAL
    elif is_labelled:
        weight = Weight.LABELLED
    else:
        weight = Weight.PASSING
    return Statement(rest, stance_after(before, is_marked=is_enclosed), weight, is_binding=is_labelled)


def _may_answer_judged_question(statement: Statement, before: str) -> bool:
    if statement.stance is not Stance.OWN:
        return False
    return statement.weight is Weight.PASSING or _JUDGED_ANSWER.search(before) is not None


def _opens_with_json(masked: str) -> bool:
    """What only introduces some JSON is no statement of its own."""
    return masked.lstrip(" \r\n*`json").startswith(MASK)


def _distinct(pattern: re.Pattern[str], masked: str) -> list[re.Match[str]]:
    """A model that loops says the same thing hundreds of times."""
    found = list(islice(matches(pattern, masked), scan.MAX_PARTS + 1))
    by_surroundings = {}
    for match in found:
        before = masked[max(0, match.start() - 20) : match.start()]
        onwards = masked[match.start() : match.end() + 60]
        by_surroundings[before, onwards] = match
    if len(found) > scan.MAX_PARTS or len(by_surroundings) > MAX_STATEMENTS:
        raise Unreadable("the reply states an answer too many times; state it once")
    return list(by_surroundings.values())


def _leading_up(text: str, position: int) -> str:
    return text[:position] if position <= _BEFORE else "…" + text[position - _BEFORE : position]


def _enclosed(rest: str, tag: str | None) -> str:
    """Nothing, if the box never closes or an alternative follows it."""
    if tag:
        inside, closed, after = rest.partition(_TAGS[tag.lower()])
        return inside.strip() if closed and not hedges(after) else ""
    depth = 1
    for brace in _BRACE.finditer(rest):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            after = rest[brace.end() : brace.end() + 80]
            if hedges(plain(after[:20]).lstrip("$")):
                return ""
            return rest[: brace.start()] + _unit_after_box(after)
    return ""


def _unit_after_box(after: str) -> str:
    found = _WORDS_AFTER_BOX.match(_LATEX_SPACING.sub(" ", after))
    if found and unit_named(found["words"]):
        return " " + found["words"].strip()
    return ""
