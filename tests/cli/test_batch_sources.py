"""A batch over documents: suggestions in its results, --limit, --dry-run and progress. Seats are scripted."""

import csv
import json
import re
import threading
from pathlib import Path

import openpyxl
import pytest

from consensus import Labels
from consensus.cli import batch_watch
from support.cli import run
from support.documents import encrypted_pdf, image, mail, pdf, word
from support.review import Tab, sitting_for
from support.server import ModelServer, error

LINE = {"type": "object", "properties": {"item": {"type": "string"}}}
FIELDS = {"vendor": {"type": "string"}, "total": {"type": "number"}, "lines": {"type": "array", "items": LINE}}


def respond(body):
    """Of five seats, two read Birch's total and its second line. No seat sees images."""
    sent = json.dumps(body["messages"])
    if "image_url" in sent or "file_data" in sent:
        return error(400, "invalid message format")
    seat = int(body["model"])
    if "Birch" not in sent:
        return json.dumps({"vendor": re.search(r"From (\w+)", sent)[1], "total": 5})
    lines = [{"item": "nut"}, {"item": "bolt"}] if seat < 2 else [{"item": "nut"}]
    return json.dumps({"vendor": "Birch", "total": 9.5 if seat < 2 else 100 + seat, "lines": lines})


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for name, text in {"a": "From Alder, 5", "b": "From Birch\nnut, bolt\nTotal 9.50", "c": "From Cedar"}.items():
        Path(f"in/{name}.txt").write_text(text)
    Path("s.json").write_text(json.dumps({"type": "object", "properties": FIELDS}))
    with ModelServer(respond) as server:
        price = "input_price = 1, output_price = 2, max_tokens = 100"
        seats = ", ".join(f'{{ model = "{seat}", base_url = "{server.url}", {price} }}' for seat in range(5))
        Path("c.toml").write_text(f'schema = "s.json"\nfields = true\nwait_for_all = true\nseats = [{seats}]')
        yield server


def batch(server, *flags, out="out.csv"):
    server.bodies.clear()
    return run("batch", "in", "--config", "c.toml", "--out", out, *flags)


def rows_of(file="out.csv"):
    return list(csv.DictReader(Path(file).read_text("utf-8-sig").splitlines()))


def reasons():
    return [row["reason"] or "decided" for row in rows_of()]


def test_a_suggestion_has_columns_of_its_own(server):
    batch(server, "--evidence-columns")
    alder, birch, cedar = rows_of()
    assert (birch["value"], birch["value.total"], birch["suggested.total"]) == ("", "", "9.5")
    assert json.loads(birch["partial"]) == {"vendor": "Birch", "lines": [{"item": "nut"}]}
    assert json.loads(birch["suggested"])["lines"] == [{"item": "nut"}, {"item": "bolt"}]
    assert json.loads(birch["confidence"])["total"] == float(birch["confidence.total"]) < 0.7
    assert (birch["quotation.total"], json.loads(birch["evidence"])["total"]["page"]) == ("Page 1: Total 9.50", 1)
    assert (alder["suggested"], birch["suggested.vendor"]) == ("", "")
    assert cedar["quotation.total"] == "(not in the source)" and "not found in the source: total" in cedar["doubts"]


def test_a_workbook_never_shows_a_suggestion_as_a_value_or_reads_it_back_as_one(server):
    batch(server, "--review", "review.xlsx", out="out.xlsx")
    results, lines = openpyxl.load_workbook("out.xlsx")
    birch, bolt = ({name.value: cell for name, cell in zip(it[1], it[3], strict=True)} for it in (results, lines))
    for row, field, value in ((birch, "total", 9.5), (bolt, "item", "bolt")):
        agreed, suggested = row.get(f"value.{field}") or row[field], row[f"suggested.{field}"]
        assert (agreed.value, suggested.value, suggested.font.italic) == (None, value, True)
        assert f"but not agreed: {json.dumps(value)}" in agreed.comment.text
    run("label", "out.xlsx.db", "review.xlsx")
    assert not Labels("out.xlsx.db")
    review = openpyxl.load_workbook("review.xlsx")
    review["results"]["C2"], review["lines"]["F3"] = 9.75, "screw"
    review.save("review.xlsx")
    assert "only for reading" in run("label", "out.xlsx.db", "review.xlsx").stderr
    review["lines"]["E3"], review["lines"]["F3"] = "yes", "bolt"
    review.save("review.xlsx")
    run("label", "out.xlsx.db", "review.xlsx")
    (label,) = Labels("out.xlsx.db").values()
    assert label.value == {"vendor": "Birch", "total": 9.75, "lines": [{"item": "nut"}, {"item": "bolt"}]}
    batch(server, "--journal", "out.xlsx.db", "--evidence-columns")
    birch = rows_of()[1]
    assert birch["value.total"] == "9.75"
    assert not any(birch[name] for name in birch if name.startswith("suggested"))
    assert json.loads(birch["confidence"]).keys() == {"vendor", "lines.0.item"}  # Nobody has checked these.


def test_an_inputs_own_confidence_renames_no_other_column(server):
    Path("t.csv").write_text("confidence,scan\nhigh,in/a.txt\n")
    run("batch", "t.csv", "--attach-column", "scan", "--config", "c.toml")
    (row,) = rows_of("t.results.csv")
    assert (row["confidence"], row["support"]) == ("high", "5") and "vendor" in row["consensus_confidence"]


