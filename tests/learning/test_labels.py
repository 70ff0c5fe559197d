import json
import shutil
from decimal import Decimal
from enum import Enum

import pytest
from pydantic import BaseModel

from consensus import Choice, JournalError, Labels
from consensus.journal.additions import late_ballots
from consensus.journal.store import Journal
from consensus.learning.answers import reader_of, right_key
from consensus.rules.calibrated import Profile
from support.cli import run
from support.journals import TOPICS, decide_as_told, decide_tickets, sorters, truth
from support.paths import FIXTURES


def test_a_label_is_checked_replaces_the_last_and_changes_no_outcome(tmp_path):
    journal = tmp_path / "j.db"
    (before,) = decide_as_told(journal, Choice(TOPICS), {"7": ["login"] * 3})
    assert before.value == "login"
    labels = Labels(journal)
    assert not labels and labels.get("7") is None
    labels.add(7, "Billing")
    assert labels.add("7", "shipping", chosen="random") == labels[7] and dict(labels).keys() == {"7"}
    assert (labels[7].value, labels[7].chosen) == ("shipping", "random")
    assert 'label (random): "shipping"' in run("show", journal, "7").stdout
    for arguments, message in [(("7", "other"), "must be one of"), (("8", "login"), "no decision '8'")]:
        with pytest.raises(ValueError, match=message):
            labels.add(*arguments)
    with pytest.raises(ValueError, match="chosen='dice'"):
        labels.add("7", "login", chosen="dice")
    assert decide_as_told(journal, Choice(TOPICS), {"7": ["billing"] * 3}) == [before]
    with pytest.raises(JournalError, match="no journal"):
        Labels(tmp_path / "none.db")


class Kind(Enum):
    REFUND = "refund"
    DENY = "deny"


class Claim(BaseModel):
    kind: Kind
    amount: Decimal
    note: str = ""


@pytest.mark.parametrize(
    ("kind", "settings", "said", "label"),
    [
        (Kind, {}, ["deny", "refund", "deny"], Kind.REFUND),
        (float, {}, [1, 0.1, 3], "0.10"),
        (str, {}, ["a", "New  York", "c"], "new york."),
        (Claim, {}, [{"kind": "deny", "amount": n} for n in (1, 2.5, 3)], Claim(kind="deny", amount="2.5")),
        (Claim, {}, [{"kind": "deny", "amount": n} for n in (1, 2.5, 3)], {"kind": "deny", "amount": 2.5}),
        (
            Claim,
            {"agree_on": ["kind"]},
            [{"kind": kind, "amount": 1} for kind in ("deny", "refund", "deny")],
            {"kind": "refund", "amount": 9},
        ),
    ],
)
def test_a_label_finds_its_ballot_without_the_apps_type(tmp_path, kind, settings, said, label):
    decide_as_told(journal := tmp_path / "j.db", kind, {"q": said}, **settings)
    value, decision = Labels(journal).add("q", label).value, Journal(journal).latest("q")
    ballots = decision.verdict.ballots
    assert right_key(reader_of(decision.setup), value, ballots) == ballots[1].key


def test_forgetting_erases_labels_and_late_ballots(tmp_path):
    council = sorters(journal := tmp_path / "j.db", staged=True)
    decide_tickets(council, range(10))
    for number in range(10):
        Labels(journal).add(number, truth(number))
    council.calibrate_from_journal_sync()
    id = next(iter(late_ballots(Journal(journal))))
    assert run("forget", journal, "--id", id).exit_code == 0
    assert len(Labels(journal)) == 9 and id not in late_ballots(Journal(journal))
    with pytest.raises(JournalError, match="forgotten"):
        Labels(journal).add(id, "login")


def test_a_journal_in_format_1_takes_labels(tmp_path):
    journal = shutil.copy(FIXTURES / "journal-v1.db", tmp_path)
    decision = next(one for one in Journal(journal).decisions() if hasattr(one.verdict, "result"))
    Labels(journal).add(decision.id, decision.verdict.ballots[0].key)
    assert list(Labels(journal)) == [decision.id]
    assert Labels(journal)[decision.id].value == json.loads(decision.verdict.ballots[0].value)
    assert " 0 different" in run("replay", journal).stdout


def test_the_stored_samples_open(tmp_path):
    journal = shutil.copy(FIXTURES / "journal-v2-labelled.db", tmp_path)
    assert {label.chosen for label in Labels(journal).values()} == {"contested", "random"}
    assert run("calibrate", "--from-journal", journal, "--out", tmp_path / "p.json").exit_code == 0
    made, kept = Profile.load(tmp_path / "p.json"), Profile.load(FIXTURES / "profile-v2.json")
    assert made.weights == pytest.approx(kept.weights, abs=2) and (kept.examples, kept.picked) == (12, 6)
    assert kept.price_powers and made.prices == kept.prices
    council = sorters(journal, priced=True, staged=True)
    assert decide_tickets(council, [1000])[0].value == truth(1000)
    assert council.plan.drift.baseline.lengths.keys() == set(council.seats)
