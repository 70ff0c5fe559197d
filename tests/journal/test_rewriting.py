"""Erasing from a journal that is too large to lock: in steps, with writers and kills between them."""

import itertools
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest

from consensus import JournalError, Text
from consensus.journal import rewrite, steps, upkeep
from consensus.journal.edits import Edit, add_edits
from consensus.journal.labels import labels_in
from consensus.journal.store import Journal
from consensus.protocols.tools import Chat
from support.cli import run
from support.seats import council


@pytest.fixture
def path(tmp_path):
    return tmp_path / "j.db"


@pytest.fixture
def between_steps(monkeypatch):
    """Makes every journal count as large, and every step the shortest. Takes what to do in each pause."""
    monkeypatch.setattr(rewrite, "SMALL_BYTES", 0)
    monkeypatch.setattr(rewrite, "ROWS_AT_ONCE", 6)
    monkeypatch.setattr(steps, "STEP_SECONDS", 0)

    def do(action):
        monkeypatch.setattr(steps, "time", SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: action()))

    return do


def on_disk(path):
    """By `cat`, since closing one of these files here would drop this process's locks on it."""
    return subprocess.run(["cat", *path.parent.iterdir()], capture_output=True).stdout


def sql(path, query):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(query).fetchall()


def layout(path):
    return sorted(sql(path, "SELECT type, name, tbl_name FROM sqlite_master"))


def labelled(id, label):
    return Edit(id, 0, 1, "given", "Ada", 0, label=label)


def fill(path, auto_vacuum):
    """As a SQLite that zeroes nothing would leave it: with copies of the text in slack and in free pages."""
    panel = council("deny", journal=path)
    for number in range(12):
        assert panel.decide_sync(f"secret-{number} " * 40, id=f"id-{number}.").value == "deny"
    add_edits(Journal(path), [labelled("id-1.", '"deny"'), labelled("id-3.", '"secret-3 "')])
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"""PRAGMA auto_vacuum = {auto_vacuum}; VACUUM; PRAGMA secure_delete = OFF;
        INSERT INTO events SELECT 'copy', 1, rowid, at, '', '', setup FROM decisions;
        CREATE TABLE copies AS SELECT d.setup FROM decisions d, (VALUES (1), (2), (3), (4), (5), (6));
        DELETE FROM events WHERE id = 'copy'; DROP TABLE copies""")
    return panel


@pytest.mark.parametrize("auto_vacuum", ["NONE", "INCREMENTAL"])
def test_a_service_decides_between_the_steps_and_no_erased_text_is_left(path, between_steps, auto_vacuum):
    panel, journal, live = fill(path, auto_vacuum), Journal(path), []
    kept = sql(path, "SELECT rowid, * FROM outcomes WHERE id != 'id-3.'")

    def serve():
        live.append(panel.decide_sync("?", id=f"live-{len(live)}").id)
        add_edits(journal, [labelled(live[-1], '"deny"')])

    between_steps(serve)
    assert upkeep.forget(Journal(path), ["id-3."]).ids == 1
    assert b"secret-3 " not in on_disk(path) and b"id-3." not in on_disk(path)
    assert len(live) > 10 and list(labels_in(journal)) == ["id-1.", *live]
    assert sql(path, "SELECT rowid, * FROM outcomes WHERE id LIKE 'id-%'") == kept
    assert f"{11 + len(live)} the same" in run("replay", path).stdout
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]


def test_forget_finishes_after_it_was_stopped_between_steps(path, between_steps):
    fill(path, "INCREMENTAL")
    upkeep.forget(Journal(path))
    before, kept = layout(path), [one for one in Journal(path).decisions() if one.id != "id-3."]

    def stop():
        if not next(pauses_left):
            raise KeyboardInterrupt

    between_steps(stop)
    for pauses in range(1000):
        pauses_left = itertools.count(pauses * 2, -1)
        with suppress(KeyboardInterrupt):
            upkeep.forget(Journal(path), ["id-3."])
            break
        assert [one for one in Journal(path).decisions() if one.id != "id-3."] == kept
    assert pauses > 3 and layout(path) == before and b"secret-3 " not in on_disk(path)


def test_a_message_that_a_new_decision_takes_up_meanwhile_stays(path, between_steps):
    async def seat(request):
        return [True] if request.phase == "review" else "A reply."

    chat = Chat(council(seat, seat, seat, answer=Text(), journal=path))
    messages = [{"role": "user", "content": f"message-{number}"} for number in range(6)]
    assert chat.decide_sync(messages, id="old").value.content == "A reply."
    between_steps(lambda: chat.decide_sync(messages[:2], id="new"))
    upkeep.forget(Journal(path), ["old"])
    assert Journal(path).latest("new").setup["question"] == messages[:2] and b"message-2" not in on_disk(path)


def test_erasing_gives_the_space_back(path, between_steps):
    between_steps(lambda: None)
    panel = council("deny", journal=path)
    assert panel.decide_sync("long " * 100_000, id="long").value == "deny"
    upkeep.forget(Journal(path), ["long"])
    assert path.stat().st_size < 100_000


def test_one_forget_runs_at_a_time(path, between_steps):
    def compete():
        with pytest.raises(JournalError, match="Another forget"):
            upkeep.migrate(Journal(path))

    assert council("deny", journal=path).decide_sync("?", id="t").value == "deny"
    between_steps(compete)
    assert upkeep.forget(Journal(path), ["t"]).ids == 1
