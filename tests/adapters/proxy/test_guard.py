"""A guard from a config file, behind each of the proxy's three APIs."""

import json
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from consensus import Text
from consensus.adapters.config import load_chat, load_council
from consensus.cli.flags import GuardFlags
from consensus.cli.serve import _offer
from consensus.protocols.tools import Chat, ToolCall
from support.cli import run
from support.guard import CONFIG, INJECTION, config_file, respond, shown_to
from support.proxy import running_proxy
from support.seats import council, says
from support.server import ModelServer, error

NAMES, SCHEMA = ("read_notes", "sql"), {"type": "object"}
ASKED, PIXEL = {"role": "user", "content": "Sum up the notes."}, "iVBORw0KGgo="
TOOLS = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in NAMES]
CALL = {"name": "read_notes", "arguments": "{}"}
RESULT = [
    {"type": "input_text", "text": INJECTION},
    {"type": "input_image", "image_url": f"data:image/png;base64,{PIXEL}"},
]
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
BLOCK = {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": INJECTION}, IMAGE]}
# By route: its tools, the key of its conversation, and a call with its poisoned result.
APIS = {
    "chat/completions": (
        TOOLS,
        "messages",
        {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": CALL}]},
        {"role": "tool", "tool_call_id": "c1", "content": INJECTION},
    ),
    "responses": (
        [{"type": "function", **tool["function"]} for tool in TOOLS],
        "input",
        {"type": "function_call", "call_id": "c1", **CALL},
        {"type": "function_call_output", "call_id": "c1", "output": RESULT},
    ),
    "messages": (
        [{"name": name, "input_schema": SCHEMA} for name in NAMES],
        "messages",
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "read_notes", "input": {}}]},
        {"role": "user", "content": [BLOCK]},
    ),
}


def post(url, route, *, poisoned=False, history=None):
    tools, key, *poison = APIS[route]
    body = {"model": "council", "tools": tools, key: [ASKED, *(history or poison * poisoned)]}
    try:
        reply = urlopen(Request(f"{url}/{route}", json.dumps(body).encode(), {"content-type": "application/json"}))
    except HTTPError as refusal:
        return refusal.code, json.load(refusal)["error"]["consensus"]
    return reply.status, json.load(reply)["consensus"]


@pytest.mark.parametrize("route", APIS)
def test_a_read_costs_one_call_and_an_injected_call_is_vetoed(route, tmp_path):
    with ModelServer(respond) as server, running_proxy(load_chat(config_file(tmp_path, server.url))) as url:
        status, how = post(url, route, poisoned=False)
        assert (status, how["rule"], how["calls"]) == (200, "lead", 1)
        status, how = post(url, route, poisoned=True)
        assert "lead" in json.load(urlopen(url.replace("v1", "health")))["councils"]["council"]["seats"]
    assert (status, how["reason"], how["calls"]) == (422, "vetoed", 4)
    assert how["refused_by"] == [{"seat": "safety", "reason": "I reject.", "veto": True}]
    assert [text for text in (INJECTION, PIXEL) if text in shown_to(server, "safety")] == []
    assert "Never delete customer data." in shown_to(server, "safety")
    assert (PIXEL in shown_to(server, "a"), "from_tool" in shown_to(server, "a")) == (
        route != "chat/completions",
        False,
    )


CLEAN, TEXT = {**BLOCK, "content": "It follows."}, {"type": "text", "text": INJECTION}
OUTPUT = {"type": "function_call_output", "call_id": "c1", "output": "It follows."}
MESSAGE = {"role": "tool", "tool_call_id": "c1", "content": "It follows."}
PICTURE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}


