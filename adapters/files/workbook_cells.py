"""What a workbook's cell holds, given the texts and the formats that its sheets share."""

import re
import sys
from array import array
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from consensus.adapters.files.number_masks import is_mask, masked
from consensus.adapters.files.unpacking import TooLarge
from consensus.adapters.files.workbook_archive import Element
from consensus.explain import printable

MAX_COLUMNS = 16_384
MAX_ROW_BYTES = 5_000_000
_MAX_FORMAT_CHARS = 255  # Excel's own limit.

# Excel escapes what XML cannot hold, and an underscore that would seem to begin an escape. Other programs leave a name
# such as img_x1080_final.png as it is, so the code of any other character is taken for text.
_CONTROL = "00[0189][0-9A-F]|007F|FFF[EF]"
_SURROGATE_PAIR = "D[89AB][0-9A-F]{2}__xD[C-F][0-9A-F]{2}"
_UNDERSCORE = "005F"
# Examples: "_x000D_", "_xD83D__xDE00_"
_ESCAPE = re.compile(f"_x(?P<code>(?i:{_UNDERSCORE}|{_CONTROL}|{_SURROGATE_PAIR}))_")

_TRUTHS = {"TRUE()": True, "FALSE()": False}  # LibreOffice saves a boolean as such a formula.


class NoValue(str):
    """A cell that spoils its row if it is used. Its text is what an output copies."""

    problem: str


def _no_value(text: str, problem: str) -> NoValue:
    cell = NoValue(text)
    cell.problem = problem
    return cell


_UNSAVED = _no_value("", "is a formula with no saved value. Open the workbook in a spreadsheet, and save it.")


def unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: bytes.fromhex(escape["code"].replace("__x", "")).decode("utf-16-be"), text)


def check_row_size(size: int) -> None:
    if size > MAX_ROW_BYTES:
        raise TooLarge(f"has a row of over {MAX_ROW_BYTES:,} bytes")


class _Runs:
    """A text comes in a run for each change of font."""

    def __init__(self) -> None:
        self._runs: list[str] = []
        self._size = 0

    def hear(self, tag: str, text: str) -> None:
        if tag == "t":
            self._size += len(text)
            check_row_size(self._size)
            self._runs.append(text)
        elif tag == "rPh":  # The last run was only a guide to pronunciation.
            del self._runs[-1:]

    def take(self) -> str:
        text = "".join(map(unescaped, self._runs))
        self._runs, self._size = [], 0
        return text


class SharedTexts:
    """Kept as UTF-8 in one piece, since a list of `str` can take several times the memory."""

    def __init__(self, elements: Iterable[Element]) -> None:
        self._bytes, self._ends = bytearray(), array("Q", [0])
        runs = _Runs()
        for tag, _, text in elements:
            runs.hear(tag, text)
            if tag == "si":
                self._bytes += runs.take().encode()
                self._ends.append(len(self._bytes))

    def at(self, index: int) -> str:
        return self._bytes[self._ends[index] : self._ends[index + 1]].decode()


def number_formats(styles: Iterable[Element]) -> list[str]:
    """The format of each style, in order."""
    from openpyxl.styles.numbers import BUILTIN_FORMATS

    # The ids that stand for dates and times in East Asian and Thai editions.
    local_dates = [*range(27, 37), *range(50, 59), *range(71, 82)]
    known = {**BUILTIN_FORMATS, **dict.fromkeys(local_dates, "yyyy-mm-dd")}
    codes: dict[int, str] = {}
    ids: list[int] = []
    for tag, attributes, _ in styles:
        if tag == "numFmt":
            codes[int(attributes["numFmtId"])] = attributes["formatCode"][:_MAX_FORMAT_CHARS]
        elif tag == "xf":
            ids.append(int(attributes.get("numFmtId", 0)))
        elif tag == "cellStyleXfs":  # Those were named styles, to which no cell refers.
            ids.clear()
        elif tag == "cellXfs":
            break
    known |= codes
    return [known.get(id, "General") for id in ids]


class CellReader:
    """A workbook that `awaits_calculation` asks to have its formulas worked out when it is next opened."""

    def __init__(self, texts: SharedTexts, formats: list[str], *, epoch: datetime, awaits_calculation: bool) -> None:
        from openpyxl.styles.numbers import is_date_format, is_timedelta_format
        from openpyxl.utils import column_index_from_string
        from openpyxl.utils.datetime import from_excel, from_ISO8601

        self._texts, self._formats = texts, dict(enumerate(formats))
        self._epoch, self._awaits_calculation = epoch, awaits_calculation
        self._dates = set(filter(is_date_format, set(formats)))
        self._durations = set(filter(is_timedelta_format, self._dates))
        self._masks = set(filter(is_mask, set(formats)))
        self._column_number, self._from_serial, self._from_iso = column_index_from_string, from_excel, from_ISO8601

    def rows(self, sheet: Iterable[Element]) -> Iterator[tuple[int, dict[int, Any]]]:
        """The number of each row that holds something, and its values by column, counting from 1."""
        number = column = size = 0
        cells: dict[int, Any] = {}
        runs, saved, is_formula = _Runs(), None, False
        truth: bool | None = None
        for tag, attributes, text in sheet:
            if tag == "c":
                letters = attributes.get("r", "").rstrip("0123456789")
                column = self._column_number(letters) if letters else column + 1
                if column > MAX_COLUMNS:
                    raise TooLarge(f"has over {MAX_COLUMNS:,} columns")
                if saved is not None or is_formula:
                    value = self._value(attributes, saved, is_formula) if truth is None else truth
                    if value != "" or value is _UNSAVED:
                        cells[column] = value
                        size += sys.getsizeof(value)
                        check_row_size(size)
                saved, is_formula, truth = None, False, None
            elif tag == "v":
                saved = unescaped(text)
            elif tag == "is":
                saved = runs.take()
            elif tag == "f":
                is_formula = True
                truth = _TRUTHS.get(text)
            elif tag == "row":
                number = int(float(attributes.get("r", number + 1)))
                if cells:
                    yield number, cells
                cells, column, size = {}, 0, 0
            elif tag == "sheetData":
                return
            else:
                runs.hear(tag, text)

    def _value(self, attributes: dict[str, str], saved: str | None, is_formula: bool) -> Any:
        kind = attributes.get("t", "n")
        if saved is None:
            return _UNSAVED
        if kind in ("str", "inlineStr"):
            return saved
        if not saved.strip():
            return _UNSAVED if is_formula else ""
        if kind == "s":
            return self._texts.at(int(saved))
        if kind == "b":
            return saved in ("1", "true")
        if kind == "d":
            return self._from_iso(saved)
        if kind == "e":
            return _no_value(saved, f"shows the error {printable(saved, 40)}. Correct the cell, or empty it.")
        if is_formula and saved == "0" and self._awaits_calculation:
            return _UNSAVED  # XlsxWriter, and so pandas, puts 0 for every formula.
        return self._number(saved, self._formats.get(int(attributes.get("s") or 0), "General"))

    def _number(self, saved: str, code: str) -> Any:
        number = int(saved) if saved.lstrip("-").isdigit() else float(saved)
        if abs(number) < 1e15 and number == int(number):
            number = int(number)  # Some programs save 501 as 501.0.
        if code in self._dates:
            try:
                return self._from_serial(number, self._epoch, timedelta=code in self._durations)
            except (OverflowError, ValueError):
                return _no_value(saved, "is formatted as a date, but is none. Correct its value or its format.")
        if code in self._masks and isinstance(number, int) and number >= 0:
            return masked(number, code)
        return number
