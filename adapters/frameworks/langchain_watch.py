"""Watching the model calls of a LangChain run, since a parser or a graph's state keeps nothing of how they ended."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult

from consensus.adapters.frameworks.seat import Watch
from consensus.adapters.models.endings import ending_fault
from consensus.adapters.models.prices import Tokens
from consensus.adapters.models.prompt_size import Prompt
from consensus.agent import AgentError, Message

# Each integration keeps its provider's name for the field.
_REASON_FIELDS = (
    *("finish_reason", "finishReason", "native_finish_reason", "stop_reason", "stopReason"),
    *("done_reason", "completionReason", "status"),
)
_ROLES = {"system": "system", "ai": "assistant", "tool": "tool"}
# What OpenAI's SDK raises when it was to parse the reply.
_RAISED_ENDINGS = {"LengthFinishReasonError": "length", "ContentFilterFinishReasonError": "content_filter"}


class WatchingCallback(BaseCallbackHandler):
    raise_error = run_inline = True

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._begun: dict[UUID, tuple[Prompt, object]] = {}  # With each call's token cap.

    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        settings, metadata = kwargs.get("invocation_params") or {}, kwargs.get("metadata") or {}
        tools = [tool for tool in settings.get("tools") or () if isinstance(tool, Mapping)]
        self._begun[run_id] = Prompt(list(map(_message, messages[0])), tools), metadata.get("ls_max_tokens")

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        prompt, cap = self._begun.pop(run_id, (Prompt([]), None))
        for first, *_ in filter(None, response.generations):
            message = getattr(first, "message", None)
            message = message if isinstance(message, AIMessage) else AIMessage(first.text)
            about = {**(response.llm_output or {}), **(first.generation_info or {})}
            self._watch.saw(prompt, _tokens(message), fault_of(message, about, cap))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        prompt, _ = self._begun.pop(run_id, (Prompt([]), None))
        self._watch.errors.append(error)
        if ending := _RAISED_ENDINGS.get(type(error).__name__):
            usage = getattr(getattr(error, "completion", None), "usage", None)
            used = Tokens(usage.prompt_tokens or 0, usage.completion_tokens or 0) if usage else Tokens()
            self._watch.saw(prompt, used, ending_fault([ending]))


def fault_of(message: AIMessage, about: Mapping[str, Any] | None = None, cap: object = None) -> AgentError | None:
    blocks = (
        [block for block in message.content if isinstance(block, dict)] if isinstance(message.content, list) else []
    )
    for holder in (message.additional_kwargs, *blocks):
        if holder.get("refusal"):
            return AgentError("refusal", str(holder["refusal"]))
    said = {**message.additional_kwargs, **(about or {}), **message.response_metadata}
    reasons = [said.get(name) for name in _REASON_FIELDS]
    if isinstance(details := said.get("incomplete_details"), Mapping):
        reasons.append(details.get("reason"))
    if said.get("normalized_finish_reason") not in ("stop", "other"):  # "other" is any word that LangChain lacks.
        reasons.append(said.get("normalized_finish_reason"))
    return ending_fault(reasons, text=message.text, written=_tokens(message).written, cap=cap)


def _tokens(message: AIMessage) -> Tokens:
    if not (usage := message.usage_metadata):
        return Tokens()
    cached = (usage.get("input_token_details") or {}).get("cache_read") or 0
    return Tokens(usage["input_tokens"], usage["output_tokens"], cached)


def _message(message: BaseMessage) -> Message:
    calls = getattr(message, "tool_calls", None)
    return {"role": _ROLES.get(message.type, "user"), "content": message.content, "tool_calls": calls}
