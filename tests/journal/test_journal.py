import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import anyio
import pytest

from consensus import Budget, Choice, Estimate, JournalError, Lottery, Reply
from consensus.journal import connections
from support.cli import run
from support.paths import FIXTURES
from support.seats import council, hangs, says

pytestmark = pytest.mark.anyio


@pytest.fixture
def path(tmp_path):
    return tmp_path / "decisions.db"


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


KILLED = """
import asyncio, os, signal, sqlite3, sys
from consensus import Choice, Council

async def seat(request):
    if request.seat in ("ann", "bob"):
        return "refund"
    while sqlite3.connect(sys.argv[1]).execute("SELECT count(*) FROM events").fetchone() != (2,):
        await asyncio.sleep(0.01)
    os.kill(os.getpid(), signal.SIGKILL)

seats = dict.fromkeys(["ann", "bob", "cy", "dee", "eve"], seat)
Council(seats, answer=Choice(["refund", "deny", "escalate"]), retries=0, journal=sys.argv[1]).decide_sync("?", id="t")
"""


def test_a_killed_process_resumes_with_the_seats_that_had_no_stored_reply(path):
    assert subprocess.run([sys.executable, "-c", KILLED, path], timeout=120).returncode == -9
    assert "Unfinished, with 2 stored ballots" in run("show", path, "t").stdout
    seat = says("refund")
    outcome = council(*[seat] * 5, retries=0, journal=path, timeout=5, budget=Budget(calls=8)).decide_sync("?", id="t")
    assert [(request.seat, request.attempt) for request in seat.requests] == [("cy", 1), ("dee", 1), ("eve", 1)]
    assert (outcome.value, outcome.usage.calls) == ("refund", 8)
    assert run("replay", path).exit_code == 0


RACER = """
import asyncio, os, sys
from consensus import Council

async def seat(request):
    await asyncio.sleep(0.01)
    return os.getpid()

print("ready", flush=True)
input()
council = Council([seat] * 3, answer=int, journal=sys.argv[1])
print([council.decide_sync("?", id=number).value for number in range(15)])
"""


def test_processes_that_share_a_file_get_the_same_outcomes(path):
    command = [sys.executable, "-c", RACER, path]
    racers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [racer.stdout.readline() for racer in racers] == ["ready\n"] * 3
    for racer in racers:
        print(file=racer.stdin, flush=True)
    first, *others = [racer.communicate(timeout=120)[0] for racer in racers]
    assert len(json.loads(first)) == 15 and others == [first, first]
    assert sql(path, "SELECT count(*) FROM events WHERE kind = 'resumed'") == [(0,)]


async def test_two_callers_of_one_id_pay_once(path):
    seat, outcomes = says("refund", after=0.03), []

    async def call():
        outcomes.append(await council(seat, journal=path).decide("?", id="t"))

    async with anyio.create_task_group() as group:
        group.start_soon(call)
        group.start_soon(call)
    assert outcomes[0] == outcomes[1] and len(seat.requests) == 1
    assert outcomes[0].value == "refund"


async def test_an_event_is_stored_before_its_effects(path):
    stored = []

    async def witness(request):
        stored.append(sql(path, "SELECT (SELECT count(*) FROM decisions), count(*) FROM events")[0])
        return "nonsense"

    await council(witness, journal=path, rounds=1).decide("?")
    assert stored == [(1, 0), (1, 1)]


async def test_a_cancelled_decision_can_be_resumed(path):
    async def quitter(request):
        scope.cancel()
        await hangs(request)

    with anyio.CancelScope() as scope:
        await council(quitter, journal=path).decide("?", id="t")
    assert (await council("deny", journal=path).decide("?", id="t")).value == "deny"


@pytest.mark.parametrize(
    ("seats", "settings", "question", "difference"),
    [
        (3, {}, "other?", 'question .stored "\\?", now "other\\?"'),
        (4, {}, "?", "roster"),
        (3, {"quorum": 3}, "?", "quorum .stored 2, now 3"),
        (3, {"answer": Choice(["refund", "deny"])}, "?", "answer"),
    ],
)
def test_the_same_id_with_another_case_names_the_difference(path, seats, settings, question, difference):
    assert council(*["refund"] * 3, journal=path).decide_sync("?", id="t").value == "refund"
    with pytest.raises(JournalError, match=difference):
        council(*["refund"] * seats, journal=path, **settings).decide_sync(question, id="t")


