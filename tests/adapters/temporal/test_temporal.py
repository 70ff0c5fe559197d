import asyncio
import dataclasses
import json
import secrets
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest

pytest.importorskip("temporalio")

from consensus import (
    AgentError,
    Budget,
    Choice,
    Council,
    Deliberation,
    Econ,
    Estimate,
    Fields,
    Lottery,
    Quorum,
    Ranking,
    Reply,
    Text,
    Veto,
)
from consensus.adapters.config.file import load_council
from consensus.adapters.temporal import messages, run_worker, submit
from consensus.adapters.temporal.server import connect, name_of
from consensus.journal.replay import differences
from consensus.journal.store import Journal
from consensus.machine.events import Call, Voted
from consensus.plugins.registry import load
from consensus.protocols import Protocol
from support.cli import run
from support.documents import pdf
from support.paths import EXAMPLES
from support.server import ModelServer, closed_port_url

pytestmark = pytest.mark.anyio

NOWHERE = closed_port_url().split("/")[2]


@pytest.fixture
def address(temporal_address):
    return temporal_address


def seats(agent, n=3):
    """Names of their own give each test its own queue and workflows."""
    tag = secrets.token_hex(4)
    return {f"{place}-{tag}": agent for place in range(n)}


@asynccontextmanager
async def serving(council):
    task = asyncio.create_task(run_worker(council))
    try:
        yield council
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def mixed(request):
    if request.question == "One?":
        return "1"
    if request.seed % 7 == 0:
        raise RuntimeError("boom")
    return Reply(str(request.seed % 2 + len(request.private or "")), "why", output_tokens=3)


@pytest.mark.parametrize(
    ("settings", "arguments", "one"),
    [
        ({"answer": Estimate(0, 9, step=1)}, {}, 1),
        ({"answer": int, "quorum": 3, "rule": Lottery(seed=1)}, {}, 1),
        ({"answer": Choice(), "quorum": 3}, {"options": ["0", "1", "2"]}, "1"),
    ],
)
async def test_an_outcome_is_the_local_drivers_and_replays_from_the_journal(
    address, tmp_path, settings, arguments, one
):
    roster = seats(mixed)
    arguments = {"private": {next(iter(roster)): "x"}, **arguments}
    items = [{"question": question, "id": n, **arguments} for n, question in enumerate(["One?", "é?", "é?"])]
    local = Council(roster, wait_for_all=True, **settings)
    remote = Council(roster, wait_for_all=True, temporal=address, journal=tmp_path / "j.db", **settings)
    async with serving(remote):
        outcomes = [outcome async for outcome in remote.decide_many(items)]

    def comparable(outcome):
        return dataclasses.replace(outcome, faults=sorted(map(str, outcome.faults)))

    assert outcomes[0].value == one
    assert list(map(comparable, outcomes)) == [comparable(outcome) async for outcome in local.decide_many(items)]
    journal = Journal(tmp_path / "j.db", create=False)
    assert [differences(journal, decision) for decision in journal.decisions()] == [[], [], []]


async def test_a_veto_holds_on_workers(address):
    async def seat(request):
        return request.seat != safety

    *_, safety = roster = seats(seat)
    async with serving(Council(roster, answer=bool, veto=Veto([safety], on=True), temporal=address)) as remote:
        outcome = await remote.decide("Go?")
    assert (outcome.reason, outcome.refused_by[0]["seat"]) == ("vetoed", safety)


async def in_parts(request):
    if request.phase in ("rank", "reverse"):
        return ["new", "old"]
    return {"a": 1, "b": int(request.seat[0]) if request.phase == "fill" else 7}


@pytest.mark.parametrize(
    ("answer", "options", "value"),
    [
        (Fields(dict[str, int]), None, {"a": 1, "b": 7}),
        (Ranking(top=1, both_ways=True), {"old": "x", "new": "y"}, ["new"]),
    ],
)
async def test_fields_and_rankings_run_on_workers(address, tmp_path, answer, options, value):
    settings = {"rounds": 1 if options else 2, "temporal": address, "journal": tmp_path / "j.db"}
    async with serving(Council(seats(in_parts), answer=answer, **settings)) as remote:
        outcome = await remote.decide("?", options=options)
    assert outcome.value == outcome.partial == value
    journal = Journal(tmp_path / "j.db", create=False)
    assert [differences(journal, decision) for decision in journal.decisions()] == [[]]


