import gc
import itertools
import random
import weakref
from contextlib import aclosing

import anyio
import pytest

from consensus import Budget, Choice, Council, JournalError, Reply
from consensus.driver.batch import LOOKAHEAD

pytestmark = pytest.mark.anyio


class Seat:
    """Says whether the question is even, after `pause(request)` turns of the loop."""

    def __init__(self, pause=lambda request: 0, answer=lambda request: int(request.question) % 2 == 0, **cost):
        self.pause, self.answer, self.cost = pause, answer, cost
        self.asked, self.open, self.most_open = [], 0, 0

    async def __call__(self, request):
        self.asked.append(request.question)
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        try:
            for _ in range(self.pause(request)):
                await anyio.lowlevel.checkpoint()
            return Reply(self.answer(request), **self.cost)
        finally:
            self.open -= 1


def numbers(n):
    return [{"question": str(number), "id": number} for number in range(n)]


async def gather(council, items, **keywords):
    return [outcome async for outcome in council.decide_many(items, **keywords)]


async def test_outcomes_keep_the_order_of_the_items_whichever_finishes_first():
    seat = Seat(pause=lambda request: request.seed % 40)
    outcomes = await gather(Council([seat], answer=bool), map(str, range(50)), concurrency=5)
    assert [outcome.value for outcome in outcomes] == [number % 2 == 0 for number in range(50)]
    assert seat.most_open == 5


async def test_an_item_may_bring_its_own_arguments():
    async def seat(request):
        return request.context or request.private

    items = [
        {"question": "?", "id": "a", "options": ["x", "y"], "context": "y"},
        ([{"role": "user", "content": "?"}], {"id": "b", "options": ["p", "q"], "private": {"seat": "p"}}),
    ]
    outcomes = await gather(Council([seat], answer=Choice()), items)
    assert [(outcome.id, outcome.value) for outcome in outcomes] == [("a", "y"), ("b", "p")]


async def test_a_stuck_item_lets_others_go_on_but_not_without_bound():
    seat = Seat(pause=lambda request: 3000 if request.question == "0" else 0)
    async with aclosing(Council([seat], answer=bool).decide_many(map(str, itertools.count()), concurrency=2)) as stream:
        assert (await anext(stream)).value is True
    assert len(seat.asked) == 2 * LOOKAHEAD


async def test_finished_items_are_not_kept():
    class Context:
        pass

    alive = weakref.WeakSet()

    def items():
        for number in range(200):
            alive.add(context := Context())
            yield {"question": str(number), "context": context}

    async with aclosing(Council([Seat()], answer=bool).decide_many(items(), budget=Budget(calls=1000))) as stream:
        for number in range(150):
            assert (await anext(stream)).value == (number % 2 == 0)
        gc.collect()
        assert 0 < len(alive) < 20


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("leave", ["break", "close", "cancel"])
async def test_leaving_early_cancels_the_open_calls_and_frees_their_ids(leave, tmp_path):
    slow = Seat(pause=lambda request: 0 if request.question == "0" else 10**9)
    council = Council({"ann": slow}, answer=bool, journal=tmp_path / "j.db")
    if leave == "break":
        async for _ in council.decide_many(numbers(100)):
            break
    elif leave == "close":
        async with aclosing(council.decide_many(numbers(100))) as stream:
            await anext(stream)
    else:
        with anyio.CancelScope() as scope:
            async for _ in council.decide_many(numbers(100)):
                scope.cancel()
    with anyio.fail_after(20):
        again = await gather(Council({"ann": Seat()}, answer=bool, journal=tmp_path / "j.db"), numbers(12))
    assert all(outcome.decided for outcome in again)
    assert slow.open == 0
    assert 8 <= len(slow.asked) <= 9


@pytest.mark.parametrize("bad", ["", {"questoin": "1"}, 7])
async def test_a_bad_item_raises_after_the_outcomes_before_it(bad):
    seen = []
    with pytest.raises(ValueError, match="item 3 of"):
        async for outcome in Council([Seat()], answer=bool).decide_many(["0", "1", bad, "3"]):
            seen.append(outcome.value)
    assert seen == [True, False]


