import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from consensus import Calibrated, Deliberation, Econ, JournalError, Labels, Plurality, Ranking, Veto
from consensus.journal.store import Journal
from consensus.rules.calibrated import Profile
from released.councils import BUILT_IN, decide
from support.cli import run
from support.journals import SKILLS, decide_tickets, sorters, truth

HERE = Path(__file__).parent
STORED = {path.parts[-3]: json.loads(path.read_text()) for path in HERE.glob("*/journals/outcomes.json")}
# A release decided these on ballots that today's readers and defaults no longer count alike.
NO_LONGER_DECIDED = {
    **dict.fromkeys(["herded", "string", "number", "fields", "fields_schema", "disputed", "order"], "split"),
    **dict.fromkeys(["schema", "private"], "too_few_ballots"),
}
each_release = pytest.mark.parametrize("release", STORED)
each_decision = pytest.mark.parametrize(("release", "name"), [(it, name) for it in STORED for name in STORED[it]])


def opened(release, name, state, folder):
    group = "built-in" if name in BUILT_IN else "own"
    return shutil.copy(HERE / release / "journals" / f"{group}-{state}.sqlite", folder / "journal.db")


def holds(now, then):
    """Later releases may add keys."""
    return {key: json.loads(json.dumps(now))[key] for key in then} == then


def in_todays_words(line):
    """A release showed a review as the list of the drafts that it approved."""
    if not line.endswith("]  (text)"):
        return line
    return re.sub(r'\["\w+"\]', "approve", line).replace('["strong", "weak"]', "approve weak, strong")


@each_decision
def test_a_finished_decision_comes_back_with_no_call(release, name, tmp_path):
    journal, stored = opened(release, name, "finished", tmp_path), STORED[release][name]
    outcome, calls = decide(name, journal)
    assert calls == []
    assert holds(outcome.to_dict(), stored["outcome"])
    if "value" in stored:
        assert repr(outcome.value) == stored["value"]
    if "label" in stored:
        assert Labels(journal)[name].value == stored["label"]
    for explained in (outcome.explain(), run("show", journal, name).stdout):
        lines = iter(explained.splitlines())
        rest = [in_todays_words(line) for line in stored["explained"].splitlines()[1:]]
        assert stored["explained"].partition(".\n")[0].partition(" Herded")[0] in explained
        assert all(line in lines for line in rest)


@each_decision
def test_an_interrupted_decision_begins_again_and_keeps_its_rows(release, name, tmp_path):
    path = opened(release, name, "interrupted", tmp_path)
    journal = Journal(path, create=False)
    old = journal.latest(name)
    events = journal.events(old)
    outcome, calls = decide(name, path)
    fresh, fresh_calls = decide(name, None)
    assert (outcome.decided, outcome.tally, outcome.usage) == (fresh.decided, fresh.tally, fresh.usage)
    assert outcome.to_dict()["reason"] == NO_LONGER_DECIDED.get(name, STORED[release][name]["outcome"].get("reason"))
    assert {call.seat for call in calls} == {call.seat for call in fresh_calls}
    assert journal.latest(name).generation == 2
    assert old in journal.decisions() and journal.events(old) == events != []


@each_release
@pytest.mark.parametrize(
    ("name", "stated", "named"),
    [
        ("quorum", {"rounds": 1}, "rounds"),
        ("quorum", {"retries": 2}, "retries"),
        ("quorum", {"wait_for_all": False}, "wait_for_all"),
        ("quorum", {"veto": Veto(["weak"])}, "veto"),
        ("quorum", {"rule": Plurality(), "tolerate": 2}, "rule"),
        ("quorum", {"protocol": Deliberation()}, "protocol"),
        ("quorum", {"asked": {"question": "Another?"}}, "question"),
        ("deliberation", {"protocol": Deliberation(revisions=2)}, "protocol"),
        ("econ", {"protocol": Econ(coordinator="weak", commitment_decides=True)}, "protocol"),
    ],
)
def test_a_setting_that_the_program_states_is_compared(release, name, stated, named, tmp_path):
    with pytest.raises(JournalError, match=f"another {named}"):
        decide(name, opened(release, name, "finished", tmp_path), **stated)


def test_a_setting_that_is_left_at_its_default_is_not(tmp_path):
    journal = opened("5a404d6", "stated", "finished", tmp_path)
    assert decide("stated", journal, rounds=None, quorum=None)[1] == []
    assert decide("quorum", journal, rounds=2)[1] == []
    with pytest.raises(JournalError, match="retries"):
        decide("stated", journal, retries=1)
    with pytest.raises(JournalError, match="both_ways"):
        decide("pair", journal, answer=Ranking(top=1, both_ways=True))


def test_a_veto_whose_answer_had_another_key_then_is_the_same_veto(tmp_path):
    journal = opened("5a404d6", "veto", "finished", tmp_path)
    with closing(sqlite3.connect(journal)) as db, db:
        db.execute("UPDATE decisions SET setup = json_set(setup, '$.veto.keys[0]', '_A') WHERE id = 'veto'")
    assert decide("veto", journal)[1] == []
    with pytest.raises(JournalError, match="veto"):
        decide("veto", journal, veto=Veto(["fair"], on="b"))


@each_release
@pytest.mark.parametrize("state", ["finished", "interrupted"])
@pytest.mark.parametrize("name", ["quorum", "named_rule"])
def test_the_commands_open_a_journal(release, name, state, tmp_path):
    journal = opened(release, name, state, tmp_path)
    shown = run("show", journal)
    assert shown.exit_code == 0
    held = {id: one["outcome"] for id, one in STORED[release].items() if (id in BUILT_IN) == (name in BUILT_IN)}
    assert all(id in shown.stdout for id in held)
    reported = json.loads(run("report", journal, "--json", "--out", tmp_path / "report.html").stdout)
    decided = [id for id, outcome in held.items() if outcome["decided"] and state == "finished"]
    assert (reported["decisions"], reported["decided"]) == (len(held), len(decided))


@each_release
@pytest.mark.parametrize("state", ["finished", "interrupted"])
def test_replay_does_not_fail_on_what_older_rules_made(release, state, tmp_path):
    replayed = run("replay", opened(release, "quorum", state, tmp_path))
    assert replayed.exit_code == 0
    assert "0 different" in replayed.stdout and "not replayed" not in replayed.stdout
    assert "quorum was made" not in replayed.stdout
    assert ("econ was made under older rules" in replayed.stdout) == (state == "finished")


@pytest.mark.parametrize("name", ["survey", "labelled"])
def test_a_profile_opens_and_its_journal_gives_it_again_with_no_call(name, tmp_path):
    stored = Profile.load(HERE / f"5a404d6/profiles/{name}.json")
    council = sorters(shutil.copy(HERE / f"5a404d6/profiles/{name}.sqlite", tmp_path), priced=name == "labelled")
    examples = [(f"Ticket {number}", truth(number)) for number in range(12)]
    made = council.calibrate_sync(examples) if name == "survey" else council.calibrate_from_journal_sync()
    assert made.weights == stored.weights and list(made.weights) == list(SKILLS)
    assert [seat.calls for seat in council.plan.agents.values()] == [0] * len(SKILLS)
    assert decide_tickets(sorters(None, rule=Calibrated(stored), tolerate=0), [1])[0].rule == "calibrated"