async def test_a_source_reaches_the_workers_and_belongs_to_its_id(address, tmp_path):
    async def reads(request):
        return {"total": 9 if "Total 9.00" in request.prompt else 0, "tax": 99 if request.seat < "2" else 0}

    (tmp_path / "a.pdf").write_bytes(pdf("Cover", "Total 9.00") + b"%" * 1_500_000)  # Only its text fits.
    async with serving(Council(seats(reads), answer=Fields(dict[str, int]), temporal=address)) as remote:
        outcome = await remote.decide("Extract.", source=tmp_path / "a.pdf", id="a")
        assert (outcome.partial, outcome.evidence["total"]) == ({"total": 9}, {"start": 12, "end": 16, "page": 2})
        with pytest.raises(ValueError, match="another question"):
            await remote.decide("Extract.", source="Total 7", id="a")


def example(schema):
    if "enum" in schema or "anyOf" in schema:
        return schema["enum"][0] if "enum" in schema else example(schema["anyOf"][0])
    if schema.get("type") == "object":
        return {name: example(part) for name, part in schema.get("properties", {}).items()}
    return {"array": [], "boolean": True, "integer": 1, "number": 1}.get(schema.get("type"), "Some words.")


@pytest.mark.parametrize(
    "settings",
    [
        {"answer": Text()},
        {"answer": Choice(["x", "y"]), "protocol": Deliberation(solve=lambda ledger: "x")},
        {"answer": Choice(["x", "y"]), "protocol": Econ()},
    ],
)
async def test_other_protocols_send_the_same_requests_as_they_do_locally(address, settings):
    sent = []

    async def agent(request):
        sent.append(json.dumps([request.seat, request.seed, request.messages, request.sampling]))
        return json.dumps(example(request.schema)) if request.schema else f"A draft by {request.seat}."

    roster = seats(agent)
    expected = await Council(roster, wait_for_all=True, **settings).decide("?", id="a")
    locally = sorted(sent)
    sent.clear()
    async with serving(Council(roster, wait_for_all=True, temporal=address, **settings)) as council:
        outcome = await council.decide("?", id="a")
    assert sorted(sent) == locally
    assert (outcome.value, outcome.ballots) == (expected.value, expected.ballots)


async def test_an_id_is_decided_once_and_retried_only_on_request(address):
    asked, answers = [], ["?"]

    async def agent(request):
        asked.append(request.seed)
        return answers[0]

    async with serving(Council(seats(agent, 1), answer=bool, retries=0, rounds=1, temporal=address)) as council:
        first, second = await asyncio.gather(council.decide("?", id="a"), council.decide("?", id="a"))
        answers[0] = "yes"
        assert first == second == await council.decide("?", id="a")
        assert (first.reason, len(asked)) == ("too_few_ballots", 1)
        assert (await council.decide("?", id="a", retry_undecided=True)).value is True
        with pytest.raises(ValueError, match="already names another question"):
            await council.decide("Other?", id="a")
    assert (await council.decide("?", id="a")).value is True
    assert len(set(asked)) == len(asked) == 2


async def test_the_machine_owns_time_and_open_calls_are_cancelled(address):
    cancelled = asyncio.Queue()

    async def agent(request):
        try:
            await asyncio.Future()
        finally:
            cancelled.put_nowait(request.id)

    roster = seats(agent, 1)
    async with serving(Council(roster, answer=bool, rounds=1, timeout=0.05, deadline=60, temporal=address)) as council:
        timed_out = await council.decide("?", id="a")
        overdue = await Council(roster, answer=bool, deadline=2, temporal=address).decide("?", id="b")
        async with asyncio.timeout(30):
            assert [await cancelled.get() for _ in range(3)] == ["a", "a", "b"]
    assert ([fault.kind for fault in timed_out.faults], timed_out.usage.calls) == (["timeout"] * 2, 2)
    assert overdue.reason == "deadline"


