import subprocess
import sys
import threading

import anyio
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from consensus import AgentError, Council, JournalError, Lottery, Reply
from consensus.driver.spans import app_tracer

pytestmark = pytest.mark.anyio

DECISION = "invoke_workflow consensus.vote"


@pytest.fixture
def spans(monkeypatch):
    """The finished spans, by name. The real provider can be set only once in a process."""
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return lambda: {span.name: span for span in exporter.get_finished_spans()}


def blocking(request):
    with trace.get_tracer("app").start_as_current_span(f"own {request.seat}"):
        return Reply("hush", "a private reason", input_tokens=7, output_tokens=2)


async def awaiting(request):
    return blocking(request)


async def hanging(request):
    await anyio.sleep_forever()


def ancestry(spans, name):
    by_id = {span.context.span_id: span for span in spans.values()}
    span = spans[name]
    return [name, *(ancestry(spans, by_id[span.parent.span_id].name) if span.parent else [])]


@pytest.mark.parametrize("sync", [False, True])
async def test_an_agents_spans_nest_under_its_call_under_the_decision_under_the_apps(spans, sync):
    council = Council({"ann": blocking, "bob": awaiting}, answer=str)
    with trace.get_tracer("app").start_as_current_span("ticket"):
        outcome = council.decide_sync("?") if sync else await council.decide("?")
    assert outcome.value == "hush"
    for seat in council.seats:
        assert ancestry(spans(), f"own {seat}") == [f"own {seat}", f"invoke_agent {seat}", DECISION, "ticket"]


async def test_spans_carry_the_outcome_and_usage_but_no_text(spans, monkeypatch):
    council = Council({"ann": blocking, "bob": awaiting, "cy": hanging}, answer=str)
    await council.decide("a private question", id="t1")
    assert spans()[DECISION].attributes.items() >= {
        ("gen_ai.operation.name", "invoke_workflow"),
        ("consensus.id", "t1"),
        ("consensus.decided", True),
        ("consensus.support", 2),
        ("consensus.usage.tokens", 18),
    }
    assert spans()["invoke_agent ann"].attributes.items() >= {
        ("gen_ai.operation.name", "invoke_agent"),
        ("gen_ai.agent.name", "ann"),
        ("gen_ai.usage.input_tokens", 7),
        ("gen_ai.usage.output_tokens", 2),
    }
    assert spans()["invoke_agent cy"].attributes["consensus.cancelled"] and spans()["invoke_agent cy"].status.is_ok
    exported = "".join(span.to_json() for span in spans().values())
    assert "private" not in exported and "hush" not in exported and "seed" not in exported
    monkeypatch.setenv("CONSENSUS_LOG_TEXT", "1")
    await council.decide("?")
    assert spans()["invoke_agent ann"].attributes["consensus.key"] == "hush"
    assert "gen_ai.request.seed" in spans()["invoke_agent ann"].attributes


async def test_a_fault_marks_its_call_and_undecided_is_no_error(spans):
    release = threading.Event()

    async def refusing(request):
        raise AgentError("refusal")

    settings = {"timeout": 0.2, "deadline": 60, "retries": 0, "rounds": 1, "wait_for_all": True}
    council = Council({"ann": refusing, "bob": lambda request: release.wait()}, answer=str, **settings)
    await council.decide("?")
    found = spans()
    release.set()
    assert [found[f"invoke_agent {seat}"].attributes["error.type"] for seat in council.seats] == ["refusal", "timeout"]
    assert not found["invoke_agent ann"].status.is_ok
    assert found[DECISION].status.is_ok and found[DECISION].attributes["consensus.reason"] == "too_few_ballots"


async def test_a_message_in_place_of_a_faults_kind_is_left_out(spans):
    async def careless(request):
        raise AgentError("the password is hush")

    await Council({"ann": careless}, answer=str).decide("?")
    assert spans()["invoke_agent ann"].attributes["error.type"] == "other"


async def test_cancelling_a_decision_ends_every_span(spans):
    with anyio.move_on_after(0.01):
        await Council({"ann": hanging}, answer=str).decide("?")
    assert set(spans()) == {DECISION, "invoke_agent ann"}


async def test_a_job_has_a_span(spans):
    seats = {name: lambda request: request.seat for name in ("ann", "bob", "cy")}
    outcome = await Council(seats, answer=str, rule=Lottery()).decide("?")
    assert outcome.value == outcome.author
    assert ancestry(spans(), "consensus.job draw") == ["consensus.job draw", DECISION]


async def test_an_error_is_named_without_its_message(spans, tmp_path):
    council = Council({"ann": awaiting}, answer=str, journal=tmp_path / "j.db")
    assert (await council.decide("private one", id="t1")).value == "hush"
    with pytest.raises(JournalError, match="private two"):
        await council.decide("private two", id="t1")
    assert spans()[DECISION].attributes["error.type"] == "IdInUse"
    assert "private" not in spans()[DECISION].to_json()


def test_without_a_provider_there_is_no_tracer_and_no_import(monkeypatch):
    monkeypatch.setattr(trace, "get_tracer_provider", trace.ProxyTracerProvider)
    assert app_tracer() is None
    code = (
        "import sys, consensus; outcome = consensus.Council([lambda request: 1], answer=int).decide_sync('?');"
        "print(outcome.value, 'opentelemetry' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1 False\n"
