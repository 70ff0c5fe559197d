"""How many tokens some text has, without knowing the tokeniser. benchmarks/token_bounds.py measures this."""

import math
import re
import string

# Scripts that put no space between words.
_HAN = r"\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff"  # From Thai to Burmese, Khmer, and kana.
_MARKS = re.escape(string.punctuation)

_WORD = rf"[^\s0-9{_MARKS}{_HAN}{_UNSPACED}\u3000-\u303f\uff00-\uffef]{{1,32}}"
_DIGITS = r"0{4,32}|[0-9]{1,3}"
# A whole run of them. Before a letter, as in `.com` or `_id`, they may join the word.
_LONE_MARKS = rf"(?<![{_MARKS}])[{_MARKS}]++(?![^\s0-9])"
# Tokenisers split text into such pieces before they look anything up, and make at least one token of each.
_PIECE = re.compile(rf"{_WORD}|{_DIGITS}|{_LONE_MARKS}|[{_HAN}]{{1,3}}|[{_UNSPACED}]{{1,12}}")
MARGIN = 0.9
_SLICE_CHARS = 10_000  # No other thread runs while a regular expression does.
_SAMPLES, _SAMPLE_CHARS = 200, 500
_SMALL_LETTERS = string.ascii_lowercase.encode()


def least_tokens(text: str) -> int:
    starts = range(0, len(text), _SLICE_CHARS)
    pieces = sum(_PIECE.subn("", text[start : start + _SLICE_CHARS])[1] for start in starts)
    cuts = len(starts[1:])  # Each may have made two pieces of one.
    return int(MARGIN * max(pieces - cuts, 0))


def many_tokens(text: str) -> int:
    """More than a tokeniser makes of ordinary text: one for each byte, less for small letters and spaces."""
    data = text.encode(errors="replace")
    letters, spaces = len(data) - len(data.translate(None, _SMALL_LETTERS)), data.count(b" ")
    return len(data) - (2 * letters + spaces) // 3


def likely_tokens(text: str) -> int:
    """The geometric mean of the two bounds. A long text is judged by samples from all over it."""
    sample = text
    if len(text) > _SAMPLES * _SAMPLE_CHARS:
        starts = (len(text) * place // _SAMPLES for place in range(_SAMPLES))
        sample = "".join(text[start : start + _SAMPLE_CHARS] for start in starts)
    of_sample = math.isqrt(max(least_tokens(sample), 1) * many_tokens(sample))
    return of_sample * len(text) // max(len(sample), 1)


def end_of_pieces(text: str, count: int) -> int:
    """Where the first `count` pieces end."""
    return max((piece.end() for _, piece in zip(range(count), _PIECE.finditer(text), strict=False)), default=0)
