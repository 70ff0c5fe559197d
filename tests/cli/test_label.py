"""`consensus label`, and a batch that is run again afterwards."""

import csv
import json
from pathlib import Path

import openpyxl
import pytest

from consensus import Choice, Labels
from support.cli import run
from support.journals import INVOICE, TOPICS, decide_as_told, invoices
from support.server import ModelServer

MODELS = ["ann", "bob", "cy"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stored(journal="j.db"):
    return {id: (label.value, label.chosen) for id, label in Labels(journal).items()}


def label(text, *flags):
    decide_as_told("j.db", Choice(TOPICS), dict.fromkeys(["1", "2", "-3"], TOPICS))
    Path("labels.csv").write_text(text)
    return run("label", "j.db", "labels.csv", *flags)


@pytest.mark.parametrize(
    "text",
    [
        "id,label\n1,login\n-3,billing\n2,\n",
        "My labels\n\n Label ;ID\nLOGIN;1\n;\n billing ;'-3\nlogin;1\n",
        "ID,Answer\n1.0,login\n-3.0,billing\n",
        '{"id": 1, "label": "login"}\n{"id": -3, "label": "billing"}\n',
    ],
)
def test_a_table_of_ids_and_labels(text):
    assert label(text).exit_code == 0
    assert stored() == {"1": ("login", "given"), "-3": ("billing", "given")}


def test_the_column_of_labels_and_their_person_can_be_named():
    assert label("id,label,gold\n1,shipping,login\n", "--gold", "gold", "--by", "Bea").exit_code == 0
    assert stored() == {"1": ("login", "given")} and Labels("j.db")["1"].by == "Bea"


def test_bad_rows_are_named_and_the_rest_are_kept():
    result = label("id,label\n1,login\n9,login\n2,perhaps\n,login\n-3,login\n-3,billing\n")
    assert result.exit_code == 1 and stored() == {"1": ("login", "given")}
    for said in ("line 3: the journal has no decision '9'", "line 4: the label 'perhaps'", "line 5", "line 7: line 6"):
        assert said in result.stderr


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("id,gold\n1,login\n", [], "with --gold"),
        ("id,gold\n1,login\n", ["--gold", "truth"], "no column 'truth'"),
        ("id,label\n1,\n", [], "no label that can be used"),
        ("id,label\n1,login\n2,\n", ["--random"], "is not random"),
        ("id,value,faults,tally\n1,login,,\n", ["--random"], "no random sample"),
    ],
)
def test_what_cannot_be_used_stores_nothing(text, flags, message):
    result = label(text, *flags)
    assert result.exit_code == 2 and message in result.stderr and not stored()


def test_a_correction_stays_in_the_random_sample():
    label("id,label\n1,login\n", "--random")
    assert "replaced" in label("id,label\n1,billing\n").stdout and stored() == {"1": ("billing", "random")}


def rows_of(name):
    return list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))


def write(name, rows):
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def batch(server, *flags):
    seats = [word for model in MODELS for word in ("--model", model)]
    return run("batch", "in.csv", "--base-url", server.url, *seats, "--rounds", 1, "--journal", "j.db", *flags)


@pytest.mark.parametrize(
    ("header", "flags", "column"),
    [
        ("id,question", ["--id-column", "id"], "value"),
        ("id,question", [], "label"),
        ("value,question", ["--id-column", "value"], "consensus_value"),
    ],
)
def test_a_filled_in_review_file_reaches_the_results(header, flags, column):
    def respond(body):
        asked = body["messages"][-1]["content"]
        return "login" if "easy" in asked else "?" if "mute" in asked else TOPICS[MODELS.index(body["model"])]

    Path("in.csv").write_text(f"{header}\n1,easy\n2,hard\n3,mute\n4,\n")
    flags = [*flags, "--options", ",".join(TOPICS), "--out", "out.csv", "--review", "review.csv"]
    with ModelServer(respond) as server:
        batch(server, *flags)
        assert not any("decided_by" in name for name in rows_of("out.csv")[0])
        answers = {"hard": "Shipping", "mute": "billing", "": ""}
        write("review.csv", [row | {column: answers[row["question"]]} for row in rows_of("review.csv")])
        assert "review.kept.csv" in batch(server, *flags).stderr  # Running again too early loses no answer.
        assert run("label", "j.db", "review.kept.csv").exit_code == 0
        assert {chosen for _, chosen in stored().values()} == {"contested"}
        Path("in.csv").write_text(f"{header}\n1,easy\n2,hard\n3,mute\n")
        server.bodies.clear()
        again = batch(server, *flags, "--retry-undecided")
        assert again.exit_code == 0 and "2 settled by a person" in again.stdout and not server.bodies
    prefix = column.removesuffix("value") if column != "label" else ""
    written = [(row[f"{prefix}value"], row[f"{prefix}decided_by"]) for row in rows_of("out.csv")]
    assert written == [("login", "council"), ("shipping", "person"), ("billing", "person")]
    assert not rows_of("review.csv") and not Path("review.kept2.csv").exists()


