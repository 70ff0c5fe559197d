"""`train`, `experiment protocols` and `experiment equilibrium`, against scripted seats."""

import csv
import json

import pytest
import torch

from consensus import Budget, Council, Econ
from consensus.experiments.harness import conduct
from consensus.experiments.protocols.experiment import Protocols
from consensus.experiments.protocols.tables import AS_PUBLISHED, commitments
from consensus.experiments.protocols.word_problems import word_problems
from consensus.experiments.training import Example, Training, train
from consensus.experiments.training.run import split
from consensus.protocols.econ.learner import Design, Learner
from consensus.protocols.econ.policy import Policy
from consensus.report import Page
from support.cli import run
from support.paths import FIXTURES
from support.server import ModelServer, closed_port_url

FIXTURE = FIXTURES / "econ-weights-v1"


@pytest.fixture
def no_plots(monkeypatch):
    monkeypatch.setattr(Page, "save", lambda page, path, **how: None)


@pytest.fixture
def server():
    with ModelServer(lambda body: '{"strategy": "Add.", "answer": 7, "scores": [1, 1, 1]}') as server:
        yield server


@pytest.fixture
def sums(tmp_path):
    path = tmp_path / "sums.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["text", "label"], *([f"What is {n} + {7 - n}?", 7] for n in range(5))])
    return [path, "--column", "text", "--gold", "label"]


def seats(url):
    return ["--model", "m", "--base-url", url]


def rows_of(folder):
    return [json.loads(line) for line in (folder / "runs.jsonl").read_text().splitlines()]


def test_a_run_that_a_budget_stopped_resumes_to_the_same_weights(tmp_path, server, sums, no_plots):
    def command(out, *more):
        return run(
            "train",
            *sums,
            *seats(server.url),
            "--batch",
            1,
            "--width",
            4,
            "--no-baseline",
            "--out",
            tmp_path / out,
            *more,
        )

    assert command("whole").exit_code == 0
    assert len(server.bodies) == 5 * (1 + 4 + 1)
    server.bodies.clear()
    stopped = command("parts", "--budget-calls", 22)
    assert (stopped.exit_code, len(server.bodies)) == (3, 20)
    assert "2 episodes" in stopped.stdout
    assert "On 1 of 1 held-out" in stopped.stdout
    assert command("parts", "--budget-calls", 22).stdout == stopped.stdout
    assert len(server.bodies) == 20
    assert command("parts").exit_code == 0
    assert {row["correct"] for row in rows_of(tmp_path / "parts")} == {True}
    assert Policy.load(tmp_path / "parts").digest == Policy.load(tmp_path / "whole").digest

    server.bodies.clear()
    (tmp_path / "whole" / "checkpoint.pt").write_bytes(b"junk")
    assert "is damaged" in command("whole").stderr
    torch.save({"version": 2}, tmp_path / "whole" / "checkpoint.pt")
    assert "has version 2" in command("whole").stderr
    (tmp_path / "whole" / "checkpoint.pt").unlink()
    assert (command("whole").exit_code, server.bodies) == (0, [])
    assert "other settings" in command("whole", "--holdout", 0.5).stderr


def test_a_stored_checkpoint_still_loads():
    manifest = Policy.load(FIXTURE).manifest
    learner = Learner(Design(clusters=(3,), observed=manifest.observed, committed=manifest.features, width=4), 0)
    learner.load(torch.load(FIXTURE / "checkpoint.pt", weights_only=True)["learner"])
    assert learner.update()["local"] > 0


def test_an_outage_stops_training_and_is_asked_again(tmp_path, server, sums):
    down = run("train", *sums, *seats(closed_port_url()), "--out", tmp_path / "out")
    assert (down.exit_code, "cannot be reached" in down.stderr) == (2, True)
    assert "100.0%" in run("train", *sums, *seats(server.url), "--out", tmp_path / "out").stdout
    assert "Learning curves" in (tmp_path / "out" / "report.html").read_text()
    assert (tmp_path / "out" / "plots" / "losses.pdf").exists()


def test_training_finds_the_temperature_at_which_seats_are_right(tmp_path, no_plots):
    async def seat(request):
        if request.phase != "vote":
            return {"strategy": "Add.", "answer": 7}
        return 7 if request.sampling.get("temperature", 1) < 0.55 else request.seed

    examples = [Example(str(number), f"Sum {number}?", 7) for number in range(100)]
    settings = Training(holdout=0.1, embedder=lambda text: [0.0, 1.0])
    trained = train(Council([seat] * 3, answer=int, protocol=Econ()), examples, tmp_path, settings)
    assert [sum(row["correct"] for row in rows) for rows in (trained.untrained, trained.trained)] == [0, 10]
    assert (trained.baseline.temperature, sum(row["correct"] for row in trained.baseline.rows)) == (0.2, 10)
    assert "The weights help. Against the best fixed temperature, 0.2, the change is 0" in trained.conclusion()
    econ = Econ(weights=tmp_path, embedder=settings.embedder)
    assert Council([seat] * 3, answer=int, protocol=econ).decide_sync("A new sum?").value == 7


