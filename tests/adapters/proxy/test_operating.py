"""What an operator sees of the proxy, and clients that never finish their request."""

import http.client
import io
import json
import logging
import socket
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import anyio
import pytest
from prometheus_client.parser import text_string_to_metric_families

from consensus import AgentError, Council, Reply, Text
from consensus.adapters.proxy import guards
from consensus.protocols.tools import Chat
from support.cli import run
from support.proxy import running_proxy
from support.seats import council, hangs, says

ASK = {"messages": [{"role": "user", "content": "?"}]}
TOKEN = {"Authorization": "Bearer s3cret"}


def fetch(url, path, body=None, headers=()):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        headers = {"Content-Type": "application/json", **dict(headers)}
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        text = response.read().decode()
        return response.status, json.loads(text) if text.startswith("{") else text


def complete(url, body=ASK, headers=()):
    return fetch(url, "/v1/chat/completions", body, headers)


@pytest.mark.parametrize(
    ("seats", "answer", "health"),
    [
        ([says(AgentError("connection", "down"))] * 3, (503, "seats_unavailable"), "down"),
        ([hangs] * 3, (503, "seats_unavailable"), "down"),
        (["refund", "deny", "escalate"], (422, "no_consensus"), "ok"),
        (["refund", "deny", says(RuntimeError())], (422, "no_consensus"), "degraded"),
        (["what?"] * 3, (422, "no_consensus"), "ok"),
    ],
)
def test_an_outage_can_be_told_from_a_disagreement(seats, answer, health):
    with running_proxy(Chat(council(*seats, rounds=2, deadline=0.3 if hangs in seats else 60))) as url:
        status, reply = complete(url)
        assert (status, reply["error"]["code"]) == answer
        assert fetch(url, "/health")[1]["status"] == health


@pytest.mark.parametrize(
    ("at_first", "before", "after"),
    [
        ("deny", ("ok", "healthy"), ("ok", "healthy")),
        (AgentError("connection"), ("degraded", "failing"), ("ok", "unheard")),
        (AgentError("timeout"), ("degraded", "failing"), ("degraded", "failing")),
    ],
)
def test_a_seat_that_the_quorum_outruns_degrades_nothing(at_first, before, after):
    is_slow = False

    async def ann(request):
        return await (hangs if is_slow else says(at_first))(request)

    async def bob(request):
        while not is_slow and panel.health()["ann"].state in ("unknown", "unsteady"):
            await anyio.sleep(0.001)
        return "deny"

    def seen():
        report = fetch(url, "/health")[1]
        return report["status"], report["councils"]["council"]["seats"]["ann"]["state"]

    panel = council(ann, bob, bob, retries=2)
    with running_proxy(Chat(panel)) as url:
        assert (complete(url)[0], seen()) == (200, before)
        is_slow = True
        assert ({complete(url)[0] for _ in range(12)}, seen()) == ({200}, after)


def test_the_log_of_a_failure_does_not_quote_the_conversation(monkeypatch):
    def failing(chat, body, **naming):
        raise KeyError(body["messages"][0]["content"])

    monkeypatch.setattr("consensus.adapters.proxy.turns.case_of", failing)
    log, secret = io.StringIO(), "hunter2"
    with running_proxy(Chat(council("deny"))) as url:
        monkeypatch.setattr(logging.getLogger("uvicorn.error"), "handlers", [logging.StreamHandler(log)])
        status, reply = complete(url, {"messages": [{"role": "user", "content": secret}]})
    assert (status, reply["error"]["code"]) == (500, "internal_error")
    assert "KeyError" in log.getvalue() and "in failing" in log.getvalue() and secret not in log.getvalue()


def test_a_token_guards_the_details_and_the_metrics():
    odd, priced = 'a "seat" \\', says(Reply("yes", dollars=0.5))
    panel = Council({odd: says(AgentError('odd"\nkind')), "bob": priced, "cy": priced}, answer=bool, wait_for_all=True)
    with running_proxy(Chat(panel), token="s3cret") as url:
        assert [complete(url, headers=TOKEN)[0] for _ in range(2)] == [200, 200]
        assert fetch(url, "/health") == (200, {"status": "degraded"})
        assert fetch(url, "/metrics")[0] == 401
        seats = fetch(url, "/health", headers=TOKEN)[1]["councils"]["council"]["seats"]
        families = text_string_to_metric_families(fetch(url, "/metrics", headers=TOKEN)[1])
    assert (seats[odd]["state"], seats["bob"]["dollars"], panel.health()["bob"].ballots) == ("failing", 1, 2)
    samples = [sample for family in families for sample in family.samples]

    def value(name, **labels):
        (found,) = [s for s in samples if s.name == name and s.labels == {"council": "council", **labels}]
        return found.value

    assert value("consensus_seat_faults_total", seat=odd, kind="other") == 4
    assert value("consensus_seat_state", seat=odd, state="failing") == 1
    assert value("consensus_seat_dollars_total", seat="bob") == 1
    assert value("consensus_seat_latency_seconds_bucket", seat="bob", le="+Inf") == 2
    assert value("consensus_seat_latency_seconds_count", seat="bob") == 2
    assert all(sample.name.startswith("consensus_") for sample in samples)  # None from the global registry.


def test_only_a_few_requests_wait_for_a_hung_seat():
    async def honest(request):
        return [True] if request.phase == "review" else "Hello."

    with running_proxy(Chat(council(hangs, honest, honest, answer=Text(), patience=0.01))) as url:
        waited = [bool(complete(url)[1]["consensus"]["faults"]) for _ in range(8)]
    assert waited == [True] * 3 + [False] * 5


def test_unfinished_requests_take_no_place_and_are_timed_out(monkeypatch):
    monkeypatch.setattr(guards, "SILENCE_SECONDS", 1)
    head = b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    with running_proxy(Chat(council("deny")), max_decisions=2) as url, ExitStack() as stack:
        address = urlsplit(url).hostname, urlsplit(url).port
        clients = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(5)]
        for client, sent in zip(clients, [b"", head, *[head + b"Content-Length: 99\r\n\r\n{"] * 3], strict=True):
            client.sendall(sent)
        assert complete(url)[0] == 200
        heard = [stack.enter_context(client.makefile("rb")).read()[:12] for client in clients]
    assert heard == [b"", b"", *[b"HTTP/1.1 408"] * 3]


@pytest.mark.parametrize("more", [{"\ud800": 1}, {"tools": [{"\ud800": 1}]}, {"response_format": {"type": "\ud800"}}])
def test_half_a_letter_in_a_parameter_is_a_clear_error(more):
    with running_proxy(Chat(council("deny"))) as url:
        status, reply = complete(url, ASK | more)
    assert (status, reply["error"]["code"]) == (400, "invalid_parameter")


def test_a_forgotten_key_is_gone(tmp_path):
    with running_proxy(Chat(council("deny", journal=tmp_path / "j.db"))) as url:
        assert complete(url, headers={"Idempotency-Key": "k"})[0] == 200
        assert run("forget", tmp_path / "j.db", "--id", "k").exit_code == 0
        assert complete(url, headers={"Idempotency-Key": "k"})[0] == 410
