import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from sqlite3 import connect

import pytest

from consensus import Council
from consensus.adapters.files.tables import QuestionTable
from consensus.journal.schema import APPLICATION_ID
from consensus.output import write_file


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("mine.txt", "in/a.txt", "in/.env", "in/.git/config", "in/c.toml", "scans/b.txt", "scans/.env"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(f"Text of {name}")
    for link, target in {"in/out.txt": "../mine.txt", "in/env.txt": ".env", "in/git": ".git", "in/up": ".."}.items():
        Path(link).symlink_to(target)


def attaching(name, **options):
    Path("in/t.jsonl").write_text(json.dumps({"scan": name}))
    return QuestionTable(
        "in/t.jsonl", template="?", attach_column="scan", ours=[Path("in/c.toml").resolve()], **options
    )


@pytest.mark.parametrize(
    ("name", "folder", "cause"),
    [
        ("mine.txt", None, "no file"),
        ("../mine.txt", None, "outside"),
        ("out.txt", None, "no file|outside"),
        ("up/mine.txt", None, "outside"),
        (".env", None, "hidden"),
        (".git\\config", None, "no file|hidden"),
        ("git/config", None, "hidden"),
        ("env.txt", None, "hidden"),
        ("x/../.env", None, "hidden"),
        ("c.toml", None, "own files"),
        ("a.txt", "scans", "no file"),
        ("../in/a.txt", "scans", "outside"),
        (".env", "scans", "hidden"),
    ],
)
def test_a_table_attaches_nothing_hidden_or_elsewhere(name, folder, cause):
    (row,) = attaching(name, attach_folder=folder)
    assert row.source is None
    assert any(one in row.problem for one in cause.split("|"))


@pytest.mark.parametrize(
    ("name", "folder", "file"),
    [
        ("a.txt", None, "in/a.txt"),
        ("in/a.txt", None, "in/a.txt"),
        ("b.txt", "scans", "scans/b.txt"),
        ("../scans/b.txt", "scans", "scans/b.txt"),
        ("config", "in/.git", "in/.git/config"),
    ],
)
def test_a_table_attaches_from_its_own_folder_or_the_named_one(name, folder, file):
    table = attaching(name, attach_folder=folder)
    (row,) = table
    assert row.source.text == f"Text of {file}"
    assert table.sources == {Path("in/t.jsonl").resolve(), Path(file).resolve()}


def test_a_folders_links_lead_to_nothing_hidden_or_elsewhere():
    sent = {row.cells["file"]: row.problem is None for row in QuestionTable("in", template="?")}
    assert sent == {"a.txt": True, "c.toml": True, "env.txt": False, "out.txt": False}


def test_what_commands_wrote_is_no_document():
    Path("scans/report.html").write_text("Kept aside.")
    write_file("scans/report.html", b"A report.")
    assert Council([lambda request: True] * 3, answer=bool, journal="scans/old.csv.db").decide_sync("?").value is True
    for name in ("old.csv", "old.csv.partial", "now", "now.txt", "now-and-then.txt", "b.txt.db"):
        Path("scans", name).write_text("Text")
    table = QuestionTable("scans", template="?", ours=[Path("scans/now").resolve()])
    assert [row.cells["file"] for row in table] == ["b.txt", "b.txt.db", "now-and-then.txt", "now.txt"]


def test_looking_at_a_journal_leaves_its_locks():
    with closing(connect("scans/j", isolation_level=None)) as db:
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute("BEGIN IMMEDIATE")
        assert [row.cells["file"] for row in QuestionTable("scans", template="?")] == ["b.txt"]
        write = "import sqlite3; sqlite3.connect('scans/j', timeout=0).execute('BEGIN IMMEDIATE')"
        assert "locked" in subprocess.run([sys.executable, "-Sc", write], capture_output=True, text=True).stderr
