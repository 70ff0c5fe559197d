"""Conversations stored once, forgetting, migrating, and reading without a change."""

import gc
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import anyio
import pytest

from consensus import JournalError, Text
from consensus.journal.store import Journal
from consensus.protocols.tools import Chat
from support.cli import run
from support.paths import FIXTURES
from support.seats import council, says

FIELDS = {"type": "object", "properties": {"x": {"type": "string", "description": "d" * 300}}}
TOOLS = [{"type": "function", "function": {"name": f"tool_number_{n}", "parameters": FIELDS}} for n in range(50)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "j.db"


def on_disk(path):
    """By `cat`, since closing one of these files here would drop this process's locks on it."""
    return subprocess.run(["cat", *path.parent.iterdir()], capture_output=True).stdout


def converse(path, turns, *, letters=20, tools=None):
    async def seat(request):
        return [True] if request.phase == "review" else f"reply-{len(request.question)} " + "r" * letters

    chat, messages = Chat(council(seat, seat, seat, answer=Text(), journal=path)), []
    for turn in range(turns):
        messages.append({"role": "user", "content": f"secret-{turn}. " + "q" * letters})
        messages.append(chat.decide_sync(messages, id=f"turn-{turn}", tools=tools).value.message())
    return chat, messages


def test_a_long_chat_is_stored_once(path):
    chat, messages = converse(path, 60, letters=1080, tools=TOOLS)
    assert chat.decide_sync(messages[:59], id="turn-29", tools=TOOLS).value.message() == messages[59]
    with pytest.raises(JournalError, match="another question"):
        chat.decide_sync(messages[2:59], id="turn-29", tools=TOOLS)
    with chat.council.plan.journal.writing() as db:
        db.execute("VACUUM INTO ?", (f"{path}.copy",))
    stored = path.with_suffix(".db.copy").read_bytes()
    assert (stored.count(b"secret-3."), stored.count(b"tool_number_7")) == (1, 2)  # Its hash, and what must match.
    assert len(stored) < 5_000_000 * 60 / 200
    assert "60 the same" in run("replay", path).stdout


def test_forgetting_erases_the_text_from_every_file_while_the_journal_is_in_use(path):
    panel = council(says('{"reason": "my-reason", "answer": "deny"}'), journal=path)
    other = council("deny", journal=path)
    for number in range(40):
        other.decide_sync(f"kept-{number}" * 30, id=number)
        if number == 20:
            panel.decide_sync("my-question " * 2000, id="my-id")
    assert run("forget", path, "--id", "my-id").stdout == "Erased 1 decision.\n"
    assert b"my-" not in on_disk(path) and b"kept-7" in on_disk(path)
    with pytest.raises(JournalError, match="was forgotten"):
        panel.decide_sync("?", id="my-id")
    assert "was forgotten" in run("show", path, "my-id").stderr
    assert run("forget", path, "--id", "my-id").exit_code == 0
    assert other.decide_sync("new").decided and "41 the same" in run("replay", path).stdout


@pytest.mark.parametrize("version", [1, 2])
def test_forgetting_says_what_a_kept_decision_still_uses(path, version):
    if version == 1:
        shutil.copy(FIXTURES / "journal-v1.db", path)
    converse(path, 3)
    assert (
        "3 question or message texts that kept decisions also use, such as turn-0, turn-2"
        in run("forget", path, "--id", "turn-1").stdout
    )
    said = run("forget", path, "--id", "turn-2").stdout
    assert "1 question or message text " in said and "turn-0" in said
    assert [f"secret-{turn}".encode() in on_disk(path) for turn in range(3)] == [True, False, False]
    assert "Still" not in run("forget", path, "--id", "turn-0").stdout and b"secret" not in on_disk(path)


@pytest.mark.parametrize(
    ("age", "left"), [("30d", ["new"]), (" 4 Weeks", ["new"]), ("1000h", ["old", "new"]), ("0s", [])]
)
def test_forgetting_by_age(path, age, left):
    for id in ("old", "new"):
        assert council("deny", journal=path).decide_sync(id, id=id).value == "deny"
    with closing(sqlite3.connect(path)) as db, db:
        for table in ("decisions", "events", "outcomes"):
            db.execute(f"UPDATE {table} SET at = at - 31 * 86400 WHERE id = 'old'")
    assert run("forget", path, "--older-than", age).exit_code == 0
    assert [entry.id for entry in Journal(path).decisions()] == left


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "in one way"),
        (["--id", "a", "--older-than", "1d"], "in one way"),
        (["--older-than", "30"], "not an age"),
        (["--older-than", "3M"], "not an age"),
        (["--id", "a", "--id", "typo"], "nothing was erased"),
    ],
)
def test_bad_usage_erases_nothing(path, flags, cause):
    assert council("deny", journal=path).decide_sync("?", id="a").value == "deny"
    refused = run("forget", path, *flags)
    assert refused.exit_code == 2 and cause in refused.stderr and Journal(path).latest("a")


