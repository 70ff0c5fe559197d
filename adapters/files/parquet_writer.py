"""Writing Parquet (extra `parquet`)."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from consensus.adapters.files.parquet_table import ParquetTable
from consensus.adapters.files.values import Numeral, as_double, as_text, distinct, encodable
from consensus.adapters.files.writers import Unwritable, unmarked
from consensus.errors import require_extra
from consensus.explain import printable


class ParquetWriter:
    """A column's type is known only once all of it is, so the rows wait in memory.

    With a `source`, the first columns are that file's. In a row, its number there stands for all of their cells.
    """

    def __init__(self, path: Path, columns: Sequence[str], source: ParquetTable | None) -> None:
        require_extra("parquet", "pyarrow")
        self._path = path
        self._names = distinct(list(map(encodable, columns)))
        self._source = None if source is None else source.whole()
        self._rows: list[list[Any]] = []

    def write(self, cells: Sequence[Any]) -> None:
        self._rows.append(unmarked(cells))

    def close(self) -> None:
        self._rows, self._source = [], None

    def finish(self) -> None:
        table = self._table()
        with self._path.open("wb") as file:
            _write(table, file)

    def try_a_part(self) -> None:
        """For a file that will hold only some rows. Arrow can write a few types only whole."""
        import pyarrow

        if self._source is not None:
            _write(self._source.slice(1, 1), pyarrow.MockOutputStream())

    def _table(self) -> Any:
        import pyarrow

        fields, arrays, first = [], [], 0
        if self._source is not None:
            copied = _taken(self._source, [row[0] for row in self._rows])
            fields = [field.with_name(name) for field, name in zip(copied.schema, self._names, strict=False)]
            arrays, first = copied.columns, 1
        for place, name in enumerate(self._names[len(fields) :], first):
            arrays.append(_array([row[place] for row in self._rows]))
            fields.append(pyarrow.field(name, arrays[-1].type))
        notes = None if self._source is None else self._source.schema.metadata
        return pyarrow.Table.from_arrays(arrays, schema=pyarrow.schema(fields, notes))


def _write(table: Any, file: Any) -> None:
    import pyarrow
    from pyarrow import parquet

    try:
        parquet.write_table(table, file)
    except pyarrow.ArrowException as error:
        raise _refusal(table, error) from None


def _taken(table: Any, numbers: list[int]) -> Any:
    """By slices, since `take` lacks some types."""
    import pyarrow

    slices = [table.slice(run.start - 1, len(run)) for run in _runs(numbers)]
    return pyarrow.concat_tables(slices or [table.slice(0, 0)])


def _runs(numbers: list[int]) -> Iterator[range]:
    run = range(0)
    for number in numbers:
        if run and number != run.stop:
            yield run
            run = range(0)
        run = range(run.start if run else number, number + 1)
    if run:
        yield run


def _array(values: list[Any]) -> Any:
    """Values that no one type holds exactly are text."""
    import pyarrow

    typed = list(map(as_double, values))
    kinds = {type(value) for value in typed if value is not None}
    if kinds == {int, float} or (len(kinds) == 1 and not kinds & {dict, list, Numeral}):
        with suppress(ValueError, OverflowError):
            return pyarrow.array(typed)
    return pyarrow.array([None if value is None else encodable(as_text(value)) for value in values], "string")


def _refusal(table: Any, error: Exception) -> Unwritable:
    """Arrow reads some types that it cannot write, and does not name the column."""
    import pyarrow
    from pyarrow import parquet

    cause = f"pyarrow cannot write it ({printable(str(error))})"
    for place, name in enumerate(table.column_names):
        try:
            parquet.write_table(table.select([place]), pyarrow.MockOutputStream())
        except pyarrow.ArrowException:
            return Unwritable(cause, column=name)
    return Unwritable(cause)
