"""A seat's private text as numbered sentences, so that it can share one without writing it out."""

import re
from collections.abc import Sequence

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


def sentences_of(text: str) -> list[str]:
    """In doubt it does not split, since half a sentence may say the opposite of the whole. Indents are kept."""
    return [sentence for line in _unwrapped(text) for sentence in _split(line)]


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
    if len(before) < WRAPPED_LINE_CHARS or not line:
        return False
    ends_in_a_word = before[-1].isalnum() or before[-1] == ","
    return ends_in_a_word and line.lstrip()[0].isalnum() and not _LIST_NUMBER.match(line)


def _split(line: str) -> list[str]:
    sentences = []
    start = 0
    for end in _END.finditer(line):
        if end.end() < len(line) and _ends_a_sentence(line, start, end):
            sentences.append(line[start : end.end()].rstrip())
            start = end.end()
    return [*sentences, line[start:]]


def _ends_a_sentence(line: str, start: int, end: re.Match[str]) -> bool:
    after_stop = end.start() + 1
    if line[end.end()].islower() or _LIST_NUMBER.fullmatch(line, start, after_stop):
        return False
    return not _ABBREVIATION.search(line, max(0, after_stop - _LONGEST_ABBREVIATION), after_stop)
