"""Checking the settings that every served seat takes."""

import math
from typing import Literal, get_args

Structured = Literal["json_schema", "json_object", "off"]

_STRUCTURED = get_args(Structured)


def check_settings(
    model: str,
    temperature: float | None,
    top_p: float | None,
    max_tokens: int,
    prices: tuple[float | None, float | None, float | None],
    concurrency: int,
    structured: Structured,
) -> None:
    sent, written, cached = prices
    require(bool(model.strip()), "model must be the name of a model")
    require(max_tokens >= 1 and concurrency >= 1, "max_tokens and concurrency must be 1 or more")
    require((sent is None) == (written is None), "give both input_price and output_price, or neither")
    require(cached is None or sent is not None, "cached_price needs input_price and output_price")
    amounts = {"input_price": sent, "output_price": written, "cached_price": cached, "temperature": temperature}
    for name, amount in amounts.items():
        require(amount is None or 0 <= amount < math.inf, f"{name} must be a number from 0 up")
    require(top_p is None or 0 < top_p <= 1, "top_p must be above 0 and at most 1")
    require(structured in _STRUCTURED, f"structured must be one of {_STRUCTURED}")


def require(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(f"A seat's settings are wrong: {problem}.")
