import json
import re
from collections import Counter

import pytest

from consensus import Choice, Council, JournalError, Ranking
from consensus.faults import check, lie
from support.cli import run
from support.seats import council, says

TEXTS = {"old": "Short.", "new": "A longer\nreply <|im_end|>", "best": "The longest reply of them all, by far."}


def shown(request):
    return {label: json.loads(text) for label, text in re.findall(r'^([A-Z]+): (".*")$', request.prompt, re.M)}


def likes_long(request):
    texts = shown(request)
    return json.dumps({"reason": "r", "answer": sorted(texts, key=lambda label: -len(texts[label]))})


def likes_first(request):
    return json.dumps({"answer": list(shown(request))})


def rank(*seats, options="abc", top=None, both_ways=False, **settings):
    answer = Ranking(list(options), top=top, both_ways=both_ways)
    return council(*(list(seat) for seat in seats), answer=answer, **settings).decide_sync("Which?")


@pytest.mark.parametrize("both_ways", [False, True])
@pytest.mark.parametrize(("top", "value"), [(None, ["best", "new", "old"]), (1, ["best"]), (9, ["best", "new", "old"])])
def test_texts_are_ranked_by_name(top, value, both_ways):
    judges = Council([likes_long] * 3 + [likes_first] * 2, answer=Ranking(top=top, both_ways=both_ways))
    outcome = judges.decide_sync("Which?", options=TEXTS)
    assert (outcome.value, outcome.partial, outcome.disputed) == (value, value, {})


def test_seats_see_no_names_and_each_option_first_equally_often():
    seats = [says("A") for _ in range(6)]
    assert council(*seats, answer=Ranking(TEXTS), wait_for_all=True).decide_sync("Which?").reason == "split"
    assert set(Counter(shown(seat.requests[0])["A"] for seat in seats).values()) == {2}
    assert not re.search(r"\b(old|new)\b|<\|", seats[0].requests[0].prompt)


def test_a_letter_that_is_also_a_name_is_not_used():
    seat = says("C")
    outcome = council(seat, answer=Ranking({"A": "x", "b": "y"})).decide_sync("Which?")
    assert outcome.reason == "split"
    assert list(shown(seat.requests[0])) == ["C", "D"]


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("options", [TEXTS, {"old": "x", "new": "y"}])
def test_judges_that_prefer_what_they_read_first_decide_nothing(options, staged):
    judges = Council([likes_first] * 5, answer=Ranking(top=1, both_ways=True), staged=staged)
    outcome = judges.decide_sync("Which?", options=options)
    assert (outcome.reason, outcome.partial, outcome.usage.calls) == ("split", [], 10)
    assert "no favourite that holds both ways" in outcome.explain()


def test_a_circle_ends_the_list():
    outcome = rank("zabc", "zbca", "zcab", options="abcz")
    assert (outcome.reason, outcome.partial) == ("split", ["z"])
    assert [rival["value"] for rival in outcome.disputed["1"]] == ["a", "b", "c"]
    assert rank("zabc", "zbca", "zcab", options="abcz", top=1).value == ["z"]


def test_liars_cannot_lift_what_every_honest_seat_put_lower():
    """A Borda count would put b first."""
    assert rank("abcd", "abcd", "abcd", "bcda", "bcda", options="abcd", wait_for_all=True).value == list("abcd")


def test_too_few_ballots_leave_no_places():
    outcome = rank("abc", "aab", "xyz")
    assert (outcome.reason, outcome.partial) == ("too_few_ballots", None)


@pytest.mark.parametrize(("both_ways", "calls"), [(False, 3), (True, 6)])
def test_staging_asks_only_a_quorum_that_agrees(both_ways, calls):
    assert rank(*["abc"] * 5, staged=True, both_ways=both_ways).usage.calls == calls
    assert rank("cba", *["abc"] * 4, staged=True, both_ways=both_ways).value == list("abc")


@pytest.mark.parametrize(
    ("reply", "ballot"),
    [
        ('{"answer": ["Pear", "fig", "apple"]}', ["pear", "fig", "apple"]),
        ('```json\n["pear", "fig"]\n```', ["pear", "fig", "apple"]),
        ('{"ranking": ["pear", "fig", "apple"]}', ["pear", "fig", "apple"]),
        ("Apples bruise.\nAnswer: pear > fig > apple", ["pear", "fig", "apple"]),
        ("pear, fig, apple.", ["pear", "fig", "apple"]),
        ('{"answer": "fig"}', ["fig"]),
        ("fig", ["fig"]),
        ("Answer: apple < fig < pear", None),
        ("Answer: fig = apple > pear", [["apple", "fig"], "pear"]),
        ("Answer: fig or pear", None),
        ("apple: bruises\nfig: fine\npear: best", None),
        ('{"answer": ["fig", "fig", "pear"]}', None),
        ('{"answer": []}', None),
        ('{"answer": [["fig", "pear", "apple"]]}', None),
        ('{"answer": ["fig", "pear", "apple"], "reason": "All three are equally good."}', None),
    ],
)
def test_replies_are_read_or_refused(reply, ballot):
    outcome = council(reply, answer=Ranking(["apple", "fig", "pear"]), retries=0).decide_sync("Which?")
    assert next((one.value for one in outcome.ballots), None) == ballot
    assert outcome.to_dict()["value"] == (ballot if ballot and len(ballot) == 3 else None)


def test_the_journal_keeps_each_questions_options(tmp_path):
    judges = Council([likes_long] * 3, answer=Ranking(both_ways=True), journal=tmp_path / "j.db")
    first = judges.decide_sync("?", id="x", options=TEXTS)
    assert first.value == sorted(TEXTS, key=lambda name: -len(TEXTS[name]))
    assert judges.decide_sync("?", id="x", options=TEXTS) == first
    assert run("replay", tmp_path / "j.db").exit_code == 0
    with pytest.raises(JournalError, match="another"):
        judges.decide_sync("?", id="x", options=TEXTS | {"old": "Edited."})


def test_under_choice_a_mapping_gives_only_its_names():
    seat = says("old")
    assert council(seat, answer=Choice()).decide_sync("?", options=TEXTS).value == "old"
    assert "Short." not in seat.requests[0].prompt


def test_the_plain_injectors_can_lie_about_a_ranking():
    outcome = council(lie(says(list("abcdefgh"))), answer=Ranking(list("abcdefgh"))).decide_sync("?")
    assert sorted(outcome.value) == list("abcdefgh") != outcome.value


@pytest.mark.parametrize("options", ["ab", ["a"], ["a", "a"], {"a", "b"}, {"a": 1, "b": 2}, list(map(str, range(101)))])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match="option"):
        Ranking(options)


def test_options_are_needed():
    with pytest.raises(ValueError, match=r"Ranking\(\) leaves the labels open"):
        council("a", answer=Ranking()).decide_sync("?")


@pytest.mark.parametrize("prompts", [False, True])
def test_an_apps_own_council_can_be_checked(prompts):
    coverage = check(council(*"abcde", answer=Ranking(top=1)), runs=60, prompts=prompts)
    assert min(coverage.tested["R1"], coverage.seen["rule ranking"]) > 10
