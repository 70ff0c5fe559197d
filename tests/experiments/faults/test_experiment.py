import json

import pytest

from consensus import Choice, Council, Estimate
from consensus.experiments.faults.experiment import Item, Sweep
from consensus.experiments.harness import conduct
from consensus.faults import INJECTORS
from support.cli import run
from support.server import ModelServer, closed_port_url


def sweep(folder, agents, gold, answer=None, rounds=2, **settings):
    plan = Council(agents, answer=answer or Choice(["a", "b"]), rounds=rounds).plan
    rows = conduct(Sweep(plan, [Item("q", "Which?", gold=gold)], **settings), folder).rows
    return {fault: [row["result"] for row in rows if row["fault"] == fault] for fault in ("none", *settings["faults"])}


def saying(value, heard=None):
    async def agent(request):
        if heard is not None:
            heard.append(request)
        return value

    return agent


@pytest.mark.parametrize("gold", ["a", None])
def test_past_f_silence_stops_a_council_and_a_bloc_misleads_it(tmp_path, gold):
    assert sweep(tmp_path, [saying("a")] * 5, gold, faults=["crash", "collude"]) == {
        "none": ["right"],
        "crash": ["right", "right", "stopped", "stopped", "stopped"],
        "collude": ["right", "right", "wrong", "wrong", "wrong"],
    }


def test_every_fault_leaves_a_unanimous_council_right_up_to_f(tmp_path):
    results = sweep(tmp_path, [saying("a")] * 5, "a", faults=list(INJECTORS), counts=[2])
    assert results == {fault: ["right"] for fault in ("none", *INJECTORS)}


def test_a_seat_is_paid_once_for_one_request(tmp_path):
    heard = []
    results = sweep(tmp_path, [saying("a", heard)] * 3, "a", rounds=1, faults=["crash", "error_page"])
    assert len(heard) == 3
    assert results["none"] == ["right"]


def test_an_estimate_is_right_when_it_is_near(tmp_path):
    for within, result in [(2, "right"), (1.5, "wrong")]:
        found = sweep(tmp_path / result, [saying(12)] * 3, "10", Estimate(0, 50), faults=[], within=within)
        assert found == {"none": [result]}


def test_with_no_label_and_no_healthy_decision_nothing_is_judged(tmp_path):
    found = sweep(tmp_path, [saying("a"), saying("b")], None, faults=["lie"], counts=[1])
    assert found == {"none": ["stopped"], "lie": [None]}


def command(tmp_path, url, *flags):
    config = tmp_path / "council.toml"
    config.write_text(
        f'options = ["refund", "deny"]\njournal = "real.db"\n[[seats]]\nmodel = "m"\nbase_url = "{url}"\ncount = 3\n'
    )
    files = ["--config", config, "--questions", tmp_path / "q.csv", "--out", tmp_path / "out"]
    return run("experiment", "faults", *files, "--fault", "collude", *flags)


def test_the_command_sweeps_a_config_and_resumes_only_the_same_questions(tmp_path):
    (tmp_path / "q.csv").write_text("question;Label\nBroken?;Refund\nOdd?;maybe\nLate?;deny\n")
    with ModelServer(lambda body: "refund") as server:
        result = command(tmp_path, server.url)
        rows = [json.loads(line) for line in (tmp_path / "out" / "runs.jsonl").read_text().splitlines()]
        assert (result.exit_code, len(rows)) == (0, 8)
        assert "line 3: the label 'maybe'" in result.stderr
        assert sorted(row["result"] for row in rows if row["fault"] == "none") == ["right", "wrong"]
        assert "<svg" in (tmp_path / "out" / "report.html").read_text("utf-8")
        assert not (tmp_path / "real.db").exists()
        (tmp_path / "q.csv").write_text("question;Label\nBroken?;deny\nLate?;deny\n")
        assert "hash of questions and council was" in command(tmp_path, server.url).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [([], "cannot be reached"), (["--faulty", "4"], "from 0 to 3"), (["--gold", "truth"], "truth")],
)
def test_what_cannot_be_swept_says_why(tmp_path, flags, message):
    (tmp_path / "q.csv").write_text("question\nBroken?\n")
    result = command(tmp_path, closed_port_url(), *flags)
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_drift_watch_hears_nothing_of_a_sweep_and_goes_on_afterwards(tmp_path):

    council = Council([saying("a")] * 3, answer=Choice(["a", "b"]), rounds=1)
    conduct(
        Sweep(council.plan, [Item("q", "Which?", gold="a")], faults=["collude"]), tmp_path, journal=tmp_path / "j.db"
    )
    assert council.plan.drift.decisions == 0
    assert json.loads(run("report", tmp_path / "j.db", "--json").stdout)["drift_watched"] is None
    council.decide_sync("Which?")
    assert council.plan.drift.decisions == 1


def test_the_page_says_how_many_transcripts_it_leaves_out(tmp_path, monkeypatch):
    monkeypatch.setattr("consensus.experiments.faults.experiment.MAX_WRONG_SHOWN", 1)
    monkeypatch.setattr("consensus.experiments.harness.MAX_TRANSCRIPTS", 2)
    sweep(tmp_path, [saying("a")] * 3, "a", faults=["collude"])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "shows 1 of the 2 wrong decisions" in page
    assert "shows 2 of the 4 transcripts" in page
