"""One reply of the embedded model, written a token at a time and held to its JSON schema by llguidance."""

import json
import threading
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch
from llguidance import LLMatcher, LLTokenizer

from consensus.adapters.models.held_forms import held_forms
from consensus.agent import AgentError
from consensus.machine.budget import Usage

# With free whitespace, a small model may write nothing else. What `lenient` passes over, the reply reader checks.
_LAYOUT: Any = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "lenient": True,
    "coerce_one_of": True,
}
_MOST_SPELLED_LABELS = 1000  # llguidance follows at most 2,000 rules at once.


def matcher_for(schema: Mapping[str, Any], vocabulary: LLTokenizer) -> LLMatcher:
    """For the strictest form of `schema` that llguidance can compile."""
    parts = schema.get("properties", {})
    if list(parts) == ["answer"] and isinstance(parts["answer"], Mapping):
        labels = parts["answer"].get("enum", ())
        if 0 < len(labels) <= _MOST_SPELLED_LABELS:
            return _matcher_of_labels(labels, vocabulary)
    for form in held_forms(schema):
        matcher = LLMatcher(vocabulary, LLMatcher.grammar_from_json_schema(form, overrides=_LAYOUT), log_level=0)
        if not matcher.is_error():
            break
    return matcher


def _matcher_of_labels(labels: Sequence[object], vocabulary: LLTokenizer) -> LLMatcher:
    """Each label only in its usual tokens. If any will do, a small model picks a label by a likely first letter."""
    replies = (vocabulary.tokenize_str(json.dumps({"answer": label}, ensure_ascii=False)) for label in labels)
    spellings = (" ".join(f"<[{token}]>" for token in reply) for reply in replies)
    return LLMatcher(vocabulary, LLMatcher.grammar_from_lark(f"start: {' | '.join(spellings)}"), log_level=0)


class Writing:
    """The engine reads `unread` to the model, and calls `write` with the model's scores whenever none is left."""

    def __init__(
        self,
        prompt: list[int],
        matcher: LLMatcher | None,
        *,
        endings: Collection[int],
        temperature: float,
        max_tokens: int,
        seed: int,
        cancelled: threading.Event,
    ) -> None:
        self._matcher = matcher
        self._endings = endings
        self._temperature = max(temperature, 1e-3)
        self._max_tokens = max_tokens
        self._generator = torch.Generator().manual_seed(seed)
        self.cancelled = cancelled
        self.opening = self._forced()  # Such as '{"answer":', which counts as part of the prompt.
        self.unread = prompt + self.opening
        self.sent = len(self.unread)
        self.made: list[int] = []
        self.lane = 0  # Its row of the batch. Replies whose tokens have been the same so far share one.
        self.error: Exception | None = None
        self.begun = threading.Event()
        self.ended = threading.Event()
        self._end_if_due()  # The schema may allow only one reply.

    @property
    def most_tokens(self) -> int:
        return self.sent + self._max_tokens

    def write(self, scores: torch.Tensor) -> None:
        self.begun.set()
        matcher = self._matcher
        token = self._drawn(scores)
        if token in self._endings:
            self.end()
            return
        if matcher is not None:
            matcher.consume_token(token)
        self.unread = [token, *self._forced()]
        self.made += self.unread
        self._end_if_due()

    def _end_if_due(self) -> None:
        matcher = self._matcher
        is_whole = matcher is not None and matcher.is_stopped()
        if matcher is not None and matcher.is_error():
            self._fail("bad_response", "the reply could not be held to its schema; simplify the schema")
        elif is_whole and len(self.made) <= self._max_tokens:
            self.end()
        elif len(self.made) >= self._max_tokens:
            self._fail(
                "cut_off",
                f"the reply hit the cap of {self._max_tokens} tokens; it must be shorter, or max_tokens higher",
            )

    def end(self, error: Exception | None = None) -> None:
        self.error = error
        self.begun.set()
        self.ended.set()

    def _fail(self, kind: str, detail: str) -> None:
        usage = Usage(input_tokens=self.sent, output_tokens=min(len(self.made), self._max_tokens))
        self.end(AgentError(kind, detail, usage=usage))

    def _drawn(self, scores: torch.Tensor) -> int:
        scores = scores.float() / self._temperature
        if self._matcher is not None:
            allowed = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)
            scores = scores.masked_fill(allowed[: len(scores)] == 0, -torch.inf)
        return int(torch.multinomial(scores.softmax(-1), 1, generator=self._generator))

    def _forced(self) -> list[int]:
        """The tokens that the schema leaves no choice about."""
        if self._matcher is None:
            return []
        tokens = self._matcher.compute_ff_tokens()
        self._matcher.consume_tokens(tokens)
        return tokens
