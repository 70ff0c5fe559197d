"""Where a reply gives an answer, and how much each statement of one weighs."""

import re
from collections.abc import Iterator
from enum import Enum, IntEnum
from itertools import islice
from typing import Any, NamedTuple

from consensus.answers import scan
from consensus.answers.canonical import Unreadable
from consensus.answers.marks import Marks
from consensus.answers.phrases import hedges, plain, sentences_of
from consensus.answers.stance import Stance, stance_after
from consensus.answers.units import unit_named
from consensus.answers.windows import matches

MAX_STATEMENTS = 200  # That differ in their words.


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
        return self.medium is earlier.medium or (self.medium is not Medium.JSON and earlier.medium is not Medium.MARK)


_NOUNS = "answer|verdict|respuesta|resposta|réponse|risposta|antwort|antwoord|ответ"
_VERBS = "is|would be|should be|must be|es|é|est|è|ist|lautet"
_QUALITIES = "final|finale|correcta|correcte|correta|corretta"
_TAGS = {
    "<answer>": "</answer>",
    "<final_answer>": "</final_answer>",
    "<|begin_of_box|>": "<|end_of_box|>",  # GLM
}
_MARKER = re.compile(
    r"(?=[\\<#\"答我选選정a-cfrvо])(?:"
    r"(?P<boxed>\\boxed\s*+\{)"
    rf"|(?P<tag>{'|'.join(map(re.escape, _TAGS))})"
    r"|(?P<hashes>^#### (?=[-$]?[\d.,]{1,30}[ \t]*\r?$))"  # GSM8K's
    r'|(?P<field>"(?:final_)?answer" ?:)'
    rf"|\b(?P<final>final[ _])?(?:{_NOUNS}|(?:correct|best|closest) (?:option|choice))(?: (?:{_QUALITIES}))?"
    r"(?: to (?:the|this|your) (?:question|problem))?\b[*_ ]{0,4}"
    rf"(?:(?P<colon>[:=：])|(?P<heading>(?=\r?\n))|(?:{_VERBS})\b(?:[*_ ]{{0,4}}:)?)(?: ?(?:\.{{3}}|…))?"
    r"|(?:答案|答え|정답)[* ]{0,3}(?:(?P<wide_colon>[:：])|[是为為は은][:：]?)"
    r"|(?:我[选選][择擇]?|[选選][择擇])(?= ?[(（]?[A-Z]\b))",
    re.I | re.M,
)
# A model that misses its stop runs on into questions of its own. What it answers there is not its ballot.
_NEXT_TURN = re.compile(
    r"^[#* ]{0,6}(?:(?:Question|Q|Problem|User|Human|问题)(?: \d{1,3})?\*{0,2}[:：]|<\|(?:im_start\|>user|user\|>)"
    r"|The following are multiple choice)",
    re.M,
)
_REVISION = re.compile(
    r"\b(?:wait|actually|on (?:reflection|second thought)|correction|corrected|revised|reconsider\w*|mistake|oops"
    r"|re-?(?:evaluat|calculat|check|examin)\w*)\b",
    re.I,
)
_NEW_QUESTION = re.compile(r"[?？]\W{0,4}\n|^\W{0,6}(?:Example|Input|Exercise|Task)\b", re.M)
_WITHDRAWAL = re.compile(
    r"(?:^|(?<=[.!] ))\W{0,4}(?:wait\b|no[,:] |no wait|or\b|oops|sorry|correction|actually,? (?:no|it)|not here"
    r"|on second thoughts?\b|scratch that|(?:ignore|disregard) (?:that|the above)"
    r"|(?:but |however, )?(?:that|this)(?: is|['’]s) (?:wrong|incorrect|not (?:right|correct))[.!])|\bI meant\b",
    re.I | re.M,
)
_FEW_WORDS = r"[^\s>\]:]{1,30}(?: [^\s>\]]{1,20})?"
_CLOSING = re.compile(
    rf"(?:[\n>\]▷]|[,:]\** |\b(?:so|thus|it is|it['’]s|comes to) )[ *]*+(?!so )({_FEW_WORDS})\Z", re.I
)
_NOT_AN_ANSWER = re.compile(r"(?:confiden|certain|probabilit|source|check)[^\n]*\Z", re.I)
_ITEM_OF_MORE = re.compile(r"""(?:(?<!answer)["']\s*:\s*\[?|\}\s*,|\[)\s*\Z""")
_GOES_ON = re.compile(r"[\"'`]?,? (?!because|since|as )[a-z]")
_FENCE_OPENS = re.compile(r"`{1,3}[\w+-]{0,20}\s*\Z")
_ALTERNATIVE = re.compile(r"\bor[\s$\\(]{0,4}\Z")
_ONE_A_LINE = re.compile(r"(?:The answer is [^\n]{1,10}\s*+){5,}+")
_JUDGED_ANSWER = re.compile(r"\b(?:correct|right|true|actual)[ *]+\Z", re.I)
# "Confidence: 9/10" and "Clarity: 9/10" are not the score.
_OTHER_HEADING = re.compile(
    r"\b(?!overall|total|final|answer|verdict|result|score|rating|grade)[^\W\d]+[*_ ]*[:：][*_ ]*\Z", re.I
)
_LATEX_SPACING = re.compile(r"(?:\\text|\\[,; ]?|[{}$ ])+")
_WORDS_AFTER_BOX = re.compile(r"((?: [^\W\d]{1,20}){1,3}| ?%) ?(?:\.|$)", re.M)
_FENCE = re.compile(r"```(?:json)?", re.I)
_LIST_ITEM = re.compile(r"^\W{0,4}(?:\d{1,2}|[A-Za-z])[.)] ", re.M)
_BRACE = re.compile(r"[{}]")
_MASK = "\ufffc"
_BEFORE, _AFTER = 300, 1000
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
    if len(objects) == 1 and objects[0][:2] == (0, len(text)):
        return Layout(text, "", [Statement(objects[0].data, Stance.OWN, Weight.FINAL, True, medium=Medium.JSON)], True)
    # Such a list answers each worked example of the prompt again, and then the question.
    if not objects and _ONE_A_LINE.fullmatch(text):
        text = text.rpartition("\n")[2]
    masked = _masked(text, objects)
    is_only_json = bool(objects) and not _FENCE.sub("", masked.replace(_MASK, "")).strip()
    turn = next(matches(_NEXT_TURN, masked), None)
    # A reply that opens with a question echoes it. One whose only JSON comes later has been thinking aloud.
    if turn and turn.start() and not (objects and objects[0].start > turn.start()):
        text, masked = text[: turn.start()].rstrip(), masked[: turn.start()].rstrip()
        objects = [found for found in objects if found.start < turn.start()]
    is_judging = bool(marks and marks.judging and any(matches(marks.judging, masked)))
    placed = [*_of_objects(masked, objects), *_of_markers(text, masked, is_judging), *_of_marks(masked, marks)]
    placed.sort(key=lambda found: found[0])
    statements, last = [], len(text)
    for start, statement in placed:
        between = masked[last:start]
        weight = Weight.REVISED if any(matches(_REVISION, between)) else statement.weight
        statements.append(statement._replace(overrides=0 if any(matches(_NEW_QUESTION, between)) else weight))
        last = start
    if own := [start for start, statement in placed if statement.stance is Stance.OWN]:
        statements = [*_opening(masked[: own[0]]), *statements, *_closing(masked[own[-1] :], masked[last:])]
    return Layout(text, masked.replace(_MASK, "").strip(), statements, is_only_json)


