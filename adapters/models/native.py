"""One chat-completions request, made in a provider's own API through pydantic-ai."""

import json
from collections.abc import Awaitable, Mapping
from dataclasses import replace
from typing import Any, cast, get_args

import pydantic_ai as ai
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ContentFilterError, ModelConnectionError, ModelRequestRejectedError
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ThinkingEffort

from consensus.adapters.models import history, wire
from consensus.adapters.models.conversation import converted
from consensus.adapters.models.history import Body
from consensus.adapters.models.http_client import is_seat_calling
from consensus.adapters.models.options import CACHE_MARKS, SEED, is_optional
from consensus.adapters.models.prices import Tier
from consensus.adapters.models.providers import ModelSource
from consensus.adapters.models.refusals import ErrorResponse, Unsent, unreachable
from consensus.agent import AgentError

_NOT_SETTINGS = ("reasoning_effort", "tool_choice", "verbosity")  # Any other option is one of pydantic-ai's settings.
_EFFORTS = get_args(ThinkingEffort)
_BALLOT = "ballot"


async def complete(model: Model, body: Body, source: ModelSource, own: Mapping[str, Any], where: str) -> dict[str, Any]:
    """The response, in the chat-completions format."""
    is_decision_model = source.is_decision_model
    messages = wire.without_format(body["messages"]) if is_decision_model else body["messages"]
    calling = is_seat_calling.set(True)
    try:
        response = await _last_error_of(
            model_request(
                model,
                converted(messages),
                model_settings=cast(ai.ModelSettings, _settings(body, source, own)),
                model_request_parameters=_for_deciding(body) if is_decision_model else _for_writing(body),
            )
        )
    except ai.ModelHTTPError as error:
        raise ErrorResponse(error.status_code, error.headers or {}, _error_body(error.body)) from None
    except (ai.UserError, ModelRequestRejectedError) as error:
        raise Unsent(str(error)) from None
    except ContentFilterError:
        raise AgentError("refusal", "a content filter stopped it") from None
    except ModelConnectionError as error:
        raise unreachable(error, where) from None
    except (ai.AgentRunError, ValueError, TypeError, AttributeError) as error:
        if isinstance(error, ai.ModelAPIError) and error.body:
            raise ErrorResponse(200, {}, error.body) from None
        raise AgentError(
            "bad_response", f"{where} did not answer as its API should ({type(error).__name__})."
        ) from None
    finally:
        is_seat_calling.reset(calling)
    return _completion(response, is_decision_model)


async def _last_error_of(request: Awaitable[ai.ModelResponse]) -> ai.ModelResponse:
    """A `FallbackModel` raises the errors of all its models together."""
    try:
        return await request
    except ai.FallbackExceptionGroup as errors:
        raise errors.exceptions[-1] from None


def _error_body(body: object) -> object:
    """boto3 has its own shape."""
    return {"message": body["Error"].get("Message")} if isinstance(body, dict) and "Error" in body else body


