"""Calibration through the public council, on scripted seats with known error rates."""

import json
import random
import subprocess
import sys
from dataclasses import dataclass
from typing import Literal

import pytest
from scipy.stats import binom

from consensus import Adaptive, AgentError, Budget, Calibrated, Choice, Council, Estimate
from consensus.learning.calibration.examples import Examples
from consensus.learning.calibration.fit import fit
from consensus.rules.calibrated import Profile
from consensus.rules.calibrated.bound import Trial, certified, chance_of_so_few
from support.cli import run
from support.journals import sealed_round
from support.paths import FIXTURES

LABELS = ["refund", "deny", "escalate"]
SAMPLE = FIXTURES / "profile-v1.json"


def seat(accuracy, name, calls=None):
    async def agent(request):
        if calls is not None:
            calls.append(name)
        draw, gold = random.Random(f"{name} {request.question}"), LABELS[int(request.question) % 3]
        return gold if draw.random() < accuracy else draw.choice([label for label in LABELS if label != gold])

    return agent


def seats(calls=None):
    return {name: seat(accuracy, name, calls) for name, accuracy in {"weak": 0.5, "strong": 0.9, "fair": 0.75}.items()}


def examples(count):
    return [(str(number), LABELS[number % 3]) for number in range(count)]


def council(agents=None, **settings):
    return Council(agents or seats(), **{"answer": Choice(LABELS), **settings})


@pytest.fixture(scope="module")
def profile():
    return council().calibrate_sync(examples(400))


def test_weights_follow_accuracy(profile):
    assert profile.weights["strong"] > profile.weights["fair"] > profile.weights["weak"] >= 0
    assert profile.seats["strong"].right / profile.examples == pytest.approx(0.9, abs=0.05)


def test_a_copy_shares_a_weight_and_a_liar_gets_none(profile):
    weights = council({**seats(), "copy": seat(0.9, "strong")}).calibrate_sync(examples(400)).weights
    assert weights["copy"] == weights["strong"] == pytest.approx(profile.weights["strong"] / 2, rel=0.15)
    assert council({**seats(), "liar": seat(0, "liar")}).calibrate_sync(examples(50)).weights["liar"] == 0


@pytest.mark.anyio
async def test_the_order_of_examples_and_their_copies_change_nothing():
    profile = await council().calibrate(examples(20))
    assert profile == await council().calibrate(iter(examples(20)[::-1] * 2))
    assert (profile.examples, max(profile.weights, key=profile.weights.get)) == (20, "strong")


def test_open_answers_and_each_questions_own_options():
    agents = {"adds": lambda request: int(request.question) + 1, "guesses": lambda request: "about 3"}
    weights = Council(agents, answer=int).calibrate_sync([(str(n), n + 1) for n in range(20)]).weights
    assert weights["adds"] > weights["guesses"] == 0
    rows = [({"question": q, "options": LABELS}, gold) for q, gold in examples(6)]
    rows += [(q, gold.upper(), {"options": iter(LABELS)}) for q, gold in examples(12)[6:]]
    assert council(answer=Choice()).calibrate_sync(rows).seats == council().calibrate_sync(examples(12)).seats


def test_objects_are_right_when_they_agree_on_what_matters():
    @dataclass
    class Action:
        kind: str
        note: str

    agents = [lambda request: Action("refund", request.question)]
    found = Council(agents, answer=Action, agree_on=["kind"]).calibrate_sync(
        [("0", '{"kind": "refund", "note": ""}'), *((str(n), Action("refund", "")) for n in range(1, 6))]
    )
    assert found.seats["seat"].right == 6
    with pytest.raises(ValueError, match="another answer type"):
        Council(agents, answer=Action, rule=Calibrated(found), tolerate=0)


def test_staging_saves_calls_and_changes_no_value(profile):
    staged, whole = (council(rule=Calibrated(profile), tolerate=0, **{s: True}) for s in ("staged", "wait_for_all"))
    pairs = [(staged.decide_sync(str(n)), whole.decide_sync(str(n))) for n in range(1000, 1040)]
    assert all(one.value == other.value and one.rule == "calibrated" for one, other in pairs)
    assert sum(one.usage.calls for one, _ in pairs) < sum(other.usage.calls for _, other in pairs)