def test_the_baseline_is_tuned_on_training_questions_and_paid_for_last(tmp_path, no_plots):
    asked = []

    async def seat(request):
        if request.phase != "vote":
            return {"strategy": "Add.", "answer": 7}
        asked.append((request.id.split("/")[1], request.question))
        return 7 if request.sampling.get("temperature") == 0.95 else request.seed

    def trained(calls):
        council = Council([seat] * 3, answer=int, protocol=Econ(), budget=Budget(calls=calls))
        return train(council, [Example(str(n), f"Sum {n}?", 7) for n in range(5)], tmp_path, Training(width=4))

    short = trained(45)
    assert (short.ending, short.episodes, len(short.trained)) == ("epochs", 4, 1)
    assert "could not pay for the baseline" in short.conclusion()
    whole = trained(100)
    assert (whole.baseline.temperature, whole.charged["calls"]) == (0.95, 60)
    assert [row[0] for row in whole.comparison().rows] == ["untrained", "fixed at 0.95", "trained"]
    held = {question for stage, question in asked if stage == "untrained"}
    assert {stage for stage, question in asked if question in held} == {"untrained", "trained", "fixed at 0.95"}


def test_a_budget_that_cuts_the_last_evaluation_short_is_the_ending(tmp_path, no_plots):
    async def seat(request):  # Retries make that evaluation dearer than the first.
        is_garbled = "/trained/" in request.id and request.attempt == 1
        return None if is_garbled else {"strategy": "Add.", "answer": 7}

    council = Council([seat] * 3, answer=int, protocol=Econ(), budget=Budget(calls=33))
    examples = [Example(str(n), f"Sum {n}?", 7) for n in range(4)]
    trained = train(council, examples, tmp_path, Training(width=4, holdout=0.5, batch=1))
    assert (trained.ending, trained.episodes, len(trained.trained), trained.baseline) == ("budget", 2, 1, None)
    assert [row["decided"] for row in trained.trained] == [True]


def test_copies_of_a_question_are_held_out_together():
    taught, held = split([Example(str(number), f"Q{number % 5}", 1) for number in range(20)], 0.2, 0)
    assert len(held) == 4
    assert not {example.question for example in taught} & {example.question for example in held}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--options", "a,b"], "the label '7'"),
        (["--holdout", 1], "holdout is a share"),
        (["--width", 6], "multiple of 4"),
        (["--temperatures", "hot"], "not two numbers"),
        (["--temperatures", "1,3"], "within 0.1 to 2"),
        (["--weights", FIXTURE], "no weights"),
    ],
)
def test_bad_training_input_costs_no_call(tmp_path, server, sums, flags, cause):
    result = run("train", *sums, *seats(server.url), "--out", tmp_path / "out", *flags)
    assert (result.exit_code, cause in result.stderr, server.bodies) == (2, True, [])


def test_the_protocols_meet_the_same_questions(tmp_path, server, sums):
    command = ["experiment", "protocols", "--questions", *sums, *seats(server.url), "--limit", 2, "--out", tmp_path]
    assert "-44.4%" in run(*command).stdout
    seen = [(row["protocol"], row["calls"], row["correct"]) for row in rows_of(tmp_path)]
    assert (
        seen
        == [("single", 1, True), ("vote", 3, True), ("debate", 9, True), ("econ", 5, True), (AS_PUBLISHED, 5, True)] * 2
    )
    assert sum("in the last round" in body["messages"][0]["content"] for body in server.bodies) == 2 * 6
    assert (run(*command).exit_code, len(server.bodies)) == (
        0,
        2 * 11,
    )  # The vote, two more rounds, and the coordinator.


def test_the_two_variants_of_econ_are_compared_question_by_question(tmp_path, no_plots):
    # Each question's commitment and ballots. The right answer is 7.
    script = {"same": (7, 7, 7, 7), "saved": (7, 7, 8, 9), "lost": (8, 7, 7, 7), "guessed": (9, 1, 2, 3)}

    async def seat(request):
        return {
            "strategy": "Add.",
            "answer": script[request.question]["_abc".index(request.seat) * (request.phase == "vote")],
        }

    plan = Council(dict.fromkeys("abc", seat), answer=int, protocol=Econ()).plan
    results = conduct(Protocols(plan, [Example(name, name, 7) for name in script], None), tmp_path)
    assert [row[1:] for row in commitments(results.rows).rows] == [[1, 1, 1], [2, 0, 1], [1, 1, 0]]
    scores = {
        line["protocol"]: (line["correct"].value, line["correct_if_decided"].value) for line in results.summary.lines
    }
    assert (scores["econ"], scores[AS_PUBLISHED]) == ((0.5, 1.0), (0.5, 0.5))


@pytest.mark.parametrize("command", [["train", "--width", 4], ["experiment", "protocols", "--questions"]])
def test_a_row_may_be_a_conversation(tmp_path, server, no_plots, command):
    rows = [{"text": [{"role": "user", "content": f"What is {n} + {7 - n}?"}], "label": 7} for n in range(5)]
    (path := tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = run(*command, path, "--column", "text", "--gold", "label", *seats(server.url), "--out", tmp_path / "out")
    assert result.exit_code == 0
    assert all("What is" in json.dumps(body["messages"]) for body in server.bodies)
    assert {row["correct"] for row in rows_of(tmp_path / "out")} == {True}


def test_word_problems_repeat():
    assert word_problems(20)[:5] == word_problems(5)


def test_the_equilibrium_experiment_writes_a_row_for_each_run(tmp_path):
    flags = ["--agents", 4, "--variant", "hierarchy,no-actor,no-memory", "--seed", 3, "--updates", 10]
    assert run("experiment", "equilibrium", *flags, "--out", tmp_path).exit_code == 0
    rows = rows_of(tmp_path)
    assert [(row["variant"], row["agents"], row["seed"]) for row in rows] == [
        (variant, 4, 3) for variant in ("hierarchy", "no-actor", "no-memory")
    ]
    assert len({row["exploitability"] for row in rows}) == 3
    assert all(0.8 < row["regret_slope"] < 1.2 for row in rows)
