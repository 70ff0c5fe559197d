"""`calibrate`, `--profile`, the worked example and `experiment recorded`, against a loopback server."""

import csv
import gzip
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from consensus.rules.calibrated import Profile
from support.cli import run
from support.paths import EXAMPLES
from support.server import ModelServer, error

EXAMPLE = EXAMPLES / "tickets"


def respond(body):
    if body["model"] == "down":
        return error(500, "out of memory")
    return "even" if body["model"] == "<b>poor" or "even" in body["messages"][-1]["content"][:12] else "odd"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{n} is {kind};{kind.title()}" for n in range(12) for kind in [("even", "odd")[n % 2]]]
    Path("rows.csv").write_text("\n".join(["Text;Label", *rows, "12 is even;neither", rows[0]]))
    with ModelServer(respond) as server:
        server.flags = ["--base-url", server.url, "--model", "good", "--model", "<b>poor", "--options", "even,odd"]
        yield server


def test_calibrate_then_ask(server):
    command = ["calibrate", "rows.csv", "--column", "text", "--gold", "label", "--out", "p.json", *server.flags]
    result = run(*command)
    assert result.exit_code == 0 and "does not beat its best member" in result.stdout
    assert "line 14" in result.stderr and "'neither'" in result.stderr and "1 row only repeated" in result.stderr
    assert [seat.right for seat in Profile.load("p.json").seats.values()] == [12, 6]
    page = Path("p.html").read_text()
    assert "&lt;b&gt;poor" in page and "<b>" not in page and "<svg" in page and "Wrong together" in page

    again = run(*command, "--max-error", "0.05")
    assert again.exit_code == 1 and "Calibrate on about" in again.stderr and len(server.bodies) == 24

    asked = run("ask", "7 is odd", *server.flags, "--profile", "p.json", "--tolerate", "0", "--staged", "--json")
    outcome = json.loads(asked.stdout)
    assert (outcome["value"], outcome["rule"], outcome["usage"]["calls"]) == ("odd", "calibrated", 1)


def test_a_config_names_its_profile_and_changed_seats_are_asked_anew(server):
    Path("app").mkdir()
    seats = "".join(f'[[seats]]\nmodel = "{model}"\nbase_url = "{server.url}"\n' for model in ("good", "down"))
    settings = 'options = ["even", "odd"]\nprofile = "p.json"\nmax_error = 0.5\ntolerate = 0\nretries = 0\n'
    Path("app/council.toml").write_text(settings + seats)
    command = ["calibrate", "rows.csv", "--column", "text", "--config", "app/council.toml", "--out", "app/p.json"]
    result = run(*command)
    assert result.exit_code == 0 and "down failed on 12 examples (server_error)" in result.stderr
    assert run(*command, "--system", "Be brief.").exit_code == 0 and len(server.bodies) == 48
    ask = ["ask", "7 is odd", "--config", "app/council.toml"]
    assert run(*ask, "--system", "Be brief.").stdout.startswith('Decided "odd" by calibrated')
    assert "made before a change of the system prompt of good, down" in run(*ask).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["calibrate", "rows.csv", "--column", "text", "--out", "rows.csv"], "would overwrite the input"),
        (["calibrate", "rows.csv", "--column", "text", "--gold", "truth"], "truth"),
        (["calibrate", "rows.csv", "--column", "text", "--max-error", "5"], "0.05 for 5%"),
        (["ask", "?", "--max-error", "0.1"], "needs --profile"),
        (["ask", "?", "--profile", "none.json"], "cannot be read"),
        (["ask", "?", "--profile", "rows.csv"], "not valid JSON"),
        (["ask", "?", "--profile", "p.json", "--rule", "plurality"], "a rule of its own"),
    ],
)
def test_bad_usage_costs_no_call(server, arguments, message):
    result = run(*arguments, *server.flags)
    assert result.exit_code == 2 and message in result.stderr and not server.bodies


def test_the_worked_example(tmp_path):
    with (EXAMPLE / "labelled.csv").open() as file:
        labels = {row["text"]: row["label"] for row in csv.DictReader(file)}

    def sort(body):
        """The seat with examples knows every ticket. The other two mostly guess alike."""
        asked = body["messages"][-1]["content"]
        knows = "Refund my payment" in body["messages"][0]["content"] or len(asked) % 4 == 0
        return next(labels[text] for text in labels if text in asked) if knows else "login"

    with ModelServer(sort) as server:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = {**os.environ, "CONSENSUS_TEST_OLLAMA": server.url, "PATH": path}
        ran = subprocess.run(
            [EXAMPLE / "run.sh", tmp_path], env=environment, check=True, capture_output=True, text=True
        )
    first = list(csv.DictReader((tmp_path / "first.csv").read_text().splitlines()))
    assert all(row["value"] == labels[row["text"]] for row in first)
    assert {row["decided_by"] for row in first} == {"council", "person"}
    majority, calibrated = (int(line.split()[1]) for line in ran.stdout.splitlines()[-2:])
    assert majority < 20 and calibrated == 30


def test_recorded_replies_are_compared_with_and_without_colluders(tmp_path):
    draw = random.Random(0)
    with gzip.open(tmp_path / "quiz.jsonl.gz", "wt") as quiz, (tmp_path / "draws.jsonl").open("w") as draws:
        for n in range(20):
            said = {"expert": "B", "novice": draw.choice("AC"), "parrot": "A"}
            replies = [{"agent": agent, "text": f"So the answer is ({letter})."} for agent, letter in said.items()]
            line = {"id": n, "question": "?", "options": ["x", "y", "z"], "gold": "B", "replies": replies}
            print(json.dumps(line), file=quiz)
            samples = [{"agent": place, "text": None, "source_answer": "7"} for place in range(9)]
            print(json.dumps({"id": n, "gold": "7", "replies": samples}), file=draws)
    (tmp_path / "prices.json").write_text('{"quiz": {"expert": [5, 5], "novice": [1, 1], "parrot": [1, 2]}}')
    result = run("experiment", "recorded", "--data", tmp_path, "--out", tmp_path / "out", "--colluders", "2")
    assert result.exit_code == 0
    lines = csv.DictReader((tmp_path / "out" / "summary.csv").read_text().splitlines())
    found = {
        (x["set"], int(x["colluders"]), x["method"]): (float(x["accuracy"]), float(x["calls"] or 0)) for x in lines
    }
    assert found["quiz", 0, "30 contested labels"][0] == found["quiz", 0, "ladder"][0] == 1
    assert "calibrated, by cost" in result.stdout.partition("  cost\n")[2]
    assert found["quiz", 0, "best single"] == found["quiz", 0, "calibrated"] == (1, 1)
    assert found["quiz", 0, "plurality"] == (0, 3)
    assert found["quiz", 2, "calibrated, seen"] == (1, 1)
    assert found["quiz", 2, "calibrated, unseen"][1] > 1
    assert found["draws", 0, "adaptive"] == (1, 4)
    assert {x["n"] for x in csv.DictReader((tmp_path / "out" / "summary.csv").read_text().splitlines())} == {"20"}


@pytest.mark.parametrize(("content", "message"), [("{", "not whole JSON Lines"), ('{"id": 1}', "line 1: gold")])
def test_a_broken_recording_is_named(tmp_path, content, message):
    (tmp_path / "quiz.jsonl").write_text(content)
    result = run("experiment", "recorded", "--data", tmp_path, "--out", tmp_path / "out")
    assert result.exit_code == 2 and message in result.stderr
