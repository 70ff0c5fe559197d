"""Calibration of pairs, longer rankings and scores, and the probability of a calibrated value."""

import json
import math
import random
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import pytest
from pydantic import BaseModel

from consensus import Calibrated, Choice, Council, Estimate, Fields, Labels, Ranking, Text
from consensus.learning.calibration.hearing import Asking
from consensus.learning.calibration.survey import Survey
from consensus.learning.sealed import PastBallot
from consensus.rules.calibrated import Profile
from consensus.rules.calibrated.script import Weighted
from consensus.tasks import run_sync
from support.cli import run
from support.journals import TOPICS, sorters, truth
from support.judges import QUALITY, judge, judges_config, panel, ranked_by, true_order, variants
from support.seats import council
from support.server import ModelServer

PAIR = ("good", "padded")


class Rubric(BaseModel):
    accuracy: int
    tone: int


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def examples(numbers, names=PAIR, top=1):
    return [(f"Q{n}", true_order(variants(n, names))[:top], {"options": variants(n, names)}) for n in numbers]


def outcomes(judges, numbers, names=PAIR):
    return [judges.decide_sync(f"Q{n}", id=n, options=variants(n, names)) for n in numbers]


def test_labels_on_pairs_put_the_padded_variant_in_its_place_with_fewer_calls():
    profile = Council(panel(), answer=Ranking(top=1)).calibrate_sync(examples(range(30)))
    assert profile.weights["fair"] > profile.weights["wordy"] + profile.weights["windy"]
    plain = outcomes(Council(panel(), answer=Ranking()), range(100, 110), QUALITY)
    taught = Council(panel(), answer=Ranking(), rule=Calibrated(profile), tolerate=0, staged=True)
    weighed = outcomes(taught, range(100, 110), QUALITY)

    def place_of_padded(found):
        return sorted(QUALITY, key=lambda name: -fmean(one.preference[name] for one in found)).index("padded") + 1

    assert (place_of_padded(plain), place_of_padded(weighed)) == (3, 4)
    assert sum(one.usage.calls for one in weighed) < sum(one.usage.calls for one in plain)
    assert all(one.probability is None for one in (*plain, *weighed))


def test_backers_are_whole_seats_that_hold_in_both_orders():
    def swayed(request):
        return "A"

    def decide(*seats, tolerate):
        rule = Weighted({"0": 10, "1": 1, "2": 1}, none=0)
        named = {str(place): seat for place, seat in enumerate(council(*seats, answer=str).plan.agents.values())}
        return Council(
            named, answer=Ranking({"old": "x", "new": "y"}, top=1), rule=rule, tolerate=tolerate
        ).decide_sync("?")

    alone = decide(["old"], ["new"], swayed, tolerate=0)
    assert (alone.value, alone.withstands, alone.preference["old"]) == (["old"], 0, 10.5 / 12)
    assert alone.probability == pytest.approx(math.exp(0.0105) / (math.exp(0.0105) + math.exp(0.0015) + 1), abs=1e-4)
    assert decide(["old"], ["new"], swayed, tolerate=1).reason == "split"
    assert decide(["old"], ["new"], ["new"], tolerate=1).value == ["new"]
    assert decide(swayed, swayed, swayed, tolerate=0).reason == "split"
    assert decide("tie", ["new"], ["new"], tolerate=0).reason == "tie"


@pytest.mark.parametrize(("names", "top"), [(PAIR, 1), (QUALITY, 1), (QUALITY, None)])
def test_the_fit_counts_a_ranking_as_the_council_does(names, top):
    seats, weights = {**panel(), "wild": judge(-0.05)}, {"wordy": 3, "windy": 2, "fair": 4, "wild": 1}
    survey = Survey(Council(seats, answer=Ranking(top=top)).plan)
    given = [(question, gold, {**more, "id": question}) for question, gold, more in examples(range(12), names, top)]
    labelled = survey.labelled(given)
    rounds = run_sync(survey.hear(labelled, Asking()))
    real = Council(seats, answer=Ranking(top=top), rule=Weighted(weights), tolerate=1)
    for example, sealed in zip(labelled, rounds, strict=True):
        outcome, choice = real.decide_sync(**example.arguments), sealed.choice_under(weights, 1)
        assert (choice is not None) == outcome.decided
        assert choice is None or choice.right == (outcome.value == json.loads(sealed.gold))


