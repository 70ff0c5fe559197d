"""`consensus label` on results and review files that people have edited."""

import csv
import json
import shutil
from pathlib import Path

import openpyxl
import pytest

from consensus import Choice, Labels
from consensus.adapters.results.export import export
from consensus.journal.store import Journal
from support.bills import BILL, BOLT, NUT, SAW, batch
from support.cli import run
from support.journals import TOPICS, decide_as_told, decide_invoice
from support.paths import FIXTURES
from support.review import Tab, sitting_for, values_in

SETTLED = {"value.total": "7", "value.code": "x", "value.due": "2026-05-20"}
AS_SETTLED = BILL | {"total": "7", "code": "x", "due": "2026-05-20"}


@pytest.fixture(scope="module")
def decided(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bills")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        batch("out.csv", "--review", "review.csv")
        batch("out.xlsx")
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(decided, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(decided, tmp_path / "work"))


def rows_of(name="out.csv"):
    return {row["id"]: row for row in csv.DictReader(Path(name).read_text("utf-8-sig").splitlines())}


def label(changes, *flags, source="out.csv", name="edited.csv", separator=",", header=str):
    rows = [row | changes.get(id, {}) for id, row in rows_of(source).items()]
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([map(header, rows[0]), *(row.values() for row in rows)])
    return run("label", "j.db", name, *flags)


@pytest.mark.parametrize("source", ["out.csv", "review.csv"])
@pytest.mark.parametrize(
    ("total", "separator", "header"),
    [("1234,50", ";", str), ("1,234.50", ",", str.upper), ("€1234.50", "\t", " {} ".format)],
)
def test_a_disputed_cell_and_a_correction_are_read_as_people_write_them(source, total, separator, header):
    changes = SETTLED | {"value.total": total, "value.vendor": "Elm"}
    assert label({"102": changes}, source=source, separator=separator, header=header).exit_code == 0
    assert values_in("j.db") == {"102": AS_SETTLED | {"total": "1234.50", "vendor": "Elm"}}


def test_a_half_finished_row_counts_for_its_cells_and_is_finished_in_the_next_file():
    assert "still needs “Due”" in label({"102": SETTLED | {"value.due": ""}}, "--by", "Ann").stderr
    assert batch("out.csv", "--review", "review.csv").exit_code == 3 and not Labels("j.db")
    row = rows_of()["102"]
    assert [row[name] for name in ("value.total", "value.code", "value.due", "value", "decided_by")] == [
        "7",
        "x",
        "",
        "",
        "",
    ]
    assert (row["checked"], list(json.loads(row["disputed"]))) == ("code; total", ["due"])
    label({"102": {"value.due": "20 May 2026"}}, "--by", "Bob", source="review.csv")
    batch("out.csv", "--fresh", model="new")
    row = rows_of()["102"]
    assert (json.loads(row["value"]), row["decided_by"], row["checked_by"]) == (AS_SETTLED, "person", "Ann; Bob")


def test_what_a_spreadsheet_does_by_itself_is_no_correction():
    saved = {"value.code": "7", "value.due": "3/4/2026", "value.total": "10.5", "value.paid": "TRUE"}
    result = label({"101": saved | {"value.vendor": "Elm"}, "103": saved | {"value.vendor": "=Larch"}})
    assert values_in("j.db") == {"101": BILL | {"vendor": "Elm"}} and list(Labels("j.db")["101"].cells) == ["vendor"]
    assert "“Code” stays '007'" in result.stderr and "“Due” stays '2026-03-04'" in result.stderr


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"value.total": "12abc"}, "must be a number"),
        ({"value.total": "1.234"}, "thousands or for decimals"),
        ({"value.due": "05/06/2026"}, "may be 2026-05-06 or 2026-06-05"),
        ({"value.total": ""}, "cannot be empty"),
        ({"value": ""}, "has been emptied"),
        ({"value.lines": "[{"}, "must be JSON"),
        ({"value.lines": '[{"item": "nut", "quantity": 2, "colour": "red"}]'}, "has no field 'colour'"),
        ({"value.total": "1", "value": json.dumps(BILL | {"total": "2"})}, "both changed, and differ"),
        ({"suggested.total": "9"}, "only for reading"),
        ({"value.total": "1", "consensus_id": "v1.7:101"}, "another journal"),
    ],
)
def test_what_is_in_doubt_is_refused_with_its_cause_and_the_other_rows_are_stored(changes, cause):
    result = label({"101": changes, "102": SETTLED}, separator=";")
    assert (result.exit_code, values_in("j.db")) == (1, {"102": AS_SETTLED}) and cause in result.stderr


