"""Seeded, interruptible generation with transformers."""

import atexit
import re
import threading
from collections.abc import Callable
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from consensus.agent import AgentError, Reply
from consensus.machine.budget import Usage

_PROMPT_CHUNK = 256


class Engine:
    """One loaded model. Hold `turn` while generating."""

    def __init__(self, name: str) -> None:
        self.turn = threading.Lock()
        self._exiting = False
        self._tokenizer: Any = AutoTokenizer.from_pretrained(name)
        if not self._tokenizer.chat_template:
            raise ValueError("it has no chat template, so it is not an instruction model")
        self._model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.parameters: int = self._model.num_parameters()
        self._context = getattr(self._model.config, "max_position_embeddings", 2048)
        pieces = self._tokenizer.batch_decode([[token] for token in range(len(self._tokenizer))])
        self._numeric = {token: piece for token, piece in enumerate(pieces) if re.fullmatch(r"[ \d.}-]+", piece)}
        self._control = re.compile("|".join(map(re.escape, self._tokenizer.get_added_vocab())) or "$^")
        atexit.register(self._stop)

    def _stop(self) -> None:
        """torch aborts the process if the interpreter ends under a running model."""
        self._exiting = True
        self.turn.acquire(timeout=30)

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def _prompt(self, messages: list[dict[str, str]], opening: str) -> list[int]:
        # A zero-width space keeps text that spells a control token from acting as one.
        inert = [
            {**message, "content": self._control.sub(lambda m: f"{m[0][0]}\u200b{m[0][1:]}", message["content"])}
            for message in messages
        ]
        return self._encode(
            self._tokenizer.apply_chat_template(inert, tokenize=False, add_generation_prompt=True) + opening
        )

    def _next_tokens(self, allowed: list[str] | re.Pattern[str] | None) -> Callable[[list[int]], list[int] | None]:
        """From the tokens so far to those that may follow: `None` for any, and none at the end."""
        if allowed is None:
            return lambda made: None
        if isinstance(allowed, list):
            paths = [self._encode(ending) for ending in allowed]
            return lambda made: sorted({p[len(made)] for p in paths if p[: len(made)] == made and len(p) > len(made)})

        def extend_number(made: list[int]) -> list[int]:
            text = "".join(self._numeric[token] for token in made)
            return [token for token, piece in self._numeric.items() if allowed.fullmatch(text + piece)]

        return extend_number

    @torch.inference_mode()
    def generate(
        self,
        messages: list[dict[str, str]],
        *,
        opening: str,
        allowed: list[str] | re.Pattern[str] | None,
        temperature: float,
        max_tokens: int,
        seed: int,
        cancelled: threading.Event,
    ) -> Reply:
        unread = self._prompt(messages, opening)
        sent, made, cache = len(unread), list[int](), None
        if sent + max_tokens > self._context:
            detail = f"the prompt has {sent:,} tokens, and the model reads {self._context:,}. Ask less."
            raise AgentError("prompt_cut", detail, permanent=True, billed=False)
        next_tokens, generator = self._next_tokens(allowed), torch.Generator().manual_seed(seed)
        while (choices := next_tokens(made)) != []:
            if len(made) == max_tokens:
                detail = f"the reply hit the cap of {max_tokens} tokens; it must be shorter, or max_tokens higher"
                raise AgentError("cut_off", detail, usage=Usage(input_tokens=sent, output_tokens=len(made)))
            if choices is not None and len(choices) == 1:
                token = choices[0]
            else:
                while unread:
                    if cancelled.is_set() or self._exiting:
                        raise AgentError("cancelled")
                    chunk, unread = unread[:_PROMPT_CHUNK], unread[_PROMPT_CHUNK:]
                    step = self._model(torch.tensor([chunk]), cache=cache, use_cache=True, logits_to_keep=1)
                    cache = step.cache
                logits = step.logits[0, -1] if choices is None else step.logits[0, -1, choices]
                index = int(torch.multinomial((logits / max(temperature, 1e-3)).softmax(-1), 1, generator=generator))
                token = index if choices is None else choices[index]
            if token == self._tokenizer.eos_token_id:
                break
            made.append(token)
            unread.append(token)
        text = opening + self._tokenizer.decode(made, skip_special_tokens=True)
        return Reply(text, input_tokens=sent, output_tokens=len(made))
