import json
from functools import cache
from pathlib import Path

import pytest

from released import interface

RELEASES = [json.loads(path.read_text()) for path in Path(__file__).parent.glob("*/interface.json")]
PYTHON = [pytest.param(*pin, id=pin[0]) for release in RELEASES for pin in release["python"].items()]
COMMANDS = [pytest.param(*pin, id=pin[0]) for release in RELEASES for pin in release["commands"].items()]

# Parameters and members that have changed since. CHANGELOG.md has the upgrade step for each.
BROKEN = {
    "consensus:Ranking": ["both_ways"],
    "consensus.adapters.models:LocalAgent": ["max_tokens"],
    "consensus.machine:Poll": ["can_skip", "can_spare"],
    "consensus.machine:Settings": ["revision"],
}


def unbroken(path, members):
    broken = BROKEN.get(path, [])
    return {
        name: taken and [parameter for parameter in taken if parameter["name"] not in broken]
        for name, taken in members.items()
        if name not in broken
    }


@pytest.mark.parametrize(("path", "members"), PYTHON)
def test_a_call_that_worked_still_fits(path, members):
    today, members = interface.signatures(path), unbroken(path, members)
    assert members.keys() <= today.keys()
    for member, then in members.items():
        if then is None:
            continue
        now = {parameter["name"]: parameter for parameter in today[member]}
        assert [now.get(parameter["name"]) for parameter in then] == then, member
        positional = [parameter["name"] for parameter in then if "POSITIONAL" in parameter["kind"]]
        assert list(now)[: len(positional)] == positional, member
        assert sum(parameter["required"] for parameter in now.values()) == sum(p["required"] for p in then), member


@pytest.mark.parametrize(("command", "flags"), COMMANDS)
def test_a_command_line_that_worked_still_fits(command, flags):
    today = commands()[command]
    for flag, then in flags.items():
        assert today.get(flag) in (then, then | {"repeats": True}), flag
    assert [flag for flag in today.keys() - flags.keys() if today[flag]["required"]] == []


commands = cache(interface.commands)
