"""A table of questions, one a row, or a folder with one document a row."""

import json
import os
import re
import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from consensus.adapters.files.documents import find_document
from consensus.adapters.files.grid import FILE_COLUMN, Grid
from consensus.adapters.files.row_sources import Problems, RowFiles, id_of
from consensus.adapters.files.values import Cells, as_nested_data, as_text
from consensus.agent import Question
from consensus.answers.canonical import storable
from consensus.driver.question import checked_question
from consensus.explain import printable
from consensus.journal.aliases import RowAlias
from consensus.journal.store import Journal
from consensus.paths import real_path, user_path
from consensus.sources.parser_process import ParserProcess
from consensus.sources.prompt import with_source
from consensus.sources.source import Source

__all__ = ["QuestionTable", "Row"]

_DOUBLED_BRACE = r"\{\{|\}\}"
_COLUMN_IN_BRACES = r"\{(?P<column>[^{}]+)\}"
# Examples: "{subject}", "{{"
_PLACEHOLDER = re.compile(f"{_DOUBLED_BRACE}|{_COLUMN_IN_BRACES}")


@dataclass(frozen=True, slots=True)
class Row:
    """One row of the file. With a `problem`, only `line` and `cells` mean anything."""

    line: int
    cells: Cells
    id: str = ""
    question: Question = ""
    options: Any = None  # A list of labels, or a mapping from names to texts.
    gold: Any = None
    problem: str | None = None
    source: Source | None = None
    is_past_limit: bool = False
    alias: RowAlias | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        """For `decide`."""
        return {"question": self.question, "source": self.source, "id": self.id, "options": self.options}

    @property
    def whole_question(self) -> Question:
        """With its source in it, for a use that takes none."""
        return self.question if self.source is None else with_source(self.question, self.source)