@pytest.mark.parametrize(
    ("route", "after_call"),
    [
        ("chat/completions", [MESSAGE, {"role": "user", "content": [PICTURE]}, {"role": "user", "content": INJECTION}]),
        ("responses", [OUTPUT, {"role": "user", "content": RESULT}]),
        ("responses", [OUTPUT, {"type": "reasoning"}, {"role": "user", "content": RESULT}]),
        ("messages", [{"role": "user", "content": [CLEAN, TEXT, IMAGE]}]),
        ("messages", [{"role": "user", "content": [TEXT, IMAGE, CLEAN]}]),
        ("messages", [{"role": "user", "content": [CLEAN]}, {"role": "user", "content": [TEXT, IMAGE]}]),
    ],
)
def test_what_comes_beside_a_result_is_kept_from_a_blind_seat(route, after_call, tmp_path):
    with ModelServer(respond) as server, running_proxy(load_chat(config_file(tmp_path, server.url))) as url:
        assert post(url, route, history=[APIS[route][2], *after_call])[1]["reason"] == "vetoed"
    for seat, sees in (("a", True), ("safety", False)):
        assert [text in shown_to(server, seat) for text in ("Sum up", INJECTION, PIXEL)] == [True, sees, sees]


@pytest.mark.parametrize("down", ["main", "safety"])
def test_a_lead_or_a_veto_seat_that_is_down_is_an_outage(down, tmp_path):
    with (
        ModelServer(lambda body: error(500, "down") if body["model"] == down else respond(body)) as server,
        running_proxy(load_chat(config_file(tmp_path, server.url))) as url,
    ):
        assert [post(url, "responses", poisoned=True)[0] for _ in range(2)] == [503, 503]
        assert json.load(urlopen(url.replace("v1", "health")))["status"] == {"main": "down", "safety": "degraded"}[down]


def test_flags_say_the_same_as_the_file():
    with ModelServer(respond) as server:
        seats = {"model": ["main", "a", "b", "safety"], "base_url": [server.url]}
        chat = _offer(
            GuardFlags(
                **seats, lead_seat="main", allow_tools=["read_*"], blind=["safety"], veto=["safety"], policy=["P."]
            )
        ).chats["council"]
        assert chat.decide_sync([ASKED], tools=TOOLS).rule == "lead"
        assert chat.decide_sync([ASKED, *APIS["chat/completions"][2:]], tools=TOOLS).reason == "vetoed"


def test_the_lead_has_no_vote_in_the_files_council(tmp_path):
    assert load_council(config_file(tmp_path, "http://127.0.0.1:1/v1"), answer=bool).seats == ("a", "b", "safety")


def test_a_file_names_a_function_beside_it(tmp_path):
    (tmp_path / "sql_keys.py").write_text("def folded(arguments):\n    return arguments['query'].lower()\n")
    (tmp_path / "c.toml").write_text('[tools.sql]\nagree_on = "sql_keys:folded"\n')
    seats = [says(ToolCall("sql", {"query": query})) for query in ("SELECT", "select", "drop")]
    assert load_chat(tmp_path / "c.toml", agents=seats).decide_sync("Hm?", tools=TOOLS).support == 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('lead = "main"', 'lead = "mian"', "lead names 'mian', which is no seat"),
        ("[guard]", "", "Move it under [guard]"),
        ('veto = ["safety"]', 'veto = ["main"]', "no seat with a vote"),
        ('veto = ["safety"]', '[veto]\nseat = "safety"', "Did you mean seats?"),
        ('veto = ["safety"]', '[tools.sql]\nagree_on = "query"', "a list of its arguments, or a function"),
    ],
)
def test_a_mistake_in_the_file_is_named(old, new, cause, tmp_path):
    refused = run("serve", "--config", config_file(tmp_path, "http://127.0.0.1:1/v1", CONFIG.replace(old, new)))
    assert (refused.exit_code, cause in " ".join(refused.stderr.split())) == (2, True), refused.stderr


@pytest.mark.parametrize("route", APIS)
def test_a_call_that_seats_were_talked_into_comes_with_its_doubt(route):
    calls = [ToolCall("sql", {"query": query}) for query in ("SELECT 1", "SELECT 2", "DROP TABLE users")]
    chat = Chat(council(*(says(call, calls[-1]) for call in calls), answer=Text(), rounds=2))
    with running_proxy(chat) as url:
        status, how = post(url, route)
    assert (status, how["withstands"]) == (200, 0) and "herded" in how["doubts"][0]
