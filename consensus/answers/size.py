"""How large an answer may be. A few bytes such as 1e399 can stand for hundreds, so the text's length is no bound."""

from collections.abc import Mapping, Set
from decimal import Decimal

from consensus.answers.canonical import MAX_ANSWER_CHARS, Unreadable, fields_of

MAX_VALUES = 50_000
MAX_NESTING = 64
_SLICE_BYTES = 50_000


def check_size(data: object, *, one_of: int = 1) -> None:
    """Raise `Unreadable` unless `data` is within the limits, in time that the limits bound. A cycle is too deep.

    A value that is `one_of` several in a reply gets its share of them.
    """
    most_values, most_chars = MAX_VALUES // one_of, MAX_ANSWER_CHARS // one_of
    level, values, chars = [data], 1, 0
    for _ in range(MAX_NESTING + 1):
        inner: list[object] = []
        for item in level:
            if isinstance(item, str | bytes):
                chars += len(item)
            elif isinstance(item, int):
                chars += item.bit_length() // 3
            elif isinstance(item, float | Decimal):
                chars += abs(Decimal(item).adjusted()) + len(str(item))
            elif parts := item if isinstance(item, list | tuple | Set) else fields_of(item):
                if (values := values + len(parts)) > most_values:
                    raise Unreadable(f"the answer holds more than {most_values:,} values")
                inner += [*parts, *parts.values()] if isinstance(parts, Mapping) else parts
            if chars > most_chars:
                raise Unreadable(f"the answer takes more than {most_chars:,} characters to write out")
        if not (level := inner):
            return
    raise Unreadable(f"the JSON is nested more than {MAX_NESTING} deep")


def has_too_many_values(document: bytes | bytearray, most: int) -> bool:
    """For JSON that is yet to be parsed, since a tiny value takes far more memory and time than its bytes."""

    def marks(text: bytes | bytearray) -> int:
        return sum(map(text.count, (b",", b"[", b"{")))

    if marks(document) <= most:
        return False
    outside, is_inside, escape = 0, False, b""
    for start in range(0, len(document), _SLICE_BYTES):  # In slices, between which other threads can run.
        piece = (escape + document[start : start + _SLICE_BYTES]).replace(b"\\\\", b"").replace(b'\\"', b"")
        stretches, escape = piece.split(b'"'), b"\\" * piece.endswith(b"\\")
        outside += marks(b"".join(stretches[is_inside::2]))
        is_inside ^= len(stretches) % 2 == 0
    return outside > most
