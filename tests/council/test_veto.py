"""The veto, through a real council."""

import pytest

from consensus import (
    AgentError,
    Budget,
    Calibrated,
    Choice,
    Council,
    Estimate,
    Fields,
    JournalError,
    Lottery,
    Median,
    Plurality,
    Ranking,
    Reply,
    Text,
    Veto,
)
from consensus.faults import check
from consensus.machine import Vote
from consensus.protocols import Protocol
from support.cli import run
from support.seats import council, hangs, says

ON_REFUND = Veto(["cy"], on="refund")
DOWN = AgentError("error", "down")


def ended(outcome):
    return outcome.value if outcome.decided else outcome.reason


@pytest.mark.parametrize("settings", [{}, {"staged": True}, {"patience": 0}, {"staged": True, "patience": 0}])
def test_a_slow_refusal_stops_a_quorum_and_is_named(settings):
    safety = says(Reply("deny", "It is fraud."), after=0.05)
    outcome = council("refund", "refund", safety, veto=ON_REFUND, **settings).decide_sync("Refund?")
    assert (outcome.reason, outcome.refused) == ("vetoed", "refund")
    assert (
        outcome.refused_by
        == outcome.to_dict()["refused_by"]
        == [{"seat": "cy", "reason": "It is fraud.", "veto": True}]
    )
    assert "Refused by cy (It is fraud.)" in outcome.explain()


def test_a_refusal_stands_in_later_rounds():
    safety = says("deny", "refund")
    outcome = council("refund", says("escalate", "refund"), safety, veto=ON_REFUND, rounds=2).decide_sync("Refund?")
    assert (outcome.reason, outcome.tally, len(safety.requests)) == ("vetoed", {"refund": 2, "deny": 1}, 1)


def test_a_standing_refusal_can_still_win():
    outcome = council("refund", says("escalate", "deny"), "deny", veto=ON_REFUND, rounds=2).decide_sync("Refund?")
    assert (outcome.value, outcome.support, outcome.usage.calls) == ("deny", 2, 5)


def test_consent_can_be_withdrawn():
    seats = ("escalate", says("deny", "refund"), says("refund", "deny"), says("deny", "refund"), "refund")
    assert council(*seats, veto=ON_REFUND, rounds=2).decide_sync("Refund?").reason == "vetoed"


def test_an_answer_that_needs_no_consent_does_not_wait_for_the_veto_seat():
    assert council("deny", "deny", hangs, veto=ON_REFUND, timeout=1e6).decide_sync("Refund?").value == "deny"


@pytest.mark.parametrize(("labels", "result"), [("deny deny refund", "vetoed"), ("deny refund deny", "deny")])
def test_without_on_every_answer_needs_consent(labels, result):
    assert ended(council(*labels.split(), veto=Veto("cy")).decide_sync("Refund?")) == result


@pytest.mark.parametrize(
    ("dee", "eve", "silent", "result"),
    [
        ("refund", DOWN, 0, "too_few_ballots"),
        ("refund", DOWN, 1, "refund"),
        ("deny", DOWN, 1, "vetoed"),
        (DOWN, DOWN, 1, "too_few_ballots"),
    ],
)
def test_silence_is_not_consent(dee, eve, silent, result):
    seats = ("refund", "refund", "refund", says(dee), says(eve))
    assert ended(council(*seats, veto=Veto(["dee", "eve"], silent=silent)).decide_sync("Refund?")) == result


def test_a_seat_that_the_deadline_cut_off_is_not_silent():
    slow = council("refund", "refund", hangs, veto=Veto(["bob", "cy"], silent=1), deadline=0.2)
    assert slow.decide_sync("Refund?").reason == "deadline"


def test_a_tight_budget_goes_to_the_veto_seat_first():
    outcome = council("refund", "refund", "refund", veto=ON_REFUND, budget=Budget(calls=2)).decide_sync("Hm?")
    assert (outcome.value, {ballot.seat for ballot in outcome.ballots}) == ("refund", {"ann", "cy"})


def test_a_veto_seat_approves_nothing_alone():
    assert council("deny", "escalate", "refund", veto=ON_REFUND).decide_sync("Refund?").reason == "split"


@pytest.mark.parametrize(
    ("rule", "endings"), [(Plurality(), {"vetoed"}), (Lottery(seed=1), {"vetoed", "deny", "escalate"})]
)
def test_no_rule_gets_round_it(rule, endings):
    seats = council("refund", "refund", "deny", "escalate", says(DOWN), veto=ON_REFUND, rule=rule, tolerate=1, rounds=1)
    results = {ended(seats.decide_sync(f"Question {number}")) for number in range(10)}
    assert results == endings


def test_a_protocol_that_knows_nothing_of_the_veto_cannot_get_round_it():
    class Elsewhere(Protocol):
        def script(self, settings, seed):
            return Vote(settings, seed, phase="poll").script()

    outcome = council("refund", "refund", "deny", veto=ON_REFUND, protocol=Elsewhere()).decide_sync("Hm?")
    assert outcome.reason == "too_few_ballots"  # No veto seat consented in the phase that counts.


