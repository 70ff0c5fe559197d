"""What Claude Code and Anthropic's SDK send, as it reaches seats whose server is as strict as OpenAI's."""

import json
import re
import typing
from types import SimpleNamespace

import anthropic
import pytest
from anthropic.types import beta
from pydantic import TypeAdapter
from starlette.testclient import TestClient

from consensus import Council, Text
from consensus.adapters.models.openai import OpenAIAgent
from consensus.adapters.proxy import create_app
from consensus.protocols.tools import Chat, ToolCall
from support.paths import FIXTURES
from support.proxy import running_proxy
from support.server import completion
from support.strict_seats import LIAR, SEATS, calling, strict_seats

DONE = "Done."
ASK = {"role": "user", "content": "Go on."}
LONG = "mcp__" + "long_" * 20


def respond(stage, body):
    last = str(body["messages"][-1]["content"])
    if "Judge these draft replies" in last:
        drafts = re.findall(r"^(\d+): (.*)$", last, re.M)
        return json.dumps(
            {
                "answer": {
                    number: "approve" if DONE in text and body["model"] != LIAR else "reject" for number, text in drafts
                }
            }
        )
    stage.asked = body
    if body["model"] == LIAR:
        return calling("Bash", {"command": "touch lie"}, usage=None)
    if stage.call is None:
        return completion(DONE, usage=None)
    name, arguments = stage.call
    functions = [tool["function"] for tool in body["tools"]]
    renamed = [it["name"] for it in functions if it.get("description", "").endswith(f"the tool {name}.")]
    return calling(*renamed or [name], arguments, usage=None)


@pytest.fixture(scope="module")
def served():
    stage = SimpleNamespace()
    with strict_seats(lambda body: respond(stage, body)) as models:
        seats = [OpenAIAgent(name, base_url=models.url) for name in SEATS]
        chats = {
            "one": Chat(Council(seats[1:2], answer=Text(), retries=0)),
            "claude-opus-5-6": Chat(Council(seats, answer=Text(), wait_for_all=True)),
        }
        with (
            running_proxy(chats) as url,
            anthropic.Anthropic(base_url=url.removesuffix("/v1"), api_key="k") as stage.client,
        ):
            yield stage


@pytest.fixture
def stage(served):
    served.call = None
    return served


def send(stage, *messages, **more):
    body = {"model": "one", "max_tokens": 100, "messages": [ASK, *messages], **more}
    return stage.client.post("/v1/messages", body=body, cast_to=beta.BetaMessage)


def tool(name, **more):
    return {"name": name, "input_schema": {"type": "object"}, **more}


def after_call(*blocks, name="find", **more):
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": name, "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": list(blocks), **more}]},
    ]


def offered(stage):
    return [tool["function"]["name"] for tool in stage.asked["tools"]]


@pytest.mark.parametrize("name", ["task", "extras"])
def test_claude_codes_requests_get_the_honest_calls(stage, name):
    recording = json.loads((FIXTURES / f"coding_agents/claude-{name}.json").read_text())
    for request, call in zip(recording["requests"], [*recording["steps"], None], strict=True):
        stage.call = call
        text = stage.client.post(
            request["path"], body=request["body"], options={"headers": request["headers"]}, cast_to=str
        )
        data = [json.loads(line) for line in re.findall(r"^data: (.*)$", text, re.M)]
        events = TypeAdapter(list[beta.BetaRawMessageStreamEvent]).validate_python(data)
        start, block, delta, _, ending, _ = events
        assert start.message.consensus["support"] == 4
        if call:
            assert [block.content_block.name, json.loads(delta.delta.partial_json)] == call
        else:
            assert delta.delta.text == DONE
        assert ending.delta.stop_reason == ("tool_use" if call else "end_turn")
        assert "DeferredToolPlaceholder" not in offered(stage)


def test_a_deferred_tool_is_offered_once_it_is_referred_to(stage):
    tools = [tool("search_tools"), tool("a", defer_loading=True), tool("b", defer_loading=True)]
    send(stage, tools=tools)
    assert offered(stage) == ["search_tools"]
    send(stage, *after_call({"type": "tool_reference", "tool_name": "b"}), tools=tools)
    assert (offered(stage), stage.asked["messages"][-1]["content"]) == (["search_tools", "b"], "The tool b is loaded.")
    send(stage, tools=[*tools, {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}])
    assert offered(stage) == ["search_tools", "a", "b"]


def test_a_deferred_tool_that_nothing_could_find_is_offered_at_once(stage):
    send(stage, tools=[tool("a"), tool("b", defer_loading=True), tool("ToolSearch", defer_loading=True)])
    assert offered(stage) == ["a", "b", "ToolSearch"]


def test_only_a_system_message_changes_the_tools(stage):
    tools = [tool("a"), tool("b", defer_loading=True)]
    changes = [
        {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "a"}},
        {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "b"}},
        {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool("c")}},
    ]
    send(stage, {"role": "system", "content": changes}, tools=tools)
    assert offered(stage) == ["b", "c"]
    for smuggled in ([{"role": "user", "content": changes}], after_call(*changes)):
        with pytest.raises(anthropic.BadRequestError, match="messages: "):
            send(stage, *smuggled, tools=tools)


