import json
import re
from pathlib import Path
from statistics import fmean

import pytest

from consensus import Calibrated, Choice, Council, Guard, Labels, Ranking
from consensus.learning.past import turn_in_sample
from consensus.protocols.tools import ToolCall
from support.cli import run
from support.judges import QUALITY, by_length, judges_config, panel, true_order, variants
from support.seats import council
from support.server import ModelServer

PAIR = ("good", "padded")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report():
    done = run("report", "j.db", "--json", "--out", "j.html")
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout), Path("j.html").read_text("utf-8")


def judge(numbers, names, top=None, **settings):
    judges = Council(panel(), answer=Ranking(top=top), journal="j.db", **settings)
    return [judges.decide_sync(f"Q{n}", id=n, options=variants(n, names)) for n in numbers]


def label(numbers, names, chosen="random"):
    labels = Labels("j.db")
    for number in numbers:
        labels.add(number, true_order(variants(number, names)), chosen=chosen)


def test_a_win_rate_is_an_opinion_until_random_labels_correct_it():
    found = judge(range(60), PAIR)
    truth = fmean(true_order(variants(n, PAIR))[0] == "good" for n in range(60))
    label(range(30, 55), PAIR, "contested")
    findings, page = report()
    opinion = findings["rates"]["good"]
    assert opinion["judges"] == pytest.approx(fmean(one.preference["good"] for one in found))
    assert (opinion["estimate"], opinion["low"], opinion["high"]) == (None, None, None)
    assert "In the judges&#x27; opinion “padded” beats “good”" in page and "--sample 50" in page

    label(range(30), PAIR)
    findings, page = report()
    good, (pair,) = findings["rates"]["good"], findings["rated"][0]["pairs"]
    assert good["judges"] < good["low"] < truth < good["high"]
    assert (pair["first"], pair["low"]) == ("padded", pytest.approx(1 - good["high"]))
    assert "Corrected by 30 random labels, “good” beats “padded”" in page
    assert "The longer reply wins clearly more often with windy, wordy than in the labels." in page


def test_the_leaderboard_keeps_the_judges_order_and_shows_their_habits():
    judge(range(24), QUALITY)
    label(range(22), QUALITY)
    findings, page = report()
    (rated,) = findings["rated"]
    assert [row["name"] for row in rated["leaderboard"]] == ["best", "padded", "good", "fair", "poor"]
    assert sum(row["preference"] for row in rated["leaderboard"]) == pytest.approx(1)
    assert findings["rates"]["padded"]["high"] < findings["rates"]["best"]["low"] and len(rated["pairs"]) == 10
    habits = rated["judges"]
    assert habits["wordy"]["prefers_longer"]["share"] > 0.6 > habits["fair"]["prefers_longer"]["share"]
    assert 0.8 < habits["fair"]["consistency"]["share"] < 1
    assert re.search(r"it is right on [6-9]\d\.\d% of ranked pairs.*judged by its preference", page)
    assert "<h2>Leaderboard</h2>" in page and "<svg" in page


def test_labels_that_name_only_the_best_correct_no_other_place():
    judge(range(22), ("best", "good", "poor"), top=1)
    label(range(21), ("best", "good", "poor"))
    findings, page = report()
    assert findings["rates"]["poor"]["estimate"] is None and "Labels that name only the best few" in page


def test_a_judge_that_goes_by_position_is_never_consistent_and_copies_tie():
    judges = Council({"first": lambda request: "A"}, answer=Ranking(), journal="j.db")
    for texts in ({"<a>": "x", "b": "y"}, {"<a>": "z", "b": "z"}):
        judges.decide_sync("?", options=texts)
    findings, page = report()
    assert findings["rated"][0]["judges"]["first"]["consistency"] == {"share": 0, "decisions": 1}
    assert (findings["rates"]["b"]["judges"], findings["rates"]["b"]["decisions"]) == (0.5, 2)
    assert "<a>" not in page


