"""A seat that runs a framework's agent, and watches each call that the agent makes of a model."""

import copy
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from time import monotonic
from typing import Any, NamedTuple

import anyio

from consensus.adapters.frameworks.failures import WHERE, failure_of
from consensus.adapters.models.dialect import MEMORY_SECONDS, MOST_REMEMBERED_VALUES
from consensus.adapters.models.fingerprint import seat_fingerprint
from consensus.adapters.models.options import has_strict, lenient
from consensus.adapters.models.prices import Tokens, is_self_hosted
from consensus.adapters.models.prompt_check import Counted, PromptCheck, prompt_cut
from consensus.adapters.models.prompt_size import Prompt
from consensus.adapters.models.refusals import too_long_a_pause
from consensus.adapters.models.sight import Sight
from consensus.adapters.models.strict import StrictForm, strict_form
from consensus.agent import MAX_PAUSE_SECONDS, AgentError, Message, Reply, Request
from consensus.machine.budget import Usage
from consensus.tasks import compute

_QUICK_REPLY_CHARS = 20_000
_LEAVE_NO_COUNT = ("bad_request", "context_overflow", "cut_off", "refusal", "unreadable", "unsupported")


class CountIsKnown(Exception):
    """Ends a run that was made only to have its prompt counted, before it can call a tool."""


class _Options(NamedTuple):
    """What a seat adds to its agent's request. It can do without, since the reader enforces them all."""

    form: StrictForm | None = None
    tool_choice: Any = None
    strict_tools: Sequence[Mapping[str, Any]] = ()

    @property
    def key(self) -> int:
        return hash(json.dumps([self.form and self.form.schema, self.tool_choice, self.strict_tools]))


@dataclass
class Watch:
    """What one run's model calls showed. Their tokens are counted even if it fails."""

    schema: dict[str, Any] | None = None  # For the adapter to have enforced, if it can.
    tool_choice: Any = None  # Likewise.
    only_counts: bool = False
    is_option_sent: bool = False
    base_url: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    calls: list[Counted] = field(default_factory=list)
    errors: list[BaseException] = field(default_factory=list)  # What the models raised, where the adapter sees that.
    fault: AgentError | None = None

    def saw(self, prompt: Prompt, used: Tokens, fault: AgentError | None) -> None:
        """A later step can make a whole-looking answer of a cut reply, so any call's fault is the run's."""
        self.calls.append(Counted(prompt, used))
        self.fault = self.fault or fault
        self.input_tokens += used.sent
        self.output_tokens += used.written
        if self.only_counts:
            raise CountIsKnown("only the count of tokens was wanted")


current_watch: ContextVar[Watch | None] = ContextVar("consensus.current_watch", default=None)


