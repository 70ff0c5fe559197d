"""A file of questions, one a row: CSV, TSV or JSON Lines, read as a stream."""

import codecs
import csv
import json
import os
import re
import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from hashlib import sha256
from itertools import islice
from typing import Any

from consensus.agent import Question
from consensus.answers.canonical import storable
from consensus.council.question import checked_question
from consensus.explain import printable
from consensus.paths import user_path

__all__ = ["QuestionTable", "Row"]

MAX_ROW_CHARS = 10_000_000
MAX_ROW_LINES = 20_000
MAX_ROWS_ABOVE_HEADER = 50
JSON_LINES = (".jsonl", ".ndjson")

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # With one column, a comma is part of the text.
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")

Cells = list[str] | dict[str, Any]
_Record = tuple[int, Cells, str | None]  # The first line, the cells, and what is wrong with them.


@dataclass(frozen=True, slots=True)
class Row:
    """One row of the file. With a `problem`, only `line` and `cells` mean anything."""

    line: int
    cells: Cells
    id: str = ""
    question: Question = ""
    options: list[str] | None = None
    gold: Any = None
    problem: str | None = None


class QuestionTable:
    """Each iteration reads the file again, and yields every row that is not blank, the bad ones too.

    The header is the first row that names every column asked for, which also settles the separator.
    Without `id_column`, a row's id comes from its question, so it survives sorting and edits to other rows.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        column: str | None = None,
        template: str | None = None,
        id_column: str | None = None,
        gold: str | None = None,
        options_column: str | None = None,
        encoding: str = "utf-8-sig",
    ) -> None:
        if (column is None) == (template is None):
            raise ValueError("Say where the question is, with either --column NAME or --template 'Text with {NAME}'.")
        self.path, self.name, self.encoding = user_path(path), os.fspath(path), encoding
        self._template, self._id, self._gold, self._options = template, id_column, gold, options_column
        self._asked = [column] if column is not None else list(filter(None, _PLACEHOLDER.findall(template or "")))
        if not self._asked:
            raise ValueError("--template names no column. Put each in braces, like 'Subject: {subject}'.")
        self._needed = [*self._asked, *(name for name in (id_column, gold, options_column) if name is not None)]
        if self.path.exists() and not self.path.is_file():
            raise ValueError(f"{self.name} is not a file. Save the rows in one, and give its path.")
        self.header: list[str] = []
        self.separator: str | None = None  # None for JSON Lines.
        self._header_line = 0
        opening = next((line for _, line in self._lines() if line.strip()), "")
        self.newline, opening = "\r\n" if opening.endswith("\r\n") else "\n", opening.strip()
        with self.path.open("rb") as file:
            self.marked = file.read(3) == codecs.BOM_UTF8  # Without the mark, Excel would misread the output.
        if not opening:
            raise ValueError(f"{self.name} is empty. It needs a header and rows, or one JSON object a line.")
        if re.match(r"\[\s*(\{|$)", opening):
            raise ValueError(f"{self.name} is a JSON array. Write one object a line, as `jq -c '.[]'` does.")
        if opening.startswith("{") or self.path.suffix.lower() in JSON_LINES:
            first = [cells for _, cells, _ in islice(self._objects(), MAX_ROWS_ABOVE_HEADER)]
            if not any(self._is_header(list(cells)) for cells in first):
                raise self._no_header([list(cells) for cells in first])
        else:
            self._find_header()

    def __iter__(self) -> Iterator[Row]:
        # A temporary database spills to disk, so memory does not grow with the file.
        with closing(sqlite3.connect("", check_same_thread=False)) as seen:
            seen.execute("CREATE TABLE ids (id TEXT PRIMARY KEY, line INTEGER, times INTEGER) WITHOUT ROWID")
            for line, cells, problem in self._records():
                try:
                    row = Row(line, cells, problem=problem) if problem else self._row(line, cells, seen)
                except ValueError as error:
                    row = Row(line, cells, problem=str(error))
                yield row

    def complaint(self, row: Row) -> str:
        return f"{self.name}, line {row.line}: {row.problem}"

    def _row(self, line: int, cells: Cells, seen: sqlite3.Connection) -> Row:
        pairs = cells.items() if isinstance(cells, dict) else zip(self.header, cells, strict=True)
        named = {_folded(name): value for name, value in pairs}

        def cell(name: str, required: bool = True) -> Any:
            value = cells[name] if isinstance(cells, dict) and name in cells else named.get(_folded(name))
            if isinstance(value, str):
                value = value.replace("\r\n", "\n").replace("\r", "\n").strip()
            if required and value in (None, ""):
                raise ValueError(f"{name!r} is empty. Fill it in, or remove the row.")
            return value

        if self._template is None:
            asked = cell(self._asked[0])
            question = checked_question(asked if isinstance(asked, list) else _text(asked))
        else:
            texts = {name: _text(cell(name, required=False)) for name in self._asked}
            if not any(texts.values()):
                raise ValueError("every column of the template is empty. Fill one in, or remove the row.")
            question = checked_question(_PLACEHOLDER.sub(lambda at: texts.get(at[1], at[0][0]), self._template))
        options = None if self._options is None else _labels(cell(self._options))
        gold = None if self._gold is None else cell(self._gold)
        if self._id is None:
            id = sha256(json.dumps([question, options]).encode()).hexdigest()[:16]
        else:
            id = storable(_text(cell(self._id)))
        first, times = seen.execute(
            "INSERT INTO ids VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET times = times + 1 RETURNING line, times",
            (id, line),
        ).fetchone()
        if times > 1 and self._id is not None:
            raise ValueError(f"the id {printable(id, 80)!r} is already on line {first}. Give each row its own.")
        return Row(line, cells, id if times == 1 else f"{id}-{times}", question, options, gold)

    def _records(self) -> Iterator[_Record]:
        if self.separator is None:
            yield from self._objects()
            return
        width = len(self.header)
        for line, cells, problem in self._delimited(self.separator if width > 1 else _NO_SEPARATOR):
            if line <= self._header_line:
                continue
            if not problem and any(cell.strip() for cell in cells[width:]):
                problem = f"{len(cells)} cells, but {width} columns. Put quotes round text with {self.separator!r}."
            if problem and len(cells) > width:
                cells[width - 1 :] = [self.separator.join(cells[width - 1 :])]
            yield line, cells[:width] + [""] * (width - len(cells)), problem

    def _objects(self) -> Iterator[_Record]:
        for number, line in self._lines():
            if line.strip():
                try:
                    data = json.loads(line)
                except (ValueError, RecursionError):
                    data = None
                if isinstance(data, dict):
                    yield number, data, None
                else:
                    yield number, {"line": line.strip()}, "not a JSON object. Write one whole object a line."

    def _delimited(self, separator: str) -> Iterator[tuple[int, list[str], str | None]]:
        """After a stray quote, the lines that it swallowed are read again, so that it costs only its own row."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
        lines = self._lines()
        again: deque[tuple[int, str]] = deque()
        taken: list[tuple[int, str]] = []

        def feed() -> Iterator[str]:
            while len(taken) < MAX_ROW_LINES and (line := again.popleft() if again else next(lines, None)):
                taken.append(line)
                yield line[1]

        while True:
            taken.clear()
            problem = None
            try:
                cells = next(csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=True))
            except StopIteration:
                return
            except csv.Error:
                again.extendleft(reversed(taken[1:]))
                cells = taken[0][1].rstrip("\r\n").split(separator)
                problem = 'a quote is not closed where its cell ends. Close it, and double any " inside the cell.'
            if any(cell.strip() for cell in cells):
                yield taken[0][0], cells, problem

    def _lines(self) -> Iterator[tuple[int, str]]:
        try:
            with self.path.open(encoding=self.encoding, newline="") as file:
                for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARS + 1), ""), 1):
                    if len(line) > MAX_ROW_CHARS:
                        raise ValueError(f"{self.name}, line {number}: over {MAX_ROW_CHARS:,} characters. Shorten it.")
                    yield number, line.removeprefix("\ufeff")
        except OSError as error:
            raise ValueError(f"{self.name} cannot be read: {error.strerror}. Check the path.") from None
        except LookupError:
            raise ValueError(f"--encoding {self.encoding} is unknown. Try utf-8, cp1252 or utf-16.") from None
        except UnicodeError:
            raise ValueError(
                f"{self.name} is not {self.encoding.removesuffix('-sig')} text. Save it as CSV in UTF-8, or name its "
                "encoding, such as --encoding cp1252 or --encoding utf-16."
            ) from None

    def _find_header(self) -> None:
        candidates = [
            (line, cells, separator)
            for separator in _SEPARATORS
            for line, cells, _ in islice(self._delimited(separator), MAX_ROWS_ABOVE_HEADER + 1)
        ]
        candidates.sort(key=lambda found: (found[0], -len(found[1])))
        for line, cells, separator in candidates:
            if self._is_header(cells):
                self._header_line, self.header, self.separator = line, cells, separator
                for name in self._needed:
                    if [_folded(cell) for cell in cells].count(_folded(name)) > 1:
                        raise ValueError(f"{self.name}, line {line}: two columns are named {name!r}. Rename one.")
                return
        raise self._no_header([cells for line, cells, _ in candidates if line < candidates[0][0] + 5])

    def _is_header(self, names: list[str]) -> bool:
        return {_folded(name) for name in self._needed} <= {_folded(name) for name in names}

    def _no_header(self, rows: list[list[str]]) -> ValueError:
        def missing(names: list[str]) -> list[str]:
            return [name for name in self._needed if _folded(name) not in map(_folded, names)]

        best = min(rows, key=lambda names: (len(missing(names)), len(names) < 2), default=[])
        if any("\0" in name for name in best):
            return ValueError(f"{self.name} is not plain text. Save it as CSV in UTF-8, or try --encoding utf-16-le.")
        return ValueError(
            f"{self.name} has no column {missing(best)[0]!r}. Its columns seem to be: "
            f"{printable(', '.join(name.strip() for name in best), 300)}. Name one of them, or add a header row."
        )


def inert(value: object) -> str:
    """A cell that a spreadsheet shows, and does not run."""
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f")
    text = _text(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def _text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def _labels(value: object) -> list[str]:
    """A JSON list, or labels between bars or else commas."""
    if isinstance(value, str) and value.startswith("["):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            value = None
    elif isinstance(value, str):
        value = [label.strip() for label in value.split("|" if "|" in value else ",") if label.strip()]
    if not isinstance(value, list) or len(value) < 2:
        raise ValueError('the options are not two or more labels. Write them like a|b|c or ["a", "b", "c"].')
    return [_text(label) for label in value]
