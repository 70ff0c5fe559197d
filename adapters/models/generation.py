"""A model loaded with transformers, which writes the replies that are waiting for it as one batch."""

import atexit
import re
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, cast

import llguidance.hf
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from consensus.adapters.models.precision import multiply_in_float32
from consensus.adapters.models.writing import Writing, matcher_for
from consensus.agent import AgentError, Reply

MAX_BATCH_REPLIES = 16
MAX_BATCH_TOKENS = 20_000  # Bounds the model's cache. A longer request runs alone.
_TOKENS_A_STEP = 256  # A cancelled reply is dropped between steps.
_GATHERING_SECONDS = 0.05  # A round's calls come a moment apart.


class Engine:
    """One loaded model. Any thread may `submit` a request, and then wait for its `reply`."""

    def __init__(self, name: str) -> None:
        self._tokenizer = cast(Any, AutoTokenizer.from_pretrained(name))
        if not self._tokenizer.chat_template:
            raise ValueError("it has no chat template, so it is not an instruction model")
        self._model: Any = AutoModelForCausalLM.from_pretrained(name, dtype="auto")
        multiply_in_float32(self._model)
        self.parameters: int = self._model.num_parameters()
        config = self._model.config.get_text_config()
        self._context = getattr(config, "max_position_embeddings", 2048)
        self._endings = _ending_tokens(self._tokenizer.eos_token_id, self._model.generation_config.eos_token_id)
        size = max(config.vocab_size, len(self._tokenizer))
        self._vocabulary = llguidance.hf.from_tokenizer(self._tokenizer, n_vocab=size, eos_token=self._endings)
        self._control = re.compile("|".join(map(re.escape, self._tokenizer.get_added_vocab())) or "$^")
        self._waiting = deque[Writing]()
        self._turn = threading.Lock()  # Held while the model runs.
        self._exiting = False
        atexit.register(self._stop)

    def _stop(self) -> None:
        """torch aborts the process if the interpreter ends under a running model."""
        self._exiting = True
        self._turn.acquire(timeout=60)

    def submit(self, messages: list[dict[str, str]], schema: Mapping[str, Any], **sampling: Any) -> Writing:
        """An empty `schema` asks for prose."""
        matcher = matcher_for(schema, self._vocabulary) if schema else None
        writing = Writing(self._prompt(messages), matcher, endings=self._endings, **sampling)
        if writing.most_tokens > self._context:
            detail = (
                f"the prompt has {writing.sent:,} tokens and the reply up to {writing.most_tokens - writing.sent:,}, "
                f"but the model reads {self._context:,}. Ask less, or lower max_tokens."
            )
            raise AgentError("prompt_cut", detail, permanent=True, billed=False)
        self._waiting.append(writing)
        threading.Thread(target=self._take_a_turn, daemon=True).start()
        return writing

    def reply(self, writing: Writing) -> Reply:
        writing.ended.wait()
        if writing.error is not None:
            raise writing.error
        text = self._vocabulary.decode_str(writing.opening + writing.made)
        return Reply(text, input_tokens=writing.sent, output_tokens=len(writing.made))

    def _prompt(self, messages: list[dict[str, str]]) -> list[int]:
        # A zero-width space keeps text that spells a control token from acting as one.
        inert = [
            {**message, "content": self._control.sub(lambda m: f"{m[0][0]}\u200b{m[0][1:]}", message["content"])}
            for message in messages
        ]
        text = self._tokenizer.apply_chat_template(inert, tokenize=False, add_generation_prompt=True)
        return list(self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def _take_a_turn(self) -> None:
        """There is a turn for each request, so none is left waiting. Most find that an earlier turn took theirs."""
        with self._turn:
            if not self._waiting:
                return
            time.sleep(_GATHERING_SECONDS)
            batch = self._next_batch()
            try:
                self._write(batch)
            except Exception as error:  # Such as a lack of memory. Each seat reports it as its fault.
                for writing in self._unfinished(batch):
                    writing.end(error)

    def _next_batch(self) -> list[Writing]:
        batch = [self._waiting.popleft()]
        while self._waiting and len(batch) < MAX_BATCH_REPLIES:
            if sum(writing.most_tokens for writing in (*batch, self._waiting[0])) > MAX_BATCH_TOKENS:
                break
            batch.append(self._waiting.popleft())
        return batch

    def _unfinished(self, batch: Sequence[Writing]) -> list[Writing]:
        for writing in batch:
            if (writing.cancelled.is_set() or self._exiting) and not writing.ended.is_set():
                writing.end(AgentError("cancelled"))
        return [writing for writing in batch if not writing.ended.is_set()]

    @torch.inference_mode()
    def _write(self, batch: Sequence[Writing]) -> None:
        """All move on by the same number of tokens, whether of a prompt or of a reply, so nothing is padded.

        They start in one lane, which forks where their tokens differ. So the seats' common question is read once.
        """
        cache = None
        width = 1
        while batch := self._unfinished(batch):
            size = _next_step(batch)
            lanes: dict[tuple[int, tuple[int, ...]], int] = {}  # By the lane that each comes from, and its tokens.
            for writing in batch:
                writing.lane = lanes.setdefault((writing.lane, tuple(writing.unread[:size])), len(lanes))
                del writing.unread[:size]
            origins = [origin for origin, _ in lanes]
            if cache is not None and origins != list(range(width)):
                cache.reorder_cache(torch.tensor(origins))
            width = len(lanes)
            step = self._model(
                torch.tensor([tokens for _, tokens in lanes]), cache=cache, use_cache=True, logits_to_keep=1
            )
            cache = step.cache
            for writing in batch:
                if not writing.unread:
                    writing.write(step.logits[writing.lane, -1])


def _next_step(batch: Sequence[Writing]) -> int:
    """How many tokens all can read. It stops where a lane is about to fork."""
    lanes: dict[int, list[list[int]]] = {}
    for writing in batch:
        lanes.setdefault(writing.lane, []).append(writing.unread[:_TOKENS_A_STEP])
    most = min(_TOKENS_A_STEP // len(lanes), *map(_common_length, lanes.values()))
    return max(1, most)


def _common_length(unread: list[list[int]]) -> int:
    return len(list(takewhile(lambda tokens: len(set(tokens)) == 1, zip(*unread, strict=False))))


def _ending_tokens(of_tokenizer: int, of_model: int | list[int] | None) -> list[int]:
    others = [of_model] if isinstance(of_model, int) else of_model or []
    return list(dict.fromkeys([of_tokenizer, *others]))