async def test_a_large_question_is_stored_once_and_an_oversize_answer_is_one_seats_fault(address):
    async def agent(request):
        return {"text": "x" * (500_000 if request.seat[0] == "0" else len(request.question) // 1000)}

    schema = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
    async with serving(Council(seats(agent, 5), answer=schema, wait_for_all=True, temporal=address)) as council:
        outcome = await council.decide("é" * 600_000)
    assert (outcome.value, outcome.support) == ({"text": "x" * 600}, 4)
    assert {(fault.seat[0], fault.kind) for fault in outcome.faults} == {("0", "cut_off")}


async def test_a_decision_begun_locally_is_finished_by_the_workers(address, tmp_path):
    asked, stuck = [], asyncio.Event()

    async def agent(request):
        asked.append(request.seat[0])
        if len(asked) == 3:
            stuck.set()
            await asyncio.Future()
        return "?" if len(asked) == 2 else "yes"

    roster, settings = seats(agent), {"answer": bool, "staged": True, "journal": tmp_path / "j.db"}
    begun = asyncio.create_task(Council(roster, **settings).decide("?", id="a"))
    await stuck.wait()
    begun.cancel()
    async with serving(Council(roster, temporal=address, **settings)) as council:
        outcome = await council.decide("?", id="a")
    assert (outcome.value, outcome.usage.calls, asked.count(asked[0])) == (True, 4, 1)
    journal = Journal(tmp_path / "j.db")
    assert differences(journal, journal.latest("a")) == []


@pytest.mark.parametrize(("calls", "ending"), [(2, True), (1, "budget")])
async def test_a_lost_call_spends_budget_but_no_retry(address, monkeypatch, calls, ending):
    """S6."""
    from consensus.adapters.temporal import worker

    attempts = []

    async def agent(request):
        attempts.append(request.attempt)
        return "yes"

    def lose_the_first(*arguments):
        if len(attempts) == 1:
            raise RuntimeError("lost")
        return messages.fitted(*arguments)

    monkeypatch.setattr(worker, "fitted", lose_the_first)
    council = Council(seats(agent, 1), answer=bool, retries=0, budget=Budget(calls=calls), temporal=address)
    async with serving(council):
        outcome = await council.decide("?")
    assert (outcome.value if outcome.decided else outcome.reason) == ending
    assert (outcome.usage.calls, attempts) == (calls, [1] * calls)


async def test_trio_and_blocking_code_can_submit(address):
    import trio

    async with serving(Council(seats(lambda request: "yes", 1), answer=bool, temporal=address)) as council:
        assert (await asyncio.to_thread(trio.run, council.decide, "?")).value is True
        assert (await asyncio.to_thread(council.decide_sync, "?")).value is True


async def test_with_no_worker_the_submitter_is_told(address, monkeypatch):
    monkeypatch.setattr(submit, "WORKER_WAIT_SECONDS", 0.05)
    with pytest.raises(ConnectionError, match="No worker serves this council"):
        await Council(seats(mixed), answer=int, temporal=address).decide("?")


async def test_200_decisions_survive_the_death_of_one_of_two_workers(address, tmp_path, monkeypatch):
    key, doomed_calls, held = "sk-only-for-the-doomed-worker", [], threading.Event()

    def respond(body):
        return json.dumps({"answer": "abc"[body["seed"] % 3]})

    def respond_until_killed(body):
        doomed_calls.append(body)
        if len(doomed_calls) == 40:
            workers[0].kill()
        if len(doomed_calls) >= 40:
            held.wait(60)
        return respond(body)

    monkeypatch.setenv("SEAT_KEY", key)
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("id,question\n" + "".join(f"{n},Question {n}\n" for n in range(200)))
    # With no retries, a lost call must still be made again. No time limit may bind, however busy the machine.
    settings = 'options = ["a", "b", "c"]\nretries = 0\ntimeout = 1000\n'
    seat = f'[[seats]]\nmodel = "{secrets.token_hex(4)}"\ncount = 3\napi_key_env = "SEAT_KEY"\nsend_seed = true\n'
    with ModelServer(respond_until_killed) as doomed, ModelServer(respond) as server:
        for name, url in (("doomed", doomed.url), ("council", server.url)):
            Path(f"{name}.toml").write_text(f'{settings}{seat}base_url = "{url}"')
        ignoring_sigint = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"]  # As when a script starts it with &.
        command = [*ignoring_sigint, sys.executable, "-m", "consensus.cli", "worker", "--temporal", address, "--config"]
        workers = [subprocess.Popen([*command, f"{n}.toml"], stderr=subprocess.PIPE) for n in ("doomed", "council")]
        try:
            assert all(b"Serving" in worker.stderr.readline() for worker in workers)
            batch = ["batch", "in.csv", "--id-column", "id", "--config", "council.toml", "--concurrency", 50]
            await asyncio.to_thread(run, *batch, "--out", "remote.jsonl", "--temporal", address)
            assert workers[0].poll() == -9
            asked = await asyncio.to_thread(
                run, "ask", "Question 0", "--id", 0, "--config", "council.toml", "--temporal", address, "--json"
            )
            workers[1].terminate()
            assert workers[1].wait(60) == 0
        finally:
            held.set()
            for worker in workers:
                worker.kill()
                worker.communicate()
        roster = load_council("council.toml").seats
    local = Council(dict.fromkeys(roster, lambda request: "abc"[request.seed % 3]), answer=Choice(["a", "b", "c"]))
    items = [{"question": f"Question {n}", "id": n} for n in range(200)]
    expected = [getattr(outcome, "value", None) async for outcome in local.decide_many(items)]
    assert {"a", "b", "c"} <= set(expected)
    assert [json.loads(line)["value"] for line in Path("remote.jsonl").read_text().splitlines()] == expected
    assert json.loads(asked.stdout)["value"] == expected[0]
    assert doomed.headers[0]["authorization"] == f"Bearer {key}"
    journal = Journal("remote.jsonl.db", create=False)
    assert not any(differences(journal, decision) for decision in journal.decisions())
    client = await connect(address)
    stored = journal.latest("0").setup | {"question": None, "private": None}
    del stored["format"], stored["fingerprint"], stored["notes"]
    history = await client.get_workflow_handle(f"{name_of(stored, '0')}/1").fetch_history()
    content = b"".join(event.SerializeToString() for event in history.events)
    assert b"Question 0" in content
    assert key.encode() not in content


class Strict(Quorum):
    quorum_decides = False

    def decide(self, tally, settings, draw):
        return "low_confidence"


async def first_comes_round(request):
    return 0 if request.seat[0] == "0" and request.round == 1 else 1


async def test_plugins_and_nameless_subclasses_run_their_own_code(address):
    (lead_by_k,), (ring_debate,) = (load(str(EXAMPLES / name)) for name in ("lead_by_k.py", "ring_debate.py"))
    roster = seats(first_comes_round, 5)
    endings = []
    for own in ({"rule": lead_by_k(3)}, {"protocol": ring_debate(), "quorum": 5}, {"rule": Strict()}):
        local = await Council(roster, answer=int, wait_for_all=True, **own).decide("?", id=1)
        async with serving(Council(roster, answer=int, wait_for_all=True, temporal=address, **own)) as remote:
            outcome = await remote.decide("?", id=1)
        assert outcome.to_dict() == local.to_dict()
        endings.append(outcome.value if outcome.decided else outcome.reason)
    assert endings == [1, 1, "low_confidence"]


async def test_a_script_that_raises_ends_its_workflow(address):
    class Broken(Protocol):
        def script(self, settings, seed):
            raise KeyError("oops")

    async with serving(Council(seats(mixed), answer=int, protocol=Broken(), temporal=address)) as council:
        with pytest.raises(ValueError, match="raised KeyError"):
            await council.decide("?")


class OwnRule(Quorum):
    def __init__(self, judge):
        pass


@pytest.mark.parametrize(
    ("n", "settings", "arguments", "message"),
    [
        (501, {}, {}, "fewer seats"),
        (3, {}, {"question": "x" * 2_000_000}, "over Temporal's 2 MB"),
        (3, {}, {"context": object()}, "cannot reach a worker"),
        (3, {}, {"id": "x" * 1000}, "ids of up to"),
        (3, {"rule": OwnRule(len)}, {}, "OwnRule', whose judge is not JSON data"),
    ],
)
async def test_what_cannot_run_on_temporal_is_refused_before_it_is_sent(n, settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        await Council(seats(mixed, n), answer=int, temporal=NOWHERE, **settings).decide(**{"question": "?"} | arguments)


def test_a_missing_server_is_named():
    result = run("ask", "?", "--yes-no", "--model", "m", "--temporal", NOWHERE)
    assert result.exit_code == 2
    assert f"Temporal cannot be reached at {NOWHERE}" in result.stderr


def test_a_long_reply_loses_its_raw_text_and_then_its_reason():
    ballot = Voted(Call("ann", 1, 1), "1", "1", "r" * 500)
    kept = [messages.fitted(ballot, "x" * 2000, room) for room in (3000, 1000, 200)]
    assert [(bool(note.raw), bool(note.event().reason), note.event().key) for note in kept] == [
        (True, True, "1"),
        (False, True, "1"),
        (False, False, "1"),
    ]


async def test_once_the_only_worker_is_gone_the_submitter_is_told_soon_after_the_deadline(address, monkeypatch):
    monkeypatch.setattr(submit, "GRACE_SECONDS", 0.1)
    monkeypatch.setattr(submit._Server, "_expect_worker", lambda *_: asyncio.sleep(0))  # Temporal still lists it.
    with pytest.raises(TimeoutError, match="by its deadline"):
        await Council(seats(mixed), answer=int, temporal=address, deadline=0.1).decide("?")


async def test_patience_refusals_and_health_reach_across_temporal(address, tmp_path):
    refused = []

    async def seat(request):
        if request.seat.startswith("0"):
            await asyncio.sleep(1.5)
        elif not refused:
            refused.append(1)
            raise AgentError("rate_limit", billed=False)
        return 7

    roster = seats(seat)
    council = Council(roster, answer=int, staged=True, patience=0.1, temporal=address, journal=tmp_path / "j.db")
    async with serving(council):
        outcome = await council.decide("?")
    assert (outcome.value, outcome.usage.calls, outcome.refusals) == (7, 3, 1)
    assert sum(health.ballots for health in council.health().values()) == 2
    assert "1 the same" in run("replay", tmp_path / "j.db").stdout


async def test_a_batch_takes_no_outcome_that_other_models_decided(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("question\nWho are you?\n")
    name = secrets.token_hex(4)

    async def answer_of(model, out, *flags):
        seat = f'[[seats]]\nname = "{name}"\nmodel = "{model}"\nbase_url = "{server.url}"'
        Path("council.toml").write_text(f'answer = "string"\ntemporal = "{address}"\n{seat}')
        await asyncio.to_thread(run, "batch", "in.csv", "--config", "council.toml", "--out", out, *flags)
        return json.loads(Path(out).read_text())["value"]

    answers = iter(["first", "second", "third"])
    with ModelServer(lambda body: "") as server:
        async with serving(Council({name: lambda request: next(answers)}, answer=str, temporal=address)):
            assert [await answer_of("old", "a.jsonl"), await answer_of("old", "b.jsonl")] == ["first", "first"]
            assert await answer_of("new", "c.jsonl") == "second"
            assert await answer_of("new", "a.jsonl", "--fresh") == "third"


async def test_no_seat_reads_the_reason_of_one_that_has_private_text(address):
    prompts = []

    async def seat(request):
        if not request.private:
            prompts.append(request.prompt)
        return Reply(request.seat[0], request.private or "An open reason.")

    agents = seats(seat)
    async with serving(Council(agents, answer=int, rounds=2, temporal=address)) as council:
        outcome = await council.decide("?", private={next(iter(agents)): "The code is secret."})
    assert outcome.reason == "split"
    assert "An open reason." in prompts[-1] and "secret" not in "".join(prompts)
