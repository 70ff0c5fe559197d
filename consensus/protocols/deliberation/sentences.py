"""A seat's private text as numbered sentences, so that it can share one without writing it out."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise

from consensus.protocols.deliberation.ledger import gist

WRAPPED_LINE_CHARS = 50  # A shorter line was ended on purpose.

_CLOSERS = r"[\"'”’)\]」』]*+"
_LATIN_STOP = rf"(?<![.!?])[.!?]++{_CLOSERS}(?=\s)"  # Without the space it may be "3.5" or "a.com".
_OTHER_STOP = rf"[。！？।؟]++{_CLOSERS}"
_END = re.compile(rf"(?:{_LATIN_STOP}|{_OTHER_STOP})\s*+")
_FINAL_STOP = re.compile(rf"[.!?。！？।؟]{_CLOSERS}\Z")

_INITIAL = r"[^\W\d]"  # Also the last letter of "e.g." and "U.S."
_TITLE = r"Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|Inc|Ltd|Co|Corp|No|Fig|vs|approx"
_MONTH = r"Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec"
_ABBREVIATION = re.compile(rf"(?<![\w'’])(?:{_INITIAL}|{_TITLE}|{_MONTH})\.\Z")
_LONGEST_ABBREVIATION = len("approx.")
# Examples: "2.", "1.1.", "## 3."
_LIST_NUMBER = re.compile(r"[\s#]{0,40}+(?:\d{1,3}\.){1,6}")
_LIST_ITEM = re.compile(r"(?:[-*+•–>]|#+|\(?\w{1,3}\)|(?:\d{1,3}\.)+)\s")

_KEY = r"\A[\w -]{1,30}[:=](?<!\d:(?=\d))"  # As in "price: 5", but not "at 10:30".
_COLUMNS = r"[\t|]|(?<![.!?])  |[,;](?!\d{3}\b)\S"  # But not the comma of "1,200".
_RECORD = re.compile(f"{_KEY}|{_COLUMNS}")


def sentences_of(text: str) -> list[str]:
    """In doubt it does not split, since half a sentence may say the opposite of the whole. Indents are kept."""
    sentences: dict[str, str] = {}  # By gist.
    repeats = Counter[str]()
    for line in _unwrapped(text.removeprefix("\ufeff")):
        for written in _split(line):
            # The ledger keeps a sentence once, so a repeat, as under a second heading, must differ from the first.
            sentence = written
            while gist(sentence) in sentences:
                repeats[gist(written)] += 1
                sentence = f"{written} [repeat {repeats[gist(written)]}]"
            sentences[gist(sentence)] = sentence
    return list(sentences.values())


def numbered(sentences: Sequence[str]) -> str:
    return "\n".join(f"[{number}] {sentence}" for number, sentence in enumerate(sentences, 1))


def on_one_line(sentence: str) -> str:
    """As the ledger has it."""
    return " ".join(sentence.split())


def _unwrapped(text: str) -> list[str]:
    """Each line is an item, as in a list or a table, unless it goes on with a sentence that did not fit."""
    items: list[list[str]] = []
    for is_text, lines in groupby(map(str.rstrip, text.splitlines()), bool):
        if not is_text:
            continue
        paragraph = list(lines)
        is_prose = any(map(_FINAL_STOP.search, paragraph))
        items.append(paragraph[:1])
        for before, line in pairwise(paragraph):
            if _goes_on(before, line.lstrip(), is_prose=is_prose):
                items[-1].append(line.lstrip())
            else:
                items.append([line])
    return [" ".join(lines) for lines in items]


def _goes_on(before: str, line: str, *, is_prose: bool) -> bool:
    """In prose, sentences end with a stop. In notes that have none, a capital starts the next."""
    if len(before) < WRAPPED_LINE_CHARS or _LIST_ITEM.match(line) or _RECORD.search(line):
        return False
    if _FINAL_STOP.search(before) and not _ABBREVIATION.search(before, len(before) - _LONGEST_ABBREVIATION):
        return False
    return is_prose or line[0].islower()


def _split(line: str) -> list[str]:
    sentences = []
    start = 0
    for end in _END.finditer(line):
        is_list_number = _LIST_NUMBER.fullmatch(line, start, end.start() + 1)
        if end.end() < len(line) and not is_list_number and _ends_a_sentence(line, end):
            sentences.append(line[start : end.end()].rstrip())
            start = end.end()
    return [*sentences, line[start:]]


def _ends_a_sentence(line: str, end: re.Match[str]) -> bool:
    if line[end.end()].islower():
        return False
    after_stop = end.start() + 1
    return not _ABBREVIATION.search(line, max(0, after_stop - _LONGEST_ABBREVIATION), after_stop)
