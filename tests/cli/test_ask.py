import json
import re
import shutil
from pathlib import Path

import pytest

from consensus.adapters.config.file import load_council
from consensus.cli import main
from support.cli import run
from support.paths import FIXTURES
from support.server import ModelServer, closed_port_url, error


@pytest.fixture(scope="module")
def server():
    """Each model's name is its reply."""
    with ModelServer(lambda body: body["model"]) as running:
        yield running


def seats(url, *models):
    return ["--base-url", url, *(word for model in models for word in ("--model", model))]


@pytest.mark.parametrize(
    ("flags", "models", "value"),
    [
        (["--options", "a, b"], ["a", "b", "A."], "a"),
        (["--yes-no"], ["no", "yes", "false"], False),
        (["--number"], ["1.5", "3/2", "7"], 1.5),
        (["--integer"], ["1,000", "1000", "7"], 1000),
        (["--string"], ["Oslo", "Oslo.", "Bergen"], "Oslo"),
        (["--range", "-10,50", "--step", "5"], ["-9", "21", "50"], 20),
        (["--options", "a,b,c,d", "--rule", "Plurality", "--tolerate", "1"], ["a", "a", "b", "c", "d"], "a"),
    ],
)
def test_json_prints_only_the_outcome(server, flags, models, value):
    result = run("ask", "?", *flags, *seats(server.url, *models), "--json")
    assert (result.exit_code, json.loads(result.stdout)["value"], result.stderr) == (0, value, "")


def test_a_json_schema_and_the_fields_to_agree_on(server, tmp_path):
    schema = tmp_path / "schema.json"
    schema.write_text('{"type": "object", "properties": {"n": {"type": "integer"}, "note": {"type": "string"}}}')
    models = ['{"n": 1, "note": "x"}', '{"n": 1, "note": "y"}']
    arguments = ["ask", "?", "--schema", schema, *seats(server.url, *models), "--json"]
    assert run(*arguments).exit_code == 3
    assert json.loads(run(*arguments, "--agree-on", "n").stdout)["value"] == {"n": 1, "note": "x"}


def test_a_question_from_standard_input_is_journalled_and_shown(server, tmp_path):
    journal = tmp_path / "j.db"
    arguments = ["--yes-no", *seats(server.url, "yes"), "--seats", 3, "--journal", journal, "--id", "t"]
    result = run("ask", "-", *arguments, input="Is it [red]\x1b[2J?\n")
    assert result.stdout.startswith("Decided true") and "Tally: true ×2" in result.stdout
    assert server.bodies[-1]["messages"][0]["content"].startswith("Is it [red]")
    assert run("show", journal, "t").stdout == "t: Is it [red]\ufffd[2J?\n" + result.stdout
    assert "decided true" in run("show", journal).stdout and '"yes"' in run("show", journal, "t", "--raw").stdout


@pytest.mark.parametrize(
    ("response", "cure"),
    [(error(401, "bad"), "--api-key-env"), (error(404, "none"), "model's name"), (None, "Start the server")],
)
def test_one_cause_for_every_seat_is_said_once_with_its_cure(response, cure):
    with ModelServer(lambda body: response) as failing:
        result = run("ask", "?", "--yes-no", *seats(failing.url if response else closed_port_url(), "a", "b", "c"))
    assert (result.exit_code, result.output.count(cure)) == (3, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model m", "--options a,b"),
        ("--model m --options one", "two or more"),
        ("--model m --yes-no --options a,b", "in one way"),
        ("--model m --range 5", "--range 0,50"),
        ("--model m --range 9,1", "low below high"),
        ("--model m --yes-no --seats 5 --quorum 2", "from 3 to 5"),
        ("--model m --yes-no --rule best", "plurality, "),
        ("--model m --yes-no --budget-dollars 1", "prices"),
        ("--model m --yes-no --base-url localhost:1", "http://"),
        ("--model m --yes-no --api-key-env NOT_SET_ANYWHERE", "NOT_SET_ANYWHERE is not set"),
        ("--model m --yes-no --api-key-env sk-pasted-by-mistake", "variable that is named"),
        ("--model m --schema missing.json", "cannot be read"),
        ("--yes-no --base-url http://127.0.0.1:1/v1", "--model"),
        (
            "--yes-no --model a --model b --base-url http://[::1]:1 --base-url http://[::1]:2 --api-key-env K",
            "each",
        ),
    ],
)
def test_bad_usage_exits_2_with_the_cure(arguments, message):
    result = run("ask", "?", *arguments.split())
    assert (result.exit_code, result.stdout) == (2, "") and message in result.stderr


@pytest.fixture
def config(server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("GATEWAY_KEY", "from-the-environment")
    return Path(shutil.copy(FIXTURES / "council-v1.toml", tmp_path))


def test_a_version_1_config_serves_the_command_and_python(config, server):
    config.write_bytes(b"\xef\xbb\xbf" + config.read_bytes().replace(b"\n", b"\r\n"))
    assert json.loads(run("ask", "?", "--config", config, "--json").stdout)["tally"] == {"refund": 2, "deny": 1}
    assert run("ask", "?", "--config", config, "--quorum", 3, "--tolerate", 0).exit_code == 3
    assert "Bearer from-the-environment" in str(server.headers[-3:])
    council = load_council(config)
    assert (council.seats, council.decide_sync("?").value) == (("refund#1", "refund#2", "sceptic"), "refund")
    assert (config.parent / "decisions.db").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("quorum =", "qourum =", "Did you mean quorum"),
        ("api_key_env", "api_key_evn", "seat 2, api_key_evn is not a setting. Did you mean api_key_env"),
        ("api_key_env", "api_key", "does not belong in this file"),
        ("count = 2", "rounds = 2", "Move it above"),
        ("count = 2", 'count = "many"', "seat 1, count"),
        ("version = 1", "version = 2", "Upgrade"),
        ("quorum = 2", "quorum: 2", "not valid TOML.*line"),
    ],
)
def test_config_mistakes_are_named(config, old, new, message):
    config.write_text(config.read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        load_council(config)


def test_every_command_has_help():
    for words in [*([name] for name in main.COMMANDS), *(["experiment", name] for name in main.EXPERIMENTS)]:
        result = run(*words, "--help")
        assert result.exit_code == 0 and f"consensus {' '.join(words)} " in result.stdout.partition("Example:")[2]


def test_the_commands_are_grouped_by_job():
    assert re.search(
        r"Extract and judge.*batch.*Guard an agent.*serve.*research.*experiment", run("--help").stdout, re.S
    )


def test_a_veto_from_flags_leaves_it_undecided_and_names_the_seat():
    with ModelServer(lambda body: json.dumps({"answer": "no" if body["model"] == "safety" else "yes"})) as server:
        flags = ["--yes-no", "--base-url", server.url, "--model", "a", "--model", "b", "--model", "safety"]
        vetoed = run("ask", "Go?", *flags, "--veto", "safety", "--veto-on", "yes")
        assert (vetoed.exit_code, "Refused by safety" in vetoed.stdout) == (3, True)
        assert run("ask", "Go?", *flags, "--veto", "safety", "--veto-on", "no").exit_code == 0
        assert "--veto SEAT" in run("ask", "Go?", *flags, "--veto-on", "yes").stderr
