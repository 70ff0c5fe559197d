"""How large an answer may be. A few bytes such as 1e399 can stand for hundreds, so the text's length is no bound."""

from collections.abc import Collection, Mapping, Set
from decimal import Decimal

from consensus.answers.canonical import MAX_ANSWER_CHARS, Unreadable, fields_of

MAX_VALUES = 50_000
MAX_NESTING = 64
_SLICE_BYTES = 50_000


def check_size(data: object, *, one_of: int = 1) -> None:
    """Raise `Unreadable` unless `data` is within the limits, in time that the limits bound. A cycle is too deep.

    A value that is `one_of` several in a reply gets its share of them.
    """
    most_values = MAX_VALUES // one_of
    most_chars = MAX_ANSWER_CHARS // one_of
    values = 1
    chars = 0
    level = [data]
    for _ in range(MAX_NESTING + 1):
        inner: list[object] = []
        for item in level:
            if isinstance(item, str | bytes):
                chars += len(item)
            elif isinstance(item, int):
                chars += item.bit_length() // 3
            elif isinstance(item, float | Decimal):
                chars += abs(Decimal(item).adjusted()) + len(str(item))
            elif parts := _parts_of(item):
                values += len(parts)
                if values > most_values:
                    raise Unreadable(f"the answer holds more than {most_values:,} values")
                inner.extend(parts)
                if isinstance(parts, Mapping):
                    inner.extend(parts.values())
            if chars > most_chars:
                raise Unreadable(f"the answer takes more than {most_chars:,} characters to write out")
        if not inner:
            return
        level = inner
    raise Unreadable(f"the JSON is nested more than {MAX_NESTING} deep")


def _parts_of(item: object) -> Collection[object] | None:
    return item if isinstance(item, list | tuple | Set) else fields_of(item)


def has_too_many_values(document: bytes | bytearray, most: int) -> bool:
    """For JSON that is yet to be parsed, since a tiny value takes far more memory and time than its bytes."""
    if _count_marks(document) <= most:
        return False
    marks_outside_strings = 0
    is_in_string = False
    open_escape = b""
    for start in range(0, len(document), _SLICE_BYTES):  # In slices, between which other threads can run.
        piece = open_escape + document[start : start + _SLICE_BYTES]
        piece = piece.replace(b"\\\\", b"").replace(b'\\"', b"")
        open_escape = b"\\" if piece.endswith(b"\\") else b""
        stretches = piece.split(b'"')  # They lie inside and outside strings by turns.
        outside = stretches[1::2] if is_in_string else stretches[::2]
        marks_outside_strings += _count_marks(b"".join(outside))
        quotes = len(stretches) - 1
        if quotes % 2 == 1:
            is_in_string = not is_in_string
    return marks_outside_strings > most


def _count_marks(text: bytes | bytearray) -> int:
    """One of these stands before each value in a list or an object."""
    return text.count(b",") + text.count(b"[") + text.count(b"{")
