"""A plot's series, and how they are drawn on matplotlib's axes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from consensus.report.intervals import Interval

# Okabe and Ito's palette, which stays distinct under colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#B8A800")
_INK = "#333333"
_MARKERS = "osD^vPX"
_LINE_STYLES = {"line": "-", "dashed": "--", "scatter": ""}
_MOST_MARKED = 30
_DODGE = 0.01  # How far apart overlapping error bars are drawn, as a share of the x axis.
_GROUP_WIDTH = 0.45  # Of one category's points together.
_BARS_WIDTH = 0.8  # Of one category's bars together.


@dataclass(frozen=True)
class Series:
    """Points `(x, y)`. A `y` that is an `Interval` gets an error bar, or a band along a long line."""

    label: str
    points: Sequence[tuple[float | str, float | Interval]]
    kind: Literal["line", "dashed", "scatter", "bar"] = "line"
    colour: str | None = None  # Only where a colour has a meaning.
    marks: Sequence[str] = ()  # What each point is. Points that are named alike get one shape, and a legend entry.


class _ErrorBar(NamedTuple):
    series: int
    point: int
    y: Interval

    def overlaps(self, other: "_ErrorBar") -> bool:
        return self.y.low <= other.y.high and other.y.low <= self.y.high


def draw_series(
    axes: Any, all_series: Sequence[Series], categories: Sequence[float | str], *, is_log: bool
) -> list[tuple[Any, str]]:
    """Returns the legend's entries: what was drawn, and its label."""
    place_of = {x: place for place, x in enumerate(categories)}
    all_xs = [[float(place_of.get(x, x)) for x, _ in series.points] for series in all_series]
    are_grouped = stand_in_groups(all_series, categories)
    all_xs = _side_by_side(all_xs) if are_grouped else _dodged(all_series, all_xs, is_log)
    bars = [index for index, series in enumerate(all_series) if series.kind == "bar"]
    marks = dict.fromkeys(mark for series in all_series for mark in series.marks)
    shapes = {mark: _marker(place) for place, mark in enumerate(marks)}
    legend = []
    for index, (series, xs) in enumerate(zip(all_series, all_xs, strict=True)):
        colour = series.colour or _COLOURS[index % len(_COLOURS)]
        if series.kind == "bar":
            drawn = _draw_bars(axes, series, xs, colour, place=bars.index(index), among=len(bars))
        else:
            drawn = _draw_points(axes, series, xs, colour, _marker(index), shapes)
        if series.label:
            legend.append((drawn, series.label))
    for mark, shape in shapes.items():
        (sample,) = axes.plot([], [], color=_INK, marker=shape, markersize=5, linestyle="")
        legend.append((sample, mark))
    return legend


def stand_in_groups(all_series: Sequence[Series], categories: Sequence[float | str]) -> bool:
    """Points that no line joins stand side by side in their category, as bars do."""
    return bool(categories) and all(series.kind == "scatter" for series in all_series)


def _side_by_side(all_xs: list[list[float]]) -> list[list[float]]:
    step = _GROUP_WIDTH / len(all_xs)
    middle = (len(all_xs) - 1) / 2
    return [[x + step * (place - middle) for x in xs] for place, xs in enumerate(all_xs)]


def _marker(place: int) -> str:
    return _MARKERS[place % len(_MARKERS)]


def _is_long_line(series: Series) -> bool:
    return series.kind in ("line", "dashed") and len(series.points) > _MOST_MARKED


def _heights(series: Series) -> tuple[list[float], list[float], list[float]]:
    """The values, and their lower and upper bounds. A plain number's bounds are NaN, which is not drawn."""
    ys = [y if isinstance(y, Interval) else Interval(y, math.nan, math.nan, 1) for _, y in series.points]
    return [y.value for y in ys], [y.low for y in ys], [y.high for y in ys]


def _draw_bars(axes: Any, series: Series, centres: list[float], colour: str, *, place: int, among: int) -> Any:
    width = _BARS_WIDTH / among
    shift = width * (place + 0.5) - _BARS_WIDTH / 2
    xs = [x + shift for x in centres]
    values, lows, highs = _heights(series)
    axes.vlines(xs, lows, highs, color=_INK, linewidth=1, zorder=3)
    return axes.bar(xs, values, width, color=colour)


def _draw_points(
    axes: Any, series: Series, xs: list[float], colour: str, marker: str, shapes: Mapping[str, str]
) -> Any:
    values, lows, highs = _heights(series)
    if _is_long_line(series):
        axes.fill_between(xs, lows, highs, color=colour, alpha=0.15, linewidth=0)
    else:
        axes.vlines(xs, lows, highs, color=colour, linewidth=1, zorder=3)
    for x, value, mark in zip(xs, values, series.marks, strict=False):
        axes.plot(x, value, color=colour, marker=shapes[mark], markersize=6)
    if _is_long_line(series) or series.kind == "dashed" or series.marks:
        marker = ""
    (line,) = axes.plot(xs, values, color=colour, marker=marker, markersize=5, linestyle=_LINE_STYLES[series.kind])
    return line


def _dodged(all_series: Sequence[Series], all_xs: list[list[float]], is_log: bool) -> list[list[float]]:
    """Each series' x values. Only points whose error bars would hide each other are moved, a little apart."""
    step = _DODGE * _span([x for xs in all_xs for x in xs], is_log)
    moved = [list(xs) for xs in all_xs]
    for x, bars in _error_bars_by_x(all_series, all_xs).items():
        hidden = [bar for bar in bars if any(bar.overlaps(other) for other in bars if other is not bar)]
        middle = (len(hidden) - 1) / 2
        for rank, bar in enumerate(hidden):
            shift = step * (rank - middle)
            moved[bar.series][bar.point] = x * math.exp(shift) if is_log else x + shift
    return moved


def _span(xs: list[float], is_log: bool) -> float:
    if is_log:
        xs = [math.log(x) for x in xs if x > 0]
    return max(xs, default=0) - min(xs, default=0)


def _error_bars_by_x(all_series: Sequence[Series], all_xs: list[list[float]]) -> dict[float, list[_ErrorBar]]:
    bars: dict[float, list[_ErrorBar]] = {}
    for index, series in enumerate(all_series):
        if series.kind in ("bar", "dashed") or _is_long_line(series):
            continue
        for point, (_, y) in enumerate(series.points):
            if isinstance(y, Interval):
                bars.setdefault(all_xs[index][point], []).append(_ErrorBar(index, point, y))
    return bars
