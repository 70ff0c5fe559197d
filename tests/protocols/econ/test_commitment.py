"""Why a commitment is refused, and the variant in which it decides."""

import json
from decimal import Decimal

import pytest

from consensus import Adaptive, Budget, Council, Econ, Estimate, Veto
from consensus.faults import Violation, check
from support.cli import run
from support.server import ModelServer

AS_PUBLISHED = Econ(coordinator="lead", commitment_decides=True)


def seats(commitments, *ballots):
    """A list gives one answer for each pass."""

    def in_pass(given, request):
        return given[request.round - 1] if isinstance(given, list) else given

    def lead(request):
        return (
            {"strategy": "Add."} if request.brief["task"] == "strategy" else {"answer": in_pass(commitments, request)}
        )

    return {"lead": lead, **{f"e{n}": lambda request, b=b: in_pass(b, request) for n, b in enumerate(ballots)}}


def decide(roster, protocol=None, answer=int, **settings):
    return Council(roster, answer=answer, protocol=protocol or Econ(coordinator="lead"), **settings).decide_sync("?")


def test_a_commitment_with_too_few_ballots_is_refused_and_the_outcome_says_so():
    outcome = decide(seats(7, 7, 8, 9))
    assert outcome.details["refused_commitments"] == [
        {"pass": 1, "key": "7", "backers": 1, "cause": "unbacked", "needs": 2}
    ]
    assert "The commitment 7 was refused: 1 ballot matched it, and it needs 2" in outcome.explain()


@pytest.mark.parametrize(
    ("roster", "settings", "said", "ending"),
    [
        (seats(7, 8, 8, 8), {}, "7 was refused: 0 ballots matched it", 8),
        (
            seats([7, 8], [7, 8], [7, 8], 9),
            {"rounds": 2, "stable": 2},
            "8 was refused in pass 2: it did not lead for 2",
            "unstable",
        ),
        (
            seats(7, 7, 8, 8),
            {"rule": Adaptive(), "tolerate": 0},
            "7 was refused: the council's rule counts only",
            8,
        ),
        (
            seats([1, 50], [1, 50], [2, 50], [3, 50]),
            {"answer": Estimate(0, 50, step=1), "rounds": 2},
            "50 was refused in pass 2: it lies outside the safe interval",
            2,
        ),
    ],
)
def test_each_cause_of_a_refusal_is_named(roster, settings, said, ending):
    outcome = decide(roster, **settings)
    assert said in outcome.explain()
    assert (outcome.value if outcome.decided else outcome.reason) == ending


@pytest.mark.parametrize("protocol", [None, AS_PUBLISHED])
def test_a_confirmed_commitment_needs_no_comment(protocol):
    outcome = decide(seats(7, 7, 7, 9), protocol)
    assert (outcome.value, outcome.rule, outcome.support) == (7, "commitment", 2)
    assert "refused" not in outcome.explain() + json.dumps(outcome.details)


@pytest.mark.parametrize(("ballots", "support"), [((7, 8, 9), 1), ((8, 8, 8), 0)])
def test_as_published_the_coordinator_chooses_and_the_outcome_says_so(ballots, support):
    outcome = decide(seats(7, *ballots), AS_PUBLISHED)
    assert (outcome.value, outcome.rule, outcome.author) == (7, "coordinator", "lead")
    assert (outcome.support, outcome.withstands) == (support, 0)
    assert "on the coordinator's word alone" in outcome.explain()


def test_as_published_a_later_estimate_claims_no_range():
    roster = seats([50, 50], 50, [2, 50], [3, 50])
    outcome = decide(roster, AS_PUBLISHED, answer=Estimate(0, 50, step=1), rounds=2, stable=2)
    assert (outcome.value, outcome.rule, outcome.withstands) == (50, "coordinator", 0)


def test_as_published_a_backed_estimate_outside_the_safe_interval_is_the_coordinators_word():
    roster = seats(["no idea", 50], [1, 50], [2, 50], [3, 50])
    outcome = decide(roster, AS_PUBLISHED, answer=Estimate(0, 50, step=1), rounds=2)
    assert (outcome.value, outcome.rule, outcome.support) == (50, "coordinator", 3)


