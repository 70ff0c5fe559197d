import json
import runpy
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from consensus import Budget, Council, Deliberation, Estimate, Fact, JournalError, Reply
from consensus.faults.injectors.deliberation import INVENTED, invent, misreport, withhold
from support.cli import run
from support.paths import EXAMPLES
from support.server import ModelServer

STOCK = {"stock": Fact("sum", int)}


def seat(facts=None, proposal=1, *, corrects=None, vote=None, seen=None):
    async def agent(request):
        if seen is not None:
            seen.append(request)
        match request.phase:
            case "disclose":
                return facts
            case "challenge":
                return corrects
            case "propose":
                return proposal(request) if callable(proposal) else proposal
        return request.brief["proposals"][0]["id"] if vote is None else vote

    return agent


def decide(protocol, *agents, answer=int, private=None, **settings):
    council = Council(dict(zip("abc", agents, strict=False)), answer=answer, protocol=protocol, **settings)
    return council.decide_sync("How many?", id="q", private=private)


def within_stock(ledger, proposal):
    return ["too many"] if proposal > ledger.get("stock", 0) else []


@pytest.mark.parametrize(
    ("merge", "reports", "merged", "outvoted"),
    [
        ("sum", [0.1, 0.2, 0.4], 0.7, {}),
        ("minimum", [5, 3, None], 3, {}),
        ("median", [5, 90, 5], 5, {"b": ["x"]}),
        ("median", [1, 3, 2], 2, {}),
        ("minimum", [5, 5, 1], 1, {"c": ["x"]}),
    ],
)
def test_merge_rules(merge, reports, merged, outvoted):
    outcome = decide(Deliberation({"x": Fact(merge)}), *(seat({"x": value}) for value in reports))
    ledger = outcome.details["ledger"]
    assert (outcome.value, ledger["facts"], ledger["outvoted"]) == (1, {"x": merged}, outvoted)


def test_restating_replaces_and_never_adds():
    agents = seat({"stock": 2}, corrects={"stock": 2}), seat({"stock": 3}, corrects={"stock": 4})
    outcome = decide(Deliberation(STOCK), *agents)
    ledger = outcome.details["ledger"]
    assert (outcome.value, ledger["facts"], ledger["version"]) == (1, {"stock": 6}, 2)


def test_sentences_are_kept_once_and_retracted_only_by_their_author():
    first = seat(["The bridge is shut.", "It rains."], corrects={"add": ["the bridge is  SHUT"], "retract": []})
    second = seat(["It is Monday."], corrects={"add": ["It is Sunday."], "retract": ["it is monday", "It rains."]})
    outcome = decide(Deliberation(), first, second)
    assert list(outcome.details["ledger"]["facts"]) == ["The bridge is shut.", "It rains.", "It is Sunday."]
    assert "It is Sunday.  (b in its own words)" in outcome.explain()
    assert outcome.value == 1


@pytest.mark.parametrize(
    ("reply", "facts"),
    [
        ('```json\n{"reason": "", "answer": {" Stock": "3"}}\n```', {"stock": 3}),
        ('{"stock": 3.0}', {"stock": 3}),
        ('{"answer": {"stock": null}}', {}),
        ('{"answer": {"stock": -1}}', None),
        ('{"answer": {"stock": 1e300}}', None),
        ('{"answer": {"price": 3}}', None),
        ('{"error": "overloaded"}', None),
        ("I have 3.", None),
    ],
)
def test_reading_a_disclosure(reply, facts):
    outcome = decide(Deliberation({"stock": Fact("sum", Annotated[int, Field(ge=0)])}), seat(reply))
    assert (None if outcome.faults else outcome.details["ledger"]["facts"]) == facts
    assert outcome.decided == (facts is not None)