def extract(server, *flags):
    Path("in.csv").write_text("name,question\nfirst,one\nsecond,two\n")
    Path("invoice.json").write_text(json.dumps(INVOICE))
    return batch(server, "--schema", "invoice.json", "--fields", "--treat", "lines.*.sku=key", *flags)


def respond_with_invoices(body):
    invoice = invoices()[MODELS.index(body["model"])]
    if "two" in body["messages"][-1]["content"][:10]:  # With cy silent, a row that only ann saw is disputed.
        extra = [{"sku": "C", "count": 7}] * (body["model"] == "ann")
        return "?" if body["model"] == "cy" else json.dumps({"vendor": "Bolt", "total": 1, "lines": extra})
    return json.dumps(invoice)


def fill(sheet, row, column, value):
    book = openpyxl.load_workbook("review.xlsx")
    book[sheet].cell(row, [cell.value for cell in book[sheet][1]].index(column) + 1, value)
    book.save("review.xlsx")


def test_the_marked_cells_of_a_workbook_are_read_back():
    flags = ["--out", "out.xlsx", "--review", "review.xlsx"]

    with ModelServer(respond_with_invoices) as server:
        extract(server, *flags)
        assert "kept" not in extract(server, *flags).stderr
        assert "no label" in run("label", "j.db", "review.xlsx").stderr
        fill("results", 2, "value.total", 12.5)
        assert "still needs “Lines, row 1, count”" in run("label", "j.db", "review.xlsx").stderr
        fill("lines", 2, "count", "3")
        fill("results", 2, "value.vendor", "Acme Ltd")
        fill("lines", 4, "disputed row", "Yes")
        assert run("label", "j.db", "review.xlsx").exit_code == 0
        assert extract(server, *flags).exit_code == 0
    assert [label.value for label in Labels("j.db").values()] == [
        {"vendor": "Acme Ltd", "total": 12.5, "lines": [{"sku": "A", "count": 3}, {"sku": "B", "count": 1}]},
        {"vendor": "Bolt", "total": 1, "lines": [{"sku": "C", "count": 7}]},
    ]
    book = openpyxl.load_workbook("out.xlsx")
    assert [row[3:5] for row in book["lines"].iter_rows(min_row=2, values_only=True)] == [("A", 3), ("B", 1), ("C", 7)]
    assert not any(cell.comment for sheet in book for row in sheet.iter_rows() for cell in row)


@pytest.mark.parametrize("name", ["review.jsonl", "review.json"])
def test_a_review_file_in_json(name):
    with ModelServer(respond_with_invoices) as server:
        extract(server, "--out", "out.csv", "--review", name)
    text, whole = Path(name).read_text(), {"vendor": "Acme", "total": 4, "lines": []}
    Path(name).write_text(text.replace('"value": null', f'"value": {json.dumps(whole)}', 1))
    assert '"reason": "split"' in text
    assert run("label", "j.db", name).exit_code == 0 and list(stored().values()) == [(whole, "contested")]


def test_rows_with_the_same_first_cell_keep_their_own_list_rows():
    Path("invoice.json").write_text(json.dumps(INVOICE))
    Path("in.csv").write_text("name,question\nsame,one\nsame,uno\n")
    flags = ["--schema", "invoice.json", "--fields", "--treat", "lines.*.sku=key", "--review", "review.xlsx"]
    with ModelServer(respond_with_invoices) as server:
        batch(server, *flags, "--field-columns")
    for row, count in ((2, 5), (3, 6)):
        fill("results", row, "value.total", 1)
        fill("lines", 2 * row - 2, "count", count)
    assert run("label", "j.db", "review.xlsx").exit_code == 0
    assert [label.value["lines"][0]["count"] for label in Labels("j.db").values()] == [5, 6]


@pytest.mark.parametrize("flags", [[], ["--id-column", "name"]])
def test_filled_in_cells_join_the_cells_that_the_person_saw(flags):
    flags = ["--out", "out.csv", *flags]
    with ModelServer(respond_with_invoices) as server:
        extract(server, *flags, "--review", "review.csv", "--field-columns")
        server.respond = lambda body: respond_with_invoices(body).replace("Acme", "Evil")
        extract(server, *flags, "--fresh")
    write("review.csv", [rows_of("review.csv")[0] | {"value.total": "4", "value.lines": "[]"}])
    assert run("label", "j.db", "review.csv").exit_code == 0
    assert [value for value, _ in stored().values()] == [{"vendor": "Acme", "total": 4, "lines": []}]
