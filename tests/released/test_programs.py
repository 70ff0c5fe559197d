"""What the manual of 5a404d6 describes in words, or on a command line."""

import json

import pytest

from consensus import Quorum
from consensus.faults import Violation, check
from consensus.faults.simulator.invariants import GENERIC, Invariant
from consensus.faults.simulator.scenario import Setup, Value
from consensus.faults.simulator.subject import Subject, draw_settings
from consensus.protocols import Protocol
from released.councils import FIXTURES
from support.cli import run
from support.schemas import fitting
from support.server import ModelServer

PROFILE = FIXTURES / "profile-v1.json"
MODELS = ["--model", "weak", "--model", "strong", "--model", "fair"]


@pytest.fixture
def ask():
    def respond(body):
        return json.dumps(fitting(body["response_format"]["json_schema"]["schema"], "a"))

    with ModelServer(respond) as server:
        yield lambda *flags: run("ask", "Which?", "--json", "--base-url", server.url, *MODELS, *flags)


@pytest.mark.parametrize(
    ("flags", "rule"),
    [
        (["--rule", "Quorum"], "quorum"),
        (["--rule", "plurality", "--tolerate", 1], "quorum"),
        (["--rule", "lottery", "--seed", 3], "quorum"),
        (["--rule", "adaptive", "--tolerate", 0], "adaptive"),
        (["--profile", PROFILE, "--tolerate", 0], "calibrated"),
        (["--rule", "calibrated", "--profile", PROFILE, "--max-error", 0.3, "--tolerate", 0], "calibrated"),
        (["--protocol", "vote"], "quorum"),
        (["--protocol", "Deliberation"], "quorum"),
        (["--protocol", "econ", "--coordinator", "weak", "--clusters", 2], "commitment"),
    ],
)
def test_ask_takes_every_rule_and_protocol(ask, flags, rule):
    asked = ask("--options", "a,b", *flags)
    assert asked.exit_code == 0, asked.output
    assert (json.loads(asked.stdout)["value"], json.loads(asked.stdout)["rule"]) == ("a", rule)


@pytest.mark.parametrize(
    ("settings", "rule"),
    [
        ('range = [0, 50]\nrule = " Median "', "quorum"),
        ('options = ["a", "b"]\nprofile = "profile.json"\nmax_error = 0.3\ntolerate = 0', "calibrated"),
        ('options = ["a", "b"]\nprotocol = "econ"\ncoordinator = "weak"\nclusters = 1', "commitment"),
    ],
)
def test_a_config_file_takes_them_too(ask, settings, rule, tmp_path):
    (tmp_path / "profile.json").write_text(PROFILE.read_text())
    (tmp_path / "council.toml").write_text(settings)
    assert json.loads(ask("--config", tmp_path / "council.toml").stdout)["rule"] == rule


@pytest.mark.parametrize(
    "flags", [["--max-error", 0.1], ["--coordinator", "weak"], ["--rule", "plurality", "--profile", PROFILE]]
)
def test_an_option_without_its_rule_or_protocol_is_bad_usage(ask, flags):
    refused = ask("--options", "a,b", *flags)
    assert refused.exit_code == 2 and flags[-2] in refused.stderr


@pytest.mark.parametrize("protocol", ["vote", "text", "deliberation", "econ"])
def test_simulate_takes_every_protocol(protocol):
    printed = run("simulate", "--protocol", protocol, "--runs", 6, "--seed", 0, "--seats", 4, "--workers", 1).stdout
    assert printed.startswith("6 decisions, no violation")
    assert f"protocol: {protocol} 6" in printed and "\nrule: " in printed


class Coins(Subject):
    name = "pinned_coins"

    def __init__(self, *more):
        self.more = more

    def setup(self, rng, seats):
        values = [Value(side, json.dumps(side)) for side in ("heads", "tails")]
        return Setup(Protocol(), draw_settings(rng, seats, Quorum()), values)

    def ballot(self, turn):
        return turn.value()

    def invariants(self, scenario):
        return (*GENERIC, *self.more)


def test_a_subject_of_ones_own_is_checked():
    assert check(Coins(), runs=20).runs == 20
    never = Invariant("S2", lambda history: "it decided" if history.winner else None)
    with pytest.raises(Violation) as raised:
        check(Coins(never), runs=50, guarantees=["S2"])
    assert raised.value.guarantee == "S2"
