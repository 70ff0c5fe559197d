"""A model run in this process, with no server and no key (extra `local`)."""

import os
import threading
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from consensus.adapters.models.fingerprint import model_fingerprint
from consensus.adapters.models.identity import model_id
from consensus.adapters.models.wire import without_format
from consensus.agent import AgentError, Message, Reply, Request, text_of
from consensus.errors import require_extra
from consensus.machine.budget import Budget
from consensus.machine.digest import quote
from consensus.tasks import in_thread

if TYPE_CHECKING:
    from consensus.adapters.models.generation import Engine

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# A smaller model's reasons are noise, and if it is shown the labels, it gives one of them to everything.
FEWEST_PARAMETERS_TO_REASON = 10**9
MAX_REASON_CHARS = 400  # So that a reason cannot use up the tokens of the answer that follows it.

_loading = threading.Lock()


@cache
def _engine(model: str) -> "Engine":
    from consensus.adapters.models.generation import Engine

    return Engine(model)


class LocalAgent:
    """A Hugging Face chat model, by name or folder. Its seats share one copy, and their calls run as one batch.

    Every reply is held to its JSON schema. A vote on a label has no reason, nor has any ballot of a model with under a
    billion parameters.
    """

    def __init__(
        self, model: str = DEFAULT_MODEL, *, system: str | None = None, temperature: float = 0.5, max_tokens: int = 512
    ) -> None:
        require_extra("local", "torch", "transformers", "llguidance")
        if not temperature >= 0 or max_tokens < 1:
            raise ValueError("A local seat needs a temperature from 0 up, and max_tokens from 1 up.")
        self.model, self.name = model, model.rstrip("/").rpartition("/")[2]
        source = os.path.abspath(model) if os.path.isdir(model) else model
        self.model_id = model_id(source)
        self.fingerprint = model_fingerprint(source, None, system, {"temperature": temperature})
        self._system, self._temperature, self._max_tokens = system, temperature, max_tokens
        self._load_error: str | None = None

    def __repr__(self) -> str:
        return f"LocalAgent({self.model!r})"

    def ceiling(self, prompt_tokens: int) -> Budget:
        return Budget(tokens=prompt_tokens + len((self._system or "").encode()) + self._max_tokens, dollars=0.0)

    def prepare(self) -> None:
        """Download and load the model, unless that is done."""
        self._load_error = None
        self._load()

    def _load(self) -> "Engine":
        with _loading:
            if self._load_error is None:
                try:
                    return _engine(self.model)
                except (OSError, ValueError) as error:
                    self._load_error = str(error).strip().partition("\n")[0][:250]
        detail = f"{self.model} cannot be loaded. Check its name and the network. ({self._load_error})"
        raise AgentError("not_found", detail, permanent=True, billed=False)

    async def __call__(self, request: Request) -> Reply:
        if request.tools:
            detail = "The embedded model cannot call tools. Seat one that can, with its name and base URL."
            raise AgentError("unsupported", detail, permanent=True, billed=False)
        contents = [message["content"] for message in request.messages if isinstance(message.get("content"), list)]
        if any(part.get("type") != "text" for content in contents for part in content):
            detail = "The embedded model reads only text. Seat one that takes images and PDFs, with its name and URL."
            raise AgentError("unsupported", detail, permanent=True, billed=False)
        cancelled = threading.Event()
        try:
            return await in_thread(self._answer, request, cancelled)
        finally:
            cancelled.set()

    def _answer(self, request: Request, cancelled: threading.Event) -> Reply:
        with request.queued():  # Reading the prompt counts as waiting, since a batch reads other calls' prompts too.
            engine = self._load()
            messages, schema = _suited(request, is_small=engine.parameters < FEWEST_PARAMETERS_TO_REASON)
            system = [{"role": "system", "content": self._system}] if self._system else []
            writing = engine.submit(
                [*system, *messages],
                schema,
                temperature=request.sampling.get("temperature", self._temperature),
                max_tokens=self._max_tokens,
                seed=request.seed,
                cancelled=cancelled,
            )
            writing.begun.wait()
        return engine.reply(writing)


def _suited(request: Request, *, is_small: bool) -> tuple[list[Message], Mapping[str, Any]]:
    """The prompt, and the schema that holds the reply. On a CPU a reason takes many times as long as a label."""
    messages = [{"role": part["role"], "content": text_of(part)} for part in request.messages]
    parts = dict(request.schema.get("properties", {}))
    answer = parts.get("answer")
    if not isinstance(answer, Mapping):
        return messages, request.schema
    is_label = "enum" in answer or answer.get("type") == "boolean"
    is_bare = is_small or (is_label and request.phase == "vote")
    if is_bare:
        parts.pop("reason", None)
    elif "reason" in parts:
        parts["reason"] = {"type": "string", "maxLength": MAX_REASON_CHARS}
    if is_bare and (is_label or answer.get("type") in ("integer", "number")):
        messages = without_format(messages)
        if not is_small:
            messages[-1]["content"] += _labels_line(answer)
    required = [name for name in request.schema.get("required", ()) if name in parts]
    return messages, {**request.schema, "properties": parts, "required": required}


def _labels_line(schema: Mapping[str, Any]) -> str:
    """A model that is held to labels that it has never read picks one by its first letters."""
    labels = [label for label in schema.get("enum", ()) if isinstance(label, str)]
    return f"\n\nThe possible answers are: {', '.join(map(quote, labels))}." if labels else ""
