"""A reply laid out: where it ends, which of it is prose, and its statements of an answer in order."""

import re
from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

from consensus.answers import scan
from consensus.answers.grammar import APOSTROPHE, HEADING_MARKS, either
from consensus.answers.marks import Marks
from consensus.answers.phrases import sentences_of
from consensus.answers.stance import Stance
from consensus.answers.statements import MASK, Medium, Placed, Statement, Weight, of_markers, of_marks, of_objects
from consensus.answers.windows import first_match, matches

# A model that misses its stop runs on into questions of its own. What it answers there is not its ballot.
_SPEAKER = r"(?:Question|Q|Problem|User|Human|问题)(?: \d{1,3})?\*{0,2}[:：]"
_USER_TOKEN = r"<\|(?:im_start\|>user|user\|>)"
# Examples: "**Question 2:**", "<|im_start|>user"
_NEXT_TURN = re.compile(f"^{HEADING_MARKS}" + either(_SPEAKER, _USER_TOKEN, "The following are multiple choice"), re.M)
_ENDS_AS_QUESTION = r"[?？]\W{0,4}\n"
_HEADING_OF_TASK = r"^\W{0,6}(?:Example|Input|Exercise|Task)\b"
# Examples: "And what is 3 + 4?\n", "## Exercise 2"
_NEW_QUESTION = re.compile(either(_ENDS_AS_QUESTION, _HEADING_OF_TASK), re.M)
_SHORT_ANSWER = r"The answer is [^\n]{1,10}\s*+"
# Example: "The answer is A\nThe answer is C\nThe answer is B\nThe answer is A\nThe answer is D"
_ONE_A_LINE = re.compile(f"(?:{_SHORT_ANSWER}){{5,}}+")

_REVISING_WORD = either(
    "wait|actually|on (?:reflection|second thought)",
    r"correction|corrected|revised|reconsider\w*|mistake|oops",
    r"re-?(?:evaluat|calculat|check|examin)\w*",
)
# Examples: "Wait", "let me re-check"
_REVISION = re.compile(rf"\b{_REVISING_WORD}\b", re.I)

_START_OF_SENTENCE = r"(?:^|(?<=[.!] ))\W{0,4}"
_THAT_IS_WRONG = f"(?:but |however, )?(?:that|this)(?: is|{APOSTROPHE}s) (?:wrong|incorrect|not (?:right|correct))[.!]"
_TAKING_BACK = either(
    r"wait\b|no[,:] |no wait|or\b|oops|sorry|correction|actually,? (?:no|it)|not here|on second thoughts?\b",
    "scratch that|(?:ignore|disregard) (?:that|the above)",
    _THAT_IS_WRONG,
)
# Examples: "4. Scratch that", "4. But that's wrong.", "4, I meant 5"
_WITHDRAWAL = re.compile(either(_START_OF_SENTENCE + _TAKING_BACK, r"\bI meant\b"), re.I | re.M)

# Example: "12 apples"
_ONE_OR_TWO_WORDS = re.compile(r"[^\s>\]:]{1,30}(?: [^\s>\]]{1,20})?")
_LEADS_TO_VALUE = either(r"[\n>\]▷]", r"[,:]\** ", rf"\b(?:so|thus|it is|it{APOSTROPHE}s|comes to) ")
# Example: "With tax it comes to 12 dollars"
_CLOSING = re.compile(rf"{_LEADS_TO_VALUE}[ *]*+(?!so )(?P<value>{_ONE_OR_TWO_WORDS.pattern})\Z", re.I)
# Example: "Confidence: 90"
_NOT_AN_ANSWER = re.compile(r"(?:confiden|certain|probabilit|source|check)[^\n]*\Z", re.I)
# Example: "4. Then"
_NEXT_SENTENCE = re.compile(either(r"\n", "[.!] "))

# Example: "```json"
_FENCE = re.compile("```(?:json)?", re.I)
_NUMBER_OR_LETTER = either(r"\d{1,2}", "[A-Za-z]")
# Examples: "1. First", "(b) Second"
_LIST_ITEM = re.compile(rf"^\W{{0,4}}{_NUMBER_OR_LETTER}[.)] ", re.M)
_NEAR_END = 1000


