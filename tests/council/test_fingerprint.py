"""What shaped a ballot is stored with it, so that one council's work is never taken for another's."""

import json
import sqlite3
from contextlib import closing

import pytest
from pydantic import Field, create_model

from consensus import Calibrated, Choice, Council, Labels
from consensus.adapters.models import ModelAgent, OpenAIAgent
from consensus.faults import crash
from consensus.fingerprint import changes
from consensus.journal.store import Journal
from consensus.rules.calibrated import Profile
from support.paths import FIXTURES
from support.server import closed_port_url

URL = closed_port_url()
PARITY = Choice(["even", "odd"])
EXAMPLES = [(str(number), "odd" if number % 2 else "even") for number in range(12)]


class Model:
    """The model "good" is always right, and any other always wrong."""

    def __init__(self, model_id):
        self.model_id, self.calls = model_id, 0

    async def __call__(self, request):
        self.calls += 1
        return "odd" if int(request.question) % 2 == (self.model_id == "good") else "even"


def seats(*models):
    return dict(zip("abcd", map(Model, models), strict=False))


def changed(before, after, answers=(bool, bool)):
    councils = (Council({"a": agent}, answer=answer) for agent, answer in zip((before, after), answers, strict=True))
    stored, now = (council.plan.fingerprint for council in councils)
    return changes(json.loads(json.dumps(stored)), now)


def test_a_profile_is_refused_after_two_models_changed_places(tmp_path):
    Council(seats("good", "bad", "worse"), answer=PARITY).calibrate_sync(EXAMPLES).save(tmp_path / "p.json")
    rule = Calibrated(tmp_path / "p.json")
    assert Council(seats("good", "bad", "worse"), answer=PARITY, rule=rule, tolerate=0).decide_sync("3").value == "odd"
    with pytest.raises(ValueError, match=r"model of a \(was good, now bad\); the model of b \(was bad, now good\)"):
        Council(seats("bad", "good", "worse"), answer=PARITY, rule=rule, tolerate=0)


def test_the_sample_of_todays_profile_opens():
    profile = Profile.load(FIXTURES / "profile-v3.json")
    assert (profile.version, profile.fingerprint.seats["a"]) == (3, {"model": "good"})


def test_calibration_asks_again_what_other_models_answered(tmp_path):
    def weights(*models):
        return Council(seats(*models), answer=PARITY, journal=tmp_path / "j.db").calibrate_sync(EXAMPLES).weights

    first, second = weights("good", "bad", "worse"), weights("bad", "good", "worse")
    assert first["a"] == second["b"] > first["b"]


def labelled(journal, agents, numbers):
    council = Council(agents, answer=PARITY, journal=journal, wait_for_all=True)
    for question, gold in EXAMPLES[numbers]:
        outcome = council.decide_sync(question, id=question)
        assert outcome.tally[outcome.value] == 2
        Labels(journal).add(question, gold)
    return council


def test_a_journals_ballots_are_not_credited_to_the_models_that_took_their_seats(tmp_path):
    labelled(tmp_path / "j.db", seats("good", "bad", "worse"), slice(6))
    swapped = Council(agents := seats("bad", "good", "worse"), answer=PARITY, journal=tmp_path / "j.db")
    with pytest.raises(ValueError, match=r"6 labels whose ballots were cast before a change of the model of a"):
        swapped.calibrate_from_journal_sync()
    assert not any(agent.calls for agent in agents.values())
    profile = labelled(tmp_path / "j.db", agents, slice(6, 12)).calibrate_from_journal_sync()
    assert (profile.examples, profile.seats["a"].right, profile.seats["b"].right) == (6, 0, 6)


def test_a_profile_vouches_for_no_ballots_whose_models_nobody_noted(tmp_path, caplog):
    council = labelled(tmp_path / "j.db", seats("good", "bad", "worse"), slice(6))
    with closing(sqlite3.connect(tmp_path / "j.db")) as db, db:
        db.execute("UPDATE decisions SET setup = json_remove(setup, '$.fingerprint')")
    assert council.calibrate_from_journal_sync().fingerprint is None and "noted no models" in caplog.text


