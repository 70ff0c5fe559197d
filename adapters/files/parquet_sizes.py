"""Parquet stores a repeated value once, so what a file holds is weighed before it is unpacked."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from consensus.adapters.files.unpacking import BYTES_FOR_A_CELL, TooLarge, Unpacking

ROWS_FOR_ANY_FILE = 1_000_000  # And one more for each of its bytes.
MAX_ROW_BYTES = 30_000_000

_BYTES_FOR_A_LIST_ITEM = 25
_BATCH_BYTES, _BATCH_ROWS = 64_000_000, 1000


def check_sizes(file: BinaryIO, metadata: Any, size: int) -> None:
    if metadata.num_rows > ROWS_FOR_ANY_FILE + size:
        raise TooLarge(f"has {metadata.num_rows:,} rows, nearly all alike")
    stated, in_lists = Unpacking(size), Unpacking(size)
    for group in range(metadata.num_row_groups):
        for place, chunk in enumerate(_chunks(metadata, group)):
            is_list = metadata.schema.column(place).max_repetition_level > 0
            each = _BYTES_FOR_A_LIST_ITEM if is_list else BYTES_FOR_A_CELL
            stated.spend(chunk.total_uncompressed_size + chunk.num_values * (each + _fixed_length(metadata, place)))
            # Rows can be read one at a time, but a list only whole.
            is_long = chunk.num_values * chunk.total_uncompressed_size > _BATCH_BYTES
            if is_list and is_long and chunk.physical_type == "BYTE_ARRAY" and _has_only_a_dictionary(chunk):
                in_lists.spend(_text_in_lists(file, metadata, group, place))


def batches(parquet: Any, size: int) -> Iterator[Any]:
    """No text is longer than the group of rows that stores it, which says how many rows are safe to read at once."""
    allowance, rows_left = Unpacking(size), ROWS_FOR_ANY_FILE + size
    batch_bytes = _BATCH_BYTES + 20 * size  # Or an ordinary large file would be read slowly, a row at a time.
    for group in range(parquet.num_row_groups):
        stored = sum(chunk.total_uncompressed_size for chunk in _chunks(parquet.metadata, group))
        at_once = max(1, min(_BATCH_ROWS, batch_bytes // max(stored, 1)))
        for batch in parquet.iter_batches(at_once, row_groups=[group], use_threads=False):
            rows_left -= len(batch)
            if rows_left < 0:
                raise ValueError("it has more rows than it states")
            allowance.spend(_unpacked(batch))
            if batch.nbytes > MAX_ROW_BYTES and any(
                _unpacked(batch.slice(row, 1)) > MAX_ROW_BYTES for row in range(len(batch))
            ):
                raise TooLarge(f"has a row of over {MAX_ROW_BYTES:,} bytes")
            yield batch


def _chunks(metadata: Any, group: int) -> Iterator[Any]:
    return map(metadata.row_group(group).column, range(metadata.num_columns))


def _fixed_length(metadata: Any, place: int) -> int:
    return int(max(0, metadata.schema.column(place).length))


def _has_only_a_dictionary(chunk: Any) -> bool:
    """Arrow cannot give the DELTA encodings as a dictionary."""
    return bool(chunk.has_dictionary_page) and not any(name.startswith("DELTA") for name in chunk.encodings)


def _text_in_lists(file: BinaryIO, metadata: Any, group: int, place: int) -> int:
    from pyarrow import parquet

    indexed = parquet.ParquetFile(file, metadata=metadata, read_dictionary=[place])
    return _unpacked(indexed.reader.read_row_group(group, column_indices=[place], use_threads=False))


def _unpacked(rows: Any) -> int:
    return sum(map(_bytes_in, rows.columns))


def _bytes_in(array: Any) -> int:
    """`nbytes` counts a dictionary's text once, though each row that uses it gets a copy."""
    import pyarrow
    from pyarrow import compute

    if isinstance(array, pyarrow.ChunkedArray):
        return sum(map(_bytes_in, array.chunks))
    if isinstance(array, pyarrow.ExtensionArray):
        return _bytes_in(array.storage)
    if isinstance(array, pyarrow.StructArray):
        return sum(map(_bytes_in, array.flatten()))
    if isinstance(array, pyarrow.MapArray):
        array = array.view(pyarrow.list_(array.type.field(0)))
    if array.type.num_fields:  # Any kind of list.
        return _bytes_in(array.flatten())
    if isinstance(array, pyarrow.DictionaryArray) and array.type.value_type in ("string", "binary"):
        return int(compute.sum(compute.binary_length(array.dictionary).take(array.indices), min_count=0).as_py())
    return int(array.nbytes)
