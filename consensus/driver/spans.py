"""OpenTelemetry spans, named by the GenAI conventions. Without a tracer, none of this runs and nothing is imported."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from consensus.agent import kind_label
from consensus.driver.calls import Calls, Heard
from consensus.driver.case import Case
from consensus.driver.logs import may_log_text
from consensus.machine.effects import Ask, Cancel, Compute, Effect
from consensus.machine.events import Call, Computed, Expired, Failed, Voted
from consensus.outcome import Decided, Outcome

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer


def app_tracer() -> Tracer | None:
    if "opentelemetry.trace" not in sys.modules:
        return None  # An app that has not imported it cannot have set a provider.
    from opentelemetry import trace

    provider = trace.get_tracer_provider()
    if isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider):
        return None
    return provider.get_tracer("consensus")


async def traced(tracer: Tracer, case: Case, decide: Callable[[Calls], Awaitable[Outcome[Any]]]) -> Outcome[Any]:
    """Run `decide` inside the decision's span. `Undecided` is a result, and no error."""
    settings = case.plan.settings
    protocol = getattr(case.plan.protocol, "stored_name", case.plan.protocol.name)
    attributes: dict[str, Any] = {
        "gen_ai.operation.name": "invoke_workflow",
        "gen_ai.agent.name": f"consensus.{protocol}",
        "gen_ai.workflow.name": f"consensus.{protocol}",  # The conventions' earlier name, which dashboards may use.
        "consensus.id": case.id,
        "consensus.seats": len(settings.seats),
        "consensus.quorum": settings.quorum,
        "consensus.tolerate": settings.tolerate,
    }
    # An exception's message may quote the question, so only its type is kept.
    with tracer.start_as_current_span(
        f"invoke_workflow consensus.{protocol}",
        attributes=attributes,
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            outcome = await decide(TracedCalls(case, tracer))
        except Exception as error:
            _fail(span, type(error).__qualname__)
            raise
        span.set_attributes(_attributes_of(outcome))
        return outcome


def _attributes_of(outcome: Outcome[Any]) -> dict[str, Any]:
    names = ["decided", "rounds"]
    if isinstance(outcome, Decided):
        names += ["rule", "support", "withstands", "herded", "author"]
    else:
        names.append("reason")
    return {
        **{f"consensus.{name}": getattr(outcome, name) for name in names},
        # Not under gen_ai.usage, which backends add up over a trace, and which the calls already carry.
        "consensus.usage.calls": outcome.usage.calls,
        "consensus.usage.tokens": outcome.usage.tokens,
        "consensus.usage.dollars": outcome.usage.dollars,
        "consensus.usage.most_dollars": outcome.most_dollars,
    }


class TracedCalls(Calls):
    """Gives each call a span, which ends when the machine stops waiting for it, even if the agent never does."""

    def __init__(self, case: Case, tracer: Tracer) -> None:
        super().__init__(case)
        self._tracer = tracer
        self._spans: dict[Call, Span] = {}

    def perform(self, effect: Effect) -> None:
        if isinstance(effect, Ask | Compute):
            from opentelemetry.trace import use_span

            span = self._spans[effect.call] = self._start(effect)
            # The call's task copies this context, so the agent's own spans nest under it.
            with use_span(span, record_exception=False, set_status_on_exception=False):
                return super().perform(effect)
        if isinstance(effect, Cancel):
            self._end(effect)
        return super().perform(effect)

    async def next_events(self) -> list[Heard]:
        heard = await super().next_events()
        for event, _ in heard:
            if isinstance(event, Voted | Failed | Computed | Expired):
                self._end(event)
        return heard

    async def close(self) -> None:
        for call in list(self._spans):
            self._end(Cancel(call))
        await super().close()

    def _start(self, effect: Ask | Compute) -> Span:
        call = effect.call
        if isinstance(effect, Compute):
            return self._tracer.start_span(f"consensus.job {call.phase}")
        attributes: dict[str, Any] = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": call.seat,
            "consensus.round": call.round,
            "consensus.attempt": call.attempt,
            "consensus.phase": call.phase,
        }
        if may_log_text():  # The seed is a hash of the question, against which a guess could be checked.
            attributes["gen_ai.request.seed"] = effect.seed
        model = getattr(self._case.plan.agents[call.seat], "model", None)
        if isinstance(model, str):
            attributes["gen_ai.request.model"] = model
        return self._tracer.start_span(f"invoke_agent {call.seat}", attributes=attributes)

    def _end(self, ending: Voted | Failed | Computed | Expired | Cancel) -> None:
        if ending.call not in self._spans:
            return
        span = self._spans.pop(ending.call)
        if isinstance(ending, Voted | Failed) and ending.usage.tokens:
            span.set_attribute("gen_ai.usage.input_tokens", ending.usage.input_tokens)
            span.set_attribute("gen_ai.usage.output_tokens", ending.usage.output_tokens)
        match ending:
            case Voted(key=key) if may_log_text():
                span.set_attribute("consensus.key", key[:200])
            case Failed(kind=kind):
                _fail(span, kind_label(kind))
            case Expired():
                _fail(span, "timeout")
            case Cancel(fault=kind) if kind:
                _fail(span, kind)
            case Cancel():
                span.set_attribute("consensus.cancelled", True)
        span.end()


def _fail(span: Span, kind: str) -> None:
    from opentelemetry.trace import StatusCode

    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)
