import itertools
import json
import random
from pathlib import Path

import anyio
import pytest

from consensus import Budget, Choice, Council, Estimate, Labels, Ladder, Plurality, Reply
from consensus.adapters.config import load_council
from consensus.journal.edits import Edit, add_edits
from consensus.journal.store import Journal
from consensus.learning.advice.alternatives import Alternative
from consensus.learning.advice.ladders import best_ladder
from support.cli import run
from support.journals import (
    TOPICS,
    decide_as_told,
    decide_invoice,
    decide_tickets,
    sealed_round,
    skilled,
    sorters,
    truth,
)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(*flags):
    result = run("report", "j.db", "--json", *flags)
    assert result.exit_code == 0, result.stderr
    found = json.loads(result.stdout)
    return found | {"rows": {row["name"]: row for row in (*found["what_if"], *found["choices"])}}


def label(ids, chosen):
    add_edits(Journal("j.db"), [Edit(str(id), 0, 1, chosen, "", 0, label=json.dumps(truth(id))) for id in ids])


@pytest.mark.images
def test_a_replay_gives_what_that_council_really_gives():
    decide_tickets(sorters("j.db", priced=True, wait_for_all=True), range(100))
    label(range(100), "given")
    found = report("--out", "r.html")
    assert not Path("j.html").exists() and not found["missing_ballots"] and found["drift"] is None
    assert found["agreement"]["independent_votes_from"] == "errors" and found["agreement"]["independent_votes"] > 4
    agents = sorters(None, priced=True).plan.agents
    names = ["chosen ladder", "ladder, cheapest first", "only fair", "calibrated, tolerate=1", "plurality"]
    for name in names:
        Path(name).write_text(found["rows"][name]["config"])
    asked = report(*(word for name in names for word in ("--what-if", f"./{name}")))["rows"]
    for name in names:
        with pytest.raises(ValueError, match="lacks its model"):
            load_council(name)
        real = decide_tickets(load_council(name, agents=agents), range(100))
        replayed = asked[f"./{name}"]["on_labels"]
        assert replayed["right"] == sum(getattr(one, "value", None) == truth(one.id) for one in real)
        assert replayed["dollars"] == found["rows"][name]["on_labels"]["dollars"]
        assert replayed["dollars"] == pytest.approx(sum(one.usage.dollars for one in real) / 100, rel=0.02)
    best = {name for name, row in found["rows"].items() if row.get("is_best")}
    assert best and not any(name.startswith("only") for name in best)
    page = Path("r.html").read_text()
    assert "<svg" in page and "Config: chosen ladder" in page and "Krippendorff" in page


def test_missing_ballots_are_counted_and_give_no_accuracy():
    outcomes = decide_tickets(sorters("j.db", staged=True), range(60))
    label(range(40), "random")
    found, cut_off = report(), sum(outcome.usage.calls < 5 for outcome in outcomes)
    assert found["missing_ballots"]["worst"] == found["rows"]["only worst"]["missing"] == cut_off > 0
    assert found["rows"]["only worst"]["on_labels"] is None and found["choices"] == []
    same = found["rows"]["quorum 3 of 5"]
    assert (same["missing"], same["same"], same["calls"]) == (0, 60, found["rows"]["as it ran"]["calls"])
    sorters("j.db").calibrate_from_journal_sync()
    assert report()["choices"] and report()["rows"]["only worst"]["on_labels"]["labels"] == 40


def test_a_seat_that_only_calibration_asked_is_in_no_chosen_council():
    seats = {"ann": skilled(0.7), "bob": skilled(0.7)}
    decide_tickets(Council(seats, answer=Choice(TOPICS), journal="j.db", rounds=1), range(20))
    label(range(20), "given")
    before = report()["choices"]
    Council(seats | {"new": skilled(1)}, answer=Choice(TOPICS), journal="j.db").calibrate_from_journal_sync()
    assert report()["choices"] == before != []


def test_contested_labels_are_never_shown_as_accuracy():
    decide_tickets(sorters("j.db", wait_for_all=True, rule=Plurality(), tolerate=0), range(60))
    label(range(40), "contested")
    found = report("--out", "r.html")
    assert "accuracy" not in json.dumps(found) and found["agreement"]["independent_votes_from"] == "answers"
    assert "--sample" in Path("r.html").read_text()


