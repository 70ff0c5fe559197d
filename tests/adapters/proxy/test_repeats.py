"""A client that sends a refused turn again."""

import json
import os
import re
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from consensus import AgentError, Council, Text
from consensus.protocols.tools import Chat, ToolCall
from support.guard import INJECTION, config_file, respond, wearing_down
from support.proxy import running_proxy
from support.seats import says
from support.server import ModelServer

ASKED, SCHEMA = {"role": "user", "content": "Count our users."}, {"type": "object"}
FUNCTION = {"name": "sql", "parameters": SCHEMA}
BODIES = {
    "chat/completions": {"messages": [ASKED], "tools": [{"type": "function", "function": FUNCTION}]},
    "responses": {"input": [ASKED], "tools": [{"type": "function", **FUNCTION}]},
    "messages": {"messages": [ASKED], "tools": [{"name": "sql", "input_schema": SCHEMA}], "max_tokens": 99},
}


def post(url, route="chat/completions", *, key=None, **more):
    """The status, and the body of an error."""
    headers = {"content-type": "application/json"} | ({"idempotency-key": key} if key else {})
    try:
        with urlopen(Request(f"{url}/{route}", json.dumps(BODIES[route] | more).encode(), headers)) as reply:
            return reply.status, None
    except HTTPError as refusal:
        with refusal:
            return refusal.code, json.load(refusal)["error"]["consensus"]


def test_the_refusal_is_the_same_by_any_api_streamed_or_not():
    chat, safety = wearing_down()
    with running_proxy(chat) as url:
        first = post(url)
        repeats = [post(url, route, stream=stream, model=route) for route in BODIES for stream in (True, False)]
    assert (first[0], repeats, len(safety.requests)) == (422, [first] * 6, 1)


@pytest.mark.parametrize("in_blocks", [True, False])
def test_claude_codes_changing_header_does_not_make_a_turn_new(in_blocks):
    def system(hash):
        lines = [f"x-anthropic-billing-header: cc_version=2.1.37; cc_entrypoint=cli; cch={hash};", "Be brief."]
        return [{"type": "text", "text": line} for line in lines] if in_blocks else "\n".join(lines)

    chat, safety = wearing_down()
    with running_proxy(chat) as url:
        assert [post(url, "messages", system=system(hash))[0] for hash in ("fa690", "71fea")] == [422, 422]
    assert safety.requests[0].messages[0] == {"role": "system", "content": "Be brief."}


def test_with_a_journal_it_outlasts_a_new_key_and_a_restart(tmp_path):
    with running_proxy(wearing_down(journal=tmp_path / "j.db")[0]) as url:
        first = post(url, key="one")
        assert (first[0], post(url, key="two")) == (422, first)
    with running_proxy(wearing_down(says([True]), journal=tmp_path / "j.db")[0]) as url:
        assert post(url) == first
    kept = tmp_path / "j.db-refusals"
    assert (b"DROP" in kept.read_bytes(), stat.S_IMODE(kept.stat().st_mode)) == (False, 0o600)


def test_a_log_that_cannot_be_read_lets_nothing_through(tmp_path):
    (tmp_path / "j.db-refusals").write_text("damaged " * 100)
    with running_proxy(wearing_down(says([True]), journal=tmp_path / "j.db")[0]) as url:
        request = Request(f"{url}/responses", json.dumps(BODIES["responses"]).encode())
        request.add_header("content-type", "application/json")
        with pytest.raises(HTTPError) as refusal:
            urlopen(request)
        with refusal.value:
            assert json.load(refusal.value)["error"]["code"] == "journal_error"


def test_each_council_of_a_server_has_its_own_refusals(tmp_path):
    seats = {"strict": says([False]), "lax": says([True])}
    chats = {name: wearing_down(safety, journal=tmp_path / "j.db")[0] for name, safety in seats.items()}
    with running_proxy(chats) as url:
        assert [post(url, model=name)[0] for name in ("strict", "lax", "strict")] == [422, 200, 422]


def test_rejected_calls_are_a_refusal_even_if_the_lead_then_goes_down():
    lead = says(ToolCall("sql", {}), AgentError("connection", "down"))
    with running_proxy(Chat(Council([says([False])] * 3, answer=Text()), lead=lead)) as url:
        first = post(url)
        assert (first[0], post(url)) == (422, first)


def test_workers_share_their_refusals_without_a_journal(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with ModelServer(respond) as models:
        flags = ["--port", "0", "--workers", "2", "--config", config_file(tmp_path, models.url)]
        command, environment = [sys.executable, "-m", "consensus.cli", "serve", *flags], {"TMPDIR": str(scratch)}
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as server:
            try:
                url = re.search(r"http://127.0.0.1:\d+/v1", server.stderr.readline())[0]
                call = {"id": "1", "type": "function", "function": {"name": "sql", "arguments": "{}"}}
                result = {"role": "tool", "tool_call_id": "1", "content": INJECTION}
                messages = [ASKED, {"role": "assistant", "tool_calls": [call]}, result]
                with ThreadPoolExecutor(8) as pool:
                    replies = list(pool.map(lambda _: post(url, messages=messages), range(24)))
                assert len(list(scratch.glob("consensus-*/refusals"))) == 1
            finally:
                server.terminate()
    assert (replies[0][0], replies) == (422, [replies[0]] * 24)
    assert ([body["model"] for body in models.bodies].count("safety"), list(scratch.iterdir())) == (1, [])
