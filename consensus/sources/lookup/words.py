"""A text is in the source if its runs of letters and digits stand there in a row, whatever their case."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate

from consensus.sources.lookup.places import NOWHERE, Places

# In these scripts nothing marks the end of a word, or a particle is joined to it. Each character is a word.
_THAI_TO_KHMER = r"\u0e00-\u109f\u1780-\u17ff"
_KANA = r"\u3040-\u30ff\uff66-\uff9d"
_HAN = r"\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_HANGUL = r"\uac00-\ud7af"
_UNSPACED = _THAI_TO_KHMER + _KANA + _HAN + _HANGUL


def _marks() -> str:
    """Accents and vowel signs, which Python does not count as letters."""
    marks = (chr(code) for code in range(0x300, 0x3100))
    return "".join(mark for mark in marks if unicodedata.category(mark) in ("Mn", "Mc"))


_SOFT_HYPHEN = "\xad"
_JOINED = rf"[{_marks()}{_SOFT_HYPHEN}\uff9e\uff9f]"
_SPACED_LETTER = rf"[^\W_{_UNSPACED}]"
# Examples: "Gebühr", "A12", "東"
_WORD = re.compile(rf"({_SPACED_LETTER}++(?:{_JOINED}++{_SPACED_LETTER}*+)*+|[^\W_]{_JOINED}*+)")
_ASCII_WORD = re.compile(r"([A-Za-z0-9]+)")
_GAP = re.compile(r"[\s。，、]")

_STRETCH_CHARS = 20_000  # No other thread runs while a regular expression does.
_LONGEST_WORD = 200
_FEW_CANDIDATES = 4  # These are quicker to compare than to sort.
_DEEPEST = 32  # Bounds the index of a text that repeats itself.


def _pattern_for(text: str) -> re.Pattern[str]:
    return _ASCII_WORD if text.isascii() else _WORD


def _folded(word: str) -> str:
    if word.isascii() or len(word) > _LONGEST_WORD:  # Python takes quadratic time to order a run of marks.
        return word.lower()
    return unicodedata.normalize("NFKC", word.replace(_SOFT_HYPHEN, "")).casefold()


def words_in(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return list(map(_folded, _WORD.findall(text)))


class WordIndex:
    """A trie of the text's suffixes, whose nodes are made as they are visited. A search then never scans the text."""

    def __init__(self, text: str) -> None:
        self._words: list[str] = []
        self._starts = array("I")
        self._ends = array("I")
        start = 0
        folded: dict[str, str] = {}
        while start < len(text):
            gap = _GAP.search(text, start + _STRETCH_CHARS)
            end = gap.end() if gap else len(text)
            self._add(text[start:end], start, folded)
            start = end
        self._words.append("")  # No word matches it, so no search runs past the end.
        self._branches: dict[tuple[str, ...], Mapping[str, Sequence[int]]] = {}

    def _add(self, stretch: str, start: int, folded: dict[str, str]) -> None:
        pieces = _pattern_for(stretch).split(stretch)  # Every second one is a word.
        written = pieces[1::2]
        folded.update({word: _folded(word) for word in set(written).difference(folded)})
        self._words += map(folded.__getitem__, written)
        ends = array("I", accumulate(map(len, pieces), initial=start))[1:-1]
        self._starts += ends[0::2]
        self._ends += ends[1::2]

    def places(self, words: list[str]) -> Places:
        length = len(words)
        firsts: Sequence[int] = range(len(self._words))
        depth = 0
        while depth < min(length, _DEEPEST) and len(firsts) > _FEW_CANDIDATES:
            firsts = self._by_next_word(tuple(words[:depth]), firsts).get(words[depth], ())
            depth += 1
        if depth < length:
            firsts = [first for first in firsts if self._stands_at(first, words)]
        return Places(firsts, self._starts, self._ends, length) if firsts else NOWHERE

    def _by_next_word(self, opening: tuple[str, ...], firsts: Sequence[int]) -> Mapping[str, Sequence[int]]:
        if opening not in self._branches:
            branches: dict[str, array[int]] = defaultdict(partial(array, "I"))
            words, depth = self._words, len(opening)
            for first in firsts:
                branches[words[first + depth]].append(first)
            self._branches[opening] = branches
        return self._branches[opening]

    def _stands_at(self, first: int, words: list[str]) -> bool:
        end = first + len(words)
        return end <= len(self._words) and self._words[end - 1] == words[-1] and self._words[first:end] == words
