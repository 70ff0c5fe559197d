"""The most that one call to each seat can cost, as its agent states it."""

import json
from collections.abc import Callable, Collection

from consensus.machine.budget import Budget, Ceiling


def json_bytes(data: object) -> int:
    return len(json.dumps(data, ensure_ascii=False).encode(errors="replace"))


def linear_ceiling(stated: Callable[[int], Budget], prompt_bytes: int) -> Ceiling:
    """`stated` is linear in the prompt's tokens, and no tokeniser makes more tokens than there are bytes."""
    base = stated(prompt_bytes)
    one_more = stated(prompt_bytes + 1)
    return Ceiling(
        tokens=base.tokens,
        dollars=base.dollars,
        tokens_per_byte=(one_more.tokens or 0) - (base.tokens or 0),
        dollars_per_byte=(one_more.dollars or 0) - (base.dollars or 0),
    )


def pays_for(budget: Budget | None, ceilings: Collection[Ceiling]) -> bool:
    """Whether it can set aside one call under each."""
    if budget is None:
        return True
    has_tokens = budget.tokens is None or sum(ceiling.tokens or 0 for ceiling in ceilings) <= budget.tokens
    has_dollars = budget.dollars is None or sum(ceiling.dollars or 0 for ceiling in ceilings) <= budget.dollars
    return has_tokens and has_dollars
