"""What one seat wrote at one place, and the key by which that is compared."""

import json
import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from consensus.answers.canonical import canonical, fields_of, text_key
from consensus.answers.forms.form import ABSENT
from consensus.answers.forms.leaves import usual_width
from consensus.protocols.fields.parts import Part, is_blank
from consensus.sources.lookup.days import days_meant

NOTHING = ""  # The key of absent, null and empty.

# A ballot's marks mirror its data, where the data alone does not tell the key. A leaf's mark is its key, or one of:
UNFIT = False  # It fails its type.
UNSPELLED = True  # It is "nothing", in a spelling that its type refuses.
# Where a number named its unit, the mark is a list of the usual mark and that unit.

_ONE_STYLE = str.maketrans(
    {**dict.fromkeys("‘’‚‛‹›′´`", "'"), **dict.fromkeys("“”„‟«»″", '"'), **dict.fromkeys("‐‑‒–—―−", "-")}
)
# Example: "'Paris'."
_QUOTED = re.compile(r"""(?P<quote>['"])(?P<inside>.*)(?P=quote) ?[.。]?""")
# Example: "Paris, France"
_PAUSE = re.compile(r" ?[,:](?= )")
# After a digit it is inches or seconds, and not feet or minutes. Example: 'the "Ritz"'
_DOUBLE_QUOTE = re.compile(r'(?<!\d)"')


def loose(text: str) -> str:
    text = " ".join((text if text.isascii() else usual_width(text).translate(_ONE_STYLE)).split())
    if quoted := _QUOTED.fullmatch(text):
        text = quoted["inside"]
    if "," in text or ":" in text:
        text = _PAUSE.sub("", text)
    key = text_key(text)
    return _DOUBLE_QUOTE.sub("'", key) if '"' in key else key


_loose_again = lru_cache(maxsize=8192)(loose)  # Each seat writes mostly the same short strings.


def digest(data: object) -> str:
    return blake2b(ascii(data).encode(), digest_size=16).hexdigest()


def key_of(part: Part, value: object) -> str:
    """For any treatment but a function. A number's key is that number."""
    if is_blank(value):
        return NOTHING
    if part.treatment == "date" and isinstance(value, str | date) and len(days := days_meant(str(value))) == 1:
        return f"@{days[0]}"
    if type(value) is str and part.is_loose:
        return '"' + (_loose_again(value) if len(value) <= 100 else loose(value))
    if type(value) is int or (type(value) is float and value and 1e-4 <= abs(value) < 1e15):
        return repr(value).removesuffix(".0")  # As `canonical` has it, at a tenth of the cost.
    return canonical(_loosened(value) if part.is_loose else value)


def _loosened(value: object) -> object:
    if type(value) is str:
        return loose(value)
    if isinstance(value, list | tuple):
        return [_loosened(item) for item in value]
    if isinstance(value, Set) or (fields := fields_of(value)) is None:
        return value
    return {name: _loosened(item) for name, item in fields.items() if not is_blank(item)}


@dataclass(slots=True, eq=False)
class Cell:
    part: Part
    data: Any
    key: str  # Free fields are no part of a container's key, and the order of rows is none of a list's.
    inner: Any = None  # A container's cells: a dict or a list.
    identity: str = NOTHING  # What its "key" fields hold.
    fits: bool = True
    unit: str = ""

    def backs(self, key: str, unit: str) -> bool:
        """A bare number backs it in any unit."""
        return self.key == key and self.unit in ("", unit)

    def field(self, name: str, part: Part) -> "Cell":
        found: Cell | None = self.inner and self.inner.get(name)
        return found or unwritten(part)

    def leaves(self, at: object = None) -> Iterator[tuple[object, str]]:
        """Those by which a row is recognised. Scores and free text are expected to differ, so they are left out."""
        if isinstance(self.inner, dict):
            for name, cell in self.inner.items():
                yield from cell.leaves((at, name))
        elif self.inner is not None:
            for place, cell in enumerate(self.inner):
                yield from cell.leaves((at, place if self.part.treatment == "ordered" else None))
        elif self.key and self.fits and self.part.treatment not in ("median", "free"):
            yield at, self.key


def unwritten(part: Part) -> Cell:
    return Cell(part, ABSENT, NOTHING)


def cell_of(part: Part, data: Any, marks: Any = None) -> Cell:
    if marks is UNFIT:
        key = "?" + digest(json.dumps(data, sort_keys=True))
        return Cell(part, data, key, fits=False)
    if marks is UNSPELLED:
        return unwritten(part)
    if part.kind == "leaf" or not data:
        mark, unit = marks if isinstance(marks, list) else (marks, "")
        key = key_of(part, data) if mark is None else mark
        return Cell(part, data, key, None, key if part.treatment == "key" else NOTHING, unit=unit)
    return (_object if part.kind == "object" else _list)(part, data, marks or {})


def units_in(marks: Any) -> list[Any]:
    """Each unit that a ballot's marks hold, with its place."""
    if not isinstance(marks, dict):
        return marks[1:] if isinstance(marks, list) else []
    return [(name, found) for name in sorted(marks) if (found := units_in(marks[name]))]


def _object(part: Part, data: Mapping[str, Any], marks: Mapping[str, Any]) -> Cell:
    fields = part.fields
    inner = {name: cell_of(fields.get(name) or part.item, item, marks.get(name)) for name, item in data.items()}
    written = [(name, inner[name]) for name in sorted(inner) if inner[name].key]
    key = digest([(name, cell.key) for name, cell in written if cell.part.treatment != "free"]) if written else NOTHING
    identity = [(name, cell.identity) for name, cell in written if cell.identity]
    return Cell(part, data, key, inner, digest(identity) if identity else NOTHING)


def _list(part: Part, data: list[Any], marks: Mapping[str, Any]) -> Cell:
    inner = [cell_of(part.item, item, marks.get(str(place)) if marks else None) for place, item in enumerate(data)]
    is_ordered, is_free = part.treatment == "ordered", part.item.treatment == "free"
    keys = sorted((place * is_ordered, "" if is_free else cell.key) for place, cell in enumerate(inner) if cell.key)
    return Cell(part, data, digest(keys) if keys else NOTHING, inner if is_ordered else [c for c in inner if c.key])