def test_a_choice_is_judged_on_labels_that_did_not_make_it():
    seats = {f"coin {number}": skilled(1 / 3) for number in range(9)}
    council = Council(seats, answer=Choice(TOPICS), journal="j.db", rounds=1, wait_for_all=True)
    decide_tickets(council, range(60))
    label(range(60), "random")
    rows = report()["rows"]
    with_hindsight = max(row["on_labels"]["right"] for name, row in rows.items() if name.startswith("only"))
    assert rows["best seat"]["on_labels"]["right"] < with_hindsight


def test_the_search_counts_as_the_machine_does_and_finds_the_cheapest():
    draw, prices = random.Random(0), {"a": 9.0, "b": 1.0, "c": 1.5, "d": 2.0}
    known = []
    for _ in range(200):
        keys = {
            seat: draw.choices("rxy", (80 + 10 * (seat == "a"), 8, 8))[0] for seat in prices if draw.random() < 0.97
        }
        known.append(sealed_round("r", keys, prices))

    def totals(seats, fallback):
        return Alternative.of("", seats, Ladder(fallback), prices, tolerate=0).totals(known)

    found = best_ladder(list(prices), known, prices)
    real = totals(found.seats, found.fallback)
    assert (real.right, real.dollars) == (found.right, found.cost)
    enough = sum(one.keys.get("a") == "r" for one in known) - 2
    every = [totals(seats, last) for size in (2, 3) for seats in itertools.permutations(prices, size) for last in seats]
    assert found.right >= enough and found.cost <= min(one.dollars for one in every if one.right >= enough)


def test_other_answer_types_get_what_applies_to_them():
    decide_invoice("j.db")
    Labels("j.db").add("inv", {"vendor": "A", "total": 1, "lines": []})
    assert report()["agreement"] is None and report("--out", "r.html")["undecided"] == 1
    estimates = decide_as_told("j.db", Estimate(0, 100), {"low": [1, 2, 3], "high": [91, 92, 93]})
    assert [outcome.value for outcome in estimates] == [2, 92]
    assert report("--out", "r.html")["agreement"]["alpha"] > 0.99 and not report()["what_if"]
    Path("c.toml").write_text('[[seats]]\nmodel = "ann"')
    assert "plain vote" in run("report", "j.db", "--what-if", "c.toml").stderr


def test_calibration_is_no_decision_and_a_what_if_names_the_veto_that_it_leaves_out():
    decide_tickets(council := sorters("j.db"), range(5))
    council.calibrate_sync([(f"Ticket {number}", truth(number)) for number in range(100, 120)])
    seats = ", ".join(f'{{ name = "{seat}", model = "m" }}' for seat in council.seats)
    Path("v.toml").write_text(f'veto = ["{council.seats[0]}"]\nseats = [{seats}]')
    reported = run("report", "j.db", "--json", "--out", "j.html", "--what-if", "v.toml")
    assert json.loads(reported.stdout)["decisions"] == 5 and "has a veto" in reported.stderr
    assert "<dt>Decisions</dt><dd>5</dd>" in Path("j.html").read_text("utf-8")


def test_a_seat_with_no_price_is_unknown_and_not_ranked_by_cost():
    seats = {"dear": skilled(0.9, 0.01), "cheap": skilled(0.7, 0.001), "own": skilled(0.95), "free": skilled(0.6)}
    seats["free"].ceiling = Budget(dollars=0)
    decide_tickets(Council(seats, answer=Choice(TOPICS), journal="j.db", wait_for_all=True), range(20))
    label(range(20), "given")
    found = report("--out", "r.html")
    rows = found["rows"]
    assert [rows[f"only {seat}"]["dollars"] for seat in seats] == pytest.approx([0.01, 0.001, None, 0])
    assert rows["as it ran"]["dollars"] is None and found["most_dollars"] is None
    assert "ladder, cheapest first" not in rows and rows["best of the cheapest third"]["seats"] == ["free"]
    assert all((row["is_best"] is None) == (row["on_labels"]["dollars"] is None) for row in rows.values())
    assert ">unknown<" in Path("r.html").read_text()


def test_a_call_that_was_cancelled_costs_its_seats_usual_price():
    async def slow_on_one(request):
        if request.id == "1":
            await anyio.sleep_forever()
        return Reply(truth(request.id), dollars=1)

    seats = {"slow": slow_on_one, "ann": skilled(1, 1), "bob": skilled(1, 1)}
    outcomes = decide_tickets(Council(seats, answer=Choice(TOPICS), journal="j.db"), range(2))
    assert [outcome.value for outcome in outcomes] == TOPICS[:2]
    rows = report()["rows"]
    assert rows["as it ran"]["dollars"] == rows["quorum 2 of 3, all asked at once"]["dollars"] == 3
