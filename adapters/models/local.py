"""A small model run in this process, for trying things out (extra `local`)."""

import itertools
import json
import math
import os
import re
import threading
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from consensus.adapters.models.fingerprint import model_fingerprint
from consensus.adapters.models.identity import model_id
from consensus.adapters.models.wire import without_format
from consensus.agent import AgentError, Reply, Request, text_of
from consensus.errors import require_extra
from consensus.machine.budget import Budget
from consensus.machine.digest import quote
from consensus.tasks import in_thread

if TYPE_CHECKING:
    from consensus.adapters.models.generation import Engine

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
FEWEST_PARAMETERS_TO_READ_LABELS = 10**9  # A smaller model that is shown the labels gives one of them to everything.

_loading = threading.Lock()


@cache
def _engine(model: str) -> "Engine":
    from consensus.adapters.models.generation import Engine

    return Engine(model)


class LocalAgent:
    """A Hugging Face chat model, by name or folder. Its seats share one copy, and take turns.

    Where the answer is a label or a number, generation is restricted to those and the ballot has no reason.
    """

    def __init__(
        self, model: str = DEFAULT_MODEL, *, system: str | None = None, temperature: float = 0.5, max_tokens: int = 128
    ) -> None:
        require_extra("local", "torch", "transformers")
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
        with request.queued():
            engine = self._load()
            engine.turn.acquire()
        try:
            system = [{"role": "system", "content": self._system}] if self._system else []
            messages = [*system, *({"role": part["role"], "content": text_of(part)} for part in request.messages)]
            answer = request.schema.get("properties", {}).get("answer")
            opening, allowed = _restriction(answer)
            if allowed is not None:
                messages = without_format(messages)
                if engine.parameters >= FEWEST_PARAMETERS_TO_READ_LABELS:
                    messages[-1]["content"] += _labels_line(answer)
            return engine.generate(
                messages,
                opening=opening,
                allowed=allowed,
                temperature=request.sampling.get("temperature", self._temperature),
                max_tokens=self._max_tokens,
                seed=request.seed,
                cancelled=cancelled,
            )
        finally:
            engine.turn.release()


def _labels_line(schema: Mapping[str, Any]) -> str:
    """A model that is held to labels that it has never read picks one by its first letters."""
    labels = [label for label in schema.get("enum", ()) if isinstance(label, str)]
    return f"\n\nThe possible answers are: {', '.join(map(quote, labels))}." if labels else ""


def _restriction(schema: Mapping[str, Any] | None) -> tuple[str, list[str] | re.Pattern[str] | None]:
    """How the reply is made to start, and then either its possible endings or the pattern of its prefixes."""
    if schema is None:
        return "", None
    if "enum" in schema or schema.get("type") == "boolean":
        values = schema.get("enum", [True, False])
        return '{"answer":', [f" {json.dumps(value, ensure_ascii=False)}}}" for value in values]
    labels = schema["items"].get("enum", ()) if isinstance(schema.get("items"), dict) else ()
    if 0 < len(labels) <= 5 and len(labels) == schema.get("minItems") == schema.get("maxItems"):  # A ranking.
        return '{"answer":', [f" {json.dumps(order, ensure_ascii=False)}}}" for order in itertools.permutations(labels)]
    fields = {
        name: part.get("enum", ()) for name, part in schema.get("properties", {}).items() if isinstance(part, dict)
    }
    if fields and all(fields.values()) and math.prod(map(len, fields.values())) <= 256:  # Such as a review of drafts.
        objects = (dict(zip(fields, values, strict=True)) for values in itertools.product(*fields.values()))
        return '{"answer":', [f" {json.dumps(found, ensure_ascii=False)}}}" for found in objects]
    if schema.get("type") in ("integer", "number"):
        return '{"answer":', _number_prefixes(schema)
    return '{"answer":', None


def _number_prefixes(schema: Mapping[str, Any]) -> re.Pattern[str]:
    """A limit on digits would end a longer number early, so there is one only beyond the range or a float's reach."""
    largest = max(abs(schema.get(bound, math.inf)) for bound in ("minimum", "maximum"))
    more_digits = "*" if largest == math.inf else f"{{0,{max(14, len(str(int(largest) - 1)) - 1)}}}"
    fraction = r"(?:\.0*\d{0,17})?" if schema["type"] == "number" else ""
    return re.compile(rf" -?(?:(?:0|[1-9]\d{more_digits}){fraction}(?:(?<=\d)\}})?)?", re.ASCII)
