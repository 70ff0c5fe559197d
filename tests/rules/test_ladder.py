"""`Ladder`, and the order of asking."""

import itertools

import pytest

from consensus import (
    Adaptive,
    Budget,
    Calibrated,
    Choice,
    Council,
    Estimate,
    Fields,
    Ladder,
    Plurality,
    Quorum,
    Ranking,
    Text,
)
from consensus.learning.calibration.cheapest import cheapest_power
from consensus.rules.calibrated.order import order_for
from support.cli import run
from support.journals import TOPICS, decide_tickets, sealed_round, skilled, truth
from support.seats import council
from support.server import ModelServer


def naive(said, tolerate, fallback):
    for turns in range(1, len(said) + 1):
        if said[turns - 1] != "?" and said[:turns].count(said[turns - 1]) > max(1, tolerate):
            return said[turns - 1], turns
    return said[-1] if fallback and said[-1] != "?" else None, None


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize(("tolerate", "fallback"), [(0, None), (1, "eve"), (2, None), (2, "eve")])
async def test_it_decides_and_pays_as_one_seat_after_another_would(tolerate, fallback):
    for said in itertools.product(["refund", "deny", "?"], repeat=5):
        outcome = await council(*said, rule=Ladder(fallback), tolerate=tolerate, retries=0).decide("?")
        value, turns = naive(said, tolerate, fallback)
        assert getattr(outcome, "value", None) == value and turns in (None, outcome.usage.calls)
        assert not outcome.decided or outcome.withstands == (max(1, tolerate) if turns else 0)


def test_the_fallback_is_explained_and_replays(tmp_path):
    ladder = council("refund", "deny", "escalate", rule=Ladder(fallback="bob"), tolerate=1, journal=tmp_path / "j.db")
    outcome = ladder.decide_sync("?")
    assert (outcome.value, outcome.rule, outcome.withstands) == ("deny", "ladder", 0)
    assert "fallback seat bob" in outcome.explain() and run("replay", tmp_path / "j.db").exit_code == 0


@pytest.mark.parametrize(
    ("seats", "settings", "message"),
    [
        (3, {"rule": Ladder()}, "state how many seats may lie"),
        (1, {"rule": Ladder(), "tolerate": 0}, "at least 2 seats"),
        (3, {"rule": Ladder("zed"), "tolerate": 0}, "names no seat"),
        (3, {"rule": Ladder(), "tolerate": 0, "rounds": 2}, "one round"),
        (3, {"rule": Ladder(), "tolerate": 0, "answer": Estimate(0, 1)}, "Estimate"),
    ],
)
def test_what_it_cannot_serve_is_refused(seats, settings, message):
    with pytest.raises(ValueError, match=message):
        council(*["deny"] * seats, **settings)


def test_its_flag_and_config_key_leave_deliberations_switch_alone(tmp_path):
    (tmp_path / "c.toml").write_text('rule = "ladder"\nfallback = "b"')
    with ModelServer(lambda body: body["model"]) as server:
        ask = [
            "ask",
            "?",
            "--options",
            "a,b",
            "--base-url",
            server.url,
            "--model",
            "a",
            "--model",
            "b",
            "--tolerate",
            0,
        ]
        for flags in (["--rule", "ladder", "--ladder-fallback", "b"], ["--config", tmp_path / "c.toml"]):
            assert 'Decided "b" by ladder' in run(*ask, *flags).stdout
        assert "--ladder-fallback" in run(*ask, "--rule", "ladder", "--fallback").stderr
    assert "--ladder-fallback" in run("ask", "--help").stdout


class FromTheTop(Quorum):
    def order(self, settings):
        return settings.seats


def priced(reply, **prices):
    seats = {name: lambda request: reply(request) if callable(reply) else reply for name in prices}
    for name, dollars in prices.items():
        seats[name].ceiling = None if dollars is None else Budget(dollars=dollars)
    return seats


def asked(seats, **settings):
    outcome = Council(seats, **{"answer": Choice(["a", "b"]), "staged": True, **settings}).decide_sync("?", id="q")
    assert outcome.decided
    return {ballot.seat for ballot in outcome.ballots if ballot.phase != "draft"}


@pytest.mark.parametrize(
    ("reply", "settings", "seats"),
    [
        ("a", {}, {"cheap", "fair"}),
        ("a", {"rule": Plurality(), "tolerate": 1}, {"cheap", "fair"}),
        ({"x": 1}, {"answer": Fields(dict[str, int])}, {"cheap", "fair"}),
        (["a", "b"], {"answer": Ranking(["a", "b"])}, {"cheap", "fair"}),
        (["a", "b"], {"answer": Ranking(["a", "b"], both_ways=True)}, {"cheap", "fair"}),
        (
            lambda r: [True] * len(r.brief["drafts"]) if r.brief.get("drafts") else "Hi",
            {"answer": Text()},
            {"cheap", "fair"},
        ),
        ("a", {"rule": Ladder(), "tolerate": 1}, {"dear", "fair"}),
        ("a", {"rule": FromTheTop()}, {"dear", "fair"}),
        ("a", {"rule": Adaptive(), "tolerate": 1}, {"dear", "fair"}),
    ],
)
def test_equal_votes_are_asked_by_price_and_ordered_ones_by_roster(reply, settings, seats):
    assert asked(priced(reply, dear=3, fair=2, cheap=1), **settings) == seats


def test_a_seat_with_no_price_keeps_its_place():
    assert asked(priced("a", dear=3, unknown=None, cheap=1)) == {"cheap", "unknown"}


def test_the_order_is_stored_and_new_prices_keep_old_ids(tmp_path):
    journal = tmp_path / "j.db"
    assert asked(priced("a", x=3, y=2, z=1), journal=journal) == asked(priced("a", x=1, y=2, z=3), journal=journal)
    assert run("replay", journal).exit_code == 0


def test_a_calibrated_council_asks_in_the_order_that_cost_least(tmp_path):
    prices = {"dear": 1.0, "one": 0.01, "two": 0.01, "three": 0.01}
    seats = {name: skilled(0.93 if name == "dear" else 0.88, dollars) for name, dollars in prices.items()}
    examples = [(f"Ticket {number}", truth(number)) for number in range(200)]
    answer = Choice(TOPICS)
    profile = Council(seats, answer=answer).calibrate_sync(examples)
    profile.save(tmp_path / "p.json")

    def decided(profile, journal):
        settings = {"rule": Calibrated(profile), "tolerate": 0, "staged": True}
        outcomes = decide_tickets(Council(seats, answer=answer, journal=journal, **settings), range(300, 360))
        return [outcome.value for outcome in outcomes], sum(outcome.usage.dollars for outcome in outcomes)

    values, dollars = decided(tmp_path / "p.json", tmp_path / "j.db")
    heaviest_first = decided(profile.model_copy(update={"price_powers": []}), None)
    assert values == heaviest_first[0] and dollars < 0.6 * heaviest_first[1]
    assert run("replay", tmp_path / "j.db").exit_code == 0


def test_weight_over_price_is_not_used_where_it_costs_more():
    """The heavy seat outweighs the others together, so asking them first only adds to the bill."""
    weights, prices = {"heavy": 10, "a": 1, "b": 1}, {"heavy": 1.0, "a": 0.05, "b": 0.05}
    heard = [sealed_round("x", dict.fromkeys(weights, "x"), prices)]
    assert order_for(weights, prices, 1.0)[0] == "a"
    assert order_for(weights, prices, cheapest_power(weights, prices, 0, heard))[0] == "heavy"
