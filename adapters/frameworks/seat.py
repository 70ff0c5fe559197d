"""A seat that runs a framework's agent, and watches each call that the agent makes of a model."""

import copy
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from consensus.adapters.models.dialect import MOST_REMEMBERED_VALUES, may_be_the_schema
from consensus.adapters.models.fingerprint import seat_fingerprint
from consensus.adapters.models.prices import Tokens, is_self_hosted
from consensus.adapters.models.prompt_check import Counted, PromptCheck, prompt_cut
from consensus.adapters.models.prompt_size import Prompt
from consensus.adapters.models.refusals import server_fault
from consensus.adapters.models.strict import StrictForm, strict_form
from consensus.agent import AgentError, Message, Reply, Request
from consensus.machine.budget import Usage
from consensus.tasks import compute

_WHERE = "The agent's server"
_QUICK_REPLY_CHARS = 20_000


class CountIsKnown(Exception):
    """Ends a run that was made only to have its prompt counted, before it can call a tool."""


class SchemaRefused(Exception):
    """The framework would not send the request."""


@dataclass
class Watch:
    """What one run's model calls showed. Their tokens are counted even if it fails."""

    schema: dict[str, Any] | None = None  # For the adapter to have enforced, if it can.
    only_counts: bool = False
    is_schema_sent: bool = False
    base_url: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    calls: list[Counted] = field(default_factory=list)
    fault: AgentError | None = None

    def saw(self, prompt: Prompt, used: Tokens, fault: AgentError | None) -> None:
        """A later step can make a whole-looking answer of a cut reply, so any call's fault is the run's."""
        self.calls.append(Counted(prompt, used))
        self.fault = self.fault or fault
        self.input_tokens += used.sent
        self.output_tokens += used.written
        if self.only_counts:
            raise CountIsKnown("only the count of tokens was wanted")


class FrameworkSeat:
    """Turns what a framework's run returns or raises into a reply or a fault."""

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
        self._refused: tuple[int, ...] = ()  # Hashes of schemas.

    def __repr__(self) -> str:
        return f"FrameworkSeat({self.name!r})"

    async def __call__(self, request: Request) -> Reply:
        if request.tools and not self._proposes_calls:
            detail = "An agent runs tools, and cannot propose a call of the app's. Seat its model instead."
            raise AgentError("unsupported", detail, permanent=True, billed=False)
        runs: list[Watch] = []
        try:
            answer = await self._answer(request, runs)
        except Exception as error:
            fault = runs[-1].fault if runs and runs[-1].fault else _fault(error)
            fault.usage = _usage(runs)
            raise fault from (None if fault is error else error)
        usage = _usage(runs)
        return Reply(answer, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)

    async def _answer(self, request: Request, runs: list[Watch]) -> Any:
        form = self._form(request)
        try:
            answer = await self._watched(request, form, runs)
        except Exception as error:
            if form is None or not _is_refused(error, runs[-1]):
                raise
            refused, form = _hashed(form), None
            answer = await self._watched(request, None, runs)
            self._refused = (*self._refused, refused)[-MOST_REMEMBERED_VALUES:]
        watch = runs[-1]
        if watch.fault:
            raise watch.fault
        recount = partial(self._recount, form=form, runs=runs) if is_self_hosted(watch.base_url) else None
        for counted in watch.calls:
            if await self._prompt_check.is_cut(counted, request, recount):
                raise prompt_cut(_WHERE, counted.used.sent)
            recount = None  # Only a run's first call can be made again.
        if form is None or not isinstance(answer, str):
            return answer
        return form.restored(answer) if len(answer) < _QUICK_REPLY_CHARS else await compute(form.restored, answer)

    def _form(self, request: Request) -> StrictForm | None:
        """On most servers, a schema for the reply rules out calling a tool."""
        form = strict_form(request.schema) if self._takes_schema and not request.tools else None
        return None if form is None or _hashed(form) in self._refused else form

    async def _watched(
        self, request: Request, form: StrictForm | None, runs: list[Watch], *, only_counts: bool = False
    ) -> Any:
        runs.append(Watch(copy.deepcopy(form.schema) if form else None, only_counts))
        return await self._run(
            replace(request, messages=form.explained(request.messages)) if form else request, runs[-1]
        )

    async def _recount(self, request: Request, form: StrictForm | None, runs: list[Watch]) -> Counted:
        with request.queued():  # This request gets a timeout of its own.
            pass
        try:
            await self._watched(request, form if request.schema else None, runs, only_counts=True)
        except Exception as error:
            if not runs[-1].calls and _status(error) not in (400, 422):
                fault = _fault(error)
                raise AgentError(fault.kind, fault.detail) from error
        finally:
            runs[-1].fault = None  # Nobody reads its reply.
        return runs[-1].calls[0] if runs[-1].calls else Counted(Prompt([]), Tokens())


def _is_refused(error: Exception, watch: Watch) -> bool:
    if not watch.is_schema_sent or watch.calls:
        return False
    if isinstance(error, SchemaRefused):
        return True
    return _fault(error).kind in ("bad_request", "server_error") and may_be_the_schema(_status(error), str(error))


def _hashed(form: StrictForm) -> int:
    return hash(json.dumps(form.schema))


def _usage(runs: list[Watch]) -> Usage:
    return Usage(input_tokens=sum(it.input_tokens for it in runs), output_tokens=sum(it.output_tokens for it in runs))


def _status(error: Exception) -> int | None:
    """The SDKs of OpenAI, Anthropic and Ollama, then Google's, then boto3. An integration may have wrapped any."""
    for cause in (error, error.__cause__):
        response = getattr(cause, "response", None)
        of_boto = response.get("ResponseMetadata", {}).get("HTTPStatusCode") if isinstance(response, dict) else None
        of_google = getattr(cause, "code", None) if hasattr(cause, "status") else None
        for status in (getattr(cause, "status_code", None), of_google, of_boto):
            if isinstance(status, int):
                return status
    return None


def _fault(error: Exception) -> AgentError:
    if isinstance(error, AgentError):
        return error
    if (status := _status(error)) is not None:
        return server_fault(status, {"message": str(error), "code": getattr(error, "code", None)}, _WHERE)
    return AgentError("error", f"{type(error).__name__}: {error}")


def sampled(request: Request) -> list[Message]:
    """The request's messages, marked with its seed. Otherwise a cache would give every seat the same reply."""
    messages = copy.deepcopy(request.messages)
    if asked := next((message for message in reversed(messages) if message["role"] == "user"), None):
        mark = f"\n\n(Sample {request.seed}.)"
        content = asked.get("content") or ""
        asked["content"] = content + mark if isinstance(content, str) else [*content, {"type": "text", "text": mark}]
    return messages
