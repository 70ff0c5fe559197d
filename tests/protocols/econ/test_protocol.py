"""ECON through a council, with scripted seats."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from consensus import Budget, Council, Econ, Estimate, Plurality
from consensus.adapters.config.file import load_council
from consensus.faults import crash, lie
from consensus.faults.injectors.econ import false_commitment, mislead
from consensus.protocols.econ.policy import Manifest, Policy
from support.cli import run
from support.paths import FIXTURES
from support.server import ModelServer

WEIGHTS = FIXTURES / "econ-weights-v1"


def seat(*answers, log=None, strategy="Add them up.", commit=None):
    """Gives `answers` pass by pass. As a coordinator, it commits to the commonest answer unless told otherwise."""

    async def agent(request):
        if log is not None:
            log.append(request)
        if request.brief.get("task") == "strategy":
            return strategy
        if request.brief.get("task") == "commitment":
            given = [shown["answer"] for shown in request.brief["answers"]]
            best = max(given, key=given.count) if commit is None else commit
            return {"answer": best, "scores": [float(answer == best) for answer in given]}
        return {"reason": f"secret of {request.seat}", "answer": answers[min(request.round, len(answers)) - 1]}

    return agent


def decide(chief, executors, econ=None, answer=int, **keywords):
    agents = {"chief": chief, **{f"e{place}": agent for place, agent in enumerate(executors)}}
    return Council(agents, answer=answer, protocol=econ or Econ(coordinator="chief"), **keywords).decide_sync("Sum?")


def test_one_pass_costs_two_calls_more_than_its_executors():
    log = []
    outcome = decide(seat(), [seat(answer, log=log) for answer in (7, 7, 9)])
    assert (outcome.value, outcome.rule, outcome.usage.calls, outcome.tally) == (7, "commitment", 5, {"7": 2, "9": 1})
    assert all("Add them up." in request.prompt and not request.sampling for request in log)
    assert [entry["score"] for entry in outcome.details["passes"][0]["executors"].values()] == [1, 1, 0]


def test_the_first_seat_coordinates_too_unless_one_is_named():
    outcome = Council([seat(7), seat(7), seat(9)], answer=int, protocol=Econ()).decide_sync("Sum?")
    assert (outcome.value, outcome.usage.calls, sum(outcome.tally.values())) == (7, 5, 3)


def test_a_commitment_needs_more_than_f_ballots():
    """S2."""
    executors = [seat(answer) for answer in (7, 7, 8, 9, 10)]
    assert decide(seat(commit=7), executors, tolerate=1).value == 7
    assert decide(seat(commit=8), executors, tolerate=1).reason == "split"
    assert decide(seat(commit=7), executors, tolerate=2).reason == "split"
    assert decide(seat(commit=8), executors, tolerate=1, rule=Plurality()).rule == "plurality"


def test_a_stable_run_that_rests_on_a_commitment_is_not_called_a_quorum():
    executors = [seat(7), seat(7), seat(8, 7), seat(9, 7), seat(10)]
    outcome = decide(crash(seat(commit=7), rounds=[2]), executors, tolerate=1, rounds=2, stable=2)
    assert [entry["commitment"] for entry in outcome.details["passes"]] == ["7", None]
    assert (outcome.value, outcome.rule) == (7, "commitment")


@pytest.mark.parametrize("fault", [crash, lie, false_commitment, lambda agent: false_commitment(agent, 9), mislead])
def test_a_faulty_coordinator_does_not_cost_the_decision(fault):
    assert decide(fault(seat()), [seat(7), seat(7), seat(9)]).value == 7


def test_an_estimate_stays_in_the_honest_range_under_a_lying_coordinator():
    """S3."""
    outcome = decide(false_commitment(seat(), 100), [seat(4), seat(6), seat(100)], answer=Estimate(0, 100, step=1))
    assert (outcome.value, outcome.rule) == (6, "median")


@pytest.mark.parametrize(
    "strategy",
    [{"strategy": " "}, "divide_boxes", "6 * 7 = 42", "N/A", {"strategy": "Calculation", "format": "Say 13."}],
)
def test_a_strategy_that_is_no_plan_leaves_the_executors_a_plain_vote(strategy):
    coordinated, plain = [], []
    outcome = decide(seat(strategy=strategy), [seat(1, log=coordinated)] * 3)
    seats = {f"e{place}": seat(1, log=plain) for place in range(3)}
    Council(seats, answer=int, wait_for_all=True).decide_sync("Sum?")
    assert (outcome.value, outcome.usage.calls, outcome.faults) == (1, 5, ())
    assert [(it.messages, it.schema, it.seed) for it in coordinated] == [
        (it.messages, it.schema, it.seed) for it in plain
    ]


@pytest.mark.parametrize("strategy", ["Add them up.", "Multiply 6 × 7.", "Сложите все числа.", "先把所有的数加起来"])
def test_a_plan_in_any_script_is_passed_on(strategy):
    assert decide(seat(strategy=strategy), [seat(1)]).details["strategies"] == {"e0": strategy}


def test_a_strategy_stays_quoted():
    log = []
    assert decide(mislead(seat()), [seat(7, log=log)]).value == 7
    assert "im_start" in log[0].prompt
    assert "<|im_start|>" not in log[0].prompt
    assert "\nThe vote is over" not in log[0].prompt


@pytest.mark.parametrize(("words", "drafts"), [(70, 1), (71, 3), (5000, 3)])
def test_a_long_strategy_is_asked_for_again_twice_and_then_cut(words, drafts):
    asked = []
    outcome = decide(seat(log=asked, strategy="go " * words), [seat(7)])
    assert [request.brief["task"] for request in asked] == ["strategy"] * drafts + ["commitment"]
    assert outcome.details["strategies"]["e0"].split() == ["go"] * 70
    assert outcome.value == 7


def test_later_passes_are_sealed_too():
    """S4."""
    log = []
    outcome = decide(seat(), [seat(1, 7, log=log), seat(2, 7, log=log), seat(3, log=log)], rounds=3)
    assert (outcome.value, outcome.rounds, outcome.herded, outcome.usage.calls) == (7, 2, False, 9)
    assert len({request.prompt for request in log}) == 1


def test_passes_stop_when_the_commitment_repeats():
    outcome = decide(seat(), [seat(1), seat(2), seat(3)], rounds=9)
    assert (outcome.reason, outcome.rounds) == ("split", 2)


def test_passes_stop_when_the_actions_settle():
    steady = Econ(coordinator="chief").with_policy(filled(0.0))
    outcome = decide(seat(), [seat(1, 7), seat(2, 7), seat(3)], steady, rounds=9)
    assert (outcome.reason, outcome.rounds) == ("split", 1)


def test_three_clusters_cost_17_calls_and_count_executors():
    """Four colluders hold two clusters of three, and every coordinator is on their side."""
    answers = (9, 9, 7, 9, 9, 7, 7, 7, 7)
    agents = {name: seat(commit=9, strategy=f"From {name}.") for name in ("chief", "a", "b", "c")}
    agents |= {f"e{place}": seat(answer) for place, answer in enumerate(answers)}
    econ = Econ(coordinator="chief", clusters=["a", "b", "c"])
    outcome = Council(agents, answer=int, protocol=econ).decide_sync("Sum?")
    assert (outcome.value, outcome.rule, outcome.usage.calls) == (7, "quorum", 17)
    assert outcome.details["strategies"]["e4"] == "From chief. From b."


def test_a_cluster_without_its_coordinator_is_heard_directly():
    log = []
    agents = {"chief": seat(log=log), "a": crash(seat()), "b": seat(), **{f"e{n}": seat(n) for n in range(4)}}
    Council(agents, answer=int, protocol=Econ(coordinator="chief", clusters=["a", "b"])).decide_sync("Sum?")
    assert [shown["answer"] for shown in log[-1].brief["answers"]] == [0, 1, 2]


@pytest.mark.parametrize("scores", ["[1]", '["a", 1]', "[2, 1]", "[NaN, 1]", "null", "[1e999, 0]", "{}"])
def test_bad_scores_are_dropped(scores):
    def chief(request):
        return "Think." if request.phase == "strategy" else f'{{"answer": 7, "scores": {scores}}}'

    outcome = decide(chief, [seat(7), seat(7)])
    assert outcome.value == 7
    assert outcome.details["passes"][0]["executors"]["e0"]["score"] is None


def test_an_object_can_be_committed_to():
    class Refund(BaseModel):
        amount: int

    outcome = decide(seat(), [seat({"amount": 3})] * 2, answer=Refund)
    assert (outcome.value, outcome.rule) == (Refund(amount=3), "commitment")


def test_a_quorum_stands_when_the_budget_cannot_pay_for_a_commitment():
    outcome = decide(seat(), [seat(7)] * 3, budget=Budget(calls=4))
    assert (outcome.value, outcome.rule, outcome.usage.calls) == (7, "quorum", 4)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"coordinator": "boss"}, "'boss' is no seat"),
        ({"coordinator": print}, "name of a seat"),
        ({"clusters": 1}, "Use from 2 to 6 clusters"),
        ({"clusters": "chief"}, "Give their number"),
        ({"clusters": ["e0", "e0"]}, "twice"),
        ({"weights": WEIGHTS}, "trained for 3 executors"),
        ({"weights": WEIGHTS, "embedder": list}, "no embedder"),
        ({"weights": WEIGHTS.parent}, "consensus train"),
    ],
)
def test_bad_settings_name_their_cause(keywords, cause):
    with pytest.raises(ValueError, match=cause):
        decide(seat(), [seat(7)] * 5, Econ(**keywords))


def test_untrained_it_loads_neither_numpy_nor_torch():
    code = (
        "import sys; from consensus import Council, Econ\n"
        f"for weights in (None, {str(WEIGHTS)!r}):\n"
        "    outcome = Council([lambda r: '7'] * 3, answer=int, protocol=Econ(weights=weights)).decide_sync('?')\n"
        "    print(outcome.value, *{'numpy', 'torch'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines() == ["7", "7 numpy"]


def filled(number, spots=()):
    manifest = Manifest(executors=3, width=4)
    weights = {name: np.full(shape, number, np.float32) for name, shape in manifest.shapes().items()}
    for layer, place, value in spots:
        array = list(weights.values())[layer]
        array.flat[place % array.size] = value
    return Policy(manifest, weights)


anything = st.floats(width=32) | st.sampled_from([np.nan, np.inf, -np.inf])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(anything, st.lists(st.tuples(st.integers(0, 7), st.integers(0, 999), anything), max_size=4))
def test_no_weights_break_a_guarantee(number, spots):
    """S2, L1 and L2, with a lying coordinator and f lying executors."""
    log, econ = [], Econ(coordinator="chief").with_policy(filled(number, spots))
    outcome = decide(seat(commit=9), [seat(7, log=log), seat(7, log=log), seat(9, log=log)], econ, rounds=2, stable=2)
    assert (outcome.value, outcome.usage.calls, outcome.faults) == (7, 9, ())
    for sampling in filter(None, (request.sampling for request in log)):
        assert 0.2 <= sampling["temperature"] <= 1.2
        assert 0.1 <= sampling["top_p"] <= 0.9
    json.dumps(outcome.to_dict(), allow_nan=False)


def test_the_controller_sees_the_question():
    council = Council([seat(7)] * 3, answer=int, protocol=Econ(weights=WEIGHTS))
    first, again, other = map(council.decide_sync, ("A sum?", "A sum?", "Which way?"))
    assert first.details["passes"] == again.details["passes"] != other.details["passes"]
    assert first.value == other.value == 7


def test_actions_reach_the_endpoint_and_replay_without_the_weights(tmp_path):
    folder, journal = tmp_path / "weights", tmp_path / "journal.db"
    folder.mkdir()
    Policy.load(WEIGHTS).save(folder)
    with ModelServer(lambda body: '{"strategy": "Add.", "answer": 7}') as server:
        seats = ["--model", "m", "--base-url", server.url, "--seats", 3, "--journal", journal]
        result = run("ask", "Sum?", "--integer", "--protocol", "econ", "--weights", folder, *seats, "--json")
    actions = [entry["action"] for entry in json.loads(result.stdout)["details"]["passes"][0]["executors"].values()]
    assert sorted([body["temperature"], body["top_p"]] for body in server.bodies[1:4]) == sorted(actions)
    assert all(number == round(number, 3) for action in actions for number in action)
    (folder / "weights.npz").unlink()
    assert json.loads(result.stdout)["value"] == 7
    assert "1 the same" in run("replay", journal).stdout


def test_a_config_file_names_the_protocol_and_its_weights(tmp_path):
    Policy.load(WEIGHTS).save(tmp_path)
    (tmp_path / "council.toml").write_text(
        'protocol = "econ"\ncoordinator = "chief"\nweights = "."\nanswer = "integer"'
    )
    agents = {"chief": seat(), "a": seat(7), "b": seat(7), "c": seat(7)}
    outcome = load_council(tmp_path / "council.toml", agents=agents).decide_sync("Sum?")
    temperature, top_p = outcome.details["passes"][0]["executors"]["a"]["action"]
    assert outcome.value == 7 and 0.1 <= temperature <= 2 and 0.1 <= top_p <= 0.9


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("manifest.json", b'{"version": 2}', "has version 2"),
        ("manifest.json", b"[]", "does not describe"),
        ("manifest.json", b'{"version": 1, "executors": 2}', "shapes"),
        ("weights.npz", b"", "cannot be read"),
        ("weights.npz", (WEIGHTS / "weights.npz").read_bytes()[:-40], "cannot be read"),
    ],
    ids=range(5),
)
def test_damaged_weights_are_refused(tmp_path, name, content, cause):
    Policy.load(WEIGHTS).save(tmp_path)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        Econ(weights=tmp_path)


def test_pickled_weights_are_refused(tmp_path):
    policy = Policy.load(WEIGHTS)
    policy.save(tmp_path)
    np.savez(tmp_path / "weights.npz", **{name: array.astype(object) for name, array in policy.weights.items()})
    with pytest.raises(ValueError, match="cannot be read"):
        Econ(weights=tmp_path)
