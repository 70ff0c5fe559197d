"""Estimates with 95% intervals."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist

from consensus.wilson import wilson_bounds

Z = NormalDist().inv_cdf(0.975)
RESAMPLES = 2000
MAX_RESAMPLED = 2000  # From here on the mean is as good as normal, and resampling would only cost time.


@dataclass(frozen=True, slots=True)
class Interval:
    """An estimate from `n` observations. What they are too few to tell is NaN."""

    value: float
    low: float
    high: float
    n: int
    percent: bool = False

    def parts(self) -> tuple[str, str]:
        """The estimate and its interval, as text."""
        if math.isnan(self.value):
            return "–", ""
        estimate = self._digits(self.value)
        if self.percent:
            estimate += "%"
        if self.low < self.high:
            return estimate, f"[{self._digits(self.low)}, {self._digits(self.high)}]"
        return estimate, ""

    def _digits(self, value: float) -> str:
        return f"{100 * value:.1f}" if self.percent else number(value)

    def __str__(self) -> str:
        return " ".join(self.parts()).strip()


def number(value: float) -> str:
    """Three significant digits, or all of those before the point."""
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def rate(hits: float, n: int) -> Interval:
    """The share `hits / n`, with Wilson's interval, which keeps its width at 0% and 100%."""
    if n == 0:
        return Interval(math.nan, math.nan, math.nan, 0, percent=True)
    low, high = wilson_bounds(hits, n, Z)
    return Interval(hits / n, low, high, n, percent=True)


def mean(values: Iterable[float], *, percent: bool = False) -> Interval:
    """The mean of independent values, with a seeded percentile bootstrap. Their order does not matter."""
    import numpy

    data = numpy.sort(numpy.fromiter(values, float))
    n = len(data)
    centre = float(data.mean()) if n else math.nan
    if n < 2:
        return Interval(centre, math.nan, math.nan, n, percent)
    if n > MAX_RESAMPLED or data[0] == data[-1]:
        half = Z * float(data.std(ddof=1)) / math.sqrt(n)
        return Interval(centre, centre - half, centre + half, n, percent)
    means = numpy.random.default_rng(0).choice(data, (RESAMPLES, n)).mean(axis=1)
    low, high = numpy.quantile(means, [0.025, 0.975])
    return Interval(centre, float(low), float(high), n, percent)
