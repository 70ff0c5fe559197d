import json
import shutil
from pathlib import Path

import pytest

from released.councils import BUILT_IN, CASES, decide
from support.cli import run

pytestmark = pytest.mark.parametrize(
    "release", list(Path(__file__).parent.glob("*/journals")), ids=lambda p: p.parent.name
)


def opened(release, name, state, folder):
    group = "built-in" if name in BUILT_IN else "own"
    stored = json.loads((release / "outcomes.json").read_text())[name]
    return shutil.copy(release / f"{group}-{state}.sqlite", folder / "journal.db"), stored


def holds(now, then):
    """Later releases may add keys."""
    return {key: json.loads(json.dumps(now))[key] for key in then} == then


@pytest.mark.parametrize("name", CASES)
def test_a_finished_decision_comes_back_with_no_call(release, name, tmp_path):
    journal, stored = opened(release, name, "finished", tmp_path)
    outcome, calls = decide(name, journal)
    assert calls == []
    assert holds(outcome.to_dict(), stored["outcome"])
    for explained in (outcome.explain(), run("show", journal, name).stdout):
        lines = iter(explained.splitlines())
        assert all(line in lines for line in stored["explained"].splitlines())


@pytest.mark.parametrize("name", CASES)
def test_an_interrupted_decision_goes_on_from_its_stored_replies(release, name, tmp_path):
    journal, stored = opened(release, name, "interrupted", tmp_path)
    outcome, calls = decide(name, journal)
    fields = ("decided", "value", "reason", "rule", "support", "tally")
    assert holds(outcome.to_dict(), {field: stored["outcome"][field] for field in fields})
    assert len(calls) == stored["outcome"]["usage"]["calls"] - 2


@pytest.mark.parametrize("state", ["finished", "interrupted"])
@pytest.mark.parametrize("name", ["quorum", "named_rule"])
def test_the_commands_open_a_journal(release, name, state, tmp_path):
    journal, _ = opened(release, name, state, tmp_path)
    shown = run("show", journal)
    assert shown.exit_code == 0
    assert all(other in shown.stdout for other in CASES if (other in BUILT_IN) == (name in BUILT_IN))
    assert run("report", journal, "--out", tmp_path / "report.html").exit_code == 0


@pytest.mark.parametrize("name", BUILT_IN)
def test_replay_reaches_the_stored_outcome(release, name, tmp_path):
    replayed = run("replay", opened(release, name, "finished", tmp_path)[0], name)
    assert replayed.exit_code == 0
    assert "not replayed" not in replayed.output.replace("0 not replayed", "")
