"""A folder that a release decided and a person labelled. Its rows' ids are hashes of prompts that held files' names."""

import json
import shutil
from pathlib import Path

import pytest

from consensus import Labels
from released.record_folder import BATCH, SEATS, respond
from support.cli import run
from support.server import ModelServer

LABELLED = {"2026/birch.pdf": 100, "alder.txt": 101, "cedar.eml": 102, "damaged.pdf": 103, "elm.html": 104}
LABELLED |= {"fir again.png": 105, "fir.png": 106}


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "5a404d6/folder", tmp_path / "work"))
    with ModelServer(respond) as server:
        yield server


def batch(server, *flags):
    server.bodies.clear()
    run(*BATCH, *SEATS, "--base-url", server.url, "--out", "out.jsonl", *flags)
    return {row["file"]: row for row in map(json.loads, Path("out.jsonl").read_text().splitlines())}


def labelled(rows):
    return {file: row["value"]["total"] for file, row in rows.items() if row["decided_by"] == "person"}


def test_it_runs_again_with_no_call_and_keeps_every_label(server):
    rows = batch(server)
    assert (server.bodies, labelled(rows)) == ([], LABELLED)
    assert "was forgotten" in rows["gone.txt"]["faults"]


def test_deciding_it_anew_sends_todays_prompts_and_keeps_every_label(server):
    assert labelled(batch(server, "--fresh")) == LABELLED
    sent = json.dumps(server.bodies)
    assert "Invoice from Cedar" in sent and "Invoice from Birch" in sent and "alder.txt" not in sent
    assert (labelled(batch(server)), server.bodies) == (LABELLED, [])


def test_only_an_edited_document_is_asked_and_loses_its_label(server):
    Path("invoices/alder.txt").write_text("Invoice from Alder. Total 2")
    assert labelled(batch(server)).keys() == LABELLED.keys() - {"alder.txt"}
    assert len(server.bodies) == 3


def test_after_one_run_its_files_may_be_renamed(server):
    batch(server)
    Path("invoices/2026/birch.pdf").rename("invoices/paid.pdf")
    renamed = {"paid.pdf" if file == "2026/birch.pdf" else file: total for file, total in LABELLED.items()}
    assert (labelled(batch(server)), server.bodies) == (renamed, [])
    assert labelled(batch(server, "--fresh")) == renamed


def test_ask_finds_what_was_stored_under_an_id(server):
    (id,) = [id for id, label in Labels("journal.sqlite").items() if label.value["total"] == LABELLED["alder.txt"]]
    flags = [*BATCH[2:], *SEATS, "--base-url", server.url]
    asked = run("ask", "Answer from this document.", "--attach", "invoices/alder.txt", "--id", id, *flags)
    assert (asked.exit_code, server.bodies) == (0, [])


def test_rows_that_are_yet_to_be_decided_anew_show_their_labels(server):
    assert labelled(batch(server, "--fresh", "--limit", 1)) == LABELLED
    assert "Cedar" not in json.dumps(server.bodies)


def test_a_label_outlives_a_new_name_under_its_id(server):
    (id,) = [id for id, label in Labels("journal.sqlite").items() if label.value["total"] == LABELLED["alder.txt"]]
    flags = ["--id-column", "id", "--attach-column", "scan", "--base-url", server.url, "--fresh", *SEATS, *BATCH[2:]]
    for name in ("alder.txt", "renamed.txt"):
        shutil.copy("invoices/alder.txt", name)
        Path("t.jsonl").write_text(json.dumps({"id": id, "scan": name}))
        run("batch", "t.jsonl", *flags)
        assert json.loads(Path("t.results.jsonl").read_text())["value"]["total"] == LABELLED["alder.txt"]
    assert len(server.bodies) >= 4