@pytest.mark.parametrize(
    ("lines", "settles_the_disputed_row"),
    [
        ([], True),
        ([BOLT], False),
        ([SAW, NUT, BOLT], True),
        ([NUT, BOLT | {"quantity": 9}], False),
        ([BOLT, NUT, None], True),
    ],
)
def test_a_list_in_one_cell_is_stored_as_edited(lines, settles_the_disputed_row):
    changes = {"101": {"value": json.dumps(BILL | {"lines": lines})}, "103": {"value.lines": json.dumps(lines)}}
    assert label(changes).exit_code == 0
    finished = ["101", "103"] if settles_the_disputed_row else ["101"]
    assert values_in("j.db") == dict.fromkeys(finished, BILL | {"lines": list(filter(None, lines))})


def test_an_old_copy_does_not_undo_what_a_newer_file_of_its_name_stored():
    shutil.copy("out.csv", "old.csv")
    label({"101": {"value.vendor": "first"}})
    batch("out.csv")
    label({"101": {"value.vendor": "second"}})
    assert "has changed “Vendor”" in label({"101": {"value.vendor": "first"}}, source="old.csv").stderr


def test_a_users_own_columns_are_left_alone():
    rows = list(csv.reader(Path("out.csv").read_text("utf-8-sig").replace("'=Larch", "Elm", 1).splitlines()))
    with Path("own.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["suggested", "value.kg", *rows[0]], *(["me", "3", *row] for row in rows[1:])])
    assert run("label", "j.db", "own.csv").exit_code == 0 and values_in("j.db") == {"101": BILL | {"vendor": "Elm"}}


def test_two_peoples_files_are_merged_and_neither_overwrites_the_other():
    label({"102": SETTLED}, "--by", "Ann", name="ann.csv")
    assert "1 stored before" in label({"102": SETTLED}, "--by", "Ann", name="ann.csv").stdout
    assert "Ann has changed “Total”" in label({"102": {"value.total": "8"}}, "--by", "Bob").stderr
    assert label({"102": {"value.vendor": "Elm"}}, "--by", "Bob").exit_code == 0
    assert label({"102": SETTLED | {"value.total": "9"}}, "--by", "Ann", name="ann.csv").exit_code == 0
    assert values_in("j.db") == {"102": AS_SETTLED | {"vendor": "Elm", "total": "9"}}
    assert "“Vendor” keeps the change" in label({}, "--by", "Bob").stderr
    Tab(sitting_for("j.db"), "Cy").open("102").type("total", "10")
    assert "Cy has changed" in label({"102": SETTLED}, "--by", "Ann", name="ann.csv").stderr
    assert values_in("j.db")["102"]["total"] == "10"


def edit_lines(edit):
    """The sheet has nut and bolt for each bill, in its rows 2 to 7, and then the disputed saw."""
    book = openpyxl.load_workbook("out.xlsx")
    edit(book["lines"])
    book.save("out.xlsx")
    return run("label", "j.db", "out.xlsx")


def insert(at, *cells):
    def edit(sheet):
        sheet.insert_rows(at)
        for column, cell in enumerate(cells, 1):
            sheet.cell(at, column, cell)

    return edit


def copy_row(sheet):
    insert(3, *[cell.value for cell in sheet[2]])(sheet)
    sheet["D3"], sheet["E3"] = "saw", 4


def replace_the_disputed_row(sheet):
    sheet["D8"], sheet["E8"], sheet["F8"] = "screw", 7, None


def sort_and_edit(sheet):
    sheet["E2"] = 9
    rows = sorted(([cell.value for cell in row] for row in sheet[2:8]), key=lambda row: row[3] or "")
    sheet.delete_rows(2, 7)
    for row in rows:
        sheet.append(row)


@pytest.mark.parametrize(
    ("edit", "id", "lines"),
    [
        (lambda sheet: sheet.delete_rows(2), "101", [BOLT]),
        (lambda sheet: sheet.delete_rows(2, 2), "101", []),
        (insert(3, None, None, None, "saw", 4), "101", [NUT, SAW, BOLT]),
        (insert(9, None, 101, None, "saw", 4), "101", [NUT, BOLT, SAW]),
        (insert(9, None, 101, 1.5, "saw", 4), "101", [NUT, SAW, BOLT]),
        (replace_the_disputed_row, "103", [NUT, BOLT, {"item": "screw", "quantity": 7}]),
        (copy_row, "101", [NUT, SAW, BOLT]),
        (sort_and_edit, "101", [NUT | {"quantity": 9}, BOLT]),
        (lambda sheet: sheet.delete_rows(8), "103", [NUT, BOLT]),
        (lambda sheet: sheet.cell(8, 6, "No"), "103", [NUT, BOLT]),
        (lambda sheet: sheet.cell(8, 5, 40), "103", [NUT, BOLT, SAW | {"quantity": 40}]),
        (
            lambda sheet: sheet.cell(8, 6, json.dumps(SAW | {"quantity": 40})),
            "103",
            [NUT, BOLT, SAW | {"quantity": 40}],
        ),
    ],
)
def test_a_sheet_of_lines_is_stored_as_edited(edit, id, lines):
    assert edit_lines(edit).exit_code == 0 and values_in("j.db") == {id: BILL | {"lines": lines}}


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (insert(4, None, None, None, "saw", 4), "row 4 of the sheet 'lines' does not say"),
        (insert(9, None, 999, None, "saw", 4), "row 9 of the sheet 'lines' does not say"),
        (lambda sheet: sheet.cell(2, 2, 103), "row 2 of the sheet 'lines' does not say"),
        (lambda sheet: sheet.cell(2, 5, "=1+1"), "formula"),
        (lambda sheet: sheet.delete_cols(6), "has lost its column"),
        (lambda sheet: sheet.delete_cols(3), "first three columns"),
        (lambda sheet: setattr(sheet, "title", "items"), "'items' was not read"),
    ],
)
def test_a_line_whose_owner_or_value_is_in_doubt_is_refused(edit, cause):
    result = edit_lines(edit)
    assert result.exit_code != 0 and cause in result.stderr and not Labels("j.db")


