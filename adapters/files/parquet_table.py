"""The rows of a Parquet file (extra `parquet`)."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from consensus.adapters.files import parquet_sizes
from consensus.adapters.files.arrow_values import leaf_count, values_of
from consensus.adapters.files.unpacking import UnreadableType, reading
from consensus.adapters.files.values import Line, as_text, distinct
from consensus.errors import require_extra
from consensus.explain import printable

PARQUET = (".parquet", ".pq")

_ROWS_COPIED_AT_ONCE = 10_000


class ParquetTable:
    def __init__(self, path: Path, name: str) -> None:
        require_extra("parquet", "pyarrow")
        self._path, self._name = path, name
        self._int96_unit = "ns"
        with reading(name, "Parquet"), path.open("rb") as file:  # Given a name, Arrow might open a URL.
            opened = _parquet_file(file, self._int96_unit)
            parquet_sizes.check_sizes(file, opened.metadata, path.stat().st_size)
            self.names: list[str] = opened.schema_arrow.names
            logical_types = map(_logical_type, opened.schema)
            self._leaves = [list(islice(logical_types, leaf_count(kind))) for kind in opened.schema_arrow.types]
            self._int96_unit = _unit_for_int96(file)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with reading(self._name, "Parquet"), self._path.open("rb") as file:
            yield _parquet_file(file, self._int96_unit)

    def rows(self) -> Iterator[Line]:
        names = distinct(self.names)
        with self._opened() as opened:
            batches = parquet_sizes.batches(opened, self._path.stat().st_size)
            for number, cells in enumerate((row for batch in batches for row in self._rows_of(batch)), 1):
                if any(as_text(cell).strip() for cell in cells):
                    yield number, dict(zip(names, cells, strict=True)), None

    def _rows_of(self, batch: Any) -> Iterator[tuple[Any, ...]]:
        columns = [values_of(array, iter(leaves)) for array, leaves in zip(batch.columns, self._leaves, strict=True)]
        return zip(*columns, strict=True)

    def whole(self) -> Any:
        """All of it as an Arrow table, from which another Parquet file copies rows with no conversion."""
        import pyarrow

        with self._opened() as opened:
            batches = [
                batch
                for group in range(opened.num_row_groups)
                for batch in opened.iter_batches(_ROWS_COPIED_AT_ONCE, row_groups=[group], use_threads=False)
            ]
            table = pyarrow.Table.from_batches(batches).replace_schema_metadata(_lasting(opened.schema_arrow))
        for place, leaves in enumerate(self._leaves):
            if "INTERVAL" in leaves:  # Arrow would write bare bytes.
                values = [value for chunk in table.column(place).chunks for value in values_of(chunk, iter(leaves))]
                texts = pyarrow.array([as_text(value) or None for value in values], pyarrow.string())
                table = table.set_column(place, self.names[place], texts)
        return table


def _logical_type(leaf: Any) -> str:
    return "INTERVAL" if leaf.converted_type == "INTERVAL" else str(leaf.logical_type.type)


def _lasting(schema: Any) -> dict[bytes, bytes]:
    """The notes on columns' types that hold beside added columns too. Spark's, for one, would hide those."""
    notes = {key: note for key, note in (schema.metadata or {}).items() if key == b"geo"}
    if pandas := schema.pandas_metadata:  # Without it, pandas rounds integers that stand beside a null.
        columns = [column for column in pandas["columns"] if column["name"] == column.get("field_name")]
        notes[b"pandas"] = json.dumps(
            {**pandas, "columns": columns, "index_columns": [], "column_indexes": []}
        ).encode()
    return notes


def _parquet_file(file: Any, int96_unit: str) -> Any:
    from pyarrow import parquet

    return parquet.ParquetFile(file, pre_buffer=False, coerce_int96_timestamp_unit=int96_unit)


def _unit_for_int96(file: Any) -> str:
    """Spark's and Hive's timestamps have 96 bits. In 64, nanoseconds wrap round after 2262, and Arrow does not say."""
    fine, coarse = _parquet_file(file, "ns"), _parquet_file(file, "us")
    places = [place for place, leaf in enumerate(fine.schema) if leaf.physical_type == "INT96"]
    far = exact = None
    for place in places:
        for nanoseconds, microseconds in zip(_counts(fine, place), _counts(coarse, place), strict=True):
            if nanoseconds // 1000 != microseconds:
                far = fine.schema.column(place).path
            if (nanoseconds - 1000 * microseconds) % 2**64:
                exact = fine.schema.column(place).path
    if far is not None and exact is not None:
        raise UnreadableType(
            f"INT96 timestamps with nanoseconds in {printable(exact, 80)!r}, "
            f"and outside the years 1678 to 2261 in {printable(far, 80)!r}"
        )
    return "ns" if far is None else "us"


def _counts(opened: Any, place: int) -> Iterator[int]:
    """Every timestamp in one of the file's own columns, however deep it lies."""
    import pyarrow

    groups = range(opened.num_row_groups)
    for batch in opened.reader.iter_batches(_ROWS_COPIED_AT_ONCE, groups, column_indices=[place], use_threads=False):
        array = batch.column(0)
        while array.type.num_fields:
            array = array.flatten()[0] if isinstance(array, pyarrow.StructArray) else array.flatten()
        yield from array.cast(pyarrow.int64()).drop_null().to_pylist()