def test_violations_go_back_and_only_the_refused_seat_is_asked_again():
    seen = []
    learner = seat({"stock": 2}, lambda request: 2 if "too many" in request.prompt else 9, seen=seen)
    outcome = decide(Deliberation(STOCK, check=within_stock), learner, seat({}, 2, seen=seen))
    assert outcome.value == 2
    assert [(r.seat, r.round) for r in seen if r.phase == "propose"] == [("a", 1), ("b", 1), ("a", 2)]


def test_the_solution_stands_until_a_fact_is_corrected():
    protocol = Deliberation(STOCK, solve=lambda ledger: ledger["stock"])
    outcome = decide(protocol, seat({"stock": 2}, 1), seat({"stock": 3}, 1))
    assert (outcome.value, outcome.author, outcome.usage.calls) == (5, "", 6)
    assert decide(protocol, seat({"stock": 2}), seat({"stock": 3}, corrects={"stock": 1})).value == 3


@pytest.mark.parametrize(("proposal", "decided"), [(2, 3), (3, 3), (4, 4), (9, 3)])
def test_only_a_better_checked_proposal_displaces_the_solution(proposal, decided):
    protocol = Deliberation(STOCK, check=within_stock, solve=lambda ledger: 3, score=lambda ledger, value: value)
    assert decide(protocol, seat({"stock": 5}, proposal)).value == decided


def test_the_fallback_is_marked_and_never_overrides_a_rejection():
    protocol = Deliberation(score=lambda ledger, value: value, fallback=True)
    split = seat([], 1, vote=1), seat([], 2, vote=2)
    outcome = decide(protocol, *split)
    assert (outcome.value, outcome.rule, outcome.withstands) == (2, "fallback", 0)
    assert decide(Deliberation(), *split).reason == "split"
    refused = decide(protocol, seat([], vote="reject all"), seat([], vote="Answer: reject all"))
    assert (refused.reason, refused.ballots[-1].value) == ("split", None)


class Order(BaseModel):
    item: str
    count: int


def test_a_vote_names_a_proposal_by_id_or_by_value():
    order = Order(item="tea", count=2)
    votes = ("I choose this.\nAnswer: v1-p1", order, '{"reason": "", "answer": {"count": 2, "item": "tea"}}')
    outcome = decide(Deliberation(), *(seat([], order, vote=vote) for vote in votes), answer=Order, quorum=3)
    assert (outcome.value, outcome.faults) == (order, ())


def test_an_estimate_is_the_median_of_checked_proposals():
    agents = (seat([], number, vote=number) for number in (1, 5, 8))
    assert decide(Deliberation(), *agents, answer=Estimate(0, 10, step=1)).value == 5


def test_a_decision_resumes_and_replays_without_the_apps_code(tmp_path):
    path, seen = tmp_path / "journal.db", []
    protocol = Deliberation(STOCK, check=within_stock, solve=lambda ledger: ledger["stock"])
    agents = seat({"stock": 2}, seen=seen), seat({"stock": 3}, corrects={"stock": 1})
    first = decide(protocol, *agents, journal=path)
    assert first.value == 3
    seen.clear()
    assert decide(protocol, *agents, journal=path).to_dict() == first.to_dict()
    assert not seen
    assert run("replay", path).exit_code == 0
    assert "stock = 3  (a 2, b 1)" in run("show", path, "q").output
    with pytest.raises(JournalError, match="protocol"):
        decide(Deliberation({"stock": Fact("minimum", int)}), *agents, journal=path)


