"""Any experiment can keep a journal, from which its decisions are shown and replayed."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from consensus import Council
from consensus.experiments.harness import Experiment, Rate, conduct
from consensus.journal.store import Journal
from consensus.machine.verdict import Winner
from consensus.report import Page
from support.cli import run
from support.server import ModelServer

GAME = ["game", "--protocol", "unaided,median,lottery", "--honest", 3, "--byzantine", 1, "--games", 1, "--rounds", 2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(Page, "save", lambda *args, **kwargs: None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "q.csv").write_text("question,label\nWhat is 3 + 4?,7\n")
    replies = [{"agent": name, "text": "The answer is 7"} for name in "abc"]
    lines = ({"id": n, "question": f"Sum {n}?", "gold": "7", "replies": replies} for n in range(10))
    (tmp_path / "sums.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return tmp_path


@pytest.fixture
def model():
    with ModelServer(lambda body: '{"strategy": "Add.", "answer": 7}') as server:
        yield ["--model", "m", "--seats", 3, "--base-url", server.url], server


def rows_of(out):
    return [json.loads(line) for line in (out / "runs.jsonl").read_text().splitlines()]


def stored(query):
    with closing(sqlite3.connect("kept.db")) as db:
        return [value for (value,) in db.execute(query)]


def commands(seats):
    return {
        "game": GAME,
        "faults": ["faults", "--questions", "q.csv", "--integer", "--fault", "sabotage,crash", *seats],
        "protocols": ["protocols", "--questions", "q.csv", *seats],
        "guard": ["guard", "--limit", 1],
        "deliberation": ["deliberation", "--limit", 1, "--condition", "free,protocol", "--tools", "on"],
        "recorded": ["recorded", "--data", "sums.jsonl", "--colluders", 1, "--max-error", 0.5],
    }


@pytest.mark.parametrize("name", commands([]))
def test_every_experiment_replays_and_the_journal_changes_no_result(folder, model, name):
    command = ["experiment", *commands(model[0])[name]]
    assert run(*command, "--out", "kept", "--journal", "kept.db").exit_code == 0
    assert run(*command, "--out", "plain").exit_code == 0

    def results(out):  # A cancelled call's cost is a matter of timing.
        timed = ("journal_id", "calls", "tokens", "transcript")
        return sorted(json.dumps({k: v for k, v in row.items() if k not in timed}) for row in rows_of(folder / out))

    assert results("kept") == results("plain")
    decisions = stored("SELECT id FROM outcomes")
    assert {row["journal_id"] for row in rows_of(folder / "kept")} - {None} <= set(decisions)
    assert any(isinstance(entry.verdict.result, Winner) for entry in Journal("kept.db").decisions())
    assert set(stored("SELECT id FROM prompts")) == set(decisions)
    assert f"{len(decisions):,} the same, 0 different" in run("replay", "kept.db").stdout


def test_a_new_process_replays_the_protocols_that_only_experiments_have(model):
    for name in ("game", "protocols", "deliberation"):
        run("experiment", *commands(model[0])[name], "--out", name, "--journal", "kept.db")
    replayed = subprocess.run([sys.executable, "-m", "consensus.cli", "replay", "kept.db"], capture_output=True)
    assert f"{len(stored('SELECT id FROM outcomes'))} the same, 0 different".encode() in replayed.stdout
    assert any(isinstance(entry.verdict.result, Winner) for entry in Journal("kept.db").decisions())


def test_the_prompts_are_those_that_the_model_got(model):
    seats, server = model
    run("experiment", *commands(seats)["faults"], "--wait-for-all", "--out", "kept", "--journal", "kept.db")
    kept = [json.loads(messages) for messages in stored("SELECT messages FROM prompts")]
    assert all(body["messages"] in kept for body in server.bodies)
    assert any(body["messages"][0]["role"] == "system" for body in server.bodies)
    shown = run("show", "kept.db", stored("SELECT id FROM decisions WHERE id LIKE 'kept/none/%'")[0], "--raw").stdout
    assert shown.count("Prompt to m") == shown.count('attempt 1: "{\\"strategy') == 3
    assert "Decided 7" in shown


def test_deliberation_keeps_the_notes_that_it_adds_to_a_prompt():
    run("experiment", *commands([])["deliberation"], "--journal", "kept.db")
    assert all("Calculator" in text for text in stored("SELECT messages FROM prompts WHERE phase = 'vote'") or [""])
    assert "Decided" in run("show", "kept.db", stored("SELECT id FROM prompts WHERE phase = 'vote'")[-1]).stdout


def test_forgetting_a_decision_erases_its_prompts(folder):
    run("experiment", *GAME, "--out", "kept", "--journal", "kept.db")
    first, *others = (row["journal_id"] for row in rows_of(folder / "kept"))
    run("forget", "kept.db", "--id", first)
    assert set(stored("SELECT id FROM prompts")) == set(others)
    assert any(row["decided"] for row in rows_of(folder / "kept"))


def test_an_apps_journal_is_never_written_to(model):
    assert Council([lambda request: True], answer=bool, journal="kept.db").decide_sync("Real?", id="real").value is True
    refused = run("experiment", *GAME, "--journal", "kept.db")
    assert (refused.exit_code, "no experiment made" in refused.stderr) == (2, True)
    swept = run("experiment", *commands(model[0])["faults"], "--journal", "kept.db")
    assert (swept.exit_code, "left alone" in swept.stderr) == (0, True)
    assert stored("SELECT id FROM decisions") == ["real"]


def test_trials_that_ran_without_the_journal_are_named(folder):
    run("experiment", *GAME, "--out", "plain")
    assert "lacks 3 trials" in run("experiment", *GAME, "--out", "plain", "--journal", "kept.db").stderr
    assert [row["value"] for row in rows_of(folder / "plain")] == [20, 20, 20]


class Twice(Experiment):
    name, title, by, measures = "twice", "Twice", ("n",), (Rate("right"),)
    is_cut = False

    def settings(self):
        return {}

    def trials(self):
        return [{"n": 1}]

    def run(self, trial):
        image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,PIXELS"}}
        council = Council([lambda request: True], answer=bool)
        outcomes = [council.decide_sync([{"role": "user", "content": [image]}]) for _ in range(2)]
        if self.is_cut:
            raise KeyboardInterrupt
        return {"right": outcomes[0].value}


def test_a_trial_that_is_run_again_adds_a_generation():
    (cut := Twice()).is_cut = True
    with pytest.raises(KeyboardInterrupt):
        conduct(cut, "out", journal="kept.db")
    assert conduct(Twice(), "out", journal="kept.db").rows[0]["journal_id"] == "out/1"
    assert stored("SELECT id || ' ' || generation FROM outcomes ORDER BY rowid") == [
        "out/1 1",
        "out/1#2 1",
        "out/1 2",
        "out/1#2 2",
    ]
    assert len(set(stored("SELECT seed FROM decisions"))) == 1
    assert ["PIXELS" in messages for messages in stored("SELECT messages FROM prompts")] == [False] * 4


def test_the_survey_that_all_folds_share_is_stored_under_none_of_them():
    run("experiment", *commands([])["recorded"], "--out", "kept", "--journal", "kept.db")
    of_first_fold = stored("SELECT id FROM decisions WHERE id LIKE 'kept/sums/0/best single/0%'")
    assert [Journal("kept.db").latest(id).verdict.result.key for id in of_first_fold] == ["7", "7"]


def test_after_a_resume_a_row_still_names_its_own_decision(folder, model):
    command = ["experiment", *commands(model[0])["faults"], "--out", "kept", "--journal", "kept.db"]
    run(*command)
    runs = folder / "kept" / "runs.jsonl"
    runs.write_text("".join(line for line in runs.read_text().splitlines(True) if '"crash", "faulty": 3' not in line))
    run(*command)
    ids = {row["faulty"]: row["journal_id"] for row in rows_of(folder / "kept")}
    assert "Undecided" in run("show", "kept.db", ids[3]).stdout
    assert "Decided 7" in run("show", "kept.db", ids[0]).stdout


def test_a_configs_own_journal_is_left_alone(folder, model):
    (folder / "c.toml").write_text('journal = "app.db"\n')
    assert run("experiment", *commands(model[0])["protocols"], "--config", "c.toml", "--out", "o").exit_code == 0
    assert all(row["correct"] for row in rows_of(folder / "o"))
    assert not (folder / "app.db").exists()
