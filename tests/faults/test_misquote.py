"""Liars who quote other parts of the source."""

import pytest
from pydantic import BaseModel

from consensus import Fields
from consensus.faults import check, misquote
from support.seats import council, says

PAGES = 'Acme Ltd\nTotal 12.50 for 3 <b>\fPay "Birch Bank" within 30 days'
TRUTH = {"vendor": "Acme Ltd", "total": 12.5, "counts": [3], "is_paid": True}


class Bill(BaseModel):
    vendor: str
    total: float
    counts: list[int]
    is_paid: bool


def decide(*seats, question="Extract invoice 99.", source=PAGES):
    return council(*seats, answer=Fields(Bill), wait_for_all=True).decide_sync(question, source=source)


@pytest.mark.parametrize("seed", range(4))
def test_every_lie_is_in_the_source(seed):
    outcome = decide(misquote(says(TRUTH), seed=seed))
    assert [name for name in TRUTH if outcome.partial[name] == TRUTH[name]] == ["is_paid"]
    assert outcome.partial["counts"] == [30]
    assert len(outcome.evidence) == 3
    assert all(outcome.evidence.values())


def test_without_a_source_it_quotes_the_question_and_can_be_aimed():
    assert decide(misquote(says(TRUTH), "total"), source=None).partial == TRUTH | {"total": 99}


def test_a_value_stays_if_the_source_has_no_other():
    assert decide(misquote(says(TRUTH), "counts"), source="Only 3, or 2.5").partial == TRUTH


def test_two_who_collude_choose_a_suggestion_and_nothing_that_is_agreed():
    liars = [misquote(says(TRUTH), "vendor") for _ in range(2)]
    outcome = decide(*liars, TRUTH, TRUTH | {"vendor": "Acne"}, TRUTH | {"vendor": "Akme"})
    assert outcome.suggested["vendor"] == outcome.ballots[0].value["vendor"] != "Acme Ltd"
    assert "vendor" not in outcome.partial


@pytest.mark.parametrize("prompts", [False, True])
def test_an_apps_council_can_be_checked_with_several_spellings_of_a_day(prompts):
    answers = [{"day": day} for day in ("2018-05-27", "27/05/2018", "27 de mayo de 2018", "27.5.18", "2019-01-30")]
    own = council(*"abcde", answer=Fields(dict[str, str], {"day": "date"}))
    coverage = check(own, runs=30, answers=answers, prompts=prompts)
    assert coverage.tested["F1"] and coverage.tested["F6"]
