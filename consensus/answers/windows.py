"""Searching a long text without holding up other threads. Python lets none run during one call of a pattern."""

import re
from collections.abc import Iterator

WINDOW_CHARS = 4_000


def matches(pattern: re.Pattern[str], text: str, longest: int = 1000) -> Iterator[re.Match[str]]:
    """`pattern.finditer(text)`, for matches that span at most `longest` characters."""
    position = 0
    for end in range(WINDOW_CHARS, len(text) + WINDOW_CHARS, WINDOW_CHARS):
        for match in pattern.finditer(text, position, end + longest):
            if match.start() >= end:
                break
            position = match.end()
            yield match
        position = max(position, end)
