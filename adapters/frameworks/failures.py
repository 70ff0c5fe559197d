"""What a framework's exception means for a seat. The server's answer is found in it, and read as a model seat would."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from consensus.adapters.models.dialect import may_be_the_schema
from consensus.adapters.models.refusals import ErrorResponse, server_fault, too_long_a_pause, unreachable
from consensus.agent import MAX_PAUSE_SECONDS, AgentError

WHERE = "The agent's server"

_DEEPEST = 10  # Of exceptions that wrap or group others.
_MOST_GROUPED = 100
_READ_CHARS = 10_000
# The SDKs' name, then that of pydantic-ai and LangChain.
_CONNECTION_ERRORS = {"APIConnectionError", "ModelConnectionError"}
_OVERFLOW_ERRORS = {"ModelContextWindowExceededError", "ContextOverflowError"}  # pydantic-ai's, and LangChain's.


class OptionRefused(Exception):
    """The framework would not send the request."""


class Failure(NamedTuple):
    fault: AgentError
    pause: float = 0.0  # The seconds that the server asks for.
    may_be_the_option: bool = False  # Whether the request might do without its schema, or its choice of tool.


def failure_of(error: BaseException, of_models: Collection[BaseException]) -> Failure:
    """`of_models` are the errors that are known to have come from a model, and not from a tool.

    A model with fallbacks raises all their errors together. The run is worth making again if any of them may pass, and
    it asks every one of the servers again, so the longest pause holds.
    """
    failures = list(islice(_failures(error, of_models, _DEEPEST), _MOST_GROUPED))
    passing = [failure for failure in failures if not failure.fault.permanent]
    chosen = max(passing, key=lambda failure: failure.pause, default=failures[-1])
    chosen.fault.billed = any(failure.fault.billed for failure in failures)
    return chosen._replace(may_be_the_option=any(failure.may_be_the_option for failure in failures))


def _failures(error: BaseException, of_models: Collection[BaseException], depth: int) -> Iterator[Failure]:
    """Only stated causes are followed. An error's context may be whatever the app was handling when it asked."""
    if isinstance(error, AgentError):
        yield Failure(error)
        return
    cause: BaseException | None = error
    while cause is not None and depth > 0:
        depth -= 1
        if isinstance(cause, BaseExceptionGroup):
            for member in cause.exceptions:
                yield from _failures(member, of_models, depth)
            return
        if failure := _recognised(cause, is_of_model=cause in of_models):
            yield failure
            return
        cause = cause.__cause__
    yield Failure(AgentError("error", f"{type(error).__name__}: {error}"))


def _recognised(error: BaseException, *, is_of_model: bool) -> Failure | None:
    if isinstance(error, OptionRefused):
        return Failure(AgentError("unsupported", str(error), permanent=True, billed=False), may_be_the_option=True)
    if response := _error_response(error):
        return _answered(response)
    if is_of_model and (response := _bare_response(error)):
        return _answered(response)
    kinds = {kind.__name__ for kind in type(error).__mro__}
    if kinds & _CONNECTION_ERRORS:
        return Failure(unreachable(error, WHERE))
    if kinds & _OVERFLOW_ERRORS:
        return _answered(ErrorResponse(400, {}, {"code": "context_length_exceeded", "message": str(error)}))
    return None


def _answered(response: ErrorResponse) -> Failure:
    fault = server_fault(response.status, response.error, WHERE)
    if fault.permanent or response.pause is None:
        is_mendable = fault.kind in ("bad_request", "server_error")
        complaint = str(response.error)[:_READ_CHARS]
        return Failure(fault, may_be_the_option=is_mendable and may_be_the_schema(response.status, complaint))
    if fault.kind == "rate_limit" and response.pause > MAX_PAUSE_SECONDS:
        return Failure(too_long_a_pause(response.pause), response.pause)
    fault.retry_after = response.pause
    return Failure(fault, response.pause)


def _error_response(error: BaseException) -> ErrorResponse | None:
    """As the SDKs and pydantic-ai carry it."""
    if isinstance(error, ErrorResponse):
        return error
    response = getattr(error, "response", None)
    if isinstance(response, Mapping):
        return _of_boto(response)
    status, body = getattr(error, "status_code", None), getattr(error, "body", None)
    if status is None and hasattr(error, "status"):  # Google's SDK.
        status, body = getattr(error, "code", None), getattr(error, "details", None)
    if isinstance(status, int):
        headers = getattr(error, "headers", None) or getattr(response, "headers", None)
        return ErrorResponse(status, _in_lower_case(headers), body or str(error))
    return ErrorResponse(200, {}, body) if isinstance(body, Mapping) else None


def _bare_response(error: BaseException) -> ErrorResponse | None:
    """As an HTTP client's own error carries it, or whatever an integration raised on reading an error sent as 200."""
    response: Any = getattr(error, "response", None)
    status = getattr(response, "status_code", 200)
    body: object = str(error)
    with suppress(Exception):  # It may be missing, unread, or not JSON.
        body = response.json()
    if status >= 300 or (isinstance(body, Mapping) and body.get("error")):
        return ErrorResponse(status, _in_lower_case(getattr(response, "headers", None)), body)
    return None


def _of_boto(response: Mapping[str, Any]) -> ErrorResponse | None:
    match response:
        case {"ResponseMetadata": {"HTTPStatusCode": int(status), **about}}:
            said = response.get("Error", {}).get("Message")
            return ErrorResponse(status, _in_lower_case(about.get("HTTPHeaders")), said)
    return None


def _in_lower_case(headers: object) -> dict[str, str]:
    if not isinstance(headers, Mapping):
        return {}
    return {str(name).lower(): str(value) for name, value in headers.items()}
