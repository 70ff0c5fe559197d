"""The input's rows again, with their outcomes added."""

import itertools
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from consensus.adapters.files.binary_tables import OTHER_WORKBOOKS
from consensus.adapters.files.grid import JSON_LINES, folded
from consensus.adapters.files.parquet_table import PARQUET
from consensus.adapters.files.parquet_writer import ParquetWriter
from consensus.adapters.files.tables import QuestionTable, Row
from consensus.adapters.files.values import is_beyond_json, levels
from consensus.adapters.files.workbook_writer import MAX_WORKBOOK_CHARS, MAX_WORKBOOK_ROWS, WorkbookWriter, check_length
from consensus.adapters.files.writers import DelimitedWriter, JsonWriter, Unwritable, Verbatim
from consensus.adapters.results.columns import RENAMED_ALONE
from consensus.adapters.results.row_ids import ID_COLUMN
from consensus.adapters.results.spread import RESULTS_ID, RESULTS_ROW
from consensus.cli.terminal import warn
from consensus.explain import count, printable
from consensus.output import explaining_a_full_disk, replacing
from consensus.paths import real_path

MAX_COLUMNS = 16_000

_Writer = DelimitedWriter | JsonWriter | ParquetWriter | WorkbookWriter


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def default_output(source: Path) -> str:
    if source.is_dir():
        has_no_name = source.name in ("", "..")
        folder = real_path(source) if has_no_name else source
        return f"{folder}.results.csv"
    suffix = ".xlsx" if source.suffix.lower() == ".xlsm" else source.suffix
    return str(source.with_suffix(f".results{suffix}"))


def columns_of(table: QuestionTable) -> list[str]:
    if table.header:
        return table.header
    names: dict[str, None] = {}
    for _, cells, _ in table.lines():
        names.update(dict.fromkeys(cells))
        if len(names) > MAX_COLUMNS:
            raise ValueError(f"{table.name} has over {MAX_COLUMNS:,} different keys. Keep only those that you need.")
    return list(names)


class Sheet:
    """A table on its way to `path`, whose place it takes when `stack` closes without an error.

    `rehearse` and `begin` come before any call is paid for. After them, a writer takes whatever a seat may answer.
    """

    _writer: _Writer

    def __init__(
        self,
        stack: ExitStack,
        path: Path,
        table: QuestionTable,
        columns: Sequence[str],
        added: Sequence[str],
        lists: Mapping[str, Sequence[str]],
        *,
        is_for_review: bool = False,
    ) -> None:
        self._stack = stack
        self._path = path
        self._table = table
        self._columns = columns
        self._added = added
        self._lists = lists
        self._is_for_review = is_for_review
        self._rows = 1  # With the header.
        headings = _headings(added, beside=columns)
        # The input may be an earlier batch's output.
        own = [f"earlier_{name}" if folded(name) == folded(ID_COLUMN) else name for name in columns]
        self._header = [*self._copied(own), *headings, ID_COLUMN]
        self._draft = stack.enter_context(replacing(path, made_from=table.sources))

    def rehearse(self) -> None:
        """Write all of the input with no outcomes, so that whatever would fail at the end fails now."""
        with ExitStack() as stack, self._refusing():
            if is_workbook(self._path):
                self._check_workbook_shape()
            self._open(stack)
            if self._is_for_review and isinstance(self._writer, ParquetWriter):
                self._writer.try_a_part()
            beyond_json = 0
            for line, cells, _ in self._table.lines():
                row = Row(line, cells)
                if isinstance(self._writer, WorkbookWriter):
                    self._check_lengths(row)
                elif isinstance(self._writer, JsonWriter):
                    beyond_json += sum(1 for level in levels(cells) for value in level if is_beyond_json(value))
                self.write(row, {})
            self.finish()
        if beyond_json:
            warn(
                f"Warning: JSON has no way to write {count(beyond_json, 'number')} of {self._table.name}. "
                f'In {self._path.name}, an infinity is the text "Infinity" or "-Infinity", and NaN is null.'
            )

    def begin(self) -> None:
        self._open(self._stack)

    def _check_workbook_shape(self) -> None:
        rows = sum(1 for _ in self._table.lines())  # Counting is far quicker than writing.
        if rows > MAX_WORKBOOK_ROWS:
            raise Unwritable(f"it has {rows:,} rows, and a workbook holds {MAX_WORKBOOK_ROWS:,}")
        for name in self._columns:
            check_length(name, column=name)

    def _check_lengths(self, row: Row) -> None:
        with self._refusing(row):
            for name, cell in zip(self._columns, self._own_cells(row), strict=True):
                check_length(cell, column=name)

    @contextmanager
    def _refusing(self, row: Row | None = None) -> Iterator[None]:
        try:
            yield
        except Unwritable as error:
            place = self._table.name
            if row is not None:
                place += f", {self._table.unit} {row.line}"
            if error.column is not None:
                place += f", column {printable(error.column, 80)!r}"
            raise ValueError(
                f"{place} cannot be written to {self._path.name}: {error}. Nothing was asked. "
                "Name a .csv or .jsonl file, or leave that much out of the input."
            ) from None

    def _open(self, stack: ExitStack) -> None:
        self._rows = 1
        with explaining_a_full_disk(self._path):
            self._writer = self._new_writer(stack)
            stack.callback(_close, self._writer)
            if isinstance(self._writer, WorkbookWriter):
                for name, fields in self._lists.items():
                    self._writer.add_sheet(name, [RESULTS_ROW, self._columns[0], *fields, RESULTS_ID])

    def _new_writer(self, stack: ExitStack) -> _Writer:
        table, draft = self._table, self._draft
        suffix = self._path.suffix.lower()
        if is_workbook(self._path):
            return WorkbookWriter(draft, self._header, stack.enter_context(_scratch_beside(draft)))
        if suffix in PARQUET:
            return ParquetWriter(draft, self._header, table.parquet)
        separator = _separator(table, suffix)
        if separator is None or suffix in (*JSON_LINES, ".json"):
            keeps_lines = table.is_json_lines and table.path.suffix.lower() == ".json"
            return JsonWriter(draft, self._header, is_array=suffix == ".json" and not keeps_lines)
        return DelimitedWriter(draft, self._header, separator, table.newline)

    def _copied(self, cells: Sequence[Any]) -> list[Any]:
        """Programs read the results, and get their own cells back. A review file is opened in a spreadsheet."""
        if self._table.separator and not self._is_for_review:
            return list(map(Verbatim, cells))
        return list(cells)

    def write(
        self, row: Row, added: Mapping[str, Any], list_rows: Iterable[tuple[str, list[Any]]] = (), row_id: str = ""
    ) -> None:
        own = self._own_cells(row)
        cells = [*own, *map(added.get, self._added), row_id]
        self._rows += 1
        with explaining_a_full_disk(self._path):
            self._writer.write(cells)
            if isinstance(self._writer, WorkbookWriter):
                for name, inner in list_rows:
                    self._writer.write([self._rows, own[0], *inner, row_id], name)

    def _own_cells(self, row: Row) -> list[Any]:
        if isinstance(row.cells, list):
            return self._copied(row.cells)
        if isinstance(self._writer, ParquetWriter) and self._table.parquet is not None:
            return [row.line]
        lacking = ... if isinstance(self._writer, JsonWriter) else None  # JSON leaves such a key out.
        return [row.cells.get(name, lacking) for name in self._columns]

    def finish(self) -> None:
        with explaining_a_full_disk(self._path):
            self._writer.finish()
        if cut := getattr(self._writer, "cells_cut", 0):
            warn(
                f"Warning: {count(cut, 'cell')} of {self._path.name} had to be cut to {MAX_WORKBOOK_CHARS:,} "
                "characters. For all of the text, run again with the same --journal and a .csv file as --out."
            )


