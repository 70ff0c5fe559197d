"""A journal that several councils share."""

import json
from pathlib import Path

import pytest

from consensus import Choice, Council, Plurality
from consensus.journal.edits import Edit, add_edits
from consensus.journal.store import Journal
from consensus.learning.advice.councils import MAX_COUNCILS
from consensus.learning.advice.panels import MAX_PANELS
from consensus.learning.report.advice import advice_blocks
from consensus.report import Page
from support.cli import run
from support.journals import TOPICS, decide_tickets, skilled, truth


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def council(*names, model="one", options=TOPICS, **settings):
    seats = {name: skilled(0.9) for name in names}
    seats[names[0]].model_id = model
    return Council(seats, answer=Choice(options), journal="j.db", wait_for_all=True, **settings)


def label(ids, chosen):
    add_edits(Journal("j.db"), [Edit(str(id), 0, 1, chosen, "", 0, label=json.dumps(truth(id))) for id in ids])


def report(*flags):
    result = run("report", "j.db", "--json", *flags)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def page_of(found):
    return Page("", [block for block in advice_blocks(found) if type(block).__name__ != "Plot"]).html()


@pytest.mark.parametrize("chosen", ["random", "given"])
def test_other_councils_leave_the_advice_as_it_was(chosen):
    decide_tickets(council("ann", "bob", "cy"), range(20))
    label(range(20), chosen)
    before = report()
    decide_tickets(council("ann", "bob", "cy", rule=Plurality(), tolerate=0), [20])
    decide_tickets(council("ann", "bob", "cy", model="two"), [21])
    decide_tickets(council("ann", "bob", "cy", options=[*TOPICS, "other"]), [22])
    decide_tickets(council("ann", "<b>"), [23, 24])
    Path("own.toml").write_text('[[seats]]\nmodel = "cy"')
    found = report("--what-if", "own.toml")
    first, latest, *others = found["councils"]
    assert first["choices"] == before["choices"] != [] and first["labels"] == {"all": 20, "in_sample": 20}
    assert (first["decisions"], first["what_if"][1]["name"], len(others)) == (21, "own.toml", 2)
    assert latest["is_latest"] and latest["labels"]["all"] == 0 and found["labels"]["all"] == 20
    assert all(found[key] == latest[key] for key in ("agreement", "what_if", "choices", "missing_ballots"))
    page = page_of(found)
    assert page.count("<h2>Council of") == 4 and page.count("What if") == 1 and "Config: best seat" in page
    assert (
        "ann, &lt;b&gt;: one of billing, shipping, login" in page and "the model of ann (there one, here two)" in page
    )


def test_a_councils_own_labels_are_counted():
    decide_tickets(council("ann", "bob"), range(8))
    decide_tickets(council("cy", "di"), range(8, 12))
    label([0, 1, 8], "random")
    label([2], "contested")
    assert "council&#x27;s 3 labels, 2 were drawn at random" in page_of(report())


def test_many_small_councils_do_not_push_out_a_large_one():
    decide_tickets(council("ann", "bob"), range(3))
    for number in range(MAX_PANELS + 1):
        decide_tickets(council(f"seat {number}"), [10 + number])
    found = report()
    assert len(found["councils"]) == MAX_COUNCILS and found["councils"][0]["seats"] == ["ann", "bob"]
    assert found["agreement"]["seats"] == [f"seat {MAX_PANELS}"]
    assert f"Others made {MAX_PANELS + 2 - MAX_COUNCILS} more decisions" in page_of(found)
