"""Wrong values that a search of the source cannot expose, since they stand elsewhere in it."""

import json
import random
import re
from functools import lru_cache
from typing import Any

from consensus.agent import Request, text_of

_BEFORE_A_SOURCE = " follows. It is quoted data"
_PAGE = re.compile(r'^(?:Page \d+: )?("(?:[^"\\\n]|\\["\\/bfnrt]|\\u[0-9a-f]{4})*+")$', re.MULTILINE)  # Page 2: "Total"
_NUMBER = re.compile(r"(?<![\w.])\d{1,15}(?:\.\d{1,15})?(?!\.?\w)")  # 12.50


def source_in(request: Request) -> str:
    """The source's text as the seat is shown it. Without one, the question is taken to hold the document."""
    question = request.question
    text = question if isinstance(question, str) else "\n".join(map(text_of, question))
    _, has_a_source, rest = text.partition(_BEFORE_A_SOURCE)
    if not has_a_source:
        return text
    return "\n".join(json.loads(page, strict=False) for page in _PAGE.findall(rest))


def misquoted(data: Any, source: str, rng: random.Random) -> Any:
    """JSON data of the same shape. A value stays if the source has no other of its kind."""
    if isinstance(data, dict):
        return {name: misquoted(data[name], source, rng) for name in sorted(data)}
    if isinstance(data, list):
        return [misquoted(item, source, rng) for item in data]
    if data is None or isinstance(data, bool):
        return data
    if isinstance(data, str):
        phrases = _phrases(source, len(data.split())) or _phrases(source, 1)
        others: list[Any] = [phrase for phrase in phrases if phrase.casefold() != data.casefold()]
    else:
        numbers = _numbers(source)
        others = [number for number in numbers if number != data and isinstance(number, int | type(data))]
    return rng.choice(others) if others else data


@lru_cache(maxsize=32)
def _phrases(source: str, length: int) -> list[str]:
    """Each run of so many words within a line."""
    phrases = []
    for line in source.splitlines():
        words = [word for word in line.split() if any(map(str.isalnum, word))]
        phrases += [" ".join(words[first : first + length]) for first in range(len(words) - length + 1)]
    return [phrase for phrase in phrases if phrase]


@lru_cache(maxsize=16)
def _numbers(source: str) -> list[int | float]:
    return [float(number) if "." in number else int(number) for number in _NUMBER.findall(source)]
