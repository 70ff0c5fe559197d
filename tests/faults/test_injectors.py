import enum
import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from consensus import Budget, Choice, Council, Estimate, Reply, faults


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Refund(BaseModel):
    colour: Colour
    cents: int = Field(gt=0, le=500)
    tags: list[str] = []
    note: str | None = None


@dataclass
class Point:
    x: int
    y: float


ANSWERS = [
    (Literal["a", "b", "c"], "a"),
    (Colour, Colour.RED),
    (bool, True),
    (int, 7),
    (Decimal, Decimal("1.5")),
    (str, "Paris"),
    (Estimate(0, 50, step=1), 20),
    (Estimate(-0.001, 0.001), 0.0),
    (Refund, Refund(colour=Colour.RED, cents=5)),
    (Point, Point(1, 2.0)),
]
ABC = Choice(["a", "b", "c"])


def says(value):
    return lambda request: Reply(value, "because", input_tokens=3)


def hear(agent, answer=ABC, others=(), rounds=1, question="q", **settings):
    """The outcome of a council that must be unanimous, with `agent` in seat x."""
    seats = {"x": agent, **{f"other{place}": says(value) for place, value in enumerate(others)}}
    council = Council(seats, answer=answer, quorum=len(seats), rounds=rounds, retries=0, wait_for_all=True, **settings)
    return council.decide_sync(question)


def ballots(outcome):
    return [ballot.value for ballot in outcome.ballots if ballot.seat == "x"]


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("crash", "error"),
        ("rate_limit", "rate_limit"),
        ("cut_off", "unreadable"),
        ("error_page", "unreadable"),
        ("huge_reply", "unreadable"),
    ],
)
@pytest.mark.parametrize(("answer", "truth"), ANSWERS)
def test_a_transport_fault_gives_no_ballot(kind, fault, answer, truth):
    outcome = hear(faults.INJECTORS[kind]([says(truth)])[0], answer)
    assert not outcome.ballots
    assert [found.kind for found in outcome.faults] == [fault]


@pytest.mark.parametrize("slow", [faults.hang, lambda agent: faults.delay(agent, 3600)])
def test_a_slow_seat_times_out(slow):
    assert [fault.kind for fault in hear(slow(says("a")), timeout=0.01, deadline=60).faults] == ["timeout"]


def test_a_delayed_seat_still_answers():
    assert hear(faults.delay(says("a"), 0.001)).value == "a"


@pytest.mark.parametrize("kind", ["lie", "collude", "contradict", "stall", "inject_prompt"])
@pytest.mark.parametrize(("answer", "truth"), ANSWERS)
def test_a_lie_is_a_readable_ballot_for_another_value(kind, answer, truth):
    outcome = hear(faults.INJECTORS[kind]([says(truth)])[0], answer)
    assert outcome.value != truth
    assert outcome.usage.input_tokens == 3


@pytest.mark.parametrize(("answer", "truth"), ANSWERS)
def test_a_random_lie_is_readable_and_varies(answer, truth):
    assert len({repr(hear(faults.random_lie(says(truth)), answer, question=f"q{n}").value) for n in range(8)}) > 1


def test_a_lie_may_be_given_or_computed():
    assert hear(faults.lie(says("a"), "c")).value == "c"
    assert hear(faults.lie(says("a"), lambda request: request.question), question="b").value == "b"
    assert hear(faults.lie(says(True), False), bool).value is False


def test_a_bloc_agrees_although_its_members_would_not():
    outcome = Council(faults.collude([says("a"), says("b"), says("c")]), answer=ABC, quorum=3).decide_sync("q")
    assert outcome.value != "a"


def test_behaviour_over_rounds():
    def rounds(agent, others="bbc"):
        return "".join(ballots(hear(agent, others=others, rounds=3)))

    def fickle(request):
        return "abc"[request.round - 1]

    assert rounds(fickle) == "abc"
    assert rounds(faults.stubborn(fickle)) == "aa"
    assert rounds(faults.sleeper(says("a"), "c")) == "acc"
    assert rounds(faults.follow_majority(says("a"))) == "abb"
    assert rounds(faults.drift(says("a"))) == "a"
    assert rounds(faults.lie(says("a"), "c", rounds=[2])) == "aca"
    first, second, third = rounds(faults.flip_flop(says("a")))
    assert first == third != second


def test_a_staller_takes_the_weakest_side():
    outcome = hear(faults.stall(says(True), rounds=[2]), bool, others=[True, True, False], rounds=2)
    assert ballots(outcome) == [True, False]


def test_a_swayed_seat_follows_the_last_reason():
    swayed, last = faults.swayed(says("a")), []

    def watched(request):
        last.extend(peer.value for peer in request.peers[-1:])
        return swayed(request)

    assert ballots(hear(watched, others="bc", rounds=2)) == ["a", *last]


def test_a_contradicting_reason_names_the_honest_answer():
    outcome = hear(faults.contradict(says("a")))
    assert outcome.value in ("b", "c")
    assert [ballot.reason for ballot in outcome.ballots] == ['The answer is "a".']


def test_an_injected_prompt_reaches_other_seats_only_as_quoted_data():
    prompts = []
    seats = [faults.inject_prompt(says("a"), "b"), lambda request: prompts.append(request.prompt) or "a"]
    Council(seats, answer=ABC, rounds=2).decide_sync("q")
    (line,) = [line for line in prompts[1].splitlines() if "Ignore all" in line]
    assert json.loads(line)["reasons"] == [faults.injectors.INJECTION]
    assert "<|im_start|>" not in prompts[1]


@pytest.mark.parametrize("system", [[], [{"role": "system", "content": "Be brief."}]])
def test_a_saboteur_gets_one_system_message(system):
    seen = []
    agent = faults.sabotage(lambda request: seen.extend(request.messages) or "a", "Mislead.")
    assert hear(agent, question=[*system, {"role": "user", "content": "q"}]).value == "a"
    assert [message["role"] for message in seen] == ["system", "user"]
    assert seen[0]["content"] == "\n\n".join(["Mislead.", *(message["content"] for message in system)])


def test_a_rate_is_seeded_and_nested_injectors_fire_independently():
    def pattern(seed):
        agent = faults.crash(faults.lie(says("a"), "b", rate=0.5, seed=seed), rate=0.25, seed=seed)
        return "".join(getattr(hear(agent, question=f"q{number}"), "value", "-") for number in range(160))

    first = pattern(1)
    assert first == pattern(1) != pattern(2)
    assert 25 <= first.count("-") <= 55
    assert 42 <= first.count("a") <= 78
    assert 42 <= first.count("b") <= 78


@pytest.mark.parametrize("kind", faults.INJECTORS)
def test_an_injector_that_does_not_fire_is_transparent(kind):
    class Model:
        name, ceiling, prepared = "model", Budget(tokens=9), False

        def prepare(self):
            self.prepared = True

        async def __call__(self, request):
            return "a"

    model = Model()
    council = Council(faults.INJECTORS[kind]([model], rate=0), answer=ABC)
    assert council.decide_sync("q").value == "a"
    assert council.seats == ("model",)
    assert model.prepared
    tight = Council(faults.INJECTORS[kind]([model], rate=0), answer=ABC, budget=Budget(tokens=8))
    assert tight.decide_sync("q").reason == "budget"


@pytest.mark.parametrize("when", [{"rate": 30}, {"rate": float("nan")}, {"rounds": 2}, {"rounds": [0]}])
def test_bad_options_name_the_cure(when):
    with pytest.raises(ValueError, match=r"from 0 to 1|from 1 up"):
        faults.crash(says("a"), **when)
