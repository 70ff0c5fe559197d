import pyarrow
import pytest
from pyarrow import parquet

from consensus.adapters.files import parquet_sizes, unpacking
from consensus.adapters.files.tables import QuestionTable


def repeated(text, times):
    return pyarrow.DictionaryArray.from_arrays(pyarrow.repeat(0, times), [text])


def in_a_list(items):
    return pyarrow.ListArray.from_arrays([0, len(items)], items)


def lines(tmp_path, column, **options):
    parquet.write_table(pyarrow.table({"text": column}), tmp_path / "a.parquet", compression="zstd", **options)
    return QuestionTable(tmp_path / "a.parquet", column="text").lines()


@pytest.mark.parametrize("store_schema", [True, False])
@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (lambda: repeated("a", 1_100_000), "1,100,000 rows"),
        (lambda: repeated("a" * 1_000_000, 5000), "unpacks to over"),
        (lambda: in_a_list(repeated("a" * 1_000_000, 5000)), "unpacks to over"),
        (lambda: in_a_list(pyarrow.nulls(1_000_000)), "unpacks to over"),
        (lambda: ["a", "a" * 2_500_000], "a row of over"),
    ],
)
def test_a_small_file_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch, column, cause, store_schema):
    monkeypatch.setattr(unpacking, "BYTES_FOR_ANY_FILE", 10_000_000)
    monkeypatch.setattr(parquet_sizes, "_BATCH_BYTES", 10_000_000)
    monkeypatch.setattr(parquet_sizes, "MAX_ROW_BYTES", 2_000_000)
    with pytest.raises(ValueError, match=cause):
        list(lines(tmp_path, column(), store_schema=store_schema))


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (pyarrow.list_(pyarrow.struct({"role": "string", "turn": "int8"})), [{"role": "user", "turn": 1}]),
        (pyarrow.map_("string", "string"), [("a", "b")]),
        (pyarrow.large_list(pyarrow.large_string()), ["a", None]),
        (pyarrow.list_(pyarrow.float32(), 2), [0.5, 1.5]),
        (pyarrow.dictionary("int8", "string"), "a"),
    ],
)
def test_nested_columns_are_weighed_and_read_whole(tmp_path, monkeypatch, kind, value):
    monkeypatch.setattr(parquet_sizes, "_BATCH_BYTES", 1)
    found = lines(tmp_path, pyarrow.array([value] * 3, kind), row_group_size=2)
    assert list(found) == [(number, {"text": value}, None) for number in (1, 2, 3)]