def _settings(body: Body, source: ModelSource, own: Mapping[str, Any]) -> dict[str, Any]:
    settings = {
        name: body[name]
        for name in body
        if name in (SEED, CACHE_MARKS) or (is_optional(name) and name not in _NOT_SETTINGS)
    }
    if stop := body.get("stop"):
        settings["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    is_chat_completions = any(kind.__name__ == "OpenAIChatModel" for kind in type(source.inner).__mro__)
    effort = body.get("reasoning_effort")
    # `thinking` reaches only the models that pydantic-ai knows to think.
    is_unknown = not source.inner.profile.get("supports_thinking")
    if effort and is_chat_completions and (effort == "none" or is_unknown):
        settings["openai_reasoning_effort"] = effort
    elif effort == "none":
        settings["thinking"] = False
    elif effort in _EFFORTS:
        settings["thinking"] = effort
    if choice := body.get("tool_choice"):
        settings["tool_choice"] = choice if isinstance(choice, str) else [choice["function"]["name"]]
    settings["max_tokens"] = body.get("max_tokens") or body["max_completion_tokens"]
    settings["max_retries"] = 0  # The machine owns retries.
    settings = {**own, **{name: value for name, value in settings.items() if name not in source.ignored_settings}}
    headers = source.headers
    if source.inner.system == "anthropic" and settings.keys() & {"temperature", "top_p"}:
        headers = headers | {"anthropic-version": "2023-06-01"}  # Later versions take no sampling settings.
    if headers:
        settings["extra_headers"] = headers | own.get("extra_headers", {})
    # pydantic-ai's messages have no place for what a chat-completions server may insist on, such as a signature.
    if is_chat_completions and history.extra_fields(body):
        settings["extra_body"] = {**own.get("extra_body", {}), "messages": body["messages"]}
    return settings


def _for_writing(body: Body) -> ModelRequestParameters:
    tools = [
        ai.ToolDefinition(
            name=function["name"],
            description=function.get("description"),
            parameters_json_schema=function.get("parameters") or {"type": "object", "properties": {}},
            strict=bool(function.get("strict")),
        )
        for function in (tool["function"] for tool in body.get("tools", ()))
    ]
    parameters = ModelRequestParameters(function_tools=tools)
    return enforcing(parameters, schema) if (schema := _wanted(body)) else parameters


def enforcing(parameters: ModelRequestParameters, schema: Mapping[str, Any]) -> ModelRequestParameters:
    wanted = OutputObjectDefinition(dict(schema), name=_BALLOT, strict=True)
    return replace(parameters, output_mode="native", output_object=wanted)


def endings_of(response: ai.ModelResponse) -> list[object]:
    """pydantic-ai's word for why a response stopped, if that is not the usual one, and the provider's own."""
    own = (response.provider_details or {}).get("finish_reason")
    return [None if own and response.finish_reason == "stop" else response.finish_reason, own]


def _for_deciding(body: Body) -> ModelRequestParameters:
    """A decision model fills in typed fields and writes no text, so its ballot has no reason."""
    schema = dict(_wanted(body))
    if body.get("tools") or "properties" not in schema:
        detail = "A decision model picks among labels. It cannot write prose or propose tool calls, so seat another."
        raise AgentError("unsupported", detail, permanent=True, billed=False)
    if schema["properties"].keys() - {"tie"} == {"reason", "answer"}:
        answer = {"description": "What is the right answer to the question?", **schema["properties"]["answer"]}
        schema |= {"properties": {"answer": answer}, "required": ["answer"]}
    ballot = ai.ToolDefinition(name=_BALLOT, parameters_json_schema=schema, kind="output")
    return ModelRequestParameters(output_mode="tool", output_tools=[ballot], allow_text_output=False)


def _wanted(body: Body) -> Mapping[str, Any]:
    schema: Mapping[str, Any] = body.get("response_format", {}).get("json_schema", {}).get("schema", {})
    return schema


def _completion(response: ai.ModelResponse, is_decision_model: bool) -> dict[str, Any]:
    calls = [
        {"function": {"name": call.tool_name, "arguments": _text(call.args or {})}} for call in response.tool_calls
    ]
    text = "".join(part.content for part in response.parts if isinstance(part, ai.TextPart))
    if is_decision_model and calls:
        text, calls = calls[0]["function"]["arguments"], []
    refusal = (response.provider_details or {}).get("refusal")
    message = {"content": text, "tool_calls": calls, "refusal": refusal}
    used = response.usage
    usage = {
        "prompt_tokens": used.input_tokens,
        "completion_tokens": used.output_tokens,
        "prompt_tokens_details": {
            "cached_tokens": used.cache_read_tokens,
            "cache_write_tokens": used.cache_write_tokens,
        },
        "cache_creation": {"ephemeral_1h_input_tokens": getattr(used, "cache_write_1h_tokens", 0)},
        "completion_tokens_details": {"reasoning_tokens": getattr(used, "output_reasoning_tokens", 0)},
    }
    ending, own_ending = endings_of(response)
    choice = {"message": message, "finish_reason": ending, "native_finish_reason": own_ending}
    return {"choices": [choice], "usage": usage, **Tier.named_in(response.provider_details)._asdict()}


def _text(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
