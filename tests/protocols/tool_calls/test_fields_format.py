"""A `response_format` that is decided field by field."""

import json

import httpx2
import pytest

from consensus import Fields, Text
from consensus.protocols.tools import Chat, ParameterError
from support.cli import run
from support.proxy import running_proxy
from support.seats import council, says

SCHEMA = {"type": "object", "properties": {"answer": {"type": "object"}, "score": {"type": "integer"}}}
FORMAT = {"type": "json_schema", "json_schema": {"name": "graded", "schema": SCHEMA}}
TOOLS = [{"type": "function", "function": {"name": "look_up"}}]


def graders(*later):
    return [says(json.dumps({"answer": {"city": "Oslo"}, "score": score}), *later) for score in (1, 2, 9)]


@pytest.mark.parametrize("tools", [None, TOOLS])
def test_a_later_round_has_a_format_of_its_own(tools, tmp_path):
    seats = graders({"score": 2})
    chat = Chat(council(*seats, answer=Text(), rounds=2, journal=tmp_path / "j.db"), fields=True)
    outcome = chat.decide_sync("Grade it.", response_format=FORMAT, tools=tools)
    assert json.loads(outcome.value.content) == {"answer": {"city": "Oslo"}, "score": 2}
    assert [request.parameters.get("response_format") for request in seats[0].requests] == [FORMAT, None]
    assert run("replay", tmp_path / "j.db").exit_code == 0


def test_treatments_apply_and_must_suit_the_format():
    chat = Chat(council(*graders(), answer=Text()), fields={"score": "median", "answer": "free"})
    turn = chat.decide_sync("Grade it.", response_format=FORMAT).value
    assert (json.loads(turn.content)["score"], turn.not_agreed) == (2, ("answer",))
    with pytest.raises(ParameterError, match="no field 'score'"):
        chat.decide_sync("?", response_format=FORMAT | {"json_schema": {"schema": {"properties": {"a": {}}}}})


@pytest.mark.parametrize("tools", [None, TOOLS])
def test_a_councils_own_fields_need_no_format(tools):
    seats = [{"a": 1, "b": 1}, {"a": 1, "b": 2}, {"a": 2, "b": 2}]
    outcome = Chat(council(*seats, answer=Fields(dict[str, int]))).decide_sync("?", tools=tools)
    assert json.loads(outcome.value.content) == {"a": 1, "b": 2}


def test_the_proxys_refusal_says_what_was_agreed():
    with running_proxy(Chat(council(*graders(), answer=Text()), fields=True)) as url:
        body = {"messages": [{"role": "user", "content": "Grade it."}], "response_format": FORMAT}
        response = httpx2.post(f"{url}/chat/completions", json=body)
    found = response.json()["error"]["consensus"]
    assert (response.status_code, found["partial"]) == (422, {"answer": {"city": "Oslo"}})
    assert [rival["value"] for rival in found["disputed"]["score"]] == [1, 2, 9]