def test_a_journal_of_staged_rankings_teaches_once_the_missing_seats_are_asked():
    staged = Council(panel(), answer=Ranking(), journal="j.db", staged=True)
    found = outcomes(staged, range(8), ("good", "padded", "poor"))
    assert any(one.usage.calls < 6 for one in found)
    staged.decide_sync("Copies", id="same", options={"a": "x", "b": "x"})
    labels = Labels("j.db")
    labels.add("same", "tie")
    for number in range(8):
        labels.add(number, true_order(variants(number, ("good", "padded", "poor"))))
    profile = staged.calibrate_from_journal_sync()
    assert (profile.examples, profile.answer, max(profile.weights, key=profile.weights.get)) == (8, "ranking", "fair")
    assert 0 < profile.seats["fair"].error < profile.seats["wordy"].error < 1
    assert "% of the pairs in 8 examples" in run("calibrate", "--from-journal", "j.db").stdout
    assert Profile.load("profile.json").weights == profile.weights


def test_labels_hold_under_another_top_and_for_identical_texts():
    fair = {"fair": lambda request: request.context}
    ranked = Council(fair, answer=Ranking(), journal="j.db")
    options = {"a": "x", "b": "y", "c": "y"}
    given = [(f"Q{n}", ["a", "c", "b"], {"options": options, "context": ["a", "b", "c"]}) for n in range(5)]
    assert ranked.calibrate_sync(given).seats["fair"].right == 5
    (example,) = Survey(ranked.plan).labelled([("Q", ["a", "b"], {"options": {"a": "x", "b": "y"}})])
    sealed = replace(example.empty, ballots={"fair": PastBallot("", '[["a", "b"], ["a", "b"]]')}, gold='["a"]')
    assert sealed.is_right("fair") and sealed.choice_under({"fair": 1}, 0).right


def test_an_outage_in_the_second_order_is_no_mistake_and_can_be_mended():
    def flaky(request):
        if request.phase == "reverse" and is_down:
            raise ConnectionError
        return ["good"]

    judges = Council({"flaky": flaky}, answer=Ranking(top=1), journal="j.db", retries=0)
    given = [(f"Q{n}", "good", {"options": variants(n, PAIR)}) for n in range(6)]
    is_down = False
    judges.calibrate_sync(given[:5])
    is_down = True
    assert judges.calibrate_sync(given).seats["flaky"].failed == 1
    is_down = False
    assert judges.calibrate_sync(given, retry_failed=True).seats["flaky"].right == 6


def test_a_vast_score_breaks_neither_the_fit_nor_the_report():
    schema = {"type": "object", "properties": {"one": {"type": "number"}, "two": {"type": "number"}}}
    scores = [{"one": 1, "two": 1}, {"one": 2, "two": 2}, {"one": 1e308, "two": 1e308}]
    graders = council(*scores, answer=Fields(schema, {"*": "median"}), journal="j.db")
    for number in range(5):
        graders.decide_sync("?", id=number)
        Labels("j.db").add(number, scores[0])
    assert list(graders.calibrate_from_journal_sync().weights.values())[2] == 0
    assert run("report", "j.db").exit_code == 0


