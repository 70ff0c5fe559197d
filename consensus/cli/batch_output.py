"""The input's rows again, with their outcomes added."""

import codecs
import csv
import io
import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from consensus.adapters.files.tables import JSON_LINES, QuestionTable, Row, inert
from consensus.paths import real_path

MAX_COLUMNS = 16_000


def partial_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.partial")


def columns_of(table: QuestionTable) -> list[str]:
    if table.separator is not None:
        return table.header
    names: dict[str, None] = {}
    for row in table:
        names.update(dict.fromkeys(row.cells))
        if len(names) > MAX_COLUMNS:
            raise ValueError(f"{table.name} has over {MAX_COLUMNS:,} different keys. Keep only those that you need.")
    return list(names)


class Sheet:
    """Written beside `path` and moved there by `finish`, so that a kill never leaves half a file in its place."""

    def __init__(self, path: Path, table: QuestionTable, columns: Sequence[str], added: Sequence[str]) -> None:
        self._path, self._columns, self._newline = path, columns, table.newline
        taken, prefix = {name.strip().casefold() for name in columns}, ""
        while any(prefix + name in taken for name in added):
            prefix += "consensus_"
        self._added = {name: prefix + name for name in added}
        suffix = path.suffix.lower()
        separator = table.separator or {".csv": ",", ".tsv": "\t"}.get(suffix)
        self._separator = None if suffix in JSON_LINES else separator
        encoding = codecs.lookup(table.encoding).name
        if self._separator is None or encoding.startswith("utf-8"):
            encoding = "utf-8-sig" if self._separator and table.marked else "utf-8"
        try:
            self._file = partial_path(path).open("w", encoding=encoding, errors="backslashreplace", newline="")
        except OSError as error:
            raise ValueError(f"{path} cannot be written: {error.strerror}. Check its folder.") from None
        if self._separator:
            self._write_cells([*(columns if table.separator else map(inert, columns)), *self._added.values()])

    def write(self, row: Row, fields: Mapping[str, Any]) -> None:
        cells, added = row.cells, {column: fields.get(name) for name, column in self._added.items()}
        if self._separator is None:
            named = cells if isinstance(cells, dict) else dict(zip(self._columns, cells, strict=True))
            self._file.write(json.dumps(named | added, ensure_ascii=False) + "\n")
        else:
            own = cells if isinstance(cells, list) else [inert(cells.get(name)) for name in self._columns]
            self._write_cells([*own, *map(inert, added.values())])

    def _write_cells(self, cells: list[str]) -> None:
        line = io.StringIO()  # Only with its own line ending does `csv` quote both kinds of line break.
        csv.writer(line, delimiter=self._separator or ",").writerow(cells)
        self._file.write(line.getvalue().removesuffix("\r\n") + self._newline)

    def close(self) -> None:
        self._file.close()

    def finish(self) -> None:
        self.close()
        try:
            partial_path(self._path).replace(self._path)
        except OSError as error:
            raise ValueError(f"{self._path} cannot be replaced: {error.strerror}. Close it, and run again.") from None


def files_to_write(source: Path, config: str | None, named: dict[str, str | None]) -> dict[str, Path]:
    """The files to write, none of which is another, or one that is read."""
    paths = {flag: real_path(name) for flag, name in named.items() if name}
    for flag, path in paths.items():
        if not path.parent.is_dir() or (path.exists() and not path.is_file()):
            raise ValueError(f"{flag} {named[flag]} is not a file in a folder that exists. Name one.")
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise ValueError(f"{flag} {named[flag]} would not be a workbook. Name a .csv file, which opens as one.")
    read = [("the input", real_path(source)), *([("--config", real_path(config))] if config else [])]
    drafts = [(flag, partial_path(path)) for flag, path in paths.items()]
    for (one, first), (other, second) in itertools.combinations([*read, *paths.items(), *drafts], 2):
        if first == second or (first.exists() and second.exists() and first.samefile(second)):
            raise ValueError(f"{other} would overwrite {one}, {first.name}. Name another file.")
    return paths
