"""Every type that Parquet holds, as pyarrow writes it, is read with all of its digits and copied unchanged."""

import json
from datetime import datetime
from decimal import Decimal
from uuid import UUID

import pyarrow
import pytest
from pyarrow import parquet

from consensus.adapters.files import parquet_table
from consensus.adapters.files.parquet_writer import ParquetWriter
from consensus.adapters.files.tables import QuestionTable
from consensus.adapters.files.values import as_json_text, as_text

MOMENT = 1_700_000_000_123_456_789
IS_RECENT = int(pyarrow.__version__.partition(".")[0]) >= 21


def counted(count, kind):
    return pyarrow.array([count, None, count], f"int{kind.bit_width}").view(kind)


def thrice(value, kind):
    return pyarrow.array([value, None, value], kind)


def extension(value, kind):
    return pyarrow.ExtensionArray.from_storage(kind, thrice(value, kind.storage_type))


def table_of(path, column, **options):
    parquet.write_table(pyarrow.table({"text": ["a", "b", "c"], "x": column}), path, **options)
    return QuestionTable(path, column="text")


def plain_cases():
    stamp = pyarrow.timestamp
    yield counted(MOMENT, stamp("ns")), "2023-11-14 22:13:20.123456789"
    yield counted(-1, stamp("ns")), "1969-12-31 23:59:59.999999999"
    yield counted(MOMENT, stamp("ns", "Europe/Paris")), "2023-11-14 23:13:20.123456789+01:00"
    yield counted(MOMENT // 1000, stamp("us", "+05:30")), "2023-11-15 03:43:20.123456+05:30"
    yield counted(0, stamp("ms", "Mars/Base")), "1970-01-01 00:00:00+00:00"
    yield counted(253_402_300_800_001, stamp("ms")), "10000-01-01 00:00:00.001000"
    yield counted(2**63 - 1, stamp("us")), "infinity"
    yield counted(-735_525, pyarrow.date32()), "-0044-03-15"
    yield counted(86_400 * 10**6, pyarrow.time64("us")), "24:00:00"
    yield counted(3600 * 10**9 + 1, pyarrow.time64("ns")), "01:00:00.000000001"
    yield counted(-1, pyarrow.duration("ns")), "-1 day, 23:59:59.999999999"
    yield counted(86_400 * 10**10, pyarrow.duration("s")), "10000000000 days, 0:00:00"
    yield thrice(Decimal("1e-30"), pyarrow.decimal256(60, 30)), "0." + "0" * 29 + "1"
    yield thrice(2**64 - 1, pyarrow.uint64()), 2**64 - 1
    yield thrice(float("-inf"), pyarrow.float32()), "-Infinity"
    yield thrice(0x3E00, pyarrow.uint16()).view(pyarrow.float16()), 1.5
    yield thrice(b"a\xff", pyarrow.binary()).view(pyarrow.string()), "a\\xff"
    yield thrice("a", pyarrow.string()).dictionary_encode(), "a"
    if IS_RECENT:
        yield extension(UUID(int=7).bytes, pyarrow.uuid()), "00000000-0000-0000-0000-000000000007"
        yield extension('{"a": 1.10}', pyarrow.json_()), '{"a": 1.10}'
        yield extension(1, pyarrow.bool8()), True
        yield extension(1, pyarrow.opaque(pyarrow.timestamp("ns"), "a", "b")), "1970-01-01 00:00:00.000000001"


def nestings(array, value):
    """Each way to hold `array`, with its first row as JSON data."""
    ends, gap = [0, 2, 2, 3], pyarrow.array([False, True, False])
    yield array, value
    yield pyarrow.ListArray.from_arrays(ends, array, mask=gap), [value, None]
    yield pyarrow.LargeListArray.from_arrays(ends, array), [value, None]
    yield pyarrow.FixedSizeListArray.from_arrays(array, 1), [value]
    yield pyarrow.StructArray.from_arrays([array], ["k"], mask=gap), {"k": value}
    if IS_RECENT:  # An older pyarrow forgets the type of a map's values.
        yield pyarrow.MapArray.from_arrays(ends, pyarrow.array(["p", "q", "r"]), array), [["p", value], ["q", None]]


@pytest.mark.parametrize(("array", "value"), list(plain_cases()), ids=lambda case: str(getattr(case, "type", "")))
def test_each_type_is_read_and_copied_however_it_is_nested(tmp_path, array, value):
    columns, expected = zip(*nestings(array, value), strict=True)
    names = [f"x{number}" for number in range(len(columns))]
    parquet.write_table(pyarrow.table([["a", "b", "c"], *columns], ["text", *names]), tmp_path / "in.parquet")
    table = QuestionTable(tmp_path / "in.parquet", column="text")
    rows = [cells for _, cells, _ in table.lines()]
    assert json.loads(as_json_text([rows[0][name] for name in names])) == list(expected)
    assert [rows[1][name] for name in ("x0", "x1", "x4")] == [None] * 3

    writer = ParquetWriter(tmp_path / "out.parquet", ["text", *names, "value"], table.parquet)
    for line in (1, 3):
        writer.write([line, "yes"])
    writer.finish()
    copied = [cells for _, cells, _ in QuestionTable(tmp_path / "out.parquet", column="text").lines()]
    assert copied == [rows[0] | {"value": "yes"}, rows[2] | {"value": "yes"}]
    assert parquet.read_schema(tmp_path / "out.parquet").types[:-1] == parquet.read_schema(table.path).types


def test_a_nanosecond_timestamp_may_be_the_question_the_id_or_the_right_answer(tmp_path):
    moments = pyarrow.array([MOMENT, MOMENT + 1, 0]).view(pyarrow.timestamp("ns"))
    table = table_of(tmp_path / "a.parquet", pyarrow.StructArray.from_arrays([moments], ["at"]))
    texts = ["2023-11-14 22:13:20.123456789", "2023-11-14 22:13:20.123456790", "1970-01-01"]
    rows = QuestionTable(table.path, column="x.at", id_column="x.at", gold="x")
    assert [(row.question, row.id, row.gold) for row in rows] == [(text, text, {"at": text}) for text in texts]


def test_sparks_timestamps_do_not_wrap_round(tmp_path):
    spark = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    far = pyarrow.array([[datetime(9999, 12, 31, 1)], None, []])
    near = counted(MOMENT, pyarrow.timestamp("ns"))
    for column, text in [(far, '["9999-12-31 01:00:00"]'), (near, "2023-11-14 22:13:20.123456789")]:
        assert as_text(next(iter(table_of(tmp_path / "a.parquet", column, **spark))).cells["x"]) == text
    with pytest.raises(ValueError, match=r"nanoseconds in 'x.near', and outside the years .* in 'x.far"):
        table_of(tmp_path / "a.parquet", pyarrow.StructArray.from_arrays([near, far], ["near", "far"]), **spark)


def test_an_interval_is_text_in_every_format(tmp_path, monkeypatch):
    """pyarrow cannot write the type, so these are DuckDB's bytes under its mark."""
    monkeypatch.setattr(parquet_table, "_logical_type", lambda leaf: "INTERVAL" if leaf.name == "x" else "NONE")
    table = table_of(tmp_path / "a.parquet", thrice(bytes.fromhex("0e0000000300000089130000"), pyarrow.binary(12)))
    texts = ["P14M3DT5.001S", None, "P14M3DT5.001S"]
    assert [row.cells["x"] for row in table] == table.parquet.whole()["x"].to_pylist() == texts


def test_two_columns_of_one_name_are_both_kept(tmp_path):
    parquet.write_table(pyarrow.table([["a"], [1], [2]], ["text", "x", "x"]), tmp_path / "a.parquet")
    assert next(iter(QuestionTable(tmp_path / "a.parquet", column="text"))).cells == {"text": "a", "x": 1, "x_2": 2}
    with pytest.raises(ValueError, match="two columns are named 'x'"):
        QuestionTable(tmp_path / "a.parquet", column="x")


def test_only_notes_that_stay_true_are_copied(tmp_path):
    column = {"name": "text", "field_name": "text", "numpy_type": "string"}
    pandas = {"index_columns": ["text"], "column_indexes": [], "columns": [column]}
    notes = {"pandas": json.dumps(pandas), "org.apache.spark.sql.parquet.row.metadata": "{}"}
    parquet.write_table(pyarrow.table({"text": ["a"]}, metadata=notes), tmp_path / "a.parquet")
    schema = QuestionTable(tmp_path / "a.parquet", column="text").parquet.whole().schema
    assert (list(schema.metadata), schema.pandas_metadata) == ([b"pandas"], pandas | {"index_columns": []})