def test_max_error_hands_doubtful_questions_over(profile):
    careful = council(rule=Calibrated(profile, max_error=0.08), tolerate=1, staged=True)
    outcomes = {n: careful.decide_sync(str(n)) for n in range(1000, 1300)}
    wrong = [outcome.value != LABELS[n % 3] for n, outcome in outcomes.items() if outcome.decided]
    assert len(wrong) > 150 and sum(wrong) / len(wrong) <= 0.08
    assert {outcome.reason for outcome in outcomes.values() if not outcome.decided} == {"low_confidence"}


def test_too_few_examples_say_how_many_would_do():
    def perfect(count):
        seen = [sealed_round("a", {"only": "a"}, digest=str(n)) for n in range(count)]
        return fit(Examples(["only"], "choice", seen))

    with pytest.raises(ValueError, match=r"from 30 examples\. Calibrate on about 9\d examples, or use max_error=0\.14"):
        Calibrated(perfect(30), max_error=0.05)
    assert Calibrated(perfect(90), max_error=0.05).leads is not None


def test_more_examples_are_not_offered_as_the_cure_for_weak_seats():
    seen = [sealed_round("a", {"only": "ab"[n % 7 % 2]}, digest=str(n)) for n in range(300)]
    with pytest.raises(ValueError, match="errs too often"):
        Calibrated(fit(Examples(["only"], "choice", seen)), max_error=0.1)


@pytest.mark.parametrize("max_error", [0, 5, -0.1, float("nan"), "0.05", True])
def test_max_error_is_a_share(profile, max_error):
    with pytest.raises(ValueError, match=r"such as 0\.05 for 5%"):
        Calibrated(profile, max_error=max_error)


@pytest.mark.parametrize(("wrong", "decided", "error"), [(0, 59, 0.05), (3, 200, 0.05), (1400, 10_000, 0.15)])
def test_the_binomial_tail_is_exact(wrong, decided, error):
    assert chance_of_so_few(wrong, decided, error) == pytest.approx(binom.cdf(wrong, decided, error))


def test_the_bound_is_corrected_for_the_leads_tried():
    just_enough, hopeless = Trial(1, 59, 0), Trial(2, 10, 5)
    assert certified([just_enough], 0.05) == just_enough
    assert certified([hopeless, just_enough], 0.05) is None
    assert certified([Trial(2, 100, 0), Trial(1, 125, 2)], 0.05).lead == 1  # It passes only with the first one's share.


def test_the_examples_that_certify_play_no_part_in_the_fit():
    def certificate(later_key):
        seen = [sealed_round("a", {"only": "a" if n < 30 else later_key}, digest=f"{n:03}") for n in range(90)]
        return fit(Examples(["only"], "choice", seen)).certificate

    good, bad = certificate("a"), certificate("b")
    assert good.weights == bad.weights
    assert [trial[1:] for trial in good.trials[0] + bad.trials[0]] == [(60, 0), (60, 60)]


def test_a_profile_is_tied_to_roster_and_answer_type_but_not_to_labels_or_order(profile):
    rule = Calibrated(profile)
    for answer in (Choice(), Literal["x", "y"]):
        assert council(dict(reversed(seats().items())), answer=answer, rule=rule, tolerate=0).tolerate == 0
    for roster, named in (({**seats(), "new": print}, "no weight for .'new'"), ({"weak": print}, "expects .'strong'")):
        with pytest.raises(ValueError, match=f"another roster.*{named}"):
            council(roster, rule=rule, tolerate=0)
    for answer in (bool, int, str):
        with pytest.raises(ValueError, match="another answer type: choice"):
            council(answer=answer, rule=rule, tolerate=0)
    with pytest.raises(ValueError, match="this council's is scores: number"):
        council(answer=Estimate(0, 9), rule=rule, tolerate=0)
    assert not any(label in profile.model_dump_json() for label in LABELS)


