"""Searching a long text without holding up other threads. Python lets none run during one call of a pattern."""

import re
from collections.abc import Iterator

WINDOW_CHARS = 4_000


def matches(pattern: re.Pattern[str], text: str, longest: int = 1000, *, start: int = 0) -> Iterator[re.Match[str]]:
    """`pattern.finditer(text, start)`, for matches that span at most `longest` characters."""
    position = start
    for end in range(start + WINDOW_CHARS, len(text) + WINDOW_CHARS, WINDOW_CHARS):
        for match in pattern.finditer(text, position, end + longest):
            if match.start() >= end:
                break
            position = match.end()
            yield match
        position = max(position, end)


def first_match(pattern: re.Pattern[str], text: str, *, start: int = 0) -> re.Match[str] | None:
    """`pattern.search(text, start)`, a window at a time."""
    return next(matches(pattern, text, start=start), None)
