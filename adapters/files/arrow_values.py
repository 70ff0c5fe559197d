"""An Arrow array as Python values. Arrow's own `to_pylist` fails on some, and gives others by what is installed."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice, pairwise
from typing import Any
from uuid import UUID

from consensus.adapters.files.arrow_times import interval_text, time_reader
from consensus.adapters.files.values import distinct

# By the logical type in the Parquet file.
_FROM_BYTES: dict[str, Callable[[bytes], str]] = {
    "UUID": lambda stored: str(UUID(bytes=stored)),
    "INTERVAL": interval_text,
}


def leaf_count(kind: Any) -> int:
    """How many of a Parquet file's own columns hold a value of this type."""
    kind = getattr(kind, "storage_type", kind)
    return sum(leaf_count(kind.field(place).type) for place in range(kind.num_fields)) or 1


def values_of(array: Any, leaves: Iterator[str]) -> list[Any]:
    """`leaves` gives the logical type of each of the file's own columns that hold the array, in order."""
    import pyarrow

    if isinstance(array, pyarrow.ExtensionArray):
        stored = values_of(array.storage, leaves)
        return _each(bool, stored) if array.type.extension_name == "arrow.bool8" else stored
    if isinstance(array, pyarrow.DictionaryArray):
        return values_of(array.dictionary_decode(), leaves)
    if isinstance(array, pyarrow.StructArray):
        names = distinct([field.name for field in array.type])
        return _each(lambda fields: dict(zip(names, fields, strict=True)), _records(array, leaves))
    if isinstance(array, pyarrow.MapArray):
        return _maps(array, leaves)
    if array.type.num_fields:  # One of the five kinds of list.
        return _grouped(array, values_of(array.flatten(), leaves))
    return _plain_values(array, next(leaves))


def _records(structs: Any, leaves: Iterator[str]) -> list[tuple[Any, ...] | None]:
    fields = [values_of(field, leaves) for field in structs.flatten()]
    return _where_valid(structs, zip(*fields, strict=True))


def _maps(maps: Any, leaves: Iterator[str]) -> list[list[Any] | None]:
    """Each is a list of pairs, since a key may be of any type, and may come twice."""
    offsets = maps.offsets.to_pylist()
    first = offsets[0]
    pairs = _records(maps.values.slice(first, offsets[-1] - first), leaves)
    return _where_valid(maps, (pairs[start - first : end - first] for start, end in pairwise(offsets)))


def _where_valid(array: Any, values: Iterable[Any]) -> list[Any]:
    validity = array.is_valid().to_pylist()
    return [value if is_valid else None for value, is_valid in zip(values, validity, strict=True)]


def _grouped(lists: Any, items: list[Any]) -> list[list[Any] | None]:
    from pyarrow import compute

    rest = iter(items)
    return _each(lambda length: list(islice(rest, length)), compute.list_value_length(lists).to_pylist())


def _plain_values(array: Any, logical_type: str) -> list[Any]:
    import pyarrow

    if pyarrow.types.is_temporal(array.type):
        counts = array.view(pyarrow.int32() if array.type.bit_width == 32 else pyarrow.int64())
        return _each(time_reader(array.type), counts.to_pylist())
    if pyarrow.types.is_float16(array.type):
        array = array.cast(pyarrow.float32())
    try:
        values: list[Any] = array.to_pylist()
    except UnicodeDecodeError:  # Some programs call any bytes text.
        values = array.cast(pyarrow.large_binary()).to_pylist()
    return _each(_FROM_BYTES[logical_type], values) if logical_type in _FROM_BYTES else values


def _each(convert: Callable[[Any], Any], values: list[Any]) -> list[Any]:
    return [None if value is None else convert(value) for value in values]