async def test_an_error_of_the_iterable_comes_after_the_outcomes_before_it():
    seen = []
    with pytest.raises(ZeroDivisionError):
        async for outcome in Council([Seat()], answer=bool).decide_many(str(2 // n) for n in (2, 1, 0)):
            seen.append(outcome.value)
    assert seen == [False, True]


async def test_an_id_with_another_question_raises(tmp_path):
    council = Council([Seat()], answer=bool, journal=tmp_path / "j.db")
    with pytest.raises(JournalError, match="another question"):
        await gather(council, [("1", {"id": "a"}), ("2", {"id": "a"})], concurrency=1)
    assert (await council.decide("1", id="a")).value is False


@pytest.mark.parametrize(("items", "keywords"), [("abc", {}), (["a"], {"concurrency": 0}), (["a"], {"budget": 5})])
def test_bad_arguments_raise_at_the_call(items, keywords):
    with pytest.raises(ValueError, match=next(iter(keywords), "items")):
        Council([Seat()], answer=bool).decide_many(items, **keywords)


@pytest.mark.parametrize("seed", range(12))
async def test_one_budget_covers_the_batch_and_is_nearly_used_up(seed):
    """S6, with splits, retries and cancelled calls."""
    rng = random.Random(seed)
    seat = Seat(
        pause=lambda request: request.seed % 7,
        answer=lambda request: [True, False, "?"][request.seed % 3],
        output_tokens=10,
        dollars=0.01,
    )
    seat.ceiling = Budget(tokens=10, dollars=0.01)
    calls = rng.randrange(150)
    budget = [Budget(calls=calls), Budget(tokens=10 * calls), Budget(dollars=calls / 100)][seed % 3]
    council = Council([seat] * 3, answer=bool, staged=rng.random() < 0.5)
    outcomes = await gather(council, numbers(80), budget=budget, concurrency=rng.choice([1, 4, 50]))
    assert len(seat.asked) <= calls
    assert calls - 3 < sum(outcome.usage.calls for outcome in outcomes) <= calls
    reasons = [getattr(outcome, "reason", None) for outcome in outcomes]
    assert set(reasons[reasons.index("budget") :]) == {"budget"}
    assert reasons.count(None) >= calls / 15


async def test_seats_with_no_ceiling_overshoot_by_less_than_one_decision():
    seat = Seat(output_tokens=100)
    council = Council([seat] * 3, answer=bool, wait_for_all=True)
    outcomes = await gather(council, numbers(50), budget=Budget(tokens=1000))
    assert [outcome.value for outcome in outcomes if outcome.decided] == [True, False, True, False]
    assert len(seat.asked) == 12


async def test_an_ample_budget_does_not_slow_the_batch():
    seat = Seat(pause=lambda request: 20, output_tokens=100)
    outcomes = await gather(Council([seat], answer=bool), numbers(30), budget=Budget(calls=1000, tokens=10**6))
    assert seat.most_open == 8
    assert [outcome.value for outcome in outcomes] == [True, False] * 15


async def test_the_councils_own_budget_binds_each_item_and_does_not_end_the_batch(tmp_path):
    seat = Seat(answer=lambda request: "?" if request.question == "0" else True, output_tokens=1)
    council = Council([seat], answer=bool, budget=Budget(calls=1), journal=tmp_path / "j.db")
    for _ in range(2):
        outcomes = await gather(council, numbers(3), budget=Budget(tokens=1000))
        assert [outcome.decided for outcome in outcomes] == [False, True, True]
    assert sorted(seat.asked) == ["0", "1", "2"]


async def test_the_same_call_goes_on_after_a_spent_budget(tmp_path):
    seat = Seat()
    council = Council([seat], answer=bool, journal=tmp_path / "j.db")
    for decided in (4, 8, 10):
        outcomes = await gather(council, numbers(10), budget=Budget(calls=4))
        assert [outcome.decided for outcome in outcomes] == [True] * decided + [False] * (10 - decided)
    assert sorted(seat.asked) == list("0123456789")


async def test_undecided_items_are_asked_again_only_on_request(tmp_path):
    seat = Seat(answer=lambda request: "?" if request.question == "1" else True)
    council = Council([seat], answer=bool, journal=tmp_path / "j.db")
    await gather(council, numbers(3))
    seat.answer, seat.asked = lambda request: True, []
    assert (await gather(council, numbers(3)))[1].reason == "too_few_ballots"
    assert (await gather(council, numbers(3), retry_undecided=True))[1].value is True
    assert seat.asked == ["1"]
