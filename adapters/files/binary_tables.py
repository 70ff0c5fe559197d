"""The rows of workbooks (extra `xlsx`) and Parquet files (extra `parquet`)."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from consensus.adapters.files.values import Line, as_text
from consensus.errors import require_extra
from consensus.explain import printable

WORKBOOKS, PARQUET = (".xlsx", ".xlsm"), (".parquet", ".pq")
OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
MAX_UNPACKED_BYTES = 1_000_000_000
_BATCH_ROWS = 1000


@contextmanager
def _reading(name: str, kind: str) -> Iterator[None]:
    """The libraries raise errors of many kinds for a file that is damaged, locked with a password, or misnamed."""
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise ValueError(f"{name} cannot be read: {error.strerror or 'it is missing'}. Check the path.") from None
    except Exception as error:
        cause = printable(str(error) or type(error).__name__)
        raise ValueError(f"{name} cannot be read as {kind} ({cause}). Save it again, with no password.") from None


class WorkbookTable:
    def __init__(self, path: Path, name: str) -> None:
        require_extra("xlsx", "openpyxl")
        self._path, self._name = path, name
        with _reading(name, "a workbook"), zipfile.ZipFile(path) as packed:
            size = sum(entry.file_size for entry in packed.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise ValueError(f"{name} unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Save its rows as CSV.")
        with self._opened() as book:
            self.sheets: dict[str, bool] = {sheet.title: sheet.sheet_state == "visible" for sheet in book.worksheets}

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import openpyxl

        warnings.filterwarnings("ignore", module=r"openpyxl\.")  # They are about styles and the like, not values.
        with (
            _reading(self._name, "a workbook"),
            closing(openpyxl.load_workbook(self._path, read_only=True, data_only=True, keep_links=False)) as book,
        ):
            yield book

    def rows(self, sheet: str) -> Iterator[tuple[int, list[Any], str | None]]:
        """A formula gives the value that was last saved with it."""
        from openpyxl.utils.escape import unescape  # Excel stores a carriage return as _x000D_.

        with self._opened() as book:
            book[sheet].reset_dimensions()  # Some programs state them wrongly.
            for number, row in enumerate(book[sheet].iter_rows(values_only=True), 1):
                cells = [unescape(cell) if isinstance(cell, str) else cell for cell in row]
                while cells and not as_text(cells[-1]).strip():
                    cells.pop()
                if cells:
                    yield number, cells, None


class ParquetTable:
    def __init__(self, path: Path, name: str) -> None:
        require_extra("parquet", "pyarrow")
        self._path, self._name = path, name
        with self._opened() as file:
            self.types: dict[str, Any] = {field.name: field.type for field in file.schema_arrow}

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        from pyarrow import parquet

        with _reading(self._name, "Parquet"), self._path.open("rb") as file:  # Given a name, it might open a URL.
            yield parquet.ParquetFile(file)

    def rows(self) -> Iterator[Line]:
        with self._opened() as file:
            rows = (row for batch in file.iter_batches(_BATCH_ROWS) for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                if any(as_text(value).strip() for value in row.values()):
                    yield number, row, None
