"""How a controller is trained."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from consensus.protocols.econ.sampling import TEMPERATURES

if TYPE_CHECKING:
    from consensus.protocols.econ.policy import Embedder

Progress = Callable[[int, int, str], None]  # Is told how many questions are done, of how many, and at which stage.


@dataclass(frozen=True, kw_only=True)
class Training:
    """`epochs`, `batch`, `early_stop` and `baseline` may change when a run is resumed."""

    epochs: int = 1
    batch: int = 8  # Questions between two checkpoints, all in flight at once.
    holdout: float = 0.2
    width: int = 32
    temperature: tuple[float, float] = (0.2, 1.2)
    dynamic_rewards: bool = False
    early_stop: bool = False
    embedder: Embedder | None = None
    baseline: bool = True  # Whether to compare with the best fixed temperature too.

    def __post_init__(self) -> None:
        if not 0 < self.holdout < 1:
            raise ValueError(f"holdout is a share of the questions, above 0 and below 1; got {self.holdout!r}.")
        if min(self.epochs, self.batch, self.width) < 1 or self.width % 4:
            raise ValueError("epochs and batch must be 1 or more, and width a multiple of 4, such as 32 or 128.")
        low, high = TEMPERATURES
        if not low <= self.temperature[0] < self.temperature[1] <= high:
            raise ValueError(f"The temperature range must rise, within {low:g} to {high:g}; got {self.temperature}.")