def test_a_workbook_has_a_decimal_as_a_number():
    total = openpyxl.load_workbook("out.xlsx")["results"]["F2"]
    assert (total.value, total.number_format, rows_of()["101"]["value.total"]) == (10.5, "0.00", "10.50")


def test_a_workbook_that_libreoffice_edited_and_saved():
    """scripts/libreoffice_fixture.py makes it, and lists the edits."""
    assert run("label", "j.db", FIXTURES / "edited-in-libreoffice.xlsx").exit_code == 0
    assert values_in("j.db") == {
        "101": BILL | {"vendor": "Elm", "lines": [NUT, SAW, BOLT]},
        "102": BILL | {"total": "3081.48", "code": "42", "due": "2026-05-20", "lines": [BOLT]},
        "103": BILL | {"paid": False, "lines": [NUT, BOLT, SAW | {"quantity": 40}]},
    }


@pytest.mark.parametrize("name", ["results.csv", "results.xlsx"])
def test_a_download_of_mixed_records_holds_no_edit_until_it_gets_one(name):
    decide_invoice("j.db")
    decide_as_told("j.db", Choice(TOPICS), {"ticket": ["login"] * 3})
    tab = Tab(sitting_for("j.db"))
    tab.open("101").do("remove", "lines.0")
    tab.open("102").type("total", "7")
    export(Journal("j.db"), Path(name).absolute())
    assert "no label that can be used" in run("label", "j.db", name).stderr
    if name.endswith(".csv"):
        Path(name).write_text(Path(name).read_text().replace(",login,", ",billing,").replace("'=Larch", "Elm", 1))
    else:
        book = openpyxl.load_workbook(name)
        book["results"]["C2"] = "Elm"
        book["results"].cell(6, [cell.value for cell in book["results"][1]].index("value") + 1, "billing")
        book.save(name)
    assert run("label", "j.db", name).exit_code == 0
    assert values_in("j.db") == {"101": BILL | {"vendor": "Elm", "lines": [BOLT]}, "ticket": "billing"}
