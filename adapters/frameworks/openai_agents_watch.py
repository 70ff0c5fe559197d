"""Watching the model calls of an Agents SDK run.

The SDK's responses do not say why they stopped, and it has no hook for the provider's own. So the method that fetches
that is wrapped, once for each model object. Outside a seat's run, the wrapper does nothing.
"""

import re
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import agents

from consensus.adapters.frameworks.sdk_retries import stop_first_retries
from consensus.adapters.frameworks.seat import Watch
from consensus.adapters.models.endings import ending_fault
from consensus.adapters.models.prices import Tokens
from consensus.adapters.models.prompt_size import Prompt
from consensus.adapters.models.refusals import ErrorResponse
from consensus.agent import AgentError, Message

_FETCHING_METHODS = ("_fetch_response", "_fetch_chat_response", "_fetch_responses_response")
_ENDING_IN_ERROR = re.compile(r"(?:finish_reason='|\breason='|\bstatus=)(\w+)")

_hooks: ContextVar["_WatchingHooks | None"] = ContextVar("consensus.agents_hooks", default=None)


def takes_schema(agent: agents.Agent[Any]) -> bool:
    """On most servers, a schema for the reply rules out calling a tool."""
    return agent.output_type in (None, str) and not (agent.tools or agent.handoffs or agent.mcp_servers)


async def run_watched(
    agent: agents.Agent[Any], items: list[Any], watch: Watch, config: agents.RunConfig, **options: Any
) -> agents.RunResult:
    if watch.schema is not None:
        agent, watch.is_option_sent = agent.clone(output_type=_EnforcedText(watch.schema)), True
    config = replace(config, model_provider=_WatchedProvider(config.model_provider))
    hooks = _WatchingHooks(watch, config)
    watching = _hooks.set(hooks)
    try:
        return await agents.Runner.run(agent, items, hooks=hooks, run_config=config, **options)
    except agents.ModelRefusalError as error:
        raise AgentError("refusal", error.refusal) from None
    except agents.ModelBehaviorError as error:
        hooks.on_unfinished(error)
        raise
    finally:
        _hooks.reset(watching)


class _EnforcedText(agents.AgentOutputSchemaBase):
    """The server gets the schema, and the council's reader gets the text."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = schema

    def is_plain_text(self) -> bool:
        return False

    def name(self) -> str:
        return "ballot"

    def json_schema(self) -> dict[str, Any]:
        return self._schema

    def is_strict_json_schema(self) -> bool:
        return True

    def validate_json(self, json_str: str) -> str:
        return json_str


class _WatchingHooks(agents.RunHooks[Any]):
    def __init__(self, watch: Watch, config: agents.RunConfig) -> None:
        self.watch, self._config = watch, config
        self._prompt = Prompt([])
        self.reasons: list[object] = []  # Why the latest response stopped.

    async def on_llm_start(
        self, context: agents.RunContextWrapper[Any], agent: Any, system_prompt: str | None, input_items: list[Any]
    ) -> None:
        _observe(self._config.model or agent.model)
        self._prompt = Prompt([{"role": "system", "content": system_prompt}, *map(_message, input_items)])
        self.reasons = []

    async def on_llm_end(self, context: agents.RunContextWrapper[Any], agent: Any, response: Any) -> None:
        used = _tokens(response.usage)
        text = "".join(filter(None, map(agents.ItemHelpers.extract_last_text, response.output)))
        cap = agent.model_settings.resolve(self._config.model_settings).max_tokens
        statuses = [getattr(item, "status", None) for item in response.output if item.type == "message"]
        reasons = [*self.reasons, *(status for status in statuses if status == "incomplete")]
        self.watch.saw(self._prompt, used, ending_fault(reasons, text=text, written=used.written, cap=cap))
        # The run's total, unlike the response's, includes agents that were called as tools.
        self.watch.input_tokens, self.watch.output_tokens = context.usage.input_tokens, context.usage.output_tokens

    def on_unfinished(self, error: agents.ModelBehaviorError) -> None:
        """The SDK raises for an incomplete response of the Responses API, and for an empty one that was cut."""
        if fault := ending_fault(_ENDING_IN_ERROR.findall(error.message[:2000])):
            usage = getattr(error, "_terminal_usage", None)
            self.watch.saw(self._prompt, _tokens(usage) if usage else Tokens(), fault)


class _WatchedProvider(agents.ModelProvider):
    """For models that are given by name."""

    def __init__(self, provider: agents.ModelProvider) -> None:
        self._provider = provider

    def get_model(self, model_name: str | None) -> agents.Model:
        model = self._provider.get_model(model_name)
        _observe(model)
        return model


def _observe(model: object) -> None:
    if not isinstance(model, agents.Model):
        return
    if hooks := _hooks.get():
        hooks.watch.base_url = str(getattr(getattr(model, "_client", model), "base_url", None) or "") or None
    stop_first_retries(getattr(model, "_client", None))
    for name in _FETCHING_METHODS:
        if (fetch := getattr(model, name, None)) and not isinstance(fetch, _ObservedFetch):
            setattr(model, name, _ObservedFetch(fetch))


class _ObservedFetch:
    def __init__(self, fetch: Any) -> None:
        self._fetch = fetch

    async def __call__(self, *args: Any, **kwargs: Any) -> Any:
        response = await self._fetch(*args, **kwargs)
        if hooks := _hooks.get():
            choice = next(iter(getattr(response, "choices", None) or ()), None)
            if choice is None and isinstance(reported := getattr(response, "error", None), dict):
                raise ErrorResponse(200, {}, reported)  # The SDK would keep only its text.
            details = getattr(response, "incomplete_details", None)
            hooks.reasons = [
                getattr(choice, "finish_reason", None),
                getattr(choice, "native_finish_reason", None),
                getattr(response, "status", None),
                getattr(details, "reason", None),
            ]
        return response


def _tokens(usage: agents.Usage) -> Tokens:
    return Tokens(usage.input_tokens, usage.output_tokens, usage.input_tokens_details.cached_tokens or 0)


def _message(item: dict[str, Any]) -> Message:
    if item.get("type") == "function_call_output":
        return {"role": "tool", "content": item.get("output")}
    if item.get("type") == "function_call":
        return {"role": "assistant", "tool_calls": [item.get("arguments")]}
    return {"role": item.get("role", "assistant"), "content": item.get("content") if "role" in item else None}