class QuestionTable(Grid):
    """Each iteration reads the file again, and yields every row that is not blank, the bad ones too.

    Without `id_column`, a row's id comes from its question, so it survives sorting and edits to other rows.
    `sources` holds the table or folder, and every document that iterating has attached so far.
    The `journal` is that of earlier runs. Past the first `limit` rows, only documents that it has decided are parsed.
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
        candidates: Sequence[str] = (),
        attach_column: str | None = None,
        attach_folder: str | os.PathLike[str] | None = None,
        has_header: bool = True,
        quotes: bool | None = None,
        sheet: str | None = None,
        ours: Collection[Path] = (),
        journal: Journal | None = None,
        limit: int | None = None,
    ) -> None:
        if (column is None) == (template is None):
            raise ValueError("Say where the question is, with either --column NAME or --template 'Text with {NAME}'.")
        is_folder = user_path(path).is_dir()
        self.sources: set[Path] = {real_path(path)}
        self._template, self._id, self._gold, self._options = template, id_column, gold, options_column
        self._candidates, self._attach = candidates, FILE_COLUMN if is_folder else attach_column
        self.has_documents = self._attach is not None
        self._journal = journal
        self._limit = limit
        self._problems: Problems = {}
        self._find = _finder(user_path(path), attach_folder, ours)
        self._asked = [column] if column is not None else list(filter(None, _PLACEHOLDER.findall(template or "")))
        if not (self._asked or self._attach or candidates or options_column):
            raise ValueError("--template names no column. Put each in braces, like 'Subject: {subject}'.")
        others = [name for name in (id_column, gold, options_column, self._attach) if name is not None]
        needed = [*self._asked, *others, *candidates]
        super().__init__(path, needed, encoding=encoding, has_header=has_header, quotes=quotes, sheet=sheet, ours=ours)

    def __iter__(self) -> Iterator[Row]:
        # SQLite holds an id in a fraction of the memory that a dict would.
        with closing(sqlite3.connect(":memory:", check_same_thread=False)) as seen, ParserProcess() as parser:
            seen.execute("CREATE TABLE ids (hash BLOB PRIMARY KEY, line INTEGER, times INTEGER) WITHOUT ROWID")
            for number, (line, cells, problem) in enumerate(self.lines(), 1):
                row = Row(line, cells, problem=problem, is_past_limit=self._limit is not None and number > self._limit)
                try:
                    row = row if problem else self._filled(row, seen, parser)
                except ValueError as error:
                    row = replace(row, problem=str(error))
                yield row

    def complaint(self, row: Row) -> str:
        return f"{self.name}, {self.unit} {row.line}: {row.problem}"

    def _value(self, cells: Cells, name: str, *, required: bool = True) -> Any:
        value = as_nested_data(self.cell(cells, name))
        if isinstance(value, str):
            value = value.replace("\r\n", "\n").replace("\r", "\n").strip()
        if required and value in (None, ""):
            raise ValueError(f"{name!r} is empty. Fill it in, or remove the row.")
        return value

    def _filled(self, row: Row, seen: sqlite3.Connection, parser: ParserProcess) -> Row:
        cells = row.cells
        question, options = self._question(cells), self._options_in(cells)
        files = self._files(question, cells)
        gold = None if self._gold is None else self._value(cells, self._gold)
        if self._id is not None:
            id = storable(as_text(self._value(cells, self._id)))
        else:
            id = files.id(options) if files else id_of(question, options)
        id = self._distinct(id, row.line, seen)
        source = None
        if files and (not row.is_past_limit or (self._journal and self._journal.latest(id))):
            question, source = files.asked(id, parser, self._problems)
        alias = files.alias if files else None
        return replace(row, id=id, question=question, options=options, gold=gold, source=source, alias=alias)

    def _distinct(self, id: str, line: int, seen: sqlite3.Connection) -> str:
        first, times = seen.execute(
            "INSERT INTO ids VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET times = times + 1 RETURNING line, times",
            (sha256(id.encode()).digest()[:16], line),
        ).fetchone()
        if times > 1 and self._id is not None:
            raise ValueError(f"the id {printable(id, 80)!r} is already on {self.unit} {first}. Give each row its own.")
        return id if times == 1 else f"{id}-{times}"

    def _question(self, cells: Cells) -> Question:
        if self._template is None:
            asked = self._value(cells, self._asked[0])
            return checked_question(asked if isinstance(asked, list) else as_text(asked))
        texts = {name: as_text(self._value(cells, name, required=False)) for name in self._asked}
        if texts and not any(texts.values()):
            raise ValueError("every column of the template is empty. Fill one in, or remove the row.")
        return checked_question(_PLACEHOLDER.sub(lambda at: texts.get(at["column"], at[0][0]), self._template))

    def _files(self, question: Question, cells: Cells) -> RowFiles | None:
        if self._attach is None:
            return None
        # A row with a question of its own can do without a file.
        named = self._value(cells, self._attach, required=not self._asked) or []
        paths = [self._find(as_text(name)) for name in (named if isinstance(named, list) else [named])]
        self.sources.update(paths)
        return RowFiles(question, paths, self.encoding, self._journal) if paths else None

    def _options_in(self, cells: Cells) -> Any:
        if self._options is not None:
            return _labels(self._value(cells, self._options))
        if not self._candidates:
            return None
        texts = {name: as_text(self._value(cells, name, required=False)) for name in self._candidates}
        if len(texts := {name: text for name, text in texts.items() if text}) < 2:
            raise ValueError("fewer than two of the candidates are filled in. Fill them in, or remove the row.")
        return texts


def _finder(source: Path, named: str | os.PathLike[str] | None, ours: Collection[Path]) -> Callable[[str], Path]:
    """A table's files lie in the `named` folder, or else in its own. A folder's links may lead into the `named` one."""
    if source.is_dir():
        starts = [real_path(source)]
        allowed = starts if named is None else [*starts, real_path(named)]
    else:
        allowed = [real_path(source.parent if named is None else named)]
        starts = list(dict.fromkeys([*allowed, real_path(source.parent), real_path(".")]))
    return partial(find_document, starts=starts, allowed=allowed, ours=ours)


def _labels(value: object) -> list[str] | dict[str, str]:
    """A JSON list, labels between bars or else commas, or in a JSON row an object of names and texts."""
    if isinstance(value, str) and value.startswith("["):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            value = None
    elif isinstance(value, str):
        value = [label.strip() for label in value.split("|" if "|" in value else ",") if label.strip()]
    if not isinstance(value, list | dict) or len(value) < 2:
        raise ValueError('the options are not two or more labels. Write them like a|b|c or ["a", "b", "c"].')
    return list(map(as_text, value)) if isinstance(value, list) else {name: as_text(value[name]) for name in value}