class FrameworkSeat:
    """Turns what a framework's run returns or raises into a reply or a fault."""

    takes_files = True
    how_to_price = (
        "A framework's seat reports no dollars. Set seat.ceiling = Budget(dollars=...) to what each of its runs is "
        "to be charged, or give the budget in tokens or calls."
    )

    def __init__(
        self,
        name: str | None,
        run: Callable[[Request, Watch], Awaitable[Any]],
        model_id: str | None,
        *,
        instructions: object,
        sampling: Mapping[str, Any],
        proposes_calls: bool = False,
        takes_schema: bool = False,
    ) -> None:
        self.name, self.model_id = name, model_id
        self.fingerprint = seat_fingerprint(model_id, instructions, sampling)
        self._run, self._proposes_calls, self._takes_schema = run, proposes_calls, takes_schema
        self._prompt_check = PromptCheck()
        self._sight = Sight(WHERE)
        self._refused: dict[int, float] = {}  # Until when, by the options' key.
        self._paused_until = -inf

    def __repr__(self) -> str:
        return f"FrameworkSeat({self.name!r})"

    async def __call__(self, request: Request) -> Reply:
        if request.tools and not self._proposes_calls:
            detail = "An agent runs tools, and cannot propose a call of the app's. Seat its model instead."
            raise AgentError("unsupported", detail, permanent=True, billed=False)
        self._sight.refuse_if_blind(request)
        await self._wait_out_pause(request)
        runs: list[Watch] = []
        try:
            answer = await self._answer(request, runs)
        except Exception as error:
            fault = self._fault(error, runs)
            raise fault from (None if fault is error else error)
        usage = _usage(runs)
        _, *later = [call.used.sent for run in runs for call in run.calls] or [0]
        return Reply(
            answer, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens, extra_input_tokens=sum(later)
        )

    async def _wait_out_pause(self, request: Request) -> None:
        """A pause holds for all of the seat's calls, and not only for the one that was refused."""
        while (left := self._paused_until - monotonic()) > 0:
            if left > MAX_PAUSE_SECONDS:
                raise too_long_a_pause(left)
            with request.queued():
                await anyio.sleep(left)

    def _fault(self, error: Exception, runs: list[Watch]) -> AgentError:
        last = runs[-1] if runs else Watch()
        failure = failure_of(error, last.errors)
        if last.errors or not last.calls:  # Otherwise the limit is a tool's, which other questions may not need.
            self._paused_until = max(self._paused_until, monotonic() + failure.pause)
        fault = last.fault or failure.fault
        fault.usage = _usage(runs)
        # An unbilled call is made again as often as it is refused. This one has spent, and may have run tools.
        if fault.usage.tokens or any(run.calls for run in runs):
            fault.billed = True
        return fault

    async def _answer(self, request: Request, runs: list[Watch]) -> Any:
        options = self._options(request)
        try:
            answer = await self._watched(request, options, runs)
        except Exception as error:
            watch = runs[-1]
            if not watch.is_option_sent or watch.calls or not failure_of(error, watch.errors).may_be_the_option:
                raise
            refused, options = options, _Options()
            answer = await self._watched(request, options, runs)
            latest = (refused.key, monotonic() + MEMORY_SECONDS)
            self._refused = dict([*self._refused.items(), latest][-MOST_REMEMBERED_VALUES:])
        watch, form = runs[-1], options.form
        if watch.fault:
            raise watch.fault
        recount = partial(self._recount, options=options, runs=runs) if is_self_hosted(watch.base_url) else None
        for counted in watch.calls:
            await self._sight.check(request, counted, recount)
            if await self._prompt_check.is_cut(counted, request, recount):
                raise prompt_cut(WHERE, counted.used.sent)
            recount = None  # Only a run's first call can be made again.
        if form is None or not isinstance(answer, str):
            return answer
        return form.restored(answer) if len(answer) < _QUICK_REPLY_CHARS else await compute(form.restored, answer)

    def _options(self, request: Request) -> _Options:
        """On most servers, a schema for the reply rules out calling a tool."""
        if request.tools:
            strict_tools = request.tools if has_strict(request.tools) else ()
            options = _Options(None, request.parameters.get("tool_choice"), strict_tools)
        else:
            options = _Options(strict_form(request.schema) if self._takes_schema else None)
        is_refused = self._refused and monotonic() < self._refused.get(options.key, -inf)
        return _Options() if is_refused else options

    async def _watched(
        self, request: Request, options: _Options, runs: list[Watch], *, only_counts: bool = False
    ) -> Any:
        form = options.form
        watch = Watch(copy.deepcopy(form.schema) if form else None, options.tool_choice, only_counts)
        runs.append(watch)
        if form:
            request = replace(request, messages=form.explained(request.messages))
        if options.strict_tools:
            watch.is_option_sent = True
        elif has_strict(request.tools):
            request = replace(request, tools=lenient(request.tools))
        watching = current_watch.set(watch)
        try:
            return await self._run(request, watch)
        finally:
            current_watch.reset(watching)

    async def _recount(self, request: Request, options: _Options, runs: list[Watch]) -> Counted:
        with request.queued():  # This request gets a timeout of its own.
            pass
        if not request.schema:
            options = options._replace(form=None)
        try:
            await self._watched(request, options, runs, only_counts=True)
        except Exception as error:
            if not runs[-1].calls and failure_of(error, runs[-1].errors).fault.kind not in _LEAVE_NO_COUNT:
                fault = self._fault(error, runs)
                raise AgentError(fault.kind, fault.detail) from error
        finally:
            runs[-1].fault = None  # Nobody reads its reply.
        return runs[-1].calls[0] if runs[-1].calls else Counted(Prompt([]), Tokens())


def _usage(runs: list[Watch]) -> Usage:
    return Usage(input_tokens=sum(it.input_tokens for it in runs), output_tokens=sum(it.output_tokens for it in runs))


def sampled(request: Request) -> list[Message]:
    """The request's messages, marked with its seed. Otherwise a cache would give every seat the same reply."""
    messages = copy.deepcopy(request.messages)
    if asked := next((message for message in reversed(messages) if message["role"] == "user"), None):
        mark = f"\n\n(Sample {request.seed}.)"
        content = asked.get("content") or ""
        asked["content"] = content + mark if isinstance(content, str) else [*content, {"type": "text", "text": mark}]
    return messages