def test_a_ballot_that_was_asked_for_afterwards_serves_only_its_own_model(tmp_path):
    labelled(tmp_path / "j.db", seats("good", "bad", "worse"), slice(6))

    def right_of(newcomer):
        council = Council(agents := seats("good", "bad", "worse", newcomer), answer=PARITY, journal=tmp_path / "j.db")
        return council.calibrate_from_journal_sync().seats["d"].right, agents["d"].calls

    assert [right_of("good"), right_of("good"), right_of("bad")] == [(6, 6), (6, 0), (0, 6)]


def test_an_outcome_stands_but_an_unfinished_decision_mixes_no_models(tmp_path):
    def decide(*models):
        council = Council(seats(*models), answer=PARITY, journal=tmp_path / "j.db", wait_for_all=True)
        return council.decide_sync("3", id="x").value

    assert [decide("bad", "bad", "bad"), decide("good", "good", "good")] == ["even", "even"]
    with closing(sqlite3.connect(tmp_path / "j.db")) as db, db:
        db.execute("DELETE FROM outcomes")  # As if killed before the outcome was stored.
    assert decide("good", "good", "good") == "odd" and Journal(tmp_path / "j.db").latest("x").generation == 2


def served(model="llama3.2", **more):
    return OpenAIAgent(model, **{"base_url": URL} | more)


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        (served(), served("LLaMA3.2:latest", base_url="http://127.0.0.1:2/v1", api_key="k" * 9, max_tokens=9), []),
        (served(), served("meta/llama3.2"), []),
        (served(), crash(served()), []),
        (served(), lambda request: True, []),
        (served("one/tuned"), served("other/tuned"), ["the publisher or folder of a"]),
        (served(), crash(served(system="Be harsh.")), ["the system prompt of a"]),
        (served(top_p=0.5), served(), ["the sampling of a (was top_p 0.5, now the default)"]),
    ],
)
def test_what_counts_as_a_change(before, after, named):
    assert changed(before, after) == named


def test_a_placeholder_name_means_another_model_on_another_server():
    assert changed(served("default"), served("default", base_url="http://127.0.0.1:2/v1"))[0].startswith("the model")


def test_a_providers_settings_count_but_not_its_headers():
    def seat(**settings):
        return ModelAgent("anthropic:claude-sonnet-4-6", base_url=URL, settings=settings)

    assert not changed(seat(extra_headers={"x": "1"}, timeout=1), seat())
    assert changed(seat(temperature=0), seat()) == ["the sampling of a (was temperature 0, now the default)"]


def test_a_fields_description_counts_and_a_classs_name_does_not():
    def invoice(name="Invoice", **prose):
        line = create_model("Line", net_total=(float, Field(**prose)))
        return create_model(name, lines=(list[line], ...))

    seat = served()
    assert not changed(seat, seat, (invoice(), invoice("Bill")))
    for prose in ({"description": "with tax"}, {"title": "With tax"}):
        assert changed(seat, seat, (invoice(), invoice(**prose))) == ["the description of Line.net_total"]


def pydantic_ai_seat(prompt, temperature):
    import pydantic_ai

    from consensus.adapters.frameworks.pydantic_ai import as_seat

    return as_seat(pydantic_ai.Agent("test", instructions=prompt, model_settings={"temperature": temperature}))


def agents_sdk_seat(prompt, temperature):
    import agents

    from consensus.adapters.frameworks.openai_agents import as_seat

    return as_seat(agents.Agent("a", instructions=prompt, model_settings=agents.ModelSettings(temperature=temperature)))


def langchain_model(temperature):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model="llama3.2", base_url=URL, api_key="none", temperature=temperature)


def langchain_chain_seat(prompt, temperature):
    from langchain_core.prompts import ChatPromptTemplate

    from consensus.adapters.frameworks.langchain import as_seat

    return as_seat(ChatPromptTemplate([("system", prompt)]) | langchain_model(1).bind(temperature=temperature))


def langchain_agent_seat(prompt, temperature):
    from langchain.agents import create_agent

    from consensus.adapters.frameworks.langchain import as_seat

    return as_seat(create_agent(langchain_model(temperature), system_prompt=prompt))


@pytest.mark.parametrize("seat", [pydantic_ai_seat, agents_sdk_seat, langchain_chain_seat, langchain_agent_seat])
def test_a_frameworks_agent_states_its_prompt_and_sampling(seat):
    kind = seat("Be kind.", 0)
    assert not changed(kind, seat("Be kind.", 0))
    assert changed(kind, seat("Be harsh.", 0.5)) == [
        "the system prompt of a",
        "the sampling of a (was temperature 0, now temperature 0.5)",
    ]