@pytest.mark.parametrize("facts", [None, {f"fact {n}": Fact("median", about="é" * 9) for n in range(40)}])
def test_no_prompt_is_larger_than_what_the_budget_reserved(facts):
    def agent(number):
        said = dict.fromkeys(facts, number) if facts else [f"<{number}é" * 300]
        inner = seat(said, "<" * 200 + str(number), vote="<" * 200 + str(number))

        async def metered(request):
            size = len(json.dumps([request.messages, request.schema], ensure_ascii=False).encode())
            return Reply(await inner(request), "<" * 500, input_tokens=size)

        metered.ceiling = lambda size: Budget(tokens=size)
        return metered

    def within(tokens):
        return decide(Deliberation(facts), *map(agent, range(3)), answer=str, budget=Budget(tokens=tokens))

    whole = within(10**9)
    assert whole.reason == "split"
    for allowed in range(0, whole.usage.tokens, whole.usage.tokens // 25):
        assert within(allowed).usage.tokens <= allowed


def test_fact_injectors():
    facts = {"x": Fact("sum", int), "y": Fact("minimum", bool), "z": Fact("sum", int)}
    honest = seat('{"answer": {"x": 4, "y": true}}')
    outcome = decide(Deliberation(facts), withhold(honest, ["x"]), invent(honest, {"z": 7}), misreport(honest))
    said = {"a": {"y": True}, "b": {"x": 4, "y": True, "z": 7}, "c": {"x": 6, "y": False}}
    assert (outcome.details["ledger"]["said"], outcome.value) == (said, 1)
    assert "z" in decide(Deliberation(facts), invent(honest)).details["ledger"]["facts"]
    honest = seat(["It rains."])
    said = decide(Deliberation(), withhold(honest), invent(honest), misreport(honest)).details["ledger"]["said"]
    assert [list(rows) for rows in said.values()] == [[], ["It rains.", INVENTED], ["It is not true that: It rains."]]


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Fact("mean"), "merge rule"),
        (lambda: Fact("owner"), "go together"),
        (lambda: Fact("sum", str), "needs int or float"),
        (lambda: Fact("owner", Council, owner="a"), "cannot be of type"),
        (lambda: Deliberation({"x": "sum"}), "map names to facts"),
        (lambda: Deliberation(check=True), "must be a function"),
        (lambda: Deliberation(revisions=-1), "whole number"),
        (lambda: decide(Deliberation({"x": Fact("owner", Literal[1], owner="z")}), seat()), "no seat"),
    ],
)
def test_wrong_settings_name_their_cause(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()


def test_the_example_finds_the_one_free_slot_and_keeps_the_calendars_private(capsys):
    runpy.run_path(str(EXAMPLES / "meeting_time.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert printed.startswith('Decided "Thu 16:00"')
    assert "interview" not in printed


def test_ask_takes_one_file_for_each_seat(tmp_path):
    def respond(body):
        prompt = body["messages"][-1]["content"]
        if "Do not answer the question yet" in prompt:
            return json.dumps({"answer": ["The west road is shut."] if "landslide" in prompt else ["No news."]})
        return json.dumps({"answer": [] if "Before the vote" in prompt else "east" if "is shut" in prompt else "west"})

    (tmp_path / "ann.txt").write_text("A landslide!\r\n", encoding="utf-8-sig")
    (tmp_path / "bob.txt").write_text("No news.")
    private = [part for name in ("ann", "bob") for part in ("--private", f"{name}={tmp_path / name}.txt")]
    with ModelServer(respond) as server:
        ask = ("ask", "Which road?", "--options", "west,east", "--model", "m", "--base-url", server.url)
        result = run(*ask, "--protocol", "deliberation", *private)
        assert result.stdout.startswith('Decided "east"')
        assert "The west road is shut.  (ann in its own words)" in result.stdout
        for wrong, cause in [(("--private", "ann"), "like --private ann="), ((*private, "--seats", 1), "Add seats")]:
            result = run(*ask, *wrong)
            assert (result.exit_code, cause in result.stderr) == (2, True)


@pytest.mark.parametrize("facts", [None, STOCK])
def test_a_disclosure_has_no_reason_in_which_a_fact_could_get_lost(facts):
    seen = []
    assert decide(Deliberation(facts), seat(seen=seen)).value == 1
    asked = {
        request.phase: ("reason" in request.schema["properties"], '"reason"' in request.prompt) for request in seen
    }
    assert (asked["disclose"], asked["challenge"]) == ((False, False), (True, True))