def test_a_calibrated_councils_rates_are_weighted():
    taught = [(f"Q{n}", true_order(variants(n, PAIR)), {"options": variants(n, PAIR)}) for n in range(100, 120)]
    profile = Council(panel(), answer=Ranking()).calibrate_sync(taught)
    found = judge(range(5), PAIR, rule=Calibrated(profile), tolerate=0)
    assert 0.5 < report()[0]["rates"]["good"]["judges"] == pytest.approx(fmean(one.preference["good"] for one in found))


def test_a_labels_rate_counts_undecided_questions_and_leaves_out_what_came_after_the_sample():
    def decide(numbers, *seats):
        graders = council(*seats, answer=Choice(["pass", "fail"]), journal="j.db", wait_for_all=True, retries=0)
        for number in numbers:
            graders.decide_sync(f"Reply {number}", id=number)

    decide(range(20), "pass", "fail")
    decide([20], "?", "?")
    for number in range(1, 21):
        Labels("j.db").add(number, "pass" if number % 4 == 0 else "fail", chosen="random")
    decide(range(30, 50), "pass", "pass", "pass")
    findings, page = report()
    found = findings["rates"]["pass"]
    assert (found["judges"], found["decisions"], found["estimate"], found["labels"]) == (0.75, 40, 0.25, 20)
    assert "The corrected figure leaves out the 20 decisions made since" in page
    assert "In 1 decision not every seat was heard" in page
    Labels("j.db").add(20, "pass")  # A late correction does not widen the draw.
    assert report()[0]["rated"][0]["after_the_sample"] == 20


def test_each_answer_type_has_its_own_rates_and_the_latest_is_on_top():
    council(True, answer=bool, journal="j.db").decide_sync("?")
    Guard([lambda request: "reject"], journal="j.db").review_sync(ToolCall("sql", {}))
    council("prose", answer=str, journal="j.db").decide_sync("?")
    findings, _ = report()
    assert [list(one["rates"]) for one in findings["rated"]] == [["true", "false"], list(findings["rates"])]
    assert findings["rates"]["reject"]["judges"] == 1


def test_a_second_draw_from_a_grown_journal_does_not_favour_the_first_rows():
    graders = council("pass", answer=Choice(["pass", "fail"]), journal="j.db")

    def decide_and_review(numbers, size):
        for number in numbers:
            graders.decide_sync("?", id=number)
        drawn = sorted(map(str, range(numbers.stop)), key=turn_in_sample)[:size]
        for id in set(drawn) - set(Labels("j.db")):
            Labels("j.db").add(id, "pass" if int(id) < 21 else "fail", chosen="random")
        return fmean(int(id) < 21 for id in drawn)

    decide_and_review(range(21), 20)
    share = decide_and_review(range(21, 100), 20)
    found = report()[0]["rates"]["pass"]
    assert (found["estimate"], found["labels"]) == (share, 20) and found["low"] < 0.21 < found["high"]


def test_a_sample_does_not_speak_for_rows_that_were_rewritten_since():
    def batch(texts, *flags):
        Path("p.csv").write_text("id,old,new\n" + "".join(f"{id},No.,{text}\n" for id, text in enumerate(texts)))
        ranking = ["--rank", "--candidates", "old,new", "--id-column", "id"]
        return run("batch", "p.csv", *ranking, "--journal", "j.db", *flags)

    with ModelServer(lambda body: by_length(body["messages"][-1]["content"])) as server:
        config = ["--config", judges_config(server, "ann")]
        batch(["Yes indeed."] * 26, *config)
        for id in range(22):
            Labels("j.db").add(id, "new", chosen="random")
        rewritten = ["Yes indeed."] * 21 + ["Other words."] * 5
        assert "the text of a candidate, as in the row '21'" in batch(rewritten, *config).stderr
        batch(rewritten, *config, "--fresh")
    (rated,) = report()[0]["rated"]
    assert (rated["labels"], rated["after_the_sample"]) == (21, 5)


def test_candidates_that_met_other_rivals_are_said_to_have():
    judge(range(2), ("best", "good"))
    judge(range(2, 4), ("good", "poor"))
    assert "They did not all meet the same rivals" in report()[1]
