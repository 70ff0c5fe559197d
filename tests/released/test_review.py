"""What a person did at a release's review page, and the workbooks that the release wrote for them."""

import json
import shutil
from pathlib import Path

import openpyxl
import pytest

from consensus import Labels
from support.bills import BILL, BOLT, NUT, batch
from support.cli import run
from support.review import Tab, sitting_for, values_in

FINISHED = BILL | {"code": "x", "due": "2026-05-20", "total": "7"}


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "5a404d6/review", tmp_path / "work"))
    Path("journal.sqlite").rename("j.db")


def test_its_label_opens_whole_and_its_half_finished_record_is_finished_here():
    assert values_in("j.db") == {"103": BILL}
    batch("out.jsonl")
    _, begun, labelled = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert (begun["value.code"], begun["value.total"], begun["checked"]) == ("x", None, "code; due")
    assert (labelled["value"], labelled["decided_by"]) == (BILL, "person")
    tab = Tab(sitting_for("j.db"))
    assert (tab.next(), tab.waiting(), tab.type("total", "7")) == ("102", ["total"], None)
    assert tab.open("103").do("clear") is None and values_in("j.db") == {"102": FINISHED}
    assert tab.undo() is None and values_in("j.db") == {"102": FINISHED, "103": BILL}
    run("forget", "j.db", "--id", "103")
    assert list(Labels("j.db")) == ["102"]


@pytest.mark.parametrize(("name", "row"), [("review.xlsx", 2), ("out.xlsx", 3)])
def test_its_workbooks_are_read(name, row):
    book = openpyxl.load_workbook(name)
    book["results"].cell(row, 6, 7)
    book["lines"].cell(2 * row - 2, 5, 9)
    book.save(name)
    assert run("label", "j.db", name).exit_code == 0
    assert values_in("j.db") == {"102": FINISHED | {"lines": [NUT | {"quantity": 9}, BOLT]}, "103": BILL}
