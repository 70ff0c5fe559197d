"""A journal across forks, and beside processes that are stopped or of the first release."""

import logging
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from consensus import JournalError
from consensus.journal import connections
from consensus.journal.store import Journal
from support.cli import run
from support.paths import ROOT
from support.seats import council, hangs

OPENING = """
import asyncio, os, signal, sys, threading, time
from consensus import Council

async def seat(request):
    return request.context

council = Council([seat] * 3, answer=bool, journal=sys.argv[1])
"""
ORPHANED = """
council.decide_sync("?", id="before", context=True)
parent = os.getpid()
if os.fork():
    sys.exit()
while os.getppid() == parent:
    time.sleep(0.01)
for number in range(5):
    council.decide_sync("?", id=number, context=True)
os.kill(os.getpid(), signal.SIGKILL)
"""
FORKED_MIDWAY = """
def busy(decide):
    for number in range(10**9):
        decide(f"{threading.get_ident()} {number}")

for decide in (
    lambda id: council.decide_sync("?", id=id, context=True),
    lambda id: asyncio.run(council.decide("?", id=id, context=True)),
):
    threading.Thread(target=busy, args=(decide,), daemon=True).start()
time.sleep(0.02)  # Into their first decisions, which import much.
for number in range(10):
    if not (child := os.fork()):
        signal.alarm(30)
        os._exit(not council.decide_sync("?", id=number, context=True).value)
    assert os.waitpid(child, 0)[1] == 0, number
os._exit(0)
"""
STOPPED = """
async def seat(request):
    os.kill(os.getpid(), signal.SIGSTOP)

Council({"ann": seat}, answer=bool, journal=sys.argv[1]).decide_sync("?", id="held")
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "j.db"


def python(program, *arguments, **options):
    """Returns once every process that shares its output has ended."""
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def test_what_a_child_stores_after_its_parent_has_gone_is_kept(path):
    assert python(OPENING + ORPHANED, path).stderr == ""
    stored = {entry.id: entry.verdict.result.key for entry in Journal(path, create=False).decisions()}
    assert stored == dict.fromkeys(["before", *"01234"], "true")


def test_children_decide_although_other_threads_were_deciding(path):
    done = python(OPENING + FORKED_MIDWAY, path)
    assert done.returncode == 0, done.stderr
    assert " 0 different" in run("replay", path).stdout


def test_a_stopped_holder_is_waited_for_only_until_the_deadline(path):
    with subprocess.Popen([sys.executable, "-c", OPENING + STOPPED, path]) as holder:
        try:
            os.waitpid(holder.pid, os.WUNTRACED)
            with pytest.raises(JournalError, match="for all of the deadline"):
                council("yes", answer=bool, journal=path, deadline=0.1).decide_sync("?", id="held")
        finally:
            holder.send_signal(signal.SIGKILL)
    assert council("yes", answer=bool, journal=path).decide_sync("?", id="held").value is True


def test_so_is_a_holder_of_the_file(path, monkeypatch):
    monkeypatch.setattr(connections, "BUSY_SECONDS", 10**5)
    panel = council("deny", journal=path, deadline=0.1)
    with closing(sqlite3.connect(path)) as db, pytest.raises(JournalError, match="keeps it locked"):
        db.execute("BEGIN IMMEDIATE")
        panel.decide_sync("?")


@pytest.mark.parametrize(
    ("version", "applies"),
    [
        ((3, 40, 1), True),
        ((3, 44, 6), False),
        ((3, 45, 3), True),
        ((3, 50, 7), False),
        ((3, 51, 2), True),
        ((3, 51, 3), False),
    ],
)
def test_the_wal_fault_is_warned_of_once_and_only_where_it_applies(path, monkeypatch, caplog, version, applies):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    panels = [council("deny", journal=path) for _ in range(2)]
    with caplog.at_level(logging.WARNING):
        for panel in (*panels, *panels):
            panel.decide_sync("?")
        assert not caplog.text
        for number in range(2):
            with closing(sqlite3.connect(path)) as stranger:
                stranger.execute(f"CREATE TABLE other{number} (x)")
            panels[1].decide_sync("?")
    assert caplog.text.count("3.51.3") == applies


RELEASED = """
import sys
from typer.testing import CliRunner
from consensus import Choice, Council
from consensus.cli.main import app

for line in sys.stdin:
    path, id = line.split()
    seats = dict.fromkeys(["ann", "bob", "cy"], lambda request: "refund")
    council = Council(seats, answer=Choice(["refund", "deny", "escalate"]), staged=True, journal=path)
    question = [{"role": "user", "content": "?"}] if "chat" in id else "?"
    shown = [CliRunner().invoke(app, ["show", path, *more]).exit_code for more in ([], ["new"] * ("new" in id))]
    print(council.decide_sync(question, id=id).value, *shown, flush=True)
"""


def test_a_process_of_the_first_release_keeps_working(tmp_path):
    archive = subprocess.run(
        ["git", "archive", "f02811e", "consensus", "adapters", "faults"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip("This is no full clone, so it lacks the first release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path, check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", RELEASED], cwd=tmp_path, **pipes) as old:

        def released(path, id):
            print(path, id, file=old.stdin, flush=True)
            return old.stdout.readline().split()

        theirs, ours = tmp_path / "theirs.db", tmp_path / "ours.db"
        assert released(theirs, "old-chat") == ["refund", "0", "0"]
        for path in (theirs, ours):
            panel = council(hangs, "deny", "deny", staged=True, patience=0.01, journal=path)
            for id, question in (("new", "?"), ("gone", "?"), ("new-chat", [{"role": "user", "content": "?"}])):
                panel.decide_sync(question, id=id)
            assert run("forget", path, "--id", "gone").exit_code == 0
            assert released(path, "new") == ["deny", "0", "0"]
            assert released(path, "later-chat") == ["refund", "0", "0"]
            assert panel.decide_sync([{"role": "user", "content": "?"}], id="later-chat").value == "refund"
        assert released(theirs, "new-chat") == ["deny", "0", "0"]
        old.stdin.close()
    assert "4 the same" in run("replay", theirs).stdout