def _close(writer: _Writer) -> None:
    with suppress(Exception):  # Either it has finished, or the draft is about to be thrown away.
        writer.close()


def _separator(table: QuestionTable, suffix: str) -> str | None:
    """The input's, unless the output's name asks for the other of CSV and TSV."""
    if suffix == ".tsv":
        return "\t"
    is_from_tsv = table.separator == "\t" and table.path.suffix.lower() != ".csv"
    if suffix == ".csv" and (table.separator is None or is_from_tsv):
        return ","
    return table.separator


@contextmanager
def _scratch_beside(draft: Path) -> Iterator[Path]:
    """Whoever holds the draft may clear what a killed run left here."""
    folder = draft.with_suffix(".rows")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def files_to_write(source: Path, config: str | None, named: dict[str, str | None]) -> dict[str, Path]:
    """The files to write, none of which is another, or one that is read."""
    paths = {flag: real_path(name) for flag, name in named.items() if name}
    for flag, path in paths.items():
        if not path.parent.is_dir() or (path.exists() and not path.is_file()):
            raise ValueError(f"{flag} {named[flag]} is not a file in a folder that exists. Name one.")
        if path.suffix.lower() in (*OTHER_WORKBOOKS, ".xlsm"):
            raise ValueError(f"{flag} {named[flag]} is a kind of workbook that cannot be written. Name a .xlsx file.")
    read = {"the input": real_path(source)}
    if config:
        read["--config"] = real_path(config)
    for (one, first), (other, second) in itertools.combinations([*read.items(), *paths.items()], 2):
        if _is_same_file(first, second):
            raise ValueError(f"{other} would overwrite {one}, {first.name}. Name another file.")
    return paths


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first == second


def _headings(added: Sequence[str], beside: Sequence[str]) -> list[str]:
    """If the input has a column of an added name, all get a prefix, unless that one is `RENAMED_ALONE`."""
    taken = {name.strip().casefold() for name in beside}
    shared = _free_prefix([name for name in added if name.partition(".")[0] not in RENAMED_ALONE], taken)
    headings = [shared + name for name in added]
    return [_free_prefix([heading], taken) + heading for heading in headings]


def _free_prefix(names: Sequence[str], taken: set[str]) -> str:
    prefix = ""
    while any((prefix + name).casefold() in taken for name in names):
        prefix += "consensus_"
    return prefix
