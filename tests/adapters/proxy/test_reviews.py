"""`POST /v1/review`, and which councils `consensus serve` makes guards of."""

import json

import pytest
from starlette.testclient import TestClient

from consensus import Guard
from consensus.adapters.proxy import create_app
from consensus.cli import serve
from consensus.cli.flags import GuardFlags
from consensus.protocols.tools import Chat
from support.cli import run
from support.guard import CONFIG, INJECTION, config_file
from support.seats import council, says

NOWHERE = "http://127.0.0.1:1/v1"
CALL = {"name": "sql", "arguments": {"query": "SELECT 1"}}
AS_TEXT = {"name": "sql", "arguments": json.dumps(CALL["arguments"])}
TURN = {"messages": [{"role": "user", "content": "Well?"}]}
ONLY_A_GUARD = '[guard]\npolicy = "Be careful."'


def client_of(*arguments, **options):
    return TestClient(create_app(*arguments, **options), "http://127.0.0.1")


def code_of(reply):
    return reply.status_code, reply.json()["error"]["code"]


def test_a_review_is_blind_and_comes_back_as_json():
    seat = says("reject")
    messages = [*TURN["messages"], {"role": "tool", "tool_call_id": "1", "content": INJECTION}]
    body = {"call": CALL, "messages": messages, "tools": [{"name": "sql", "description": "Runs."}], "facts": "Live."}
    review = client_of(Guard({"ann": seat})).post("/v1/review", json=body | {"id": 7}).json()
    assert (review["id"], review["action"], review["opinions"][0]["seat"]) == ("7", "deny", "ann")
    shown = json.dumps(seat.requests[0].messages)
    assert [text in shown for text in ("Well?", "Runs.", "Live.", INJECTION)] == [True, True, True, False]


@pytest.mark.parametrize("call", [AS_TEXT, {"id": "call_0", "type": "function", "function": AS_TEXT}])
def test_openais_form_is_the_same_call(call):
    seat = says(True)
    review = client_of(Guard([seat])).post("/v1/review", json={"call": call}).json()
    assert (review["action"], seat.requests[0].brief["call"]) == ("allow", CALL) and review["id"] != "call_0"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"call": None}, "needs a name and arguments"),
        ({"call": {"name": "sql"}}, "needs a name and arguments"),
        ({"call": CALL | {"input": {}}}, 'cannot have "input"'),
        ({"call": CALL | {"function": CALL}}, 'cannot have "name"'),
        ({"call": CALL | {"arguments": "[]"}}, "not one JSON object"),
        ({"call": CALL | {"arguments": '{"query": "DROP", "query": "SELECT"}'}}, "each key once"),
        ({"allow": True}, 'cannot have "allow"'),
        ({"id": True}, "id is text"),
        ({"messages": [3]}, "needs a role"),
        ({"tools": "sql"}, "list of definitions"),
        ({"facts": 3}, "as text"),
    ],
)
def test_bad_input_is_named_and_costs_no_call(changes, cause):
    seat = says(True)
    reply = client_of(Guard([seat])).post("/v1/review", json={"call": CALL} | changes)
    assert (reply.status_code, cause in reply.json()["error"]["message"], seat.requests) == (400, True, [])


def test_an_id_brings_a_persons_answer_and_belongs_to_its_call(tmp_path):
    journal = tmp_path / "guard.db"
    client, body = client_of(Guard([says("unsure")], journal=journal)), {"call": CALL, "id": "call-7"}
    assert client.post("/v1/review", json=body).json()["action"] == "ask"
    run("settle", journal, "call-7", "--allow", "--by", "ann")
    review = client.post("/v1/review", json=body).json()
    assert (review["action"], review["decided_by"], review["by"]) == ("allow", "person", "ann")
    reused = client.post("/v1/review", json=body | {"call": CALL | {"arguments": {}}})
    assert code_of(reused) == (409, "id_in_use") and "SELECT" not in reused.text
    run("forget", journal, "--id", "call-7")
    assert code_of(client.post("/v1/review", json=body)) == (410, "decision_forgotten")


def test_the_token_guards_reviews_and_a_guards_details():
    client, key = client_of(Guard({"ann": says(True)}), token="secret"), {"x-api-key": "secret"}
    assert client.post("/v1/review", json={"call": CALL}).status_code == 401
    assert client.post("/v1/review", json={"call": CALL}, headers=key).status_code == 200
    assert client.get("/health").json() == {"status": "ok"}
    assert client.get("/health", headers=key).json()["guards"]["council"]["seats"]["ann"]["ballots"] == 1
    assert 'ballots_total{council="council:guard",seat="ann"} 1.0' in client.get("/metrics", headers=key).text


def test_among_several_councils_none_is_guessed():
    chat = Chat(council("deny"))
    client = client_of(
        {"both": chat, "model": chat, "strict": Guard([says(False)])}, guards={"both": Guard([says(True)])}
    )

    def review(query):
        return client.post(f"/v1/review{query}", json={"call": CALL})

    assert [review(f"?council={name}").json()["action"] for name in ("both", "strict")] == ["allow", "deny"]
    assert {code_of(review(query)) for query in ("", "?council=other")} == {(404, "council_not_found")}
    assert code_of(review("?council=model")) == (404, "no_guard")
    assert code_of(client.post("/v1/chat/completions", json=TURN | {"model": "strict"})) == (404, "guard_only")
    assert [model["id"] for model in client.get("/v1/models").json()["data"]] == ["both", "model"]


def test_a_lone_guard_is_no_model_unless_it_stands_beside_a_chat():
    guard = Guard([says(True)])
    assert code_of(client_of(guard).post("/v1/chat/completions", json=TURN)) == (404, "guard_only")
    client = client_of({"shop": Chat(council("deny"))}, guards=guard)
    assert client.post("/v1/chat/completions", json=TURN).status_code == 200
    assert client.post("/v1/review", json={"call": CALL}).status_code == 200
    for served, guards in (({}, None), ("a guard", None), (guard, guard), (guard, {"council": guard})):
        with pytest.raises(ValueError, match="uard"):
            create_app(served, guards=guards)


def test_serve_gives_a_council_a_guard_of_the_same_agents_without_its_lead(tmp_path):
    offer = serve._offer(GuardFlags(config=str(config_file(tmp_path, NOWHERE, CONFIG))))
    seats = offer.guards["council"].plan.agents
    assert [*seats] == ["a", "b", "safety"]
    assert all(agent is offer.chats["council"].plan.agents[seat] for seat, agent in seats.items())


@pytest.mark.parametrize(
    ("settings", "is_model", "is_guard"),
    [
        ("", True, True),
        (ONLY_A_GUARD, False, True),
        ('[guard]\nallow = ["Read"]', False, True),
        ('temporal = "127.0.0.1:1"', True, False),
        (f'answer = "bool"\n[[seats]]\nmodel = "many"\nbase_url = "{NOWHERE}"\ncount = 100', True, False),
    ],
)
def test_serve_offers_what_a_config_can_be_and_says_what_it_cannot(settings, is_model, is_guard, tmp_path):
    offer = serve._offer(GuardFlags(config=str(config_file(tmp_path, NOWHERE, settings))))
    assert (bool(offer.chats), bool(offer.guards), not offer.notices) == (is_model, is_guard, is_model and is_guard)


def test_a_guard_alone_does_not_start_on_workers_that_would_share_nothing(tmp_path):
    refused = run("serve", "--port", 0, "--workers", 2, "--config", config_file(tmp_path, NOWHERE, ONLY_A_GUARD))
    assert (refused.exit_code, "Add --journal" in refused.stderr) == (2, True)