def test_a_saved_profile_loads_equal_and_decides_without_numpy(profile, tmp_path):
    profile.save(tmp_path / "profile.json")
    assert Profile.load(tmp_path / "profile.json") == profile
    script = (
        "import sys; sys.modules.update(numpy=None, scipy=None)\n"
        "from consensus import Calibrated, Choice, Council\n"
        "agents = dict.fromkeys(['weak', 'strong', 'fair'], lambda request: 'a')\n"
        "rule = Calibrated(sys.argv[1], max_error=0.1)\n"
        "print(Council(agents, answer=Choice(['a', 'b']), rule=rule, tolerate=1).decide_sync('?').value)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, SAMPLE], text=True) == "a\n"


def test_a_profile_survives_a_tool_that_sorts_its_keys(tmp_path):
    (tmp_path / "sorted.json").write_text(json.dumps(json.loads(SAMPLE.read_text()), sort_keys=True))
    loaded = Profile.load(tmp_path / "sorted.json")
    assert loaded == Profile.load(SAMPLE)
    assert (loaded.seats["weak"].same_mistakes["fair"], loaded.seats["fair"].same_mistakes["strong"]) == (25, 6)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data.update(version=4), "version 4, and this release reads 3"),
        (lambda data: data["seats"]["weak"].update(weight=-1), "seats.weak.weight"),
        (lambda data: data["seats"].pop("weak"), "different seats"),
        (lambda data: data["certificate"]["trials"].pop(), "tolerate"),
        (lambda data: data["certificate"]["trials"][0].append([1, 2, 3]), "contradict"),
        (lambda data: data.clear(), "not a profile"),
    ],
)
def test_a_damaged_profile_is_refused(tmp_path, damage, message):
    data = json.loads(SAMPLE.read_text())
    damage(data)
    (tmp_path / "profile.json").write_text(json.dumps(data))
    with pytest.raises(ValueError, match=message):
        Calibrated(tmp_path / "profile.json")


def test_both_rules_replay_from_the_journal_and_resume_for_free(profile, tmp_path):
    journal, calls = tmp_path / "journal.db", []
    for name, rule in enumerate([Calibrated(profile), Calibrated(profile, max_error=0.08), Adaptive(0.8)]):
        judged = council(seats(calls), rule=rule, tolerate=0, staged=True, journal=journal)
        first = [judged.decide_sync(str(n), id=f"{name}-{n}").to_dict() for n in range(8)]
        assert len([outcome for outcome in first if outcome["decided"]]) >= 3
        calls.clear()
        assert [judged.decide_sync(str(n), id=f"{name}-{n}").to_dict() for n in range(8)] == first and not calls
    replayed = run("replay", journal)
    assert replayed.exit_code == 0 and "24" in replayed.output and "own code" not in replayed.output


def test_a_spent_budget_is_resumed_without_paying_twice(tmp_path):
    calls = []
    journalled = council(seats(calls), journal=tmp_path / "journal.db")
    with pytest.raises(ValueError, match="budget ran out after 10 of 20 examples"):
        journalled.calibrate_sync(examples(20), budget=Budget(calls=31))
    assert journalled.calibrate_sync(examples(20)) == council().calibrate_sync(examples(20))
    assert len(calls) == 60


def test_an_outage_is_data_until_it_is_asked_again(tmp_path):
    down = {"1", "2"}

    async def flaky(request):
        if request.question in down:
            raise AgentError("connection")
        return "" if request.question == "3" else "deny"

    journalled = council({**seats(), "flaky": flaky}, journal=tmp_path / "journal.db")
    first = journalled.calibrate_sync(examples(9))
    down.clear()
    assert (first.seats["flaky"].failed, first.seats["flaky"].unreadable) == (2, 1)
    assert journalled.calibrate_sync(examples(9)) == first
    assert journalled.calibrate_sync(examples(9), retry_failed=True).seats["flaky"].failed == 0


def test_a_dead_council_stops_early_and_is_asked_again_once_mended(tmp_path):
    calls, mended = [], []

    async def agent(request):
        calls.append(request)
        if not mended:
            raise AgentError("auth", "wrong key", permanent=True)
        return "deny"

    journalled = council({"only": agent}, journal=tmp_path / "journal.db")
    with pytest.raises(ValueError, match="wrong key"):
        journalled.calibrate_sync(examples(90))
    assert len(calls) < 45
    mended.append(True)
    assert journalled.calibrate_sync(examples(90)).seats["only"].right == 30


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*examples(9), ("9", "approve")], "Example 10: the label 'approve' is not one of"),
        ([*examples(9), ("9", None)], "Example 10: the label None"),
        (["ab"] * 9, r"Example 1: An example is \(question, gold\)"),
        (examples(4) * 9, "at least 5 different examples"),
        ([], "got 0"),
    ],
)
def test_bad_examples_are_refused_before_any_call(rows, message):
    calls = []
    with pytest.raises(ValueError, match=message):
        council(seats(calls)).calibrate_sync(rows)
    assert not calls


def test_the_summary_says_plainly_whether_the_council_helps():
    def summary(accuracies):
        agents = {f"seat{place}": seat(accuracy, place) for place, accuracy in enumerate(accuracies)}
        return council(agents).calibrate_sync(examples(150)).summary()

    assert summary([0.7] * 5).startswith("The council beats its best member")
    assert summary([0.95, 0.4, 0.4]).startswith("The council does not beat its best member")