def test_bad_documents_and_scans_stop_no_other_row(server):
    documents = {"0.pdf": encrypted_pdf(), "1.docx": b"PK", **{f"2{n}.png": image(str(n)) for n in range(5)}}
    documents |= {"3.pdf": pdf("From Elm"), "4.eml": mail("From Fir", cte="base64"), "5.docx": word("From Gum")}
    for name, content in documents.items():
        Path("in", name).write_bytes(content)
    result = batch(server, "--field-columns", "--concurrency", 1)
    rows = rows_of()
    assert "is encrypted" in rows[0]["faults"] and "is damaged" in rows[1]["faults"]
    assert result.stderr.count("is encrypted") == 1
    assert all("cannot_see" in row["faults"] for row in rows[2:7])
    assert [row["value.vendor"] for row in rows[7:]] == ["Elm", "Fir", "Gum", "Alder", "Birch", "Cedar"]


def test_a_renamed_document_keeps_its_answer(server):
    batch(server)
    Path("in/a.txt").rename("in/z.txt")
    batch(server)
    assert (server.bodies, reasons()) == ([], ["split", "decided", "decided"])


def test_a_changed_document_under_its_id_is_noticed(server):
    batch(server, "--id-column", "file")
    Path("in/a.txt").write_text("From Ash, 5")
    result = batch(server, "--id-column", "file")
    assert (result.exit_code, server.bodies) == (2, []) and "the source" in result.stderr and "a.txt" in result.stderr


def test_a_limit_asks_the_first_rows_and_loses_none(server):
    Path("in/d.pdf").write_bytes(b"Not read yet.")
    result = batch(server, "--limit", 1)
    assert (result.exit_code, len(server.bodies), reasons()) == (0, 5, ["decided", *["not_asked"] * 3])
    assert "--limit left 3 rows" in result.stderr
    Path("in/d.pdf").unlink()
    batch(server)
    assert len(server.bodies) == 10
    batch(server, "--limit", 1)
    assert (server.bodies, reasons()) == ([], ["decided", "split", "decided"])


def test_a_changed_model_can_be_tried_on_a_few_rows(server):
    batch(server)
    Path("c.toml").write_text(Path("c.toml").read_text().replace('model = "4"', 'model = "5"'))
    assert "3 rows to ask" in batch(server, "--fresh", "--dry-run").stdout
    batch(server, "--fresh", "--limit", 1)
    assert (len(server.bodies), reasons()) == (5, ["decided", "not_asked", "not_asked"])
    batch(server, "--fresh")
    assert len(server.bodies) == 10


def test_a_dry_run_shows_what_the_run_then_does(server):
    before = sorted(Path().rglob("*"))
    dry = batch(server, "--dry-run")
    assert (dry.exit_code, server.bodies, sorted(Path().rglob("*"))) == (0, [], before)
    assert "3 rows to ask: 15 calls to begin with, and at most 30 in all." in dry.stdout
    assert "1 row to ask: 5 calls" in batch(server, "--dry-run", "--limit", 1).stdout
    batch(server, "--limit", 2, "--concurrency", 1)
    assert server.bodies[0]["messages"][0]["content"].partition("Reply with")[0] in dry.stdout
    most = float(re.search(r"at most \$(\d+\.\d+)", dry.stdout)[1])
    prompt_bytes = len(server.bodies[0]["messages"][0]["content"])
    assert 30 * (prompt_bytes + 2 * 100) / 1e6 <= most < 0.2
    assert "1 row to ask, besides 2 that the journal has" in batch(server, "--dry-run").stdout
    assert "at most $0.01." in batch(server, "--dry-run", "--budget-dollars", 0.01).stdout
    assert "For 1 row, the budget cannot" in batch(server, "--dry-run", "--budget-dollars", 0.0001).stdout


def test_a_dry_run_calls_no_cost_free(server):
    result = run("batch", "in", "--yes-no", "--model", "m", "--base-url", server.url, "--dry-run")
    assert "The cost is unknown" in result.stdout


def test_a_log_shows_progress_while_the_first_row_is_open(server, monkeypatch):
    lines, has_two = [], threading.Event()

    def note(line):
        lines.append(line)
        if len(lines) == 2:
            has_two.set()

    monkeypatch.setattr(batch_watch, "LOG_SECONDS", 0.01)
    monkeypatch.setattr(batch_watch, "warn", note)
    server.respond = lambda body: has_two.wait(60) and respond(body)
    batch(server)
    assert [line[:4] for line in lines[:2]] == ["0/3:"] * 2


def test_a_settled_pdf_keeps_its_answer_under_a_new_name(server):
    Path("in/b.txt").unlink()
    Path("in/b.pdf").write_bytes(pdf("From Birch\nnut, bolt\nTotal 9.50"))
    batch(server)
    tab = Tab(sitting_for("out.csv.db"))
    assert tab.next() and tab.type("total", "9.75") is None
    Path("in/b.pdf").rename("in/renamed.pdf")
    batch(server)
    row = rows_of()[-1]
    assert (server.bodies, row["file"], json.loads(row["value"])["total"]) == ([], "renamed.pdf", 9.75)
    assert tab.listed(view="labelled") == ["renamed.pdf"]