@pytest.mark.anyio
@pytest.mark.parametrize("id", ["named", None])
async def test_a_running_decision_is_left_alone_or_stores_nothing_more(path, id):
    results = []

    async def seat(request):
        results.append(await anyio.to_thread.run_sync(run, "forget", path, "--older-than", "0s"))
        return '{"reason": "late-text", "answer": "deny"}'

    assert (await council(seat, journal=path).decide("?", id=id)).decided
    assert (results[0].exit_code, b"late-text" in on_disk(path)) == ((2, True) if id else (0, False))


def test_an_old_id_that_is_about_to_be_tried_again_is_left_alone(path):
    council(says("?"), journal=path).decide_sync("?", id="a")
    seat, results = says("deny"), []
    seat.prepare = lambda: results.append(run("forget", path, "--older-than", "0s").exit_code)
    assert council(seat, journal=path).decide_sync("?", id="a", retry_undecided=True).decided
    assert results == [2] and not Journal(path).is_forgotten("a")


KILLED = """
import os, signal, sys
from consensus.journal import parts, steps, upkeep
from consensus.journal.store import Journal

def packed(*given, usual=parts.packed, calls=iter(range(99))):
    return os.kill(os.getpid(), signal.SIGKILL) if next(calls) == 4 else usual(*given)

steps.STEP_SECONDS, parts.packed = 0, packed
upkeep.migrate(Journal(sys.argv[1]))
"""


def test_a_migration_runs_only_on_request_and_survives_a_kill(path, monkeypatch):
    shutil.copy(FIXTURES / "journal-v1.db", path)
    with monkeypatch.context() as format_1:
        format_1.setattr("consensus.journal.parts.packed", lambda db, setup: setup)
        converse(path, 8)
    before = list(Journal(path).decisions())
    assert on_disk(path).count(b"secret-0") >= 8
    assert subprocess.run([sys.executable, "-c", KILLED, path], timeout=120).returncode == -9
    assert list(Journal(path).decisions()) == before
    assert run("migrate", path).exit_code == 0
    assert list(Journal(path).decisions()) == before and on_disk(path).count(b"secret-0") == 1


def test_a_journal_of_format_2_opens_whole(path):
    shutil.copy(FIXTURES / "journal-v2.db", path)
    assert "3 the same" in run("replay", path).stdout and "secret-1" in run("show", path, "turn-1").stdout
    assert "Rate limits refused 1 request" in run("show", path, "slow").stdout
    assert Journal(path).is_forgotten("turn-2")


def test_a_journal_of_format_3_opens_whole(path):
    shutil.copy(FIXTURES / "journal-v3.db", path)
    assert "3 the same" in run("replay", path).stdout and "secret-0" in run("show", path, "turn-0").stdout
    assert "Rate limits refused 1 request" in run("show", path, "slow").stdout
    assert "one model, small," in run("show", path, "units").stdout and "5 mg" in run("show", path, "units").stdout
    assert {kind for (kind,) in sqlite3.connect(path).execute("SELECT kind FROM events")} >= {"refused", "waited"}


@pytest.mark.parametrize("left", [[""], ["", "-wal"], ["", "-wal", "-shm"]])
def test_reading_changes_no_file_and_needs_no_leave_to_write(path, tmp_path, left):
    panel, folder = council("deny", journal=path), tmp_path / "read only?"
    assert panel.decide_sync("?", id="a").value == "deny"
    if left == [""]:
        del panel
        gc.collect()
    folder.mkdir()
    subprocess.run(["cp", *(f"{path}{part}" for part in left), folder], check=True)

    def state():
        return folder.stat().st_mtime_ns, {
            file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()
        }

    before = state()
    os.chmod(folder, 0o555)
    copy = folder / "j.db"
    assert "deny" in run("show", copy, "a").stdout and "1 the same" in run("replay", copy).stdout
    assert run("report", copy, "--out", tmp_path / "r.html").exit_code == 0
    assert state() == before
    os.chmod(folder, 0o755)
