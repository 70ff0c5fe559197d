"""A class is stored with its options, and comes back only as exactly itself."""

import json
from dataclasses import dataclass
from decimal import Decimal

import pytest

from consensus import Choice, Council, Econ, JournalError, Lottery, Plurality
from consensus.faults import check
from consensus.machine import Pick, Poll, Rule, Tally, Vote
from consensus.plugins.records import NotRestorable, record, restore
from consensus.protocols import Protocol
from support.cli import run, run_apart


class Strict(Plurality):
    def decide(self, tally, settings, draw):
        return "split"


class Impostor(Strict):
    name = "impostor"


class Careful(Protocol):
    def script(self, settings, seed):
        return Vote(settings, seed, phase="careful").script()


class Lead(Rule):
    name = "test_lead"

    def __init__(self, lead=1, *others, **more):
        self.lead, self.others, self.more = lead, others, more

    def decide(self, tally, settings, draw):
        return Pick(tally.leader, details={"ledger": "x"}) if tally.top >= tally.second + self.lead else "split"

    def explain(self, verdict):
        return [f"It needed a lead of {self.lead}.\x1b[2J\nDecided otherwise"]


@dataclass(frozen=True, slots=True)
class Slotted(Rule):
    lead: int = 1

    name = "test_slotted"


class DeepEcon(Econ):
    def __init__(self, depth=1):
        super().__init__(clusters=2)
        self.depth = depth


def decide(journal=None, **keywords):
    seats = [lambda request, label=label: label for label in "aabcd"]
    council = Council(seats, answer=Choice(list("abcd")), tolerate=1, journal=journal, **keywords)
    return council.decide_sync("Which?", id="q")


def stored(plugin):
    return json.loads(json.dumps(record(plugin)))


@pytest.mark.parametrize(
    ("keywords", "ending"),
    [({"rule": Strict()}, "split"), ({"protocol": Careful()}, "split"), ({"rule": Lead(1)}, "a")],
)
def test_replay_runs_its_own_code_or_refuses_it_by_name(keywords, ending, tmp_path):
    outcome = decide(tmp_path / "j.db", **keywords)
    assert (outcome.value if outcome.decided else outcome.reason) == ending
    assert "1 the same" in run("replay", tmp_path / "j.db").stdout
    elsewhere = run_apart("replay", "j.db", cwd=tmp_path)
    assert elsewhere.exit_code == 1
    assert record(*keywords.values())["name"] in elsewhere.stdout
    assert "--plugin" in elsewhere.stdout


def test_a_record_imports_nothing(tmp_path, monkeypatch):
    (tmp_path / "bait.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("bait", "bait.Rule", "bait:Rule"):
        with pytest.raises(NotRestorable, match="the app's own code"):
            restore("rule", {"name": name, "settings": {}})


@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        ({"rule": Lead(1)}, {"rule": Lead(lead=3)}, r'rule .*"lead": 1.*"lead": 3'),
        ({"rule": Lead(1, share=Decimal(1))}, {"rule": Lead(1, share=Decimal(2))}, "rule"),
        ({"rule": Plurality()}, {"rule": Strict()}, "rule .*plurality.*Strict"),
        ({}, {"protocol": Careful()}, "protocol .*vote.*Careful"),
        ({"protocol": DeepEcon(1)}, {"protocol": DeepEcon(3)}, r'protocol .*"depth": 1.*"depth": 3'),
    ],
)
def test_a_change_under_one_id_is_named(first, second, named, tmp_path):
    outcome = decide(tmp_path / "j.db", **first)
    assert decide(tmp_path / "j.db", **first) == outcome
    assert outcome.value == "a" if first else outcome.reason == "split"
    with pytest.raises(JournalError, match=named):
        decide(tmp_path / "j.db", **second)


@pytest.mark.parametrize("plugin", [Lead(2, "x", deep={"a": [1]}), Slotted(4), Impostor(), Lottery(3), DeepEcon(5)])
def test_it_comes_back_with_its_options(plugin):
    restored = restore("rule" if isinstance(plugin, Rule) else "protocol", stored(plugin))
    assert type(restored) is type(plugin)
    assert stored(restored) == stored(plugin)


def test_a_class_cannot_take_a_built_in_name():
    shadow = type("Shadow", (Strict,), {"name": "plurality", "selectable": False})
    assert record(shadow())["name"].endswith("Shadow")
    assert type(restore("rule", stored(Plurality()))) is Plurality


@pytest.mark.parametrize("value", [len, Decimal(1), {1: 2}, {1, 2}, Slotted(), [object()]])
def test_an_option_that_is_not_data_is_refused_by_name(value):
    with pytest.raises(NotRestorable, match="whose lead is not JSON data"):
        restore("rule", stored(Lead(value)))


def test_a_secret_is_not_stored():
    assert "hunter2" not in json.dumps(record(Lead(1, api_key="hunter2", client={"Token": "hunter2"})))


def test_a_rule_explains_itself_in_lines_that_stay_text(tmp_path):
    explained = decide(tmp_path / "j.db", rule=Lead()).explain()
    assert "\nIt needed a lead of 1.\ufffd[2J Decided otherwise\n" in explained
    assert explained in run("show", tmp_path / "j.db", "q").stdout
    assert explained.startswith('Decided "a"')


def test_a_decision_survives_its_explanation():
    class Tongueless(Lead):
        def explain(self, verdict):
            return [verdict.details["missing"]]

    outcome = decide(rule=Tongueless())
    assert outcome.value == "a" and "Tongueless.explain failed: KeyError" in outcome.explain()


def test_the_draw_survives_a_protocols_own_jobs():
    class Busy(Protocol):
        def jobs(self, settings, seed, answer):
            return {"count": len}

    assert decide(rule=Lottery(), protocol=Busy()).rule == "lottery"


def test_two_polls_that_share_a_round_and_a_phase_are_refused():
    class Twice(Protocol):
        def script(self, settings, seed):
            yield Poll(Tally(settings.seats, settings.quorum))
            return (yield from Vote(settings, seed).script())

    with pytest.raises(ValueError, match="Two polls share round 1 and the phase 'vote'"):
        decide(protocol=Twice())
    with pytest.raises(ValueError, match="Two polls share round 1 and the phase 'vote'"):
        check(Council([print] * 3, answer=bool, protocol=Twice()))
