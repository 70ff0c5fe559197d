"""The rows of CSV, TSV and JSON files."""

import csv
import json
from collections import deque
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from itertools import islice
from pathlib import Path
from typing import Literal

from consensus.adapters.files.values import Line, Numeral, levels
from consensus.text_files import open_text

MAX_ROW_CHARS = 10_000_000
MAX_ROW_LINES = 20_000
MAX_ARRAY_BYTES = 200_000_000  # It is parsed whole.
MAX_DEPTH = 700  # So that whatever is read can be written too, within Python's 1,000 frames.

_STRAY_QUOTE = 'a quote is not closed where its cell ends. Close it, and double any " inside the cell.'
_OR_NO_QUOTES = " If quotes are plain text in this file, pass --no-quotes."
_MAYBE_ROWS = 'a " opens a cell that takes in the lines below. If it should, pass --quotes; if not, --no-quotes.'
_TOO_DEEP = f"nested over {MAX_DEPTH} deep. Flatten it."
_NO_OBJECT = "not a JSON object. Write one whole object a line."


def _fraction(written: str) -> float:
    number = float(written)
    try:
        is_exact = repr(number) == written or Decimal(repr(number)) == Decimal(written)
    except InvalidOperation:  # Its exponent is vast.
        is_exact = False
    return number if is_exact else Numeral(written)


def _whole_number(written: str) -> int | float:
    try:
        return int(written)
    except ValueError:  # Python refuses thousands of digits.
        return Numeral(written)


_DECODER = json.JSONDecoder(parse_float=_fraction, parse_int=_whole_number)


def _is_too_deep(data: object) -> bool:
    return any(islice(levels(data), MAX_DEPTH + 1, None))


def _object_in(line: str) -> tuple[dict[str, object], str | None]:
    """The cells, and what is wrong with them."""
    as_written: dict[str, object] = {"line": line.strip()}
    try:
        data = _DECODER.decode(line)
    except RecursionError:
        return as_written, _TOO_DEEP
    except ValueError:
        return as_written, _NO_OBJECT
    if not isinstance(data, dict):
        return as_written, _NO_OBJECT
    if line.count("[") + line.count("{") > MAX_DEPTH and _is_too_deep(data):
        return as_written, _TOO_DEEP
    return data, None


