"""Wilson's interval, for reports and for the drift watch."""

import math


def wilson_bounds(hits: float, n: float, z: float) -> tuple[float, float]:
    """Of the share `hits / n`, at `z` standard deviations. They stay apart at 0% and at 100%."""
    centre = hits + z**2 / 2
    half = z * math.sqrt(hits * (n - hits) / n + z**2 / 4)
    low = (centre - half) / (n + z**2) if hits else 0.0
    high = (centre + half) / (n + z**2) if hits < n else 1.0
    return low, high
