"""Journals as a kill or a backup leaves them, and who may use them."""

import os
import sqlite3
import stat
import subprocess
from contextlib import closing

import pytest

from consensus.journal import connections
from consensus.journal.store import Journal
from support.cli import run
from support.seats import council


@pytest.fixture
def path(tmp_path):
    return tmp_path / "j.db"


def contents(file):
    """By `cat`, since closing one of these files here would drop this process's locks on it."""
    return subprocess.run(["cat", file], capture_output=True, check=True).stdout


def ids_in(path, *, create=False):
    return [decision.id for decision in Journal(path, create=create).decisions()]


def test_a_journal_opens_wherever_its_log_and_index_were_cut(path, tmp_path):
    panel = council("deny", journal=path)
    panel.decide_sync("?", id="a")
    with panel.plan.journal.writing() as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert panel.decide_sync("?", id="b").value == "deny"
    main, log, index = (contents(f"{path}{ending}") for ending in ("", "-wal", "-shm"))
    logs = [None, *(log[:size] for size in (0, 20, 32, 33, 56, 32 + 24 + 4096)), b"\xff" * 5000, log]
    indexes = [None, *(index[:size] for size in (0, 3, 136)), index]
    for number, (left_log, left_index) in enumerate((one, other) for one in logs for other in indexes):
        copy = tmp_path / f"{number}.db"
        for ending, data in {"": main, "-wal": left_log, "-shm": left_index}.items():
            if data is not None:
                copy.with_name(copy.name + ending).write_bytes(data)
        expected = ["a", "b"] if left_log == log else ["a"]
        assert ids_in(copy) == ids_in(copy, create=True) == expected, number


@pytest.mark.parametrize("done", ["", "PRAGMA journal_mode = WAL"])
def test_a_journal_whose_maker_was_killed_holds_no_decisions(path, done):
    with closing(sqlite3.connect(path)) as db:
        db.execute(done)
    assert run("show", path).stdout == "The journal holds no decisions yet.\n"
    assert run("replay", path).exit_code == run("forget", path, "--older-than", "1d").exit_code == 0
    assert council("deny", journal=path).decide_sync("?").value == "deny"


def test_a_write_that_was_cut_short_outside_wal_mode_is_undone(path, tmp_path):
    with closing(sqlite3.connect(path)) as db:
        assert council("deny", journal=path).decide_sync("?", id="a").value == "deny"
        connections.close_all()
        db.executescript("""PRAGMA journal_mode = DELETE; PRAGMA cache_size = 1; BEGIN; DELETE FROM decisions;
        CREATE TABLE filler AS SELECT zeroblob(200000)""")
        for ending in ("", "-journal"):
            (tmp_path / f"copy.db{ending}").write_bytes(contents(f"{path}{ending}"))
    assert ids_in(tmp_path / "copy.db") == ["a"]


def dump(source, copy):
    with closing(sqlite3.connect(copy)) as db:
        db.executescript("\n".join(source.iterdump()))


def backup(source, copy):
    with closing(sqlite3.connect(copy)) as db:
        source.backup(db)


def vacuum_into(source, copy):
    source.execute("VACUUM INTO ?", (str(copy),))


@pytest.mark.parametrize("restore", [vacuum_into, backup, dump])
def test_a_restored_journal_works_as_before(path, tmp_path, restore):
    copy = tmp_path / "copy.db"
    council("deny", journal=path).decide_sync("?", id="a")
    with closing(sqlite3.connect(path)) as source:
        restore(source, copy)
    assert ids_in(copy) == ["a"]
    panel = council("deny", journal=copy, deadline=5)
    with closing(sqlite3.connect(copy)) as reader:
        assert reader.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        reader.executescript("BEGIN; SELECT * FROM decisions")
        assert panel.decide_sync("?", id="b").value == "deny"
        reader.rollback()
        assert reader.execute("PRAGMA user_version").fetchone() == (3,)
    assert "2 the same" in run("replay", copy).stdout


def modes_in_use(path):
    panel = council("deny", journal=path)
    assert panel.decide_sync("?", id="a").value == "deny"
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()}
    connections.close_all()
    return modes


def test_a_new_journal_is_private_and_the_files_beside_it_follow_its_mode(path):
    names = ["j.db", "j.db-wal", "j.db-shm", "j.db-claims"]
    assert modes_in_use(path) == dict.fromkeys(names, 0o600)
    assert os.listdir(path.parent) == ["j.db"]  # So nothing keeps out those whom its owner now lets in.
    path.chmod(0o660)
    assert modes_in_use(path) == dict.fromkeys(names, 0o660)
    path.chmod(0o600)
    path.with_name("j.db-claims").touch(0o644)  # As an older release left it.
    assert modes_in_use(path) == dict.fromkeys(names, 0o600)