def test_as_published_the_value_keeps_every_digit_and_any_text():
    exact = Decimal("0.12345678901234567890123")
    assert decide(seats(str(exact), 1, 2, 3), AS_PUBLISHED, answer=Decimal).value == exact
    odd = {"a": 1, "scores": 2}
    assert decide(seats(odd, *({"a": n} for n in range(3))), AS_PUBLISHED, answer=dict[str, int]).value == odd


def test_as_published_a_failed_coordinator_or_a_veto_still_leaves_it_to_the_ballots():
    assert decide(seats("no idea", 8, 8, 9), AS_PUBLISHED).rule == "quorum"
    assert decide(seats(7, 8, 8, 8), AS_PUBLISHED, veto=Veto(["e0"])).reason == "vetoed"


@pytest.mark.parametrize("answer", [bool, Estimate(0, 50, step=1)])
def test_as_published_it_keeps_every_guarantee_but_those_that_it_names(answer):
    report = check(Council(seats(7, 7, 7, 7), answer=answer, protocol=AS_PUBLISHED, rounds=2), runs=60)
    assert {"S2", "S3", "L2"} <= report.untested.keys()
    assert all(report.tested[kept] for kept in ("S1", "S4", "S5", "S6", "L1"))
    assert report.seen["rule coordinator"] > 20


@pytest.mark.parametrize(("lost", "answer"), [("S2", bool), ("L2", bool), ("S3", Estimate(0, 50, step=1))])
def test_as_published_each_of_those_is_really_lost(monkeypatch, lost, answer):
    monkeypatch.setattr(Econ, "gives_up", ())
    with pytest.raises(Violation, match=f"{lost} is broken"):
        check(Council(seats(7, 7, 7, 7), answer=answer, protocol=AS_PUBLISHED), runs=300, guarantees=[lost])


def test_the_flag_is_stored_and_replays(tmp_path):
    def respond(body):
        return json.dumps({"strategy": "Add.", "answer": 7 if "Others answered" in json.dumps(body) else 8})

    with ModelServer(respond) as server:
        ask = ["ask", "?", "--integer", "--protocol", "econ", "--model", "m", "--seats", 3, "--base-url", server.url]
        ask += ["--journal", tmp_path / "j.db", "--id", "a", "--json"]
        assert json.loads(run(*ask, "--commitment-decides").stdout)["value"] == 7
        assert "commitment_decides" in run(*ask).stderr
    assert "1 the same" in run("replay", tmp_path / "j.db").stdout
    assert "coordinator's word" in run("show", tmp_path / "j.db", "a").stdout


def test_as_published_overruling_the_councils_rule_is_the_coordinators_word():
    outcome = decide(seats(7, 7, 7, 8, 8, 8), AS_PUBLISHED, rule=Adaptive(), tolerate=1)
    assert (outcome.value, outcome.rule, outcome.withstands) == (7, "coordinator", 0)


def test_as_published_a_unanimous_estimate_is_confirmed():
    outcome = decide(seats(7, 7, 7, 7), AS_PUBLISHED, answer=Estimate(0, 50, step=1), rounds=2, stable=2)
    assert (outcome.value, outcome.rule) == (7, "commitment")


def test_a_commitment_that_was_leading_when_the_budget_ran_out_was_not_refused():
    outcome = decide(seats(7, 7, 7, 7), rounds=2, stable=2, budget=Budget(calls=5))
    assert (outcome.reason, "refused" in outcome.explain()) == ("budget", False)


def test_the_coordinator_sees_where_long_answers_differ():
    shown, roster = [], seats(None, *({"body": "a" * 1200, "total": str(n)} for n in range(3)))
    roster["lead"] = lambda request: shown.extend(one["answer"] for one in request.brief.get("answers", ())) or "Add."
    decide(roster, answer=dict[str, str], retries=0)
    assert len(set(shown)) == 3
