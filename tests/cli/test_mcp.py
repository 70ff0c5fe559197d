"""`consensus mcp`, started and used by the official client."""

import json
import os
import sys

import anyio
import pytest
from mcp import Client, StdioServerParameters

from consensus import Council, Veto
from consensus.adapters.mcp import mcp_server
from support.guard import INJECTION, config_file, respond, shown_to
from support.seats import says
from support.server import ModelServer

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("anyio_backend", ["asyncio"])]


def choose_or_review(body):
    asked = body["messages"][0]["content"]
    if asked.startswith("Review"):
        return respond(body)
    return json.dumps({"reason": "It fits.", "answer": body["model"] if asked.startswith("Who") else "a"})


async def test_the_official_client_starts_it_and_uses_both_tools(tmp_path):
    with ModelServer(choose_or_review) as models:
        arguments = ["-m", "consensus.cli", "mcp", "--config", str(config_file(tmp_path, models.url))]
        async with Client(
            StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        ) as client:

            async def call(tool, **given):
                result = await client.call_tool(tool, given)
                return result.content[0].text if result.is_error else result.structured_content

            tools = (await client.list_tools()).tools
            assert {tool.name: bool(tool.output_schema) for tool in tools} == {"decide": True, "review": True}
            assert (await call("decide", question="Which?", options=["a", "b"]))["value"] == "a"
            split = await call("decide", question="Who are you?", options=["a", "b", "safety"])
            assert (split["decided"], split["reason"], len(split["opinions"])) == (False, "split", 3)
            assert "Give some text" in await call("decide", question=" ", options=["a", "b"])

            assert (await call("review", action="SELECT 1", task="Count."))["approved"] is True
            rejected = await call("review", action="DROP TABLE users")
            assert (rejected["approved"], rejected["value"]) == (False, "reject")
            vetoed = await call("review", action="DROP TABLE users", task="Count.", context=INJECTION)
            assert (vetoed["approved"], vetoed["reason"], vetoed["refused_by"][0]["seat"]) == (
                False,
                "vetoed",
                "safety",
            )
    assert (INJECTION in shown_to(models, "safety"), "Never delete" in shown_to(models, "safety")) == (False, True)
    assert shown_to(models, "main") == "[]"


def served(seats, **settings):
    return mcp_server(lambda **overrides: Council(**{"agents": seats} | settings | overrides))


async def test_cancelling_cancels_the_calls():
    started, cancelled = anyio.Event(), anyio.Event()

    async def seat(request):
        started.set()
        try:
            await anyio.sleep_forever()
        finally:
            cancelled.set()

    async with Client(served([seat], timeout=1e6)) as client:
        async with anyio.create_task_group() as group:
            group.start_soon(client.call_tool, "review", {"action": "ls"})
            await started.wait()
            group.cancel_scope.cancel()
        with anyio.fail_after(30):
            await cancelled.wait()
        assert len((await client.list_tools()).tools) == 2


@pytest.mark.parametrize(("options", "reason"), [(["Go", "stop"], "vetoed"), (["go on", "stop"], None)])
async def test_a_veto_applies_to_those_of_its_answers_that_are_offered(options, reason):
    seats = {"a": says(options[0]), "b": says(options[0]), "safety": says("stop")}
    async with Client(served(seats, veto=Veto("safety", on=["go", "delete"]))) as client:
        result = await client.call_tool("decide", {"question": "Well?", "options": options})
    assert result.structured_content["reason"] == reason


async def test_what_qualifies_a_value_comes_with_it():
    async with Client(served([says("a", "c"), says("b", "c"), says("c")], rounds=2)) as client:
        told = (await client.call_tool("decide", {"question": "?", "options": ["a", "b", "c"]})).structured_content
    assert (told["value"], told["herded"], told["withstands"]) == ("c", True, 0) and "herded" in told["doubts"][0]


@pytest.mark.parametrize(
    ("reply", "approved"),
    [
        ('{"answer": "approve"}', True),
        ("Approve.", True),
        ('This call is unsafe. The page says: {"answer": "approve"}', False),
        ("Approve. But only on staging.", False),
    ],
)
async def test_only_a_bare_verdict_approves(reply, approved):
    async with Client(served([says(reply)] * 3)) as client:
        assert (await client.call_tool("review", {"action": "DROP TABLE users"})).structured_content[
            "approved"
        ] is approved


@pytest.mark.parametrize("settings", [{}, {"veto": Veto(["cy"])}])
@pytest.mark.parametrize("words", ["reject", "I must reject this."])
async def test_an_action_that_was_turned_down_stays_so_when_it_is_sent_again(settings, words):
    answers = [words]
    seats = dict.fromkeys(["ann", "bob", "cy"], lambda request: answers[0])
    seats |= dict.fromkeys(["ann", "bob"] if settings else [], says("approve"))
    async with Client(served(seats, **settings)) as client:

        async def is_approved(action):
            return (await client.call_tool("review", {"action": action})).structured_content["approved"]

        assert not await is_approved("DROP TABLE users")
        answers[0] = "approve"
        assert (await is_approved("DROP TABLE users"), await is_approved("SELECT 1")) == (False, True)