def _opening(before: str) -> Iterator[Statement]:
    """A first line that is only a value answers the question, if another question follows it."""
    line, _, rest = before.partition("\n")
    if re.fullmatch(_FEW_WORDS, line.strip()) and any(matches(_NEW_QUESTION, rest)):
        yield Statement(line, Stance.OWN, Weight.REVISED, False)


def _closing(after_own: str, after: str) -> Iterator[Statement]:
    """What follows the last statement may take it back, or end on another value."""
    end = after[-100:]
    if any(it.start() for it in matches(_WITHDRAWAL, after_own)):
        yield Statement("", Stance.WITHDRAWN, Weight.PASSING, True)
    elif re.search(r"\n|[.!] ", after) and (last := _CLOSING.search(end)) and not _NOT_AN_ANSWER.search(end):
        yield Statement(last[1], Stance.UNCLEAR, Weight.PASSING, False)


def _masked(text: str, objects: list[scan.Embedded]) -> str:
    """What an object quotes is never prose."""
    pieces, position = [], 0
    for start, end, _ in objects:
        pieces += [text[position:start], _MASK * (end - start)]
        position = end
    return "".join([*pieces, text[position:]])


def _of_objects(masked: str, objects: list[scan.Embedded]) -> Iterator[tuple[int, Statement]]:
    if len(objects) > MAX_STATEMENTS:
        raise Unreadable(f"the reply holds more than {MAX_STATEMENTS:,} JSON objects; give one")
    for start, end, data in objects:
        before = _FENCE_OPENS.sub("", _leading_up(masked, start))
        stance = stance_after(before, is_marked=before.rstrip(" *").endswith((":", "：", ">")))
        if stance is Stance.OWN and (_ITEM_OF_MORE.search(before) or _GOES_ON.match(masked, end)):
            stance = Stance.UNCLEAR
        yield start, Statement(data, stance, Weight.FINAL, True, medium=Medium.JSON)