@pytest.mark.parametrize(("answer", "on", "said", "other"), [(bool, False, "no", "yes"), (int, [0, "1"], "0", "2")])
def test_on_takes_any_answer_of_the_type(answer, on, said, other):
    assert council(said, said, other, answer=answer, veto=Veto(["cy"], on=on)).decide_sync("Hm?").reason == "vetoed"


def test_on_is_read_with_each_questions_options():
    open_ended = council("Allow", "Allow", "Block", answer=Choice(), veto=Veto(["cy"], on="allow"))
    assert open_ended.decide_sync("Run it?", options=["Allow", "Block"]).reason == "vetoed"
    with pytest.raises(ValueError, match="The veto is on 'allow'"):
        open_ended.decide_sync("Run it?", options=["yes", "no"])


def writer(draft, *approves):
    """It approves the drafts in `approves`, which gives a set for each round."""

    def seat(request):
        liked = approves[min(request.round, len(approves)) - 1]
        return [text in liked for text in request.brief["drafts"]] if request.phase == "review" else draft

    return seat


@pytest.mark.parametrize(
    ("ann", "bob", "cy", "result"),
    [
        (["a"], ["a"], ["c"], "vetoed"),
        (["a"], ["ab"], ["a"], "a"),  # Its refusal of b does not end the decision, since b would not have won.
        (["a", "a"], ["b", "a"], ["c", "a"], "vetoed"),  # Its refusal of a binds that draft in the second round.
    ],
)
def test_a_refusal_binds_one_draft(ann, bob, cy, result):
    seats = (writer("a", *ann), writer("b", *bob), writer("c", *cy))
    assert ended(council(*seats, answer=Text(), veto=Veto(["cy"])).decide_sync("Write.")) == result


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"answer": Estimate(0, 9)}, "An estimate .* none can veto"),
        ({"answer": int, "rule": Median()}, "An estimate .* none can veto"),
        ({"answer": Ranking(["a", "b"])}, "Ranking"),
        ({"answer": Fields({"type": "object", "properties": {"a": {"type": "string"}}})}, "Fields"),
        ({"answer": Text(), "veto": ON_REFUND}, "Leave out on"),
        ({"veto": Veto(["zed"])}, "'zed', which is no seat"),
        ({"veto": Veto(["cy"], on="refnud")}, "'refnud'"),
        ({"veto": ["cy"]}, "is not a Veto"),
    ],
)
def test_a_veto_that_cannot_work_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        council("a", "b", "c", **{"veto": Veto(["cy"])} | settings)


@pytest.mark.parametrize(
    "given", [{"seats": []}, {"seats": [print]}, {"seats": ["a", "a"], "silent": 1}, {"seats": "a", "on": []}]
)
def test_a_veto_that_guards_nothing_is_refused(given):
    with pytest.raises(ValueError, match="veto"):
        Veto(**given)


def test_it_replays_and_cannot_be_added_to_or_dropped_from_a_stored_decision(tmp_path):
    def decide(id, veto):
        return council("refund", "refund", "deny", veto=veto, journal=tmp_path / "j.db").decide_sync("Hm?", id=id)

    assert decide("with", ON_REFUND) == decide("with", ON_REFUND)
    assert decide("without", None).value == "refund"
    for id, veto in (("with", None), ("without", ON_REFUND)):
        with pytest.raises(JournalError, match="another veto"):
            decide(id, veto)
    assert "2 the same, 0 different." in run("replay", tmp_path / "j.db").stdout


def test_calibration_hears_each_seat_alone_and_needs_no_consent():
    examples = [(f"Question {number}", "refund") for number in range(30)]
    profile = council("refund", "refund", "deny", veto=ON_REFUND).calibrate_sync(examples)
    calibrated = council("refund", "refund", "deny", veto=ON_REFUND, rule=Calibrated(profile), tolerate=0, staged=True)
    assert calibrated.decide_sync("Refund?").reason == "vetoed"


@pytest.mark.parametrize("settings", [{"answer": Choice(["a", "b"])}, {"answer": Text()}])
def test_a_tester_can_check_it(settings):
    guarded = Council(dict.fromkeys("xyz", print), veto=Veto(["z"]), **settings)
    assert check(guarded, runs=60, guarantees=["G2", "S2", "S5", "L1"]).untested == {}


def test_an_answer_so_long_that_its_key_is_hashed_still_needs_consent():
    long = {"text": "a" * 100_001}
    seats = {"a": lambda request: long, "b": lambda request: long, "safety": lambda request: {"text": "no"}}
    assert Council(seats, answer=dict[str, str], veto=Veto(["safety"], on=[long])).decide_sync("?").reason == "vetoed"
