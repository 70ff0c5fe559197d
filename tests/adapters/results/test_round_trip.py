"""A file that nobody has edited stores nothing, whatever a seat wrote and whatever saved it. An edit is not lost."""

import csv
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest
from pydantic import BaseModel

from consensus import Fields
from consensus.adapters.results.export import export
from consensus.journal.store import Journal
from support.cli import run
from support.journals import decide_as_told
from support.review import BILL, BOLT, NUT, decide_bill, values_in


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def downloaded(name):
    export(Journal("j.db"), Path(name).absolute())
    return name


def test_no_seat_can_answer_for_a_person():
    for number, lines in enumerate(
        ["see attached", [NUT, "no"], [NUT, "yes"], [NUT, "null"], [NUT, {"item": "_x000D_"}]]
    ):
        decide_bill("j.db", number, [{"lines": lines}, {"lines": [NUT]}, None])
    assert run("label", "j.db", downloaded("r.xlsx")).stderr.startswith("Error: r.xlsx has no label")
    book = openpyxl.load_workbook("r.xlsx")
    last = book["lines"].cell(book["lines"].max_row, 6)
    last.value = last.value.replace("_x000D_", " ")  # As some programs save it.
    book.save("r.xlsx")
    assert "saving may have altered" in run("label", "j.db", "r.xlsx").stderr and not values_in("j.db")


class Cells(BaseModel):
    text: str
    amount: Decimal
    number: float
    moment: datetime
    paid: bool


CELLS = {"text": "x", "amount": "1.234", "number": 0.1 + 0.2, "moment": "2026-03-04T14:30:00", "paid": False}
SAVED = [
    *(
        ("text", before, after)
        for before, after in [("N/A", ""), ("1/2", "01/02/26"), ("Jan 5", "01/05/26"), ("(5)", "-5")]
    ),
    *(("text", before, after) for before, after in [("14:30:15", "02:30:15 PM"), ("10%", "0.1"), ("1-2", "2-Jan")]),
    ("text", "4111111111111111", "4.11111E+15"),
    ("number", 0.1 + 0.2, "0.3"),
    ("number", 0.123456789012, "0.123456789"),
    ("moment", CELLS["moment"], "2026-03-04 02:30:00 PM"),
    ("paid", False, "0.0"),
]
MEANT = [
    ("text", "007", "008", "008"),
    ("text", "1/2", "3/4", "3/4"),
    ("text", "3 March 2026", "2026-04-05", "2026-04-05"),
    ("amount", "1.234", "1,234", "1234"),
    ("amount", "12345678.95", "12345678.90", "12345678.90"),
    ("number", 1234567891, "1234567890", 1234567890),
    ("moment", "2026-03-04T02:30:00+02:00", "2026-03-04T02:30:00-05:00", "2026-03-04T02:30:00-05:00"),
    ("moment", "2026-03-04T02:30:00", "2026-03-04 2:30 PM", "2026-03-04T14:30:00"),
]


def test_what_saving_does_is_told_from_what_a_person_does():
    cases = dict(enumerate([*SAVED, *MEANT]))
    decide_as_told("j.db", Fields(Cells), {str(id): [CELLS | {case[0]: case[1]}] * 3 for id, case in cases.items()})
    rows = list(csv.DictReader(Path(downloaded("r.csv")).read_text("utf-8-sig").splitlines()))
    with Path("r.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {f"value.{cases[id][0]}": cases[id][2]} for id, row in enumerate(rows))
    assert run("label", "j.db", "r.csv").exit_code == 0
    stored = {int(id): value[cases[int(id)][0]] for id, value in values_in("j.db").items()}
    assert stored == {id: case[3] for id, case in cases.items() if case in MEANT}


def test_rows_that_are_numbered_anew_keep_their_own_disputes():
    saw = {"item": "saw", "quantity": 1}
    decide_bill("j.db", "q", [{"lines": [NUT, BOLT | {"quantity": count}, saw]} for count in (1, 2, 3)])
    book = openpyxl.load_workbook(downloaded("r.xlsx"))
    book["lines"].delete_rows(2)
    book["lines"]["C2"], book["lines"]["C3"] = 1, 2
    book.save("r.xlsx")
    assert "still needs “Lines, row 1, quantity”" in run("label", "j.db", "r.xlsx").stderr
    book = openpyxl.load_workbook(downloaded("r.xlsx"))
    book["lines"]["E2"] = 5
    book.save("r.xlsx")
    assert run("label", "j.db", "r.xlsx").exit_code == 0 and values_in("j.db") == {"q": BILL | {"lines": [BOLT, saw]}}


class Seat(BaseModel):
    row: int
    taken: bool


def test_a_field_may_be_named_row_and_a_boolean_may_be_a_formula():
    decide_as_told("j.db", Fields(list[Seat]), {"q": [[{"row": 7, "taken": True}, {"row": 3, "taken": True}]] * 3})
    book = openpyxl.load_workbook(downloaded("r.xlsx"))
    book["rows"]["E3"] = "=FALSE()"
    book.save("r.xlsx")
    run("label", "j.db", "r.xlsx")
    assert values_in("j.db") == {"q": [{"row": 7, "taken": True}, {"row": 3, "taken": False}]}
