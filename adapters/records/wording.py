"""Places and values in words. No person is shown JSON or a path."""

import re
from decimal import Decimal
from typing import Any

from consensus.adapters.records.slot import Slot
from consensus.answers.forms.form import is_blank
from consensus.explain import first_few, printable

NOTHING = "(nothing)"
MOST_NAMED = 5

# Example: the gap in "unitPrice"
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
# Several blank lines, or many spaces.
_GAP = re.compile(r"\s{4,}")
_JOINERS = "\u200c\u200d"  # Some scripts, and emoji, cannot do without them.


def name_in_words(name: str) -> str:
    """As "unit_price" is "Unit price"."""
    first, *others = _HUMP.split(name.replace("_", " ").strip())
    words = printable(" ".join([first, *map(str.lower, others)]), 80)
    return words[:1].upper() + words[1:] or "(no name)"


def title_of(slot: Slot) -> str:
    if slot.parent is None:
        return "The answer"
    return f"Row {slot.number}" if slot.is_row else name_in_words(slot.name)


def place_of(slot: Slot) -> str:
    """Such as "Lines, row 4, unit price"."""
    first, *others = [title_of(one) for one in slot.outwards() if one.parent is not None][::-1] or [title_of(slot)]
    return ", ".join([first, *(title if title.isupper() else title.lower() for title in others)])


def places_of(slots: list[Slot]) -> str:
    return first_few([f"“{place_of(slot)}”" for slot in slots], MOST_NAMED)


def value_in_words(value: Any, depth: int = 0) -> str:
    """The outermost object or list of objects takes a line for each part."""
    if is_blank(value):
        return NOTHING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f")
    if isinstance(value, dict):
        fields = {name_in_words(name): item for name, item in value.items() if not is_blank(item)}
        parts = [f"{name}: {value_in_words(item, depth + 1)}" for name, item in fields.items()]
        return _between(depth, " · ").join(parts) or NOTHING
    if isinstance(value, list):
        has_rows = any(isinstance(item, dict | list) for item in value)
        return (_between(depth, "; ") if has_rows else ", ").join(value_in_words(item, depth + 1) for item in value)
    return str(value)


def unhidden(text: str) -> str:
    """A person who picks a seat's value must see all of it, so what would be drawn as nothing gets a mark."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char.isspace() or char in _JOINERS else "\ufffd" for char in text)


def without_gaps(text: str) -> str:
    """Or its end could stand out of sight."""
    return _GAP.sub(lambda gap: "\n\n" if "\n" in gap[0] else " ", text)


def _between(depth: int, inner: str) -> str:
    return inner if depth else "\n"
