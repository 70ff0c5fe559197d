"""`--plugin`, entry points, and the flags and config keys that a class gets from its constructor."""

import json

import pytest

from consensus import Calibrated, Plurality
from consensus.adapters.config import load_council
from consensus.cli.main import COMMANDS, EXPERIMENTS
from consensus.plugins.options import Choices, options_of
from consensus.protocols import Protocol
from support.cli import run, run_apart
from support.paths import FIXTURES
from support.server import ModelServer

MYRULES = """
from __future__ import annotations
from pathlib import Path
from typing import Annotated
from consensus.machine import Pick, Rule

class ClearLead(Rule):
    name = "clear_lead"
    quorum_decides = False

    def __init__(self, lead=2, rounds: int = 0, loud: Annotated[bool, "Say so."] = False, notes: Path | None = None):
        self.given = {"lead": lead, "rounds": rounds, "loud": loud, "notes": notes and notes.read_text()}

    def decide(self, tally, settings, draw):
        return Pick(tally.leader, details=self.given)
"""
DEFAULTS = {"lead": 2, "rounds": 0, "loud": False, "notes": None}


@pytest.fixture
def ask(tmp_path):
    """In a process of its own, which has imported no plugin."""
    (tmp_path / "myrules.py").write_text(MYRULES)

    def ask(*flags, path=()):
        seats = ["--yes-no", "--json", "--base-url", server.url, "--model", "m", "--seats", "3"]
        return run_apart("ask", "Go?", *seats, *flags, cwd=tmp_path, path=path)

    with ModelServer(lambda body: "yes") as server:
        yield ask


@pytest.mark.parametrize(
    ("flags", "given"),
    [
        ("--plugin myrules --rule clear_lead", {}),
        ("--lead 3 --loud --rule Clear_Lead --plugin=myrules.py --plugin myrules", {"lead": 3, "loud": True}),
        ("--plugin myrules --rule clear_lead --rounds 1 --clear-lead-rounds 7", {"rounds": 7}),
    ],
)
def test_options_become_flags(ask, flags, given):
    outcome = json.loads(ask(*flags.split()).stdout)
    assert (outcome["value"], outcome["details"]) == (True, DEFAULTS | given)


def test_options_become_config_keys_and_flags_win(ask, tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/notes.txt").write_text("hello")
    (tmp_path / "set/c.toml").write_text('rule = "clear_lead"\nclear_lead_lead = 5\nloud = true\nnotes = "notes.txt"')
    asked = ask("--config", "set/c.toml", "--plugin", "myrules", "--no-loud", "--lead", "4")
    outcome = json.loads(asked.stdout)
    assert (outcome["value"], outcome["details"]) == (True, DEFAULTS | {"lead": 4, "notes": "hello"})


def test_an_entry_point_needs_no_flag_and_a_broken_one_only_warns(ask, tmp_path):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[consensus.plugins]\ngone = no_such_module\nmine = myrules:ClearLead\n")
    asked = ask("--rule", "clear_lead", path=[tmp_path])
    assert json.loads(asked.stdout)["rule"] == "clear_lead"
    assert "'gone' is left out" in asked.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rule clear_lead", "import yours with --plugin"),
        ("--system --plugin=myrules --rule clear_lead", "There is no rule"),
        ("--plugin myrules --lead 3", "Add --rule clear_lead"),
        ("--plugin myrules --rule clear_lead --lead many", "lead, of the rule clear_lead"),
        ("--plugin myrules --plugin twin --rule clear_lead", "myrules.ClearLead and twin.ClearLead"),
        ("--plugin shadow", "has the built-in name 'plurality'"),
        ("--plugin gone.py", "No such file"),
        ("--plugin broken", "broken.py, line 2"),
    ],
)
def test_bad_usage_names_the_cause(ask, flags, message, tmp_path):
    (tmp_path / "twin.py").write_text(MYRULES)
    (tmp_path / "shadow.py").write_text(MYRULES.replace("clear_lead", "plurality"))
    (tmp_path / "broken.py").write_text("\n1 / 0")
    asked = ask(*flags.split())
    assert (asked.exit_code, message in asked.stderr) == (2, True), asked.stderr


def test_a_file_named_like_another_module_does_not_replace_it(ask, tmp_path):
    (tmp_path / "random.py").write_text(MYRULES + "from random import Random")
    assert json.loads(ask("--plugin", "random.py", "--rule", "clear_lead").stdout)["rule"] == "clear_lead"


@pytest.mark.parametrize("command", [*COMMANDS, *(f"experiment {name}" for name in EXPERIMENTS)])
def test_every_command_takes_a_plugin(command):
    refused = run(*command.split(), "--plugin", "no_such_module")
    assert (refused.exit_code, "no_such_module cannot be imported" in refused.stderr) == (2, True)


def test_only_plain_data_is_an_option():
    class Mixed(Protocol):
        def __init__(self, names: list[str], share=0.5, label=None, judge=len, table: dict | None = None, *more):
            self.given = names, share, label

    assert [option.name for option in options_of(Mixed)] == ["names", "share", "label"]
    assert Choices({"names": "a, b", "share": "1", "label": "x"}).build(Mixed).given == (["a", "b"], 1.0, "x")
    with pytest.raises(ValueError, match="needs --names"):
        Choices({}).build(Mixed)


def test_an_apps_classes_do_not_change_what_its_config_file_means(tmp_path):
    class Mine(Plurality):
        name = "plurality"

        def __init__(self, profile="cautious"):
            pass

    (tmp_path / "p.json").write_text((FIXTURES / "profile-v1.json").read_text())
    seats = dict.fromkeys(["weak", "strong", "fair"], print)
    for setting, kind in (('rule = "plurality"', Plurality), ('profile = "p.json"', Calibrated)):
        (tmp_path / "c.toml").write_text(f'options = ["a", "b"]\ntolerate = 0\n{setting}')
        assert type(load_council(tmp_path / "c.toml", agents=seats).plan.settings.rule) is kind is not Mine
