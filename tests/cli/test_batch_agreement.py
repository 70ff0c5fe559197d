"""The warnings with which a batch of worthless decisions ends."""

import random
from pathlib import Path

import pytest

from consensus import Choice, Council, Estimate, Ranking
from consensus.cli.batch_agreement import AgreementWatch, should_agree
from consensus.outcome import verdict_of
from support.cli import run
from support.judges import judges_config, panel, variants
from support.server import ModelServer

LABELS = ["yes", "no"]


def right(share):
    async def seat(request):
        number = int(request.question)
        return LABELS[(number + (random.Random(request.seat + request.question).random() > share)) % 2]

    return seat


def warnings(seats, rows=40, answer=None, options=lambda number: None, **settings):
    council = Council(dict(zip("abc", seats, strict=True)), answer=answer or Choice(LABELS), **settings)
    watch = AgreementWatch(should_agree=should_agree(council.plan))
    for number in range(rows):
        watch.hear(verdict_of(council.decide_sync(str(number), options=options(number))))
    return " ".join(watch.warnings("j.db"))


@pytest.mark.parametrize("settings", [{"wait_for_all": True}, {"staged": True}])
def test_guessing_is_told_from_skill_even_where_a_quorum_cuts_rows_short(settings):
    assert "hardly more than chance" in warnings([right(0.5)] * 3, rows=150, **settings)
    assert warnings([right(0.85)] * 3, **settings) == ""


def test_a_few_rows_show_nothing():
    assert warnings([lambda request: "yes"] * 3, rows=19) == ""


def test_scores_need_not_be_equal():
    assert warnings([lambda request: random.Random(request.seed).random()] * 3, answer=Estimate(0, 1)) == ""


def test_a_judge_that_goes_by_position_is_named_and_a_steady_winner_is_no_fault():
    seats = [*list(panel().values())[:2], lambda request: "A"]
    said = warnings(seats, rows=20, answer=Ranking(), options=lambda number: variants(number, ("padded", "poor")))
    assert "changed the favourite of c (20 of 20 rows)" in said and "same answer came" not in said
    seats[2] = lambda request: "tie"
    said = warnings(seats, rows=20, answer=Ranking(), options=lambda number: variants(number, ("padded", "poor")))
    assert "the same answer came from c (20 of 20 rows)" in said


def test_judges_of_a_long_ranking_need_agree_only_on_the_best():
    def seat(request):
        best, *rest = random.Random(request.question).sample("uvwxyz", 6)
        return [best, *random.Random(request.seat + request.question).sample(rest, 5)]

    assert warnings([seat] * 3, rows=20, answer=Ranking(list("uvwxyz"))) == ""


def test_a_batch_ends_by_naming_a_seat_that_always_says_the_same(tmp_path, monkeypatch):
    def respond(body):
        return "yes" if body["model"] == "stuck" else LABELS[int(body["messages"][-1]["content"].split()[0]) % 2]

    monkeypatch.chdir(tmp_path)
    Path("q.csv").write_text("question\n" + "\n".join(map(str, range(20))))
    with ModelServer(respond) as server:
        config = judges_config(server, "ann", "bob", "stuck")
        done = run("batch", "q.csv", "--options", "yes,no", "--config", config, "--wait-for-all")
    assert "the same answer came from stuck (20 of 20 rows)" in done.stderr
    assert "consensus review q.results.csv.db --sample 50" in done.stderr
