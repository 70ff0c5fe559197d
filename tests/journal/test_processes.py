"""A journal across forks, and beside processes that are stopped or of an older release."""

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
from support.seats import council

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
FORKED_IN_A_PROPERTY = """
from functools import cached_property
from consensus import charter

class Slow:
    __module__ = charter.__name__

    @cached_property
    def value(self):
        if os.getpid() == parent:
            entered.set()
            threading.Event().wait()
        return 7

charter.Slow, parent, entered = Slow, os.getpid(), threading.Event()
threading.Thread(target=lambda: Slow().value, daemon=True).start()
entered.wait()
if not os.fork():
    signal.alarm(30)
    print(Slow().value)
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


def test_a_child_does_not_wait_for_a_value_that_another_thread_was_working_out(path):
    assert python(OPENING + FORKED_IN_A_PROPERTY, path).stdout == "7\n"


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


OLDER = """
import sys
from consensus import Choice, Council, JournalError

def council():
    seats = dict.fromkeys(["ann", "bob", "cy"], lambda request: "refund")
    return Council(seats, answer=Choice(["refund", "deny", "escalate"]), journal="shared.db")

running = council()
for line in sys.stdin:
    which, id = line.split()
    try:
        print((running if which == "running" else council()).decide_sync("?", id=id).value, flush=True)
    except JournalError as error:
        print("refused:", error, flush=True)
"""


@pytest.mark.parametrize("release", ["f02811e", "5a404d6"])
def test_an_older_process_refuses_a_file_that_a_new_one_has_written(release, tmp_path):
    archive = subprocess.run(
        ["git", "archive", release, "consensus", "adapters", "faults"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip("This is no full clone, so it lacks that release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path, check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", OLDER], cwd=tmp_path, **pipes) as old:

        def older(which, id):
            print(which, id, file=old.stdin, flush=True)
            return old.stdout.readline().strip()

        assert older("running", "first") == "refund"
        panel = council("deny", "deny", "deny", journal=tmp_path / "shared.db")
        assert panel.decide_sync("?", id="first").value == "refund"
        assert older("started", "second") == "refund"  # Reading has changed nothing.
        assert panel.decide_sync("?", id="new").value == "deny"
        assert "Upgrade agent-consensus" in older("started", "third")
        assert older("running", "third").startswith("refused") and older("running", "new").startswith("refused")
        old.stdin.close()
    assert [one.id for one in panel.plan.journal.decisions()] == ["first", "second", "new"]


def test_a_process_stops_writing_once_a_newer_release_has_written(path):
    panel = council("deny", journal=path)
    assert panel.decide_sync("?").value == "deny"
    with closing(sqlite3.connect(path)) as newer:
        newer.execute("PRAGMA user_version = 4")
    with pytest.raises(JournalError, match="Upgrade"):
        panel.decide_sync("?")
