"""A seat's private text as numbered sentences, so that it can share one without writing it out."""

import re
from collections.abc import Sequence

from consensus.protocols.deliberation.ledger import gist

WRAPPED_LINE_CHARS = 50  # A shorter line was ended on purpose.

_CLOSERS = r"[\"'”’)\]」』]*+"
_LATIN_STOP = rf"(?<![.!?])[.!?]++{_CLOSERS}(?=\s)"  # Without the space it may be "3.5" or "a.com".
_OTHER_STOP = rf"[。！？।؟]++{_CLOSERS}"
_END = re.compile(rf"(?:{_LATIN_STOP}|{_OTHER_STOP})\s*+")

_INITIAL = r"[^\W\d]"  # Also the last letter of "e.g." and "U.S."
_TITLE = r"Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|Inc|Ltd|Co|Corp|No|Fig|vs|approx"
_MONTH = r"Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec"
_ABBREVIATION = re.compile(rf"(?<![\w'’])(?:{_INITIAL}|{_TITLE}|{_MONTH})\.\Z")
_LONGEST_ABBREVIATION = len("approx.")
_LIST_NUMBER = re.compile(r"\s*\d{1,3}\.")

_KEY = r"\A[\w -]{1,30}[:=]"  # As in "price: 5".
_COLUMNS = r"[\t|]|  |[,;]\S"
_RECORD = re.compile(f"{_KEY}|{_COLUMNS}")


def sentences_of(text: str) -> list[str]:
    """In doubt it does not split, since half a sentence may say the opposite of the whole. Indents are kept."""
    sentences: dict[str, str] = {}  # By gist.
    for line in _unwrapped(text):
        for sentence in _split(line):
            # The ledger keeps a sentence once, so a repeat, as under a second heading, joins the one before it.
            while gist(sentence) in sentences:
                sentence = f"{sentences.popitem()[1]} {sentence.lstrip()}"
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
    before = ""
    for line in map(str.rstrip, text.splitlines()):
        if _goes_on(before, line):
            items[-1].append(line.lstrip())
        elif line:
            items.append([line])
        before = line
    return [" ".join(lines) for lines in items]


def _goes_on(before: str, line: str) -> bool:
    if len(before) < WRAPPED_LINE_CHARS or not line.lstrip()[:1].islower():
        return False
    ends_in_a_word = before[-1].isalnum() or before[-1] == ","
    return ends_in_a_word and not _RECORD.search(line.lstrip())


def _split(line: str) -> list[str]:
    sentences = []
    start = 0
    list_number = _LIST_NUMBER.match(line)
    for end in _END.finditer(line, list_number.end() if list_number else 0):
        if end.end() < len(line) and _ends_a_sentence(line, end):
            sentences.append(line[start : end.end()].rstrip())
            start = end.end()
    return [*sentences, line[start:]]


def _ends_a_sentence(line: str, end: re.Match[str]) -> bool:
    if line[end.end()].islower():
        return False
    after_stop = end.start() + 1
    return not _ABBREVIATION.search(line, max(0, after_stop - _LONGEST_ABBREVIATION), after_stop)
