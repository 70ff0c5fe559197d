"""From documents and tables to fields, rankings and workbooks, on a scripted server."""

import base64
import csv
import json
import os
import re
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from support.cli import run
from support.documents import image, pdf
from support.paths import EXAMPLES
from support.server import ModelServer

INVOICE = f"{EXAMPLES / 'invoices/invoice.py'}:Invoice"
NUT = {"item": "nut", "quantity": 2, "unit_price": 1.5}


def prompt_of(body):
    content = body["messages"][-1]["content"]
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Ranks texts by length. About an invoice from Birch, the seats differ on the total and on a price."""

    def respond(body):
        prompt = prompt_of(body)
        if texts := dict(re.findall(r'^([A-Z]): (".*")$', prompt, re.M)):
            return json.dumps({"answer": sorted(texts, key=lambda label: -len(texts[label]))})
        own = body["seed"] if "birch" in prompt.lower() else 3
        lines = [NUT, {"item": "bolt", "quantity": 1, "unit_price": own}]
        return json.dumps({"vendor": "=1+1", "number": "7", "lines": lines, "total": own})

    monkeypatch.chdir(tmp_path)
    with ModelServer(respond) as server:
        server.flags = ["--base-url", server.url, "--model", "a", "--model", "b", "--model", "c", "--wait-for-all"]
        yield server


def extract(server, *arguments):
    return run(*arguments, "--schema", INVOICE, "--fields", "--rounds", 1, *server.flags)


def rows_of(file):
    return list(csv.DictReader(Path(file).read_text("utf-8-sig").splitlines()))


def test_the_example_marks_the_disputed_cells(server, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "CONSENSUS_TEST_OLLAMA": server.url, "PATH": path}
    subprocess.run([EXAMPLES / "invoices/run.sh", tmp_path], env=environment, check=True, capture_output=True)
    results, lines = openpyxl.load_workbook("invoices.xlsx")
    assert [cell.value for cell in results[1][:5]] == [
        "file",
        "value.vendor",
        "value.number",
        "value.lines",
        "value.total",
    ]
    assert (results["B2"].value, results["B2"].data_type, results["E2"].value) == ("=1+1", "s", 3)
    noted = [[cell for row in sheet for cell in row if cell.comment] for sheet in (results, lines)]
    marked = [[cell.coordinate for cell in cells if "is disputed" in cell.comment.text] for cells in noted]
    assert results["B2"].comment.text == "Agreed, but vendor is not in the source."
    assert marked == [["D3", "E3", "F3"], ["F5"]]
    assert [cell.value for cell in lines[5]][:6] == [3, "birch.txt", 2, "bolt", 1, None]
    assert results["E3"].fill.fgColor.rgb != results["A2"].fill.fgColor.rgb
    assert results["E3"].comment.text.count("small#") == 3


def test_ask_attaches_text_images_and_pdfs(server):
    for name, content in {"a.txt": b"\xef\xbb\xbfBirch", "b.PNG": image(), "c.pdf": pdf("Total 9")}.items():
        Path(name).write_bytes(content)
    result = extract(server, "ask", "Extract.", "--attach", "a.txt", "--attach", "b.PNG", "--attach", "c.pdf", "--json")
    assert (result.exit_code, list(json.loads(result.stdout)["disputed"])) == (3, ["lines.1.unit_price", "total"])
    before, picture, after, file, _ = server.bodies[0]["messages"][0]["content"]
    assert '\n"Birch"\n' in before["text"] and after["text"].endswith('\n"Total 9"')
    assert picture["image_url"]["url"] == "data:image/png;base64," + base64.b64encode(image()).decode()
    assert file["file"]["file_data"] == "data:application/pdf;base64," + base64.b64encode(pdf("Total 9")).decode()
    assert not re.search(r"a\.txt|b\.PNG|c\.pdf", json.dumps(server.bodies))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.doc", b"PK", "Save it as"),
        ("a.pdf", b"", "is empty"),
        ("a.txt", b"\xe9", "UTF-8"),
    ],
)
def test_a_document_that_cannot_be_sent_is_named(server, name, content, cause):
    Path(name).write_bytes(content)
    result = extract(server, "ask", "Extract.", "--attach", name)
    assert (result.exit_code, server.bodies) == (2, [])
    assert cause in result.stderr


def test_a_piped_question_is_utf_8(server):
    for encoding in ("cp1252", "utf-16", "utf-16-le", "utf-8-sig"):
        result = run("ask", "-", "--yes-no", *server.flags, input="Café?".encode(encoding))
        assert ("UTF-8" in result.stderr) == (not server.bodies) == (encoding != "utf-8-sig")
    assert prompt_of(server.bodies[0]).startswith("Café?")


def test_a_folder_resumes_and_passes_over_its_own_output(server):
    Path("2026").mkdir()
    for name in ("2026/a.txt", "b.html", ".DS_Store", "c.docx", "output.txt"):
        Path(name).write_text(name)
    for _ in range(2):
        assert extract(server, "batch", ".", "--out", "out").exit_code == 3
    rows = list(map(json.loads, Path("out").read_text().splitlines()))
    assert [(row["file"], row["reason"]) for row in rows] == [
        *(("2026/a.txt", None), ("b.html", None), ("c.docx", "bad_row"), ("output.txt", None))
    ]
    assert len(server.bodies) == 9


def test_a_folder_passes_over_what_earlier_runs_wrote(server):
    Path("a.txt").write_text("Birch")
    extract(server, "batch", ".", "--out", "one.csv", "--review", "review.csv", "--journal", "first")
    run("report", "first", "--out", "report.html")
    extract(server, "batch", ".", "--out", "two.csv")
    assert Path("report.html").exists()
    assert [row["file"] for row in rows_of("two.csv")] == ["a.txt"]
    assert len(server.bodies) == 6


def test_a_column_names_files_but_only_in_the_tables_folder(server, tmp_path, monkeypatch):
    Path("work/scans").mkdir(parents=True)
    Path("secret.txt").write_text("a secret")
    monkeypatch.chdir("work")
    Path("scans/a.txt").write_text("Birch")
    Path("in.csv").write_text(f"id,scan\n1,scans\\a.txt\n2,../secret.txt\n3,{tmp_path}/secret.txt\n4,lost.txt\n")
    result = extract(server, "batch", "in.csv", "--attach-column", "scan", "--field-columns", "--seat-columns")
    rows = rows_of("in.results.csv")
    assert [row["reason"] for row in rows] == ["split", "bad_row", "bad_row", "bad_row"]
    assert "--attach-folder" in result.stderr
    assert "a secret" not in json.dumps(server.bodies)
    assert (rows[0]["value.vendor"], rows[0]["value.total"]) == ("'=1+1", "")
    assert {"value": json.loads(rows[0]["seat.b"])["total"], "seats": ["b"]} in json.loads(rows[0]["disputed"])["total"]


def test_a_table_of_examples_cannot_attach_the_config_file(server):
    Path("c.toml").write_text('options = ["a", "b"]')
    Path("in.csv").write_text("scan,label\nc.toml,a\n")
    result = run("calibrate", "in.csv", "--attach-column", "scan", "--config", "c.toml", *server.flags[:-1])
    assert (result.exit_code, server.bodies) == (2, [])
    assert "own files" in " ".join(result.stderr.split())


def test_treatments_come_from_flags_or_the_config_file(server):
    Path("s.json").write_text(json.dumps({"properties": {"total": {"type": "number"}}, "type": "object"}))
    Path("c.toml").write_text(f'schema = "{INVOICE}"\n[treat]\ntotal = "Median"\nlines."*".unit_price = "median"\n')
    assert run("ask", "Birch", "--config", "c.toml", *server.flags).exit_code == 0
    result = run("ask", "Birch", "--schema", "s.json", "--treat", "total=median", "--json", *server.flags)
    assert list(json.loads(result.stdout)["disputed"]) == ["lines"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--yes-no", "--fields"], "--schema FILE"),
        (["--schema", INVOICE, "--treat", "total"], "like --treat"),
        (["--schema", INVOICE, "--treat", "totl=exact"], "Did you mean 'total'"),
        (["--schema", INVOICE + "s"], "['Line', 'Invoice']"),
        (["--schema", "nowhere:Invoice"], "cannot be imported"),
        (["--options", "a,b", "--top", 1], "Add --rank"),
        (["--rank"], "Say what to rank"),
        (["--yes-no", "--candidates", "question,b"], "with --rank"),
        (["--yes-no", "--field-columns"], "needs a --schema"),
        (["--yes-no", "--question", "Well?"], "--template"),
    ],
)
def test_flags_that_do_not_fit_are_explained(server, flags, cause):
    Path("in.csv").write_text("question,b\nx,y\n")
    result = run("batch", "in.csv", *flags, *server.flags)
    assert (result.exit_code, server.bodies) == (2, [])
    assert cause in " ".join(result.stderr.split())


def test_candidates_are_ranked_from_columns(server):
    Path("in.csv").write_text("question,old,new,third\nBest?,x,xx,\nBest?,xxx,xx,x\nBest?,x,,\n")
    run("batch", "in.csv", "--rank", "--candidates", "old,new,third", "--top", 1, "--both-ways", *server.flags)
    assert [row["value"] or row["reason"] for row in rows_of("in.results.csv")] == ['["new"]', '["old"]', "bad_row"]


def test_parquet_keeps_its_columns_and_their_types(server):
    columns = {"id": pyarrow.array([1, 2], "int8"), "at": [datetime(2026, 1, 2, 3), None]}
    table = pyarrow.table({**columns, "doc": [{"text": "Alder"}, {"text": "Birch"}]})
    parquet.write_table(table, "in.parquet")
    for out in ("in.results.parquet", "out.xlsx", "out.json"):
        extract(
            server, "batch", "in.parquet", "--column", "doc.text", "--field-columns", "--journal", "j", "--out", out
        )
    written = parquet.read_table("in.results.parquet")
    assert written.select(table.column_names).equals(table)
    assert written["value.total"].to_pylist() == [3.0, None]
    assert [value is not None for value in written["value"].to_pylist()] == [True, False]
    assert openpyxl.load_workbook("out.xlsx").active["B2"].value == datetime(2026, 1, 2, 3)
    assert json.loads(Path("out.json").read_text())[0]["at"] == "2026-01-02 03:00:00"
    assert len(server.bodies) == 6


def test_no_cell_is_lost_on_the_way_out(server):
    Path("in.csv").write_text(f"question,Label,Label,Label_2\n  Alder,  x,\x07y,{'z' * 40_000}\n")
    extract(server, "batch", "in.csv", "--out", "out.jsonl")
    row = json.loads(Path("out.jsonl").read_text())
    assert [row[name] for name in ("question", "Label", "Label_3")] == ["  Alder", "  x", "\x07y"]
    assert row["value"]["total"] == 3
    assert prompt_of(server.bodies[0]).startswith("Alder\n")


def test_a_deeply_nested_cell_is_copied(server):
    Path("in.jsonl").write_text(line := '{"question": "Alder", "tree": ' + "[" * 600 + "]" * 600 + "}")
    assert extract(server, "batch", "in.jsonl").exit_code == 0
    assert Path("in.results.jsonl").read_text().startswith(line[:-1])