class Layout(NamedTuple):
    text: str  # Up to where the reply runs on.
    prose: str  # The same, without its JSON.
    statements: list[Statement]
    is_only_json: bool = False

    def outer_sentences(self) -> list[str]:
        """Those near either end of the prose, where a reply says what it thinks."""
        prose = self.prose
        if len(prose) > 2 * _NEAR_END:
            prose = prose[:_NEAR_END].rpartition(" ")[0] + "…\n…" + prose[-_NEAR_END:]
        if len(_LIST_ITEM.findall(prose)) > 1:
            prose = _LIST_ITEM.sub("", prose)
        sentences = sentences_of(_FENCE.sub("\n", prose))
        return sentences if len(sentences) <= 20 else [*sentences[:10], *sentences[-10:]]


def layout_of(text: str, marks: Marks | None = None) -> Layout:
    objects = scan.embedded(text)
    if len(objects) == 1 and objects[0].start == 0 and objects[0].end == len(text):
        only = Statement(objects[0].data, Stance.OWN, Weight.FINAL, is_binding=True, medium=Medium.JSON)
        return Layout(text, "", [only], is_only_json=True)
    # Such a list answers each worked example of the prompt again, and then the question.
    if not objects and _ONE_A_LINE.fullmatch(text):
        text = text.rpartition("\n")[2]
    masked = _masked(text, objects)
    is_only_json = bool(objects) and not _FENCE.sub("", masked.replace(MASK, "")).strip()
    end = _where_it_runs_on(masked, objects)
    if end is not None:
        text = text[:end].rstrip()
        masked = masked[:end].rstrip()
        objects = [found for found in objects if found.start < end]
    placed = _placed(text, masked, objects, marks)
    prose = masked.replace(MASK, "").strip()
    return Layout(text, prose, _in_context(placed, masked), is_only_json)


def _masked(text: str, objects: list[scan.Embedded]) -> str:
    """What an object quotes is never prose."""
    pieces = []
    position = 0
    for start, end, _ in objects:
        pieces += [text[position:start], MASK * (end - start)]
        position = end
    return "".join([*pieces, text[position:]])


def _where_it_runs_on(masked: str, objects: list[scan.Embedded]) -> int | None:
    turn = first_match(_NEXT_TURN, masked)
    if turn is None or turn.start() == 0:  # A reply that opens with a question echoes it.
        return None
    if objects and objects[0].start > turn.start():  # One whose only JSON comes later has been thinking aloud.
        return None
    return turn.start()


def _placed(text: str, masked: str, objects: list[scan.Embedded], marks: Marks | None) -> list[Placed]:
    is_judging = bool(marks and marks.judging and first_match(marks.judging, masked))
    placed = [*of_objects(masked, objects), *of_markers(text, masked, is_judging=is_judging)]
    if marks:
        placed += of_marks(masked, marks)
    return sorted(placed, key=itemgetter(0))


def _in_context(placed: list[Placed], masked: str) -> list[Statement]:
    """The statements, each with what it overrides, and what the words before and after them all amount to."""
    statements = []
    previous = len(masked)  # Nothing lies between the first statement and an earlier one.
    for start, statement in placed:
        statements.append(statement._replace(overrides=_overrides(statement, between=masked[previous:start])))
        previous = start
    own = [start for start, statement in placed if statement.stance is Stance.OWN]
    if not own:
        return statements
    opening = _opening(before=masked[: own[0]])
    closing = _closing(from_last_own=masked[own[-1] :], from_last=masked[previous:])
    return [*opening, *statements, *closing]


def _overrides(statement: Statement, between: str) -> int:
    """From the words `between` it and the statement before it."""
    if first_match(_NEW_QUESTION, between):
        return 0
    return Weight.REVISED if first_match(_REVISION, between) else statement.weight


def _opening(before: str) -> Iterator[Statement]:
    """A first line that is only a value answers the question, if another question follows it."""
    line, _, rest = before.partition("\n")
    if _ONE_OR_TWO_WORDS.fullmatch(line.strip()) and first_match(_NEW_QUESTION, rest):
        yield Statement(line, Stance.OWN, Weight.REVISED, is_binding=False)


def _closing(from_last_own: str, from_last: str) -> Iterator[Statement]:
    """What follows the last statement may take it back, or end on another value."""
    if any(words.start() > 0 for words in matches(_WITHDRAWAL, from_last_own)):
        yield Statement("", Stance.WITHDRAWN, Weight.PASSING, is_binding=True)
    elif _NEXT_SENTENCE.search(from_last):
        end = from_last[-100:]
        closing = _CLOSING.search(end)
        if closing and not _NOT_AN_ANSWER.search(end):
            yield Statement(closing["value"], Stance.UNCLEAR, Weight.PASSING, is_binding=False)
