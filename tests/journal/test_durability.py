"""What is on the disk when a call returns, and the lock under which it gets there."""

import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import anyio
import pytest

from consensus import JournalError
from consensus.journal import connections, log
from consensus.journal.commits import Commits
from consensus.journal.turns import turn_if_free
from consensus.learning.labels import Labels
from consensus.threads import computing
from support.cli import run
from support.seats import council

pytestmark = pytest.mark.anyio


@pytest.fixture
def path(tmp_path):
    return tmp_path / "j.db"


class Disk:
    """Notes which outcomes each sync of the log has made safe. A sync ends only while `is_quick` is set."""

    def __init__(self, path):
        self.path, self.safe, self.threads = path, set(), []
        self.is_quick = threading.Event()
        self.is_quick.set()

    def flush(self, descriptor):
        assert os.path.samestat(os.fstat(descriptor), os.stat(f"{self.path}-wal"))
        with closing(sqlite3.connect(self.path)) as db:
            written = {id for (id,) in db.execute("SELECT id FROM outcomes")}
        self.threads.append(threading.current_thread())
        assert self.is_quick.wait(30)
        self.safe |= written

    async def until_syncs(self, number):
        with anyio.fail_after(30):
            while len(self.threads) < number:
                await anyio.sleep(0.001)


@pytest.fixture
def disk(path, monkeypatch):
    disk = Disk(path)
    monkeypatch.setattr(log, "_flush", disk.flush)
    return disk


async def test_an_outcome_is_synced_before_it_is_returned_and_not_on_the_loop(path, disk):
    panel, items = council("deny", journal=path), [{"question": "?", "id": number} for number in range(24)]
    async for outcome in panel.decide_many(items):
        assert outcome.value == "deny" and outcome.id in disk.safe
    assert len(disk.threads) <= 12 and threading.current_thread() not in disk.threads
    disk.threads.clear()
    assert len([outcome async for outcome in panel.decide_many(items)]) == 24 and len(disk.threads) <= 1


async def test_while_a_thread_computes_commits_leave_the_loop(path, disk, monkeypatch):
    threads, commit = set(), Commits.commit

    def noted(*arguments):
        threads.add(threading.current_thread())
        commit(*arguments)

    monkeypatch.setattr(Commits, "commit", noted)
    with computing():
        async for outcome in council("deny", journal=path).decide_many(["?"] * 8):
            assert outcome.value == "deny" and outcome.id in disk.safe
    assert threads and threading.current_thread() not in threads


@pytest.mark.parametrize("shares_the_council", [True, False])
async def test_a_second_caller_waits_for_a_sync_that_the_first_left_unfinished(path, disk, shares_the_council):
    first = council("deny", journal=path)
    second = first if shares_the_council else council("deny", journal=path)
    await second.decide("?", id="earlier")
    await second.decide("?", id="earlier")
    disk.threads.clear()
    disk.is_quick.clear()

    async def decide_again():
        assert (await second.decide("?", id="t")).value == "deny" and "t" in disk.safe

    async with anyio.create_task_group() as group:
        group.start_soon(lambda: first.decide("?", id="t"))
        await disk.until_syncs(1)
        group.cancel_scope.cancel()
    async with anyio.create_task_group() as group:
        group.start_soon(decide_again)
        await disk.until_syncs(2)
        disk.is_quick.set()


def test_an_outcome_that_cannot_be_synced_is_not_returned(path, monkeypatch):
    def fail(descriptor):
        raise OSError(5, "Input/output error")

    monkeypatch.setattr(log, "_flush", fail)
    panel = council("deny", journal=path)
    for _ in range(2):
        with pytest.raises(JournalError, match="the disk refused"):
            panel.decide_sync("?", id="t")
    monkeypatch.undo()
    assert panel.decide_sync("?", id="t").value == "deny"


@pytest.fixture
def statements(path, monkeypatch):
    """Each statement that any connection runs, with the `synchronous` in force and whether the turn was taken."""
    seen, connect = [], sqlite3.connect

    def traced(*arguments, **options):
        db, synchronous = connect(*arguments, **options), [None]

        def note(statement):
            if statement.startswith("PRAGMA synchronous ="):
                synchronous[0] = statement.split()[-1]
            with turn_if_free(path) as is_free:
                seen.append((statement, synchronous[0], not is_free))

        db.set_trace_callback(note)
        return db

    monkeypatch.setattr(sqlite3, "connect", traced)
    return seen


def test_a_label_and_an_erasure_are_synced_before_they_are_returned(path, statements, disk):
    panel = council("deny", journal=path)
    assert panel.decide_sync("?", id="t").value == "deny"
    Labels(path).add("t", "refund")
    (place,) = {place for place, (text, _, _) in enumerate(statements) if text.startswith("INSERT INTO edits")}
    assert statements[place + 1] == ("COMMIT", "FULL", True)
    disk.threads.clear()
    assert run("forget", path, "--id", "t").exit_code == 0 and disk.threads


def test_every_write_and_checkpoint_is_made_in_a_turn(path, statements, monkeypatch):
    monkeypatch.setattr(connections, "LOG_BYTES", 0)
    monkeypatch.setattr("consensus.journal.rewrite.SMALL_BYTES", 0)
    panel = council("deny", journal=path)
    assert panel.decide_sync("?", id="t").value == "deny"
    Labels(path).add("t", "refund")
    assert run("forget", path, "--id", "t").exit_code == run("migrate", path).exit_code == 0
    writing = ("BEGIN IMMEDIATE", "INSERT", "DELETE", "CREATE", "DROP", "ALTER", "VACUUM", "PRAGMA application_id =")
    checkpoints = [is_taken for text, _, is_taken in statements if "wal_checkpoint" in text]
    assert len(checkpoints) >= 3 and all(checkpoints)
    assert all(is_taken for text, _, is_taken in statements if text.startswith(writing))


HOLDER = """
import sys
from consensus.journal.store import Journal

with Journal(sys.argv[1]).writing():
    print(flush=True)
    input()
"""


def test_another_process_keeps_its_turn_until_it_is_killed(path):
    panel, pipes = council("deny", journal=path, deadline=0.05), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, path], **pipes) as holder:
        holder.stdout.readline()
        del panel  # Closing a journal must not remove the lock from under its holder.
        with pytest.raises(JournalError, match="keeps it locked"):
            council("deny", journal=path, deadline=0.05).decide_sync("?", id="t")
        holder.kill()
    assert council("deny", journal=path).decide_sync("?", id="t").value == "deny"


# The loop's thread is inside SQLite when the program exits, and a second Ctrl-C comes after that.
INTERRUPTED = """
import atexit, os, signal, sys, time
from consensus.cli.main import app, main
from consensus import tasks
from consensus.journal.store import Journal

signal.signal(signal.SIGINT, signal.default_int_handler)
tasks.WIND_DOWN_SECONDS = 0

def slow(db):
    def interrupt():
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGINT)

    db.create_function("interrupt", 0, interrupt)
    db.execute("SELECT interrupt()").fetchall()
    print(*db.execute("SELECT 'still open'").fetchone(), flush=True)

async def work():
    journal.read(slow)

journal = Journal("j.db")
app.command("work")(lambda: tasks.run_sync(work()))
main()
"""


def test_ctrl_c_exits_with_130_and_closes_the_journal_only_once_it_is_idle(tmp_path):
    command = [sys.executable, "-c", INTERRUPTED, "work"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (130, "still open\n", "")
    assert os.listdir(tmp_path) == ["j.db"]
