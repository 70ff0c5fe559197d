"""What a batch writes is exact, and what it cannot write is refused before any call."""

import json
import os
import sys
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from consensus import Council
from consensus.adapters.config.seats import SeatConfig
from consensus.adapters.files import workbook_writer
from consensus.adapters.files.tables import QuestionTable
from consensus.cli import batch_output
from support.cli import run


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """The questions that the one seat got. It answers with the question itself."""
    questions = []

    async def echo(request):
        questions.append(request.question)
        return json.dumps({"answer": request.question})

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(SeatConfig, "agent", lambda self: echo)
    return questions


def batch(file, out, *more, answer=("--string",)):
    return run("batch", file, "--out", out, "--model", "scripted", "--seats", 1, *answer, *more)


def strictly(text):
    def refuse(name):
        raise AssertionError(f"{name} is not JSON")

    return json.loads(text, parse_constant=refuse, parse_float=Decimal)


def rows_in(name):
    return [cells for _, cells, _ in QuestionTable(name, column="question").lines()]


def test_uuids_and_nanoseconds_reach_every_format(asked):
    ids = pyarrow.ExtensionArray.from_storage(pyarrow.uuid(), pyarrow.array([UUID(int=7).bytes], pyarrow.binary(16)))
    at = pyarrow.array([1]).view(pyarrow.timestamp("ns"))
    table = pyarrow.table({"question": ["a"], "ids": pyarrow.ListArray.from_arrays([0, 1], ids), "at": at})
    parquet.write_table(table, "in.parquet")
    for suffix in ("parquet", "jsonl", "json", "csv", "tsv", "xlsx"):
        assert batch("in.parquet", f"out.{suffix}", "--journal", "j").exit_code == 0
    assert asked == ["a"]
    assert parquet.read_table("out.parquet").select(table.column_names).equals(table)
    listed, moment = [str(UUID(int=7))], "1970-01-01 00:00:00.000000001"
    for name in ("out.jsonl", "out.json"):
        assert list(rows_in(name)[0].values())[:4] == ["a", listed, moment, "a"]
    for name in ("out.csv", "out.tsv", "out.xlsx"):
        assert rows_in(name)[0][:4] == ["a", json.dumps(listed), moment, "a"]


@pytest.mark.parametrize("out", ["out.jsonl", "out.json"])
def test_json_is_strict_and_keeps_every_digit(asked, out):
    exact = "[1e999, 0.12345678901234567890123, 1e-999, 0.1, 123456789012345678901234567890]"
    Path("in.jsonl").write_text(f'{{"question": "a", "exact": {exact}, "top": Infinity, "in": [-Infinity, NaN]}}\n')
    result = batch("in.jsonl", out)
    written = strictly(Path(out).read_text())
    row = written[0] if out == "out.json" else written
    assert (row["exact"], row["top"], row["in"]) == (strictly(exact), "Infinity", ["-Infinity", None])
    assert "JSON has no way to write 3 numbers of in.jsonl" in result.stderr


def test_an_empty_review_file_is_still_of_its_format(asked):
    parquet.write_table(pyarrow.table({"question": ["a"]}), "in.parquet")
    for review in ("review.json", "review.parquet"):
        batch("in.parquet", "out.csv", "--review", review)
    assert (strictly(Path("review.json").read_text()), parquet.read_table("review.parquet").num_rows) == ([], 0)


def test_an_outcome_with_an_infinite_detail_is_strict_json():
    outcome = Council([lambda request: "yes"], answer=bool).decide_sync("?")
    object.__setattr__(outcome, "details", {"odds": [float("inf"), float("nan")]})
    assert strictly(outcome.to_json())["details"] == {"odds": ["Infinity", None]}


@pytest.mark.parametrize(
    ("file", "text", "out", "start"),
    [
        ("in.csv", "question;n\na;1\n", "out.tsv", "question\tn\t"),
        ("in.tsv", "question\tn\na\t1\n", "out.csv", "question,n,"),
        ("in.tsv", "question\na\n", "out.tsv", "question\tvalue\t"),
        ("in.csv", "question\tn\na\t1\n", "out.csv", "question\tn\t"),
    ],
)
def test_the_outputs_name_chooses_between_csv_and_tsv(asked, file, text, out, start):
    Path(file).write_text(text)
    batch(file, out)
    assert Path(out).read_text("utf-8-sig").startswith(start)


def test_a_workbook_has_as_text_what_its_numbers_and_dates_cannot_hold(asked):
    kept = [0.1 + 0.2, True, datetime(2026, 1, 2, 3, 4, 5, 6000), timedelta(hours=30)]
    as_text = [Decimal("0.1234567890123456"), datetime(2026, 1, 2, 3, 4, 5, 6), date(1899, 1, 1), timedelta(-1)]
    cells = ["a", *kept, Decimal("1.50"), *as_text, "\x07_x0041\x00_x0041_"]
    names = ["question", *map(str, range(len(cells) - 1))]
    parquet.write_table(pyarrow.table([[cell] for cell in cells], names), "in.parquet")
    batch("in.parquet", "out.xlsx")
    assert rows_in("out.xlsx")[0][: len(cells)] == ["a", *kept, 1.5, *map(str, as_text), cells[-1]]


