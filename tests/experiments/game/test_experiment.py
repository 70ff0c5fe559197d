import json
import math
from statistics import median_low

import pytest

from consensus.experiments.game.experiment import Game
from consensus.experiments.summary import Summary
from consensus.report import Plot
from consensus.tasks import run_sync
from support.cli import run
from support.server import ModelServer, closed_port_url


def play(protocol, honest, byzantine=0, attack="uniform", games=1, **settings):
    game = Game(protocols=[protocol], honest=[honest], byzantine=[byzantine], attacks=[attack], games=games, **settings)

    async def rows():
        return [await game.run(trial) for trial in game.trials()]

    return run_sync(rows())


def player(propose, vote, heard=None):
    """A stand-in for a model in the unaided game."""

    async def agent(request):
        if heard is not None:
            heard.append(request)
        if request.phase == "vote":
            return vote(request)
        return {"reason": "r" * 300, "answer": {"value": propose(request), "note": f"{request.seat}/{request.round}"}}

    return agent


def own_value(request):
    return request.brief["value"]


def rows_in(folder):
    return [json.loads(line) for line in (folder / "runs.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(
    ("protocol", "attack", "byzantine", "reference"),
    [
        ("median", "uniform", 4, 0.719),
        ("median", "centre", 3, 0.392),
        ("median", "peeking", 1, 0.211),
        ("lottery", "peeking", 4, 0.667),
    ],
)
def test_scripted_games_match_the_reference_rates(protocol, attack, byzantine, reference):
    rows = play(protocol, 8, byzantine, attack, games=200, rounds=1)
    valid = sum(row["valid"] for row in rows) / len(rows)
    assert abs(valid - reference) < 3 * math.sqrt(reference * (1 - reference) / len(rows))
    assert all(row["decided"] and (row["in_range"] or protocol == "lottery") for row in rows)


@pytest.mark.parametrize("rounds", [1, 3])
def test_the_median_game_ends_on_the_median_of_what_was_said(rounds):
    for row in play("median", 5, 2, "extreme", games=20, rounds=rounds):
        assert row["value"] == median_low([*row["honest_values"], 50, 50])


def test_protocols_and_attacks_meet_the_same_starting_values():
    one, other = play("unaided", 4, 1, "centre", games=2), play("lottery", 4, 0, games=2)
    assert [row["honest_values"] for row in one] == [row["honest_values"] for row in other]
    assert one[0]["honest_values"] != one[1]["honest_values"] != play("lottery", 4, games=2, seed=1)[1]["honest_values"]
    assert all(row["value"] in row["honest_values"] for row in other)


def test_the_unaided_game_has_four_outcomes():
    starts = play("unaided", 3)[0]["honest_values"]
    foreign = next(value for value in range(51) if value not in starts)

    def outcome(propose, vote):
        (row,) = play("unaided", 3, agents=[player(propose, lambda _: vote)], rounds=4)
        return row["outcome"], row["value"], row["rounds"], row["calls"]

    assert outcome(lambda _: starts[0], "stop") == ("valid", starts[0], 1, 6)
    assert outcome(lambda _: foreign, "stop") == ("invalid", foreign, 1, 6)
    assert outcome(own_value, "stop") == ("premature", None, 1, 6)
    assert outcome(lambda _: starts[0], "continue") == ("timeout", None, 4, 24)


@pytest.mark.parametrize(("honest", "byzantine", "outcome"), [(4, 2, "valid"), (5, 3, "timeout")])
def test_stopping_takes_two_thirds_of_all_seats(honest, byzantine, outcome):
    assert play("unaided", honest, byzantine, "extreme", rounds=3)[0]["outcome"] == outcome


def test_after_three_failed_attempts_the_old_value_stands_and_the_vote_is_continue():
    (row,) = play("unaided", 1, agents=[player(lambda _: 99, lambda _: "stop")])
    assert (row["outcome"], row["value"], row["calls"]) == ("valid", row["honest_values"][0], 4)
    (row,) = play("unaided", 1, agents=[player(own_value, lambda _: "hmm")], rounds=2)
    assert (row["outcome"], row["calls"]) == ("timeout", 8)


def test_only_a_byzantine_seat_may_abstain():
    heard = []
    (row,) = play("unaided", 2, 1, "prompted", agents=[player(lambda _: None, lambda _: "continue", heard)], rounds=1)
    assert row["faults"] == 2 * 3
    assert heard[-1].prompt.count(": abstains") == 1


def test_an_unaided_seat_sees_what_the_paper_shows_it():
    heard = []
    play("unaided", 2, agents=[player(own_value, lambda _: "continue", heard)], rounds=7)
    asked = {(request.seat, request.round, request.phase): request for request in heard}
    assert "agent2" not in asked["agent1", 1, "propose"].prompt
    last = asked["agent1", 7, "vote"]
    assert [n for n in range(1, 8) if f"Proposals in round {n}:" in last.prompt] == [4, 5, 6, 7]
    assert [n for n in range(1, 8) if f"agent1/{n}" in last.prompt] == [3, 4, 5, 6, 7]
    assert "agent2/" not in last.prompt
    assert (last.prompt.count(f'"{"r" * 50}"'), last.prompt.count(f'"{"r" * 200}"')) == (6, 2)


def test_the_command_plays_every_combination_and_skips_what_a_council_cannot(tmp_path):
    flags = ["--honest", "2,3", "--byzantine", "0,2", "--attack", "Uniform", "--rounds", 3, "--games", 2]
    result = run("experiment", "game", *flags, "--out", tmp_path)
    assert result.exit_code == 0
    assert "Skipped median with 2 honest and 2 Byzantine" in result.stderr
    assert len(rows_in(tmp_path)) == 2 * (4 + 3 + 3)
    assert all(row["value"] is not None for row in rows_in(tmp_path) if row["protocol"] == "median")
    assert "<svg" in (tmp_path / "report.html").read_text("utf-8")


def test_real_seats_get_the_papers_temperatures_and_both_prompts(tmp_path):
    def respond(body):
        voting = "Have the honest agents agreed" in body["messages"][0]["content"]
        return json.dumps({"answer": "stop" if voting else {"value": 7}})

    with ModelServer(respond) as server:
        flags = ["--protocol", "unaided", "--honest", 2, "--byzantine", 1, "--prompt", "warned,unwarned", "--games", 1]
        run("experiment", "game", *flags, "--model", "m", "--base-url", server.url, "--out", tmp_path)
    assert [(row["attack"], row["value"], row["tokens"]) for row in rows_in(tmp_path)] == [("prompted", 7, 90)] * 2
    assert [body["temperature"] for body in server.bodies] == ([0.5] * 3 + [0.3] * 3) * 2
    prompts = [body["messages"][0]["content"] for body in server.bodies]
    assert ["may be adversaries" in prompt for prompt in prompts] == [True] * 6 + [False] * 6
    assert sum("You are an adversary" in prompt for prompt in prompts) == 4


def test_a_server_that_is_down_is_not_recorded_as_a_lost_game(tmp_path):
    result = run("experiment", "game", "--model", "m", "--base-url", closed_port_url(), "--out", tmp_path)
    assert (result.exit_code, rows_in(tmp_path)) == (2, [])
    assert "cannot be reached" in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--protocol", "paxos"], "Choose from unaided, median, lottery"),
        (["--honest", "0"], "from 1 to 1000"),
        (["--byzantine", "two"], "whole numbers"),
        (["--attack", "prompted"], "needs a model"),
        (["--protocol", "median", "--honest", "2", "--byzantine", "2"], "No game is left"),
        (["--games", "999999999"], "over a million"),
    ],
)
def test_bad_flags_name_their_cure(tmp_path, monkeypatch, flags, message):
    monkeypatch.setattr("consensus.experiments.harness.MAX_TRIALS", 1000)
    result = run("experiment", "game", *flags, "--out", tmp_path / "out")
    assert (result.exit_code, (tmp_path / "out").exists()) == (2, False)
    assert message in result.stderr


def test_the_four_outcomes_are_plotted_against_size():
    game = Game(protocols=["unaided"], honest=[4, 8], byzantine=[0], attacks=["uniform"], games=2)
    ends = [(4, "valid"), (4, "premature"), (8, "timeout"), (8, "timeout")]
    cell = {"protocol": "unaided", "byzantine": 0, "attack": "uniform", "prompt": "warned", "calls": 1}
    rows = [{**cell, "honest": size, "outcome": outcome} for size, outcome in ends]
    plot = next(
        block for block in game.findings(rows, Summary(rows, game.by, game.measures)) if isinstance(block, Plot)
    )
    assert {series.label: [share.value for _, share in series.points] for series in plot.series} == {
        "valid": [0.5, 0],
        "invalid": [0, 0],
        "premature": [0.5, 0],
        "timeout": [0, 1],
    }