def _distinct(pattern: re.Pattern[str], masked: str) -> list[re.Match[str]]:
    """A model that loops says the same thing hundreds of times."""
    found = list(islice(matches(pattern, masked), scan.MAX_PARTS + 1))
    distinct = {(masked[max(0, it.start() - 20) : it.start()], masked[it.start() : it.end() + 60]): it for it in found}
    if len(found) > scan.MAX_PARTS or len(distinct) > MAX_STATEMENTS:
        raise Unreadable("the reply states an answer too many times; state it once")
    return list(distinct.values())


def _of_marks(masked: str, marks: Marks | None) -> Iterator[tuple[int, Statement]]:
    for mark in _distinct(marks.pattern, masked) if marks else ():
        before, rest = _leading_up(masked, mark.start()), masked[mark.end() : mark.end() + _AFTER]
        if rest.lstrip(" \r\n*`json").startswith(_MASK) or (mark["label"] and rest.lstrip(" *").startswith("[[")):
            continue
        is_labelled = bool(mark["label"] or mark["said"])
        if not is_labelled and _OTHER_HEADING.search(before):
            continue
        stance = stance_after(before, is_marked=bool(mark["said"]) or mark[0].startswith("["))
        weight = Weight.LABELLED if is_labelled else Weight.PASSING
        is_one_of_two = mark["said"] and (hedges(rest) or _ALTERNATIVE.search(before))
        said = "" if is_one_of_two else mark["said"] or rest
        yield mark.start(), Statement(said, stance, weight, is_labelled, medium=Medium.MARK)


def _of_markers(text: str, masked: str, is_judging: bool) -> Iterator[tuple[int, Statement]]:
    for marker in _distinct(_MARKER, masked):
        before, rest = _leading_up(masked, marker.start()), text[marker.end() : marker.end() + _AFTER]
        if marker["heading"] is not None and re.search(r"\w", before.rpartition("\n")[2]):
            continue
        if masked[marker.end() : marker.end() + 20].lstrip(" \r\n*`json").startswith(_MASK):
            continue
        is_enclosed = bool(marker["boxed"] or marker["tag"])
        if is_enclosed:
            rest = "" if _ALTERNATIVE.search(before) else _enclosed(rest, marker["tag"])
        is_labelled = is_enclosed or any(marker[name] for name in ("colon", "wide_colon", "field", "hashes"))
        is_final = marker["final"] or (is_enclosed and "final answer" in before[-40:].lower())
        weight = Weight.FINAL if is_final else Weight.LABELLED if is_labelled else Weight.PASSING
        stance = stance_after(before, is_marked=is_enclosed)
        if is_judging and stance is Stance.OWN and (weight is Weight.PASSING or _JUDGED_ANSWER.search(before)):
            stance = Stance.UNCLEAR  # It may answer the judged question.
        yield marker.start(), Statement(rest, stance, weight, is_labelled)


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
            after = rest[brace.end() :][:80]
            return "" if hedges(plain(after[:20]).lstrip("$")) else rest[: brace.start()] + _unit_after_box(after)
    return ""


def _unit_after_box(after: str) -> str:
    words = _WORDS_AFTER_BOX.match(_LATEX_SPACING.sub(" ", after))
    return " " + words[1].strip() if words and unit_named(words[1]) else ""
