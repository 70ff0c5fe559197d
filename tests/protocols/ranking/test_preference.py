"""Shares of the comparisons, and ties."""

import csv
import json
from pathlib import Path

import anyio
import pytest

from consensus import Choice, Council, Ranking
from support.cli import run
from support.judges import by_length, judges_config, shown
from support.seats import council, says
from support.server import ModelServer

PAIR = {"old": "No.", "new": "Yes, and here is how."}


def first_read(request):
    return json.dumps({"answer": list(shown(request.prompt))})


def longest(request):
    return by_length(request.prompt)


def rows_of(name):
    return list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))


def judged(*seats, options=PAIR, top=1, **settings):
    return council(*seats, answer=Ranking(top=top), **settings).decide_sync("Which?", options=options)


def test_each_order_is_half_a_vote_and_a_share_needs_no_quorum():
    outcome = judged(longest, first_read, first_read)
    assert (outcome.reason, outcome.preference) == ("split", pytest.approx({"old": 1 / 3, "new": 2 / 3}))
    assert outcome.to_dict()["preference"] == outcome.preference
    assert "Preference: new 67%, old 33%." in outcome.explain()


def test_shares_are_of_all_comparisons_and_the_unlisted_are_level():
    ranked = council(list("abc"), answer=Ranking(list("abc"))).decide_sync("?")
    assert ranked.preference == pytest.approx({"a": 2 / 3, "b": 1 / 3, "c": 0})
    only_best = council(["a"], answer=Ranking(list("abc"))).decide_sync("?")
    assert (only_best.reason, only_best.preference) == ("split", pytest.approx({"a": 2 / 3, "b": 1 / 6, "c": 1 / 6}))


def test_no_ballot_gives_no_preference():
    assert judged("?", "?", "?").preference == {}
    assert council("a", answer=Choice(["a", "b"])).decide_sync("?").preference == {}


@pytest.mark.parametrize("both_ways", [False, True])
@pytest.mark.parametrize(("staged", "share"), [(False, 2 / 3), (True, 1)])
def test_a_slow_seat_is_heard_unless_the_council_is_staged(both_ways, staged, share):
    async def slow(request):
        await anyio.sleep(0.01)
        return ["old", "new"]

    panel = council(["new"], ["new"], slow, answer=Ranking(PAIR, both_ways=both_ways), staged=staged)
    assert panel.decide_sync("?").preference["new"] == pytest.approx(share)


def test_a_quorum_that_says_so_makes_a_tie():
    outcome = judged("tie", '{"answer": ["A", "B"], "tie": true}', longest)
    assert (outcome.reason, outcome.partial, outcome.disputed) == ("tie", [], {})
    assert outcome.preference["new"] == pytest.approx(2 / 3)
    assert "old = new" in outcome.explain() and "For place 1, these tie: old, new." in outcome.explain()


def test_one_seat_cannot_make_a_tie_nor_can_a_tie_in_one_order():
    def sometimes(request):
        return "tie" if request.phase == "rank" else longest(request)

    assert judged("tie", longest, longest).value == ["new"]
    assert judged("tie", sometimes, sometimes).reason == "split"


def test_a_pair_is_offered_a_tie_and_a_longer_list_is_not():
    seat = says("A")
    judged(seat)
    judged(seat, options=PAIR | {"third": "Maybe."})
    pair, longer = seat.requests[0], seat.requests[-1]
    assert pair.schema["required"] == ["reason", "answer", "tie"] and '"tie"' in pair.prompt
    assert "tie" not in longer.schema["properties"]


def test_identical_texts_tie_with_no_call(tmp_path):
    panel = Council([first_read] * 3, answer=Ranking(top=1), journal=tmp_path / "j.db")
    outcome = panel.decide_sync("?", id="x", options={"old": "Same.", "new": "Same."})
    assert (outcome.reason, outcome.usage.calls, outcome.preference) == ("tie", 0, {"old": 0.5, "new": 0.5})
    assert panel.decide_sync("?", id="x", options={"old": "Same.", "new": "Same."}) == outcome
    assert run("replay", tmp_path / "j.db").exit_code == 0
    assert "these have the same text: old, new" in run("show", tmp_path / "j.db", "x").stdout


def test_no_seat_can_put_a_text_above_its_copy():
    options = {"a": "The longest of all.", "b": "Middling.", "c": "Middling.", "d": "No."}
    outcome = judged(*[list("abcd")] * 3, options=options, top=None)
    assert (outcome.reason, outcome.partial) == ("tie", ["a"])
    assert outcome.preference == pytest.approx({"a": 0.5, "b": 0.25, "c": 0.25, "d": 0})
    assert judged(*[list("abcd")] * 3, options=options).value == ["a"]


def test_a_batch_gives_shares_and_keeps_ties_from_the_review(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.csv").write_text("old,new,preference\nNo.,Yes indeed.,mine\nSame.,Same.,mine\nab,cd,mine\n")
    with ModelServer(lambda body: by_length(body["messages"][-1]["content"])) as server:
        flags = ["--rank", "--candidates", "old,new", "--top", 1, "--review", "r.csv"]
        done = run("batch", "p.csv", "--config", judges_config(server, "ann", "bob", "cy"), *flags)
    assert "1 of 3 rows decided, 1 tied, 1 undecided." in done.stdout
    rows = rows_of("p.results.csv")
    assert [(row["reason"], row["preference.new"]) for row in rows] == [("", "1.0"), ("tie", "0.5"), ("split", "0.5")]
    assert (rows[0]["preference"], json.loads(rows[0]["consensus_preference"])) == ("mine", {"old": 0, "new": 1})
    assert [row["reason"] for row in rows_of("r.csv")] == ["split"]