def test_a_double_with_17_digits_stays_a_number(asked):
    Path("in.jsonl").write_text('{"question": "a", "double": 0.10000000000000001, "more": 0.10000000000000002001}\n')
    batch("in.jsonl", "out.parquet")
    batch("in.jsonl", "out.xlsx")
    assert (
        list(rows_in("out.parquet")[0].values())[1:3] == rows_in("out.xlsx")[0][1:3] == [0.1, "0.10000000000000002001"]
    )


def test_mixed_columns_become_text_in_parquet(asked):
    first = '{"question": "a", "n": 1, "big": 9007199254740993, "half": "\\ud800", "\\ud800": 1, "\\ud801": 2}'
    Path("in.jsonl").write_text(first + '\n{"question": "b", "n": [true], "big": 0.5}\n')
    batch("in.jsonl", "out.parquet")
    columns = list(parquet.read_table("out.parquet").to_pydict().values())
    assert columns[1:6] == [["1", "[true]"], ["9007199254740993", "0.5"], ["\\ud800", None], [1, None], [2, None]]


@pytest.mark.parametrize("flag", ["--out", "--review"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "question,note\na,b\nc," + "😀" * 16_384,
            "in.csv, line 3, column 'note' cannot be written to a.xlsx: it has 32,768",
        ),
        ("question," + "n" * 40_000 + "\na,b\n", "it has 40,000 characters"),
        ("question" + ",n" * 16_380 + "\na\n", "columns, and a workbook holds 16,384"),
        ("question,n\na,1\nb,2\n,a bad row\n", "it has 3 rows, and a workbook holds 2"),
    ],
    ids=["cell", "heading", "columns", "rows"],
)
def test_what_a_workbook_cannot_hold_is_refused_before_any_call(asked, monkeypatch, flag, text, cause):
    monkeypatch.setattr(batch_output, "MAX_WORKBOOK_ROWS", 2)
    Path("in.csv").write_text(text)
    result = batch("in.csv", "out.csv", flag, "a.xlsx")
    assert (result.exit_code, asked) == (2, [])
    assert cause in result.stderr and "Name a .csv" in result.stderr
    assert not [name for name in os.listdir() if "a.xlsx" in name and not name.startswith("a.xlsx.db")]


def test_a_type_that_arrow_cannot_write_is_refused_before_any_call(asked, monkeypatch):
    parquet.write_table(pyarrow.table({"question": ["a"], "odd": [1]}), "in.parquet")
    write = parquet.write_table

    def without_odd(table, file):
        if "odd" in table.column_names:
            raise pyarrow.ArrowNotImplementedError("No such type")
        write(table, file)

    monkeypatch.setattr(parquet, "write_table", without_odd)
    result = batch("in.parquet", "out.parquet")
    assert (result.exit_code, asked) == (2, [])
    assert "column 'odd' cannot be written to out.parquet: pyarrow cannot write it (No such type)" in result.stderr


@pytest.mark.parametrize(("out", "module"), [("out.xlsx", "openpyxl"), ("out.parquet", "pyarrow")])
def test_a_missing_extra_is_named_before_any_call(asked, monkeypatch, out, module):
    monkeypatch.setitem(sys.modules, module, None)
    Path("in.csv").write_text("question\na\n")
    result = batch("in.csv", out)
    assert (result.exit_code, asked) == (2, [])
    assert f"[{out.removeprefix('out.')}]" in result.stderr


def test_an_old_output_that_cannot_be_read_is_refused_before_any_call(asked, monkeypatch):
    Path("in.csv").write_text("question\na\n")
    Path("out.csv").write_text("somebody's")
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "out.csv")  # Root may read any file.
    result = batch("in.csv", "out.csv")
    assert (result.exit_code, asked) == (2, [])
    assert "permission is denied" in result.stderr


def test_a_row_too_deep_to_write_is_a_bad_row(asked):
    Path("in.jsonl").write_text('{"question": "a"}\n{"question": "b", "tree": ' + "[" * 800 + "]" * 800 + "}\n")
    assert "line 2: nested over 700 deep" in batch("in.jsonl", "out.jsonl").stderr
    assert (asked, [row["reason"] for row in rows_in("out.jsonl")]) == (["a"], [None, "bad_row"])


def test_no_answer_overfills_a_workbook(asked, monkeypatch):
    monkeypatch.setattr(workbook_writer, "MAX_WORKBOOK_ROWS", 2)
    item = {"type": "object", "properties": {"n": {"type": "number"}, "note": {"type": "string"}}}
    Path("s.json").write_text(json.dumps({"type": "array", "items": item}))
    items = [{"n": 10**30, "note": "😀" * 20_000}, {"n": 1, "note": "\x00"}, {"n": 2, "note": "=1"}]

    async def seat(request):
        return json.dumps({"answer": items}, ensure_ascii=False)

    monkeypatch.setattr(SeatConfig, "agent", lambda self: seat)
    Path("in.csv").write_text("question\na\n")
    result = batch("in.csv", "out.xlsx", "--field-columns", answer=("--schema", "s.json"))
    assert (result.exit_code, "2 cells of out.xlsx had to be cut" in result.stderr) == (0, True)
    _, full, rest = (list(sheet.values)[1:] for sheet in openpyxl.load_workbook("out.xlsx"))
    assert [row[3:5] for row in full + rest] == [(str(10**30), "😀" * 16_383 + "…"), (1, "_x0000_"), (2, "=1")]