def test_the_commands_calibrate_on_a_table_of_pairs_and_then_give_probabilities():
    rows = [f"{texts['good']},{texts['padded']},{true_order(texts)[0].upper()}" for texts in map(variants, range(12))]
    rows = [row.replace("BEST", "Good").replace("FAIR", "good").replace("POOR", "good") for row in rows]
    Path("p.csv").write_text("\n".join(["good,padded,label", *rows, "1 a,1 b,Tie", "1 c,1 c,tie", "1 d,2 d,neither"]))

    def respond(body):
        return ranked_by(body["messages"][-1]["content"], body["model"], 0 if body["model"] == "fair" else 0.02)

    with ModelServer(respond) as server:
        flags = ["p.csv", "--rank", "--candidates", "good,padded", "--top", 1]
        flags += ["--config", judges_config(server, "wordy", "windy", "fair")]
        done = run("calibrate", *flags)
        assert done.exit_code == 0, done.stderr
        assert "it must be good, padded or tie" in done.stderr and "1 row with identical candidates" in done.stderr
        run("batch", *flags, "--profile", "profile.json", "--tolerate", 0, "--staged", "--out", "o.jsonl")
    first = json.loads(Path("o.jsonl").read_text().splitlines()[0])
    assert first["value"] == ["good"] and 0.5 < first["probability"] < 1
    assert run("replay", "o.jsonl.db").exit_code == 0


def scorers(answer):
    """Two are too kind by two points."""

    def scorer(bias):
        async def seat(request):
            score = (
                int(request.question) % 6 + bias + random.Random(request.seat + request.question).choice((0, 0, 0, 1))
            )
            return score if isinstance(answer, Estimate) else Rubric(accuracy=score, tone=9 - score)

        return seat

    return {"kind": scorer(2), "soft": scorer(2), "exact": scorer(0)}


@pytest.mark.parametrize("answer", [Estimate(0, 10, step=1), Fields(Rubric, {"*": "median"})], ids=["one", "rubric"])
def test_a_score_is_a_weighted_median_inside_the_safe_interval(answer):
    def right(number):
        return number % 6 if isinstance(answer, Estimate) else Rubric(accuracy=number % 6, tone=9 - number % 6)

    seats = scorers(answer)
    profile = Council(seats, answer=answer).calibrate_sync([(str(n), right(n)) for n in range(20)])
    assert profile.seats["exact"].error < 0.6 < 2 <= profile.seats["kind"].error
    assert "its scores are off by" in profile.summary()

    def score(tolerate, **settings):
        outcome = Council(seats, answer=answer, rule=Calibrated(profile), tolerate=tolerate, **settings).decide_sync(
            "61"
        )
        assert outcome.probability is None
        return getattr(outcome.value, "accuracy", outcome.value), outcome.withstands

    assert score(0) == score(0, staged=True) == (2, 0)  # The heavy seat's own.
    assert score(1)[0] >= 3  # The heavy seat might be the liar.
    with pytest.raises(ValueError, match="a score is only near or far"):
        Calibrated(profile, max_error=0.1)

    plain = Council(seats, answer=answer, journal="j.db", staged=True)
    for number in range(8):
        plain.decide_sync(str(number), id=number)
        Labels("j.db").add(number, right(number))
    weights = plain.calibrate_from_journal_sync().weights
    assert weights["exact"] > weights["kind"] + weights["soft"]
    assert run("calibrate", "--from-journal", "j.db").exit_code == 0


@pytest.mark.parametrize("answer", [Text(), Fields(Rubric)])
def test_answers_that_labels_cannot_weigh_are_refused(answer):
    with pytest.raises(ValueError, match="no Text, no protocol, and no Fields without a median"):
        council("a", answer=answer).calibrate_sync([])


def test_a_value_is_right_about_as_often_as_its_probability_says():
    profile = sorters(None).calibrate_sync([(f"Ticket {n}", truth(n)) for n in range(150)])
    for settings in ({"wait_for_all": True}, {"staged": True}):
        taught = sorters(None, rule=Calibrated(profile), tolerate=0, **settings)
        found = [taught.decide_sync(f"Ticket {n}", id=n) for n in range(1000, 1150)]
        right = fmean(one.value == truth(one.id) for one in found)
        assert fmean(one.probability for one in found) == pytest.approx(right, abs=0.1)
    assert found[0].to_dict()["probability"] == found[0].probability and found[0].to_dict()["details"] == {}
    older = Calibrated(profile.model_copy(update={"none": None}))
    assert sorters(None, rule=older, tolerate=0).decide_sync("Ticket 1").probability is None
    assert council("billing", answer=Choice(TOPICS)).decide_sync("?").probability is None
