"""What a decision may spend, and the account that keeps it there (S6)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Integral, Real
from typing import Literal, NamedTuple

# Money is counted in whole billionths of a dollar, so that five calls of 2 cents fit 10 cents exactly.
NANOS = 10**9
_PLAIN_NUMBERS = (int, float)


def nanos_of(dollars: float) -> int:
    return round(min(dollars, 1e200) * NANOS)  # A larger float would overflow.


@dataclass(frozen=True, slots=True, kw_only=True)
class Budget:
    """The most that may be spent. `None` leaves that measure unlimited."""

    calls: int | None = None
    tokens: int | None = None
    dollars: float | None = None

    def __post_init__(self) -> None:
        for name in ("calls", "tokens", "dollars"):
            amount = getattr(self, name)
            if amount is None:
                continue
            if type(amount) not in _PLAIN_NUMBERS and isinstance(amount, Real | Decimal):
                amount = int(amount) if isinstance(amount, Integral) else float(amount)  # Which JSON can store.
                object.__setattr__(self, name, amount)
            if type(amount) not in _PLAIN_NUMBERS or not 0 <= amount < math.inf:
                raise ValueError(f"A budget's {name} must be a number from 0 up, or left out; got {amount!r}.")

    @property
    def is_priced(self) -> bool:
        return self.tokens is not None or self.dollars is not None


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """Calls asked for, and the tokens and dollars that seats reported."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0.0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


NO_USAGE = Usage()


@dataclass(frozen=True, slots=True, kw_only=True)
class Ceiling:
    """The most that one call to a seat can cost: a fixed part, plus a part per byte that the protocol adds."""

    tokens: int | None = None
    dollars: float | None = None
    tokens_per_byte: float = 0.0
    dollars_per_byte: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """The settings that may change when a decision is resumed."""

    timeout: float
    deadline: float
    budget: Budget | None = None
    ceilings: Mapping[str, Ceiling] = field(default_factory=dict)
    patience: float | None = None
    failing: tuple[str, ...] = ()  # Seats that kept failing in earlier decisions.
    probed: tuple[str, ...] = ()  # Such seats that get one chance in this one.
    private: tuple[str, ...] = ()  # Seats whose reasons no other may read, since they have private text (S7).
    # A resumed decision keeps the first of these three.
    order: tuple[str, ...] = ()  # Of staged asking, where prices changed it.
    models: Mapping[str, str] = field(default_factory=dict)  # Of the seats that share theirs with another.
    confirms_overflow: bool = False  # Whether a second seat is heard after one has had no room for the question.


class Price(NamedTuple):
    """What is reserved for one call. `None` means that the seat states no ceiling."""

    nanos: int | None = None
    tokens: int | None = None

    @property
    def dollars(self) -> float | None:
        return None if self.nanos is None else self.nanos / NANOS


UNSTATED = Price()


@dataclass(frozen=True, slots=True, kw_only=True)
class Shortage:
    """Why a budget stopped a round: what all of its calls set aside, what the next ones `needed`, and what was left."""

    measure: Literal["tokens", "dollars"]
    round: float
    needed: float
    left: float


class Account:
    """Reserves a call's ceiling before it starts. A call that never reports its cost keeps the reservation."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._calls = 0
        # What counts against the budget: reported costs, and the ceilings of calls that have reported none.
        self._held_tokens = self._held_nanos = 0
        # What seats have reported.
        self._input_tokens = self._output_tokens = self._nanos = 0
        self.unpriced = 0  # Calls with neither a reported cost nor a ceiling in dollars.

    def price(self, seat: str, added_bytes: int) -> Price:
        ceiling = self.limits.ceilings.get(seat)
        if ceiling is None:
            return UNSTATED
        nanos = tokens = None
        if ceiling.dollars is not None:
            nanos = nanos_of(ceiling.dollars + ceiling.dollars_per_byte * added_bytes)
        if ceiling.tokens is not None:
            tokens = math.ceil(ceiling.tokens + ceiling.tokens_per_byte * added_bytes)
        return Price(nanos, tokens)

    def affords(self, *prices: Price) -> bool:
        budget = self.limits.budget
        if budget is None or not prices:
            return True
        nanos = None if budget.dollars is None else nanos_of(budget.dollars)
        return (
            _fits(self._calls, [1] * len(prices), budget.calls)
            and _fits(self._held_tokens, [price.tokens for price in prices], budget.tokens)
            and _fits(self._held_nanos, [price.nanos for price in prices], nanos)
        )

    def shortage(self, needed: Sequence[Price], round: Sequence[Price]) -> Shortage | None:
        """For `needed` calls that are not affordable. `None` unless their ceilings are the cause."""
        budget = self.limits.budget or Budget()
        needed_nanos, needed_tokens = _total(needed)
        round_nanos, round_tokens = _total(round)
        if budget.dollars is not None:
            left = max(0, nanos_of(budget.dollars) - self._held_nanos)
            if needed_nanos > left:
                return Shortage(
                    measure="dollars", round=round_nanos / NANOS, needed=needed_nanos / NANOS, left=left / NANOS
                )
        if budget.tokens is not None:
            left = max(0, budget.tokens - self._held_tokens)
            if needed_tokens > left:
                return Shortage(measure="tokens", round=round_tokens, needed=needed_tokens, left=left)
        return None

    def reserve(self, price: Price) -> None:
        self._calls += 1
        if price.nanos is None:
            self.unpriced += 1
        self._held_tokens += price.tokens or 0
        self._held_nanos += price.nanos or 0

    def release(self, price: Price) -> None:
        """Take back a call whose every request was refused, and so cost nothing."""
        self._calls -= 1
        self.settle(price, NO_USAGE, billed=False)

    def settle(self, price: Price, usage: Usage, *, billed: bool = True) -> None:
        """Replace a reservation by the reported cost. Zero means "not reported", unless nothing was billed."""
        if billed and usage is NO_USAGE:
            return
        tokens, nanos = usage.tokens, nanos_of(usage.dollars)
        if tokens or not billed:
            self._held_tokens += tokens - (price.tokens or 0)
        if nanos or not billed:
            self._held_nanos += nanos - (price.nanos or 0)
            if price.nanos is None:
                self.unpriced -= 1
        self._input_tokens += usage.input_tokens
        self._output_tokens += usage.output_tokens
        self._nanos += nanos

    def usage(self) -> Usage:
        return Usage(
            calls=self._calls,
            input_tokens=self._input_tokens,
            output_tokens=self._output_tokens,
            dollars=self._nanos / NANOS,
        )

    def charged(self) -> Budget:
        """How much of a budget is gone: the usage, plus the ceilings of calls that never reported."""
        return Budget(calls=self._calls, tokens=self._held_tokens, dollars=self._held_nanos / NANOS)


def _total(prices: Sequence[Price]) -> tuple[int, int]:
    """The nanos and the tokens of the ceilings that are stated."""
    return sum(price.nanos or 0 for price in prices), sum(price.tokens or 0 for price in prices)


def _fits(held: int, amounts: list[int | None], limit: int | None) -> bool:
    if limit is None:
        return True
    total = held + sum(amount or 0 for amount in amounts)
    # A seat with no ceiling is charged afterwards, so it may start only while something is left.
    return total < limit if None in amounts else total <= limit