class TextTable:
    """With `quotes` left as `None`, a TSV row is read as plain text wherever that alone makes sense of it."""

    def __init__(self, path: Path, name: str, encoding: str, quotes: bool | None) -> None:
        self._path, self._name, self._encoding, self._quotes = path, name, encoding, quotes

    def opening(self) -> str:
        """The first line that is not blank."""
        return next((line for _, line in self._lines(MAX_ARRAY_BYTES) if line.strip()), "")

    def objects(self) -> Iterator[Line]:
        for number, line in self._lines(MAX_ROW_CHARS):
            if line.strip():
                yield number, *_object_in(line)

    def array(self) -> list[Line]:
        if self._path.stat().st_size > MAX_ARRAY_BYTES:
            raise ValueError(f"{self._name} is over {MAX_ARRAY_BYTES:,} bytes. Make JSON Lines of it: jq -c '.[]'")
        try:
            items = _DECODER.decode("".join(line for _, line in self._lines(MAX_ARRAY_BYTES)))
        except RecursionError:
            raise ValueError(f"{self._name} is {_TOO_DEEP}") from None
        except json.JSONDecodeError as error:
            raise ValueError(f"{self._name} is not a whole JSON array: {error}. Correct it.") from None
        for number, item in enumerate(items, 1):
            if _is_too_deep(item):
                raise ValueError(f"{self._name}, item {number}: {_TOO_DEEP}")
        return [
            (number, item, None) if isinstance(item, dict) else (number, {"item": item}, "not a JSON object.")
            for number, item in enumerate(items, 1)
        ]

    def delimited(self, separator: str, width: int = 0) -> Iterator[tuple[int, list[str], str | None]]:
        """After a stray quote, the lines that it swallowed are read again, so that it costs only its own row."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
        lines = self._lines(MAX_ROW_CHARS)
        again: deque[tuple[int, str]] = deque()
        taken: list[tuple[int, str]] = []
        is_tsv = separator == "\t" or self._path.suffix.lower() == ".tsv"
        quoting: Literal[0, 3] = csv.QUOTE_NONE if self._quotes is False else csv.QUOTE_MINIMAL

        def feed() -> Iterator[str]:
            while len(taken) < MAX_ROW_LINES and (line := again.popleft() if again else next(lines, None)):
                taken.append(line)
                yield line[1]

        while True:
            taken.clear()
            cells: list[str] | None
            try:
                cells = next(
                    csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=True, quoting=quoting)
                )
            except StopIteration:
                return
            except csv.Error:
                cells = None
            written, problem = [line for _, line in taken], None if cells is not None else _STRAY_QUOTE
            if is_tsv and width and self._quotes is None and '"' in written[0]:
                cells, problem = _as_tsv(cells, written, separator, width)
            if cells is None:
                again.extendleft(reversed(taken[1:]))
                cells = written[0].rstrip("\r\n").split(separator)
            elif width and (written[0].startswith(" ") or any(separator + " " in line for line in written)):
                cells = _with_spaces(cells, next(csv.reader(written, delimiter=separator, quoting=quoting)))
            if any(cell.strip() for cell in cells):
                yield taken[0][0], cells, problem

    def _lines(self, most_chars: int) -> Iterator[tuple[int, str]]:
        try:
            with open_text(self._path, self._encoding, newline="") as file:
                for number, line in enumerate(iter(lambda: file.readline(most_chars + 1), ""), 1):
                    if len(line) > most_chars:
                        raise ValueError(f"{self._name}, line {number}: over {most_chars:,} characters. Shorten it.")
                    yield number, line
        except OSError as error:
            raise ValueError(f"{self._name} cannot be read: {error.strerror}. Check the path.") from None
        except LookupError:
            raise ValueError(f"--encoding {self._encoding} is unknown. Try utf-8, cp1252 or utf-16.") from None
        except UnicodeError:
            raise ValueError(
                f"{self._name} is not {self._encoding.removesuffix('-sig')} text. Save it as CSV in UTF-8, or name its "
                "encoding, such as --encoding cp1252 or --encoding utf-16."
            ) from None


def _as_tsv(
    cells: list[str] | None, written: list[str], separator: str, width: int
) -> tuple[list[str] | None, str | None]:
    """Some programs quote a TSV's cells, and others never do. No cells means that the first line is plain text."""
    widths = [line.count(separator) + 1 for line in written if line.strip()]
    if cells is None:
        return None, None if widths[0] >= width or len(written) == 1 else _STRAY_QUOTE + _OR_NO_QUOTES
    if len(widths) == 1:
        return None if len(cells) < widths[0] == width else cells, None
    if width == 1:  # With no tab to go by, only an inch mark gives it away.
        return (None, _MAYBE_ROWS) if cells[0][-1:].isdigit() else (cells, None)
    if all(count == width for count in widths):
        return None, None
    is_doubtful = any(separator in cell and "\n" in cell for cell in cells) and width in (widths[0], widths[-1])
    has_inches = any(separator in cell and cell[-1:].isdigit() for cell in cells)
    return (None, _MAYBE_ROWS) if is_doubtful and (widths[0] == widths[-1] or has_inches) else (cells, None)


def _with_spaces(cells: list[str], spaced: list[str]) -> list[str]:
    """Leading spaces are skipped so that a quote after them opens its cell. Any others belong to the cell."""
    if len(spaced) != len(cells):
        return cells
    return [raw if raw.lstrip(" ") == cell else cell for cell, raw in zip(cells, spaced, strict=True)]
