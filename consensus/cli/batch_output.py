"""The input's rows again, with their outcomes added."""

import codecs
import itertools
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from consensus.adapters.files import writers
from consensus.adapters.files.binary_tables import OTHER_WORKBOOKS, PARQUET
from consensus.adapters.files.grid import JSON_LINES, folded
from consensus.adapters.files.tables import QuestionTable, Row
from consensus.adapters.review.label_file import ID_COLUMN, LabelFile
from consensus.cli.terminal import warn
from consensus.explain import count
from consensus.journal.additions import labels_in
from consensus.journal.store import Journal
from consensus.paths import real_path

MAX_COLUMNS = 16_000


def partial_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def default_output(source: Path) -> str:
    if source.is_dir():
        return f"{source if source.name not in ('', '..') else real_path(source)}.results.csv"
    return str(source.with_suffix(".results.xlsx" if source.suffix.lower() == ".xlsm" else f".results{source.suffix}"))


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
    """Written beside `path` and moved there by `finish`, so that a kill never leaves half a file in its place."""

    def __init__(
        self,
        path: Path,
        table: QuestionTable,
        columns: Sequence[str],
        added: Sequence[str],
        lists: Mapping[str, Sequence[str]],
        *,
        adds_ids: bool = False,
    ) -> None:
        self._ids = [ID_COLUMN] * adds_ids
        self._path, self._table, self._columns, self._added = path, table, columns, added
        taken = {name.strip().casefold() for name in columns}
        prefix = _free_prefix([name for name in added if name != "doubts"], taken)
        headings = [prefix + name for name in added]
        try:
            own = [_free_prefix([heading], taken) + heading for heading in headings]
            self._writer = self._writer_for([*self._copied(columns), *own, *self._ids])
        except OSError as error:
            raise ValueError(f"{path} cannot be written: {error.strerror}. Check its folder.") from None
        if isinstance(self._writer, writers.WorkbookWriter):
            for name, fields in lists.items():
                self._writer.add_sheet(name, ["results row", columns[0], *fields])
        self._rows = 1

    def _writer_for(self, columns: Sequence[str]) -> Any:
        table, suffix, draft = self._table, self._path.suffix.lower(), partial_path(self._path)
        if is_workbook(self._path):
            return writers.WorkbookWriter(draft, columns)
        if suffix in PARQUET:
            return writers.ParquetWriter(draft, columns, table.types)
        separator = table.separator or {".csv": ",", ".tsv": "\t"}.get(suffix)
        if separator is None or suffix in (*JSON_LINES, ".json"):
            return writers.JsonWriter(draft, columns, is_array=suffix == ".json" and not table.is_json_lines)
        encoding = codecs.lookup(table.encoding).name
        if encoding.startswith("utf-8"):
            encoding = "utf-8-sig" if table.marked else "utf-8"
        return writers.DelimitedWriter(draft, columns, separator, encoding, table.newline)

    def _copied(self, cells: Sequence[Any]) -> list[Any]:
        return list(map(writers.Verbatim, cells) if self._table.separator else cells)

    def write(self, row: Row, added: Mapping[str, Any], list_rows: Iterable[tuple[str, list[Any]]] = ()) -> None:
        lacking = ... if isinstance(self._writer, writers.JsonWriter) else None
        cells = row.cells
        own = self._copied(cells) if isinstance(cells, list) else [cells.get(name, lacking) for name in self._columns]
        self._writer.write([*own, *map(added.get, self._added), *(row.id for _ in self._ids)])
        self._rows += 1
        for name, inner in list_rows if isinstance(self._writer, writers.WorkbookWriter) else ():
            self._writer.write([self._rows, own[0], *inner], name)

    def close(self) -> None:
        self._writer.close()

    def finish(self) -> None:
        self._writer.finish()
        if cut := getattr(self._writer, "cells_cut", 0):
            warn(
                f"Warning: {count(cut, 'cell')} of {self._path.name} had to be cut to {writers.MAX_WORKBOOK_CHARS:,} "
                "characters. For all of the text, run again with the same --journal and a .csv file as --out."
            )
        try:
            partial_path(self._path).replace(self._path)
        except OSError as error:
            raise ValueError(f"{self._path} cannot be replaced: {error.strerror}. Close it, and run again.") from None


def keep_if_filled_in(review: Path, table: QuestionTable, columns: Sequence[str], journal: Journal) -> None:
    """A review file is about to be replaced. Answers in it that the journal lacks must not go with it."""
    try:
        stored, reads_label = labels_in(journal), "label" not in map(folded, columns)
        rows = LabelFile(str(review), encoding=table.encoding).rows(journal, reads_label=reads_label)
        if not any(row.problem or (row.decision and row.decision.id not in stored) for row in rows):
            return
    except (ValueError, OSError):  # There is none yet, or it is no review file.
        return
    copies = (review.with_stem(f"{review.stem}.filled{number or ''}") for number in itertools.count())
    kept = shutil.copy2(review, next(copy for copy in copies if not copy.exists()))
    warn(f"{review.name} had answers that the journal lacks. They are kept in {kept}, for `consensus label`.")


def files_to_write(source: Path, config: str | None, named: dict[str, str | None]) -> dict[str, Path]:
    """The files to write, none of which is another, or one that is read."""
    paths = {flag: real_path(name) for flag, name in named.items() if name}
    for flag, path in paths.items():
        if not path.parent.is_dir() or (path.exists() and not path.is_file()):
            raise ValueError(f"{flag} {named[flag]} is not a file in a folder that exists. Name one.")
        if path.suffix.lower() in (*OTHER_WORKBOOKS, ".xlsm"):
            raise ValueError(f"{flag} {named[flag]} is a kind of workbook that cannot be written. Name a .xlsx file.")
    read = [("the input", real_path(source)), *([("--config", real_path(config))] if config else [])]
    drafts = [(flag, partial_path(path)) for flag, path in paths.items()]
    for (one, first), (other, second) in itertools.combinations([*read, *paths.items(), *drafts], 2):
        if first == second or (first.exists() and second.exists() and first.samefile(second)):
            raise ValueError(f"{other} would overwrite {one}, {first.name}. Name another file.")
    return paths


def _free_prefix(names: Sequence[str], taken: set[str]) -> str:
    prefix = ""
    while any((prefix + name).casefold() in taken for name in names):
        prefix += "consensus_"
    return prefix
