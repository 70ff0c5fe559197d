"""Ballots with one key may differ in their words. Words that at most f seats wrote may all be liars'."""

import json
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

WHOLE = ""  # The path of the whole value.
_MOST_PARSED_CHARS = 100_000  # Of all the ballots together, since a script runs on the event loop.


def written_by_few(value: str, written: Sequence[str], tolerate: int) -> tuple[str, ...]:
    """The fields of `value` on which some of the ballots that were `written` differ, and at most f agree.

    All are JSON text. It is `WHOLE` where no single field is to blame.
    """
    writers = written.count(value)
    if writers > tolerate or writers == len(written):
        return ()
    if sum(map(len, written)) > _MOST_PARSED_CHARS:
        return (WHOLE,)
    chosen = _parsed(value)
    versions = [_parsed(text) for text in written]
    few = min(tolerate, len(versions) - 1)
    if versions.count(chosen) > few:
        return ()  # Only the order of fields or the spelling of a number differs.
    if not all(isinstance(version, dict) for version in versions):
        return (WHOLE,)
    fields = [name for name in chosen if _writers_of(name, chosen[name], versions) <= few]
    return tuple(fields) or (WHOLE,)


def _parsed(text: str) -> Any:
    return json.loads(text, parse_float=Decimal)


def _writers_of(field: str, value: object, versions: Sequence[Mapping[str, object]]) -> int:
    return [version.get(field) for version in versions].count(value)
