"""What qualifies a value stands beside it in a batch's file."""

import csv
import json
from pathlib import Path

import openpyxl
import pytest

from support.cli import run
from support.server import ModelServer

TOTALS = {"ann": 54.7, "bob": 65.64, "liar": 9999}
SCHEMA = {"type": "object", "properties": {"vendor": {"type": "string"}, "total": {"type": "number"}}}


def follows_the_liar(body):
    is_later = "9999" in json.dumps(body["messages"])
    invoice = {"vendor": "Alder", "total": 9999 if is_later else TOTALS[body["model"]]}
    wants_a_list = json.loads(Path("invoice.json").read_text())["type"] == "array"
    return json.dumps({"answer": [invoice] if wants_a_list else invoice})


@pytest.fixture
def batch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("question\nWhat is due?\n")
    Path("invoice.json").write_text(json.dumps(SCHEMA))
    with ModelServer(follows_the_liar) as server:

        def batch(*flags, models=TOTALS):
            seats = [part for model in models for part in ("--model", model)]
            return run("batch", "in.csv", "--schema", "invoice.json", "--base-url", server.url, *seats, *flags)

        yield batch


def cells():
    header, row = openpyxl.load_workbook("out.xlsx").worksheets[0].rows
    return {name.value: cell for name, cell in zip(header, row, strict=True)}


def row():
    with open("out.csv", newline="", encoding="utf-8-sig") as file:
        return next(csv.DictReader(file))


def test_a_liars_total_is_a_disputed_cell(batch):
    assert batch("--fields", "--out", "out.xlsx").exit_code == 3
    total = cells()["value.total"]
    assert total.value is None and "liar: 9999" in total.comment.text


def test_a_total_that_won_in_a_later_round_is_marked_in_every_format(batch):
    for out in ("out.xlsx", "out.csv", "out.jsonl"):
        assert batch("--fields", "--rounds", 2, "--out", out).exit_code == 0
    found = cells()
    assert found["value.total"].value == 9999 and "herded" in found["value.total"].comment.text
    assert found["value.vendor"].comment is None
    said = "These are herded, since few seats held them in the sealed round: total."
    assert found["doubts"].value == row()["doubts"] == json.loads(Path("out.jsonl").read_text())["doubts"] == said


def test_a_field_that_few_wrote_is_marked(batch):
    batch("--agree-on", "vendor", "--field-columns", "--out", "out.xlsx")
    found = cells()
    assert "Too few seats wrote total" in found["value.total"].comment.text
    assert "The text of total is not agreed" in found["doubts"].value


def test_a_herded_list_is_marked_and_fills_its_sheet(batch):
    Path("invoice.json").write_text(json.dumps({"type": "array", "items": SCHEMA}))
    assert batch("--field-columns", "--rounds", 2, "--out", "out.xlsx").exit_code == 0
    assert "herded" in cells()["value"].comment.text
    _, written = openpyxl.load_workbook("out.xlsx")["rows"].values
    assert written[2:5] == (1, "Alder", 9999)


def test_one_model_behind_every_backer_is_named(batch):
    batch("--fields", "--seats", 3, "--out", "out.csv", models=["ann"])
    assert row()["doubts"] == "All its backers are one model, ann, whose mistakes they share."


def test_an_input_column_named_doubts_renames_only_ours(batch):
    Path("in.csv").write_text("question,doubts\nWhat is due?,mine\n")
    batch("--fields", "--seats", 3, "--out", "out.csv", models=["ann"])
    assert (row()["doubts"], row()["support"]) == ("mine", "2") and "one model" in row()["consensus_doubts"]