def test_retry_undecided_starts_a_linked_decision(path):
    def decide(reply, **arguments):
        return council(reply, journal=path).decide_sync("?", id="t", **arguments)

    assert [decide(OSError()).reason, decide("deny").reason] == ["too_few_ballots"] * 2
    assert decide("deny", retry_undecided=True).value == "deny"
    assert [decide("refund").value, decide("refund", retry_undecided=True).value] == ["deny", "deny"]
    assert sql(path, "SELECT id, generation FROM outcomes") == [("t", 1), ("t", 2)]


def test_the_file_keeps_raw_replies_but_no_image_context_or_private_text(path):
    question = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:PIXELS"}}]}]
    panel = council("**Deny.** \ud800\x00", journal=path)
    assert panel.decide_sync(question, context="CONTEXT", private={"ann": "PRIVATE"}).value == "deny"
    dump = str([sql(path, f"SELECT * FROM {table}") for table in ("decisions", "events", "outcomes")])
    assert "**Deny.**" in dump and not any(word in dump for word in ("PIXELS", "CONTEXT", "PRIVATE"))


def test_replay_repeats_a_secret_draw_and_reports_a_changed_ballot(path):
    panel = council(1, 2, Reply(3, "why", dollars=0.1), answer=int, rule=Lottery(), journal=path)
    assert {panel.decide_sync("?", id=number).value for number in range(5)} <= {1, 2, 3}
    assert run("replay", path).stdout == "Replayed 5 decisions: 5 the same, 0 different.\n"
    sql(path, """UPDATE events SET data = replace(data, '"key":"2"', '"key":"1"') WHERE id = '3'""")
    result = run("replay", path)
    assert result.exit_code == 1 and "3 differs" in result.stdout and "4 the same, 1 different" in result.stdout


def test_a_version_1_journal_opens_and_replays(path):
    shutil.copy(FIXTURES / "journal-v1.db", path)
    shown = [json.loads(line) for line in run("show", path, "--json").stdout.splitlines()]
    assert [(row["id"], row["value"], row["reason"]) for row in shown] == [
        ("quorum", "refund", None),
        ("split", None, "split"),
        ("estimate", 20, None),
        ("lottery", 1, None),
        ("interrupted", None, "interrupted"),
    ]
    assert run("replay", path).exit_code == 0
    assert (
        council(hangs, hangs, hangs, answer=Estimate(0, 50, step=1), journal=path).decide_sync("?", id="estimate").value
        == 20
    )
    assert council("deny", "deny", hangs, journal=path).decide_sync("?", id="interrupted").value == "deny"


def test_files_that_cannot_be_used_are_explained_and_left_alone(tmp_path):
    text, other, newer, cut = (tmp_path / name for name in ("notes.txt", "app.db", "newer.db", "cut.db"))
    text.write_text("some notes " * 100)
    sql(other, "CREATE TABLE users (name)")
    shutil.copy(FIXTURES / "journal-v1.db", newer)
    cut.write_bytes(newer.read_bytes()[:9000])
    sql(newer, "PRAGMA user_version = 4")
    for file, cause in {text: "not a journal", other: "not a journal", newer: "Upgrade", cut: "truncated"}.items():
        before = file.read_bytes()
        with pytest.raises(JournalError, match=cause):
            council("deny", journal=file).decide_sync("?", id="t")
        assert file.read_bytes() == before
    with pytest.raises(JournalError, match="folder exists"):
        council("deny", journal=tmp_path / "missing" / "j.db")
    assert "no journal at" in run("show", tmp_path / "typo.db").stderr and not (tmp_path / "typo.db").exists()


def test_a_locked_journal_is_explained_and_loses_nothing(path, monkeypatch):
    monkeypatch.setattr(connections, "BUSY_SECONDS", 0.05)
    panel = council("deny", journal=path)
    kept = panel.decide_sync("?", id="kept")
    with closing(sqlite3.connect(path)) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        with pytest.raises(JournalError, match="locked"):
            panel.decide_sync("?", id="new")
        assert panel.decide_sync("?", id="kept") == kept
    assert panel.decide_sync("?", id="new").value == "deny"


def test_a_full_disk_is_explained_and_loses_nothing(path):
    panel = council("deny. " + "because " * 5000, journal=path)
    kept = panel.decide_sync("?", id="kept")
    with panel.plan.journal.writing() as db:
        db.execute("PRAGMA max_page_count = 1")  # SQLite then reports a full disk as soon as the file must grow.
    with pytest.raises(JournalError, match="disk is full"):
        panel.decide_sync("?", id="new")
    roomy = council("refund", journal=path)
    assert roomy.decide_sync("?", id="kept") == kept
    assert roomy.decide_sync("?", id="new").value == "refund"