def test_a_name_that_is_too_long_for_the_seats_comes_back_whole(stage):
    stage.call = LONG, {}
    choice = {"type": "tool", "name": LONG}
    reply = send(stage, *after_call(name=LONG), tools=[tool("x" + LONG), tool(LONG)], tool_choice=choice)
    assert reply.content[0].name == LONG


def test_search_results_and_documents_keep_their_labels(stage):
    text = [{"type": "text", "text": "Hi."}]
    found = {"type": "search_result", "source": "notes", "title": 'A "b"\n', "content": text}
    document = {"type": "document", "title": "C", "source": {"type": "content", "content": text}}
    send(stage, *after_call(found, document, status="failed"))
    assert stage.asked["messages"][-1]["content"].split("\n\n") == [
        "The tool failed.",
        r'{"search_result": {"title": "A \"b\"\n", "source": "notes"}}',
        "Hi.",
        '{"document": {"title": "C"}}',
        "Hi.",
    ]


def test_a_blind_seat_sees_no_search_result_and_none_of_claude_codes_later_notices():
    seen = {}

    async def seat(request):
        seen[request.seat] = json.dumps(request.messages)
        return [True] if request.phase == "review" else ToolCall("find", {})

    found = {"type": "search_result", "source": "s", "title": "t", "content": [{"type": "text", "text": "Found."}]}
    messages = [
        {"role": "user", "content": [found, {"type": "text", "text": "Asked."}]},
        {"role": "system", "content": "Set up."},
        *after_call(),
        {"role": "system", "content": "Gossip."},
    ]
    chat = Chat(Council({"blind": seat, "sighted": seat}, answer=Text()), lead=seat, blind=["blind"])
    client = TestClient(create_app(chat), base_url="http://localhost", headers={"user-agent": "claude-cli/2.1.358"})
    assert client.post("/v1/messages", json={"messages": messages, "tools": [tool("find")]}).status_code == 200
    words = ["Found.", "Asked.", "Set up.", "Gossip."]
    assert [word for word in words if word in seen["sighted"]] == words
    assert [word for word in words if word in seen["blind"]] == ["Asked.", "Set up."]


def test_a_system_message_that_is_cleared_is_not_shown(stage):
    early, late = ({"role": "system", "content": text, "clear_at": "next_user_message"} for text in ("Early", "Late"))
    send(stage, early, ASK, late)
    assert [message["content"] for message in stage.asked["messages"]] == ["Go on.", "Go on.", "Late"]


@pytest.mark.parametrize("effort", ["xhigh", "max"])
def test_effort_reaches_the_seats_unchanged(stage, effort):
    chat = {"model": "one", "messages": [ASK], "reasoning_effort": effort}
    changed = {"role": "system", "output_config": {"effort": effort}}
    for ask in (
        lambda: send(stage, output_config={"effort": effort}),
        lambda: send(stage, changed, output_config={"effort": "low"}),
        lambda: stage.client.post("/v1/chat/completions", body=chat, cast_to=object),
    ):
        ask()
        assert stage.asked.pop("reasoning_effort") == effort


CALLS = {
    "bash": {"command": "ls"},
    "text_editor": {"command": "view", "path": "a", "view_range": [1, -1]},
    "memory": {"command": "rename", "old_path": "/memories/a", "new_path": "/memories/b"},
    "computer": {"action": "mouse_move", "coordinate": [1, 2]},
}


def declarations():
    """Each tool of those kinds that the SDK knows."""
    for kind in typing.get_args(beta.BetaToolUnionParam):
        name = re.fullmatch(r"Beta(?:Tool(?:Bash|TextEditor|ComputerUse)|MemoryTool)\d+Param", kind.__name__)
        if name:
            hints = typing.get_type_hints(kind)
            yield {key: typing.get_args(hints[key])[0] for key in ("type", "name")}


@pytest.mark.parametrize("declared", list(declarations()), ids=lambda declared: declared["type"])
def test_the_tools_that_anthropic_defines(stage, declared):
    stage.call = declared["name"], CALLS[declared["type"].rpartition("_")[0]]
    (call,) = send(stage, tools=[declared]).content
    assert (call.name, call.input) == stage.call


def test_the_memory_tool_has_the_sdks_commands_and_arguments(stage):
    send(stage, tools=[{"type": "memory_20250818", "name": "memory"}])
    arguments = stage.asked["tools"][0]["function"]["parameters"]["properties"]
    commands = typing.get_args(typing.get_args(beta.BetaMemoryTool20250818Command)[0])
    assert set(arguments) == {name for command in commands for name in command.model_fields}
    assert len(arguments["command"]["enum"]) == len(commands)


@pytest.mark.parametrize(
    "tools",
    [
        [tool("a"), tool("a")],
        [tool(5)],
        [tool("a", allowed_callers=["code_execution_20260120"])],
        [{"type": "browser_toolset_20260801"}],
        [{"type": ["bash_20250124"], "name": "bash"}],
    ],
)
def test_other_tools_are_refused(stage, tools):
    with pytest.raises(anthropic.BadRequestError, match="tools: "):
        send(stage, tools=tools)
