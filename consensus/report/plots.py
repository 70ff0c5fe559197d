"""Plots, described as data and drawn by matplotlib."""

import io
import math
import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from consensus.explain import printable
from consensus.output import write_file
from consensus.paths import PathName
from consensus.report.intervals import Interval

# Okabe and Ito's palette, which stays distinct under colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#B8A800")
_MARKERS = "osD^vPX"
_MOST_MARKED = 30
_DODGE = 0.01  # How far apart overlapping error bars are drawn, as a share of the x axis.
# With no date or version in it, a file changes only when its figures do.
_METADATA = {"svg": ("Creator", "Date", "Format", "Type"), "pdf": ("Creator", "Producer", "CreationDate")}
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "font.size": 9,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.fonttype": "none",
    "svg.hashsalt": "consensus",
    "text.parse_math": False,  # Labels come from users and models.
}


@dataclass(frozen=True)
class Series:
    """Points `(x, y)`. A `y` that is an `Interval` gets an error bar, or a band along a long line."""

    label: str
    points: Sequence[tuple[float | str, float | Interval]]
    kind: Literal["line", "dashed", "scatter", "bar"] = "line"
    colour: str | None = None  # Only where a colour has a meaning.
    marks: Sequence[str] = ()  # What each point is. Points that are named alike get one shape, and a legend entry.


@dataclass(frozen=True)
class Plot:
    """If any x is text, or any series is a bar, every x is a category. `percent` shows y as a share of 1."""

    title: str
    series: Sequence[Series]
    _: KW_ONLY
    x: str = ""
    y: str = ""
    log_x: bool = False
    log_y: bool = False
    percent: bool = False
    y_range: tuple[float, float] | None = None

    def save(self, path: PathName, *, made_from: Collection[PathName] = ()) -> None:
        """Write an image, in the format that the suffix names: .png, .svg or .pdf."""
        kind = Path(path).suffix.removeprefix(".")
        write_file(path, self._svg if kind == "svg" else self._image(kind), made_from)

    def html(self) -> str:
        svg = self._svg.decode()
        return f"<figure>{svg[svg.index('<svg') :]}</figure>"

    @cached_property
    def _svg(self) -> bytes:
        return self._image("svg")

    def _image(self, kind: str) -> bytes:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        image = io.BytesIO()
        with rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # The browser has more fonts than matplotlib.
            figure = Figure(figsize=(8, 3.6), layout="constrained")
            self._draw(figure.add_subplot())
            figure.savefig(image, format=kind, dpi=150, metadata=dict.fromkeys(_METADATA.get(kind, ())) or None)
        return image.getvalue()

    def _draw(self, axes: Any) -> None:
        from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter

        bars = [index for index, series in enumerate(self.series) if series.kind == "bar"]
        all_x = list(dict.fromkeys(x for series in self.series for x, _ in series.points))
        places = {x: place for place, x in enumerate(all_x)} if bars or any(isinstance(x, str) for x in all_x) else {}
        width = 0.8 / max(1, len(bars))
        shapes = _shapes(self.series)
        all_xs = [[float(places.get(x, x)) for x, _ in series.points] for series in self.series]
        handles = []
        for index, (series, xs) in enumerate(zip(self.series, _dodged(self.series, all_xs, self.log_x), strict=True)):
            shift = width * (bars.index(index) + 0.5) - 0.4 if index in bars else 0
            handles.append(_draw_series(axes, series, [x + shift for x in xs], index, width, shapes))
        axes.set(title=printable(self.title), xlabel=printable(self.x), ylabel=printable(self.y))
        axes.grid(axis="y")
        if places:
            labels = [printable(str(x), 30) for x in places]
            crowded = len(labels) * max(map(len, labels)) > 80
            axes.set_xticks(range(len(labels)), labels, **({"rotation": 30, "ha": "right"} if crowded else {}))
        elif all(isinstance(x, int) for s in self.series if s.kind != "dashed" for x, _ in s.points):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        for axis, log, set_scale in (
            (axes.xaxis, self.log_x, axes.set_xscale),
            (axes.yaxis, self.log_y, axes.set_yscale),
        ):
            if log:
                set_scale("log")
                _plain_log_labels(axis, NullFormatter())
        if self.percent:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        if self.y_range:
            margin = 0 if self.log_y else 0.03 * (self.y_range[1] - self.y_range[0])
            axes.set_ylim(self.y_range[0] - (0 if bars else margin), self.y_range[1] + margin)
        named = [(handle, printable(s.label, 40)) for handle, s in zip(handles, self.series, strict=True) if s.label]
        for mark, shape in shapes.items():
            named.append(
                (axes.plot([], [], color="#333333", marker=shape, markersize=5, linestyle="")[0], printable(mark, 40))
            )
        if named:
            axes.legend(*zip(*named, strict=True), loc="upper left", bbox_to_anchor=(1.01, 1))


def save_all(plots: Sequence[Plot], folder: Path, made_from: Collection[PathName]) -> None:
    names: list[str] = []
    for plot in plots:
        folder.mkdir(exist_ok=True)
        names.append(name := "-".join(re.findall(r"[a-z0-9]+", plot.title.lower()))[:100] or "plot")
        repeat = f"_{names.count(name)}" * (names.count(name) > 1)
        for kind in ("svg", "pdf"):
            plot.save(folder / f"{name}{repeat}.{kind}", made_from=made_from)


def _shapes(series: Sequence[Series]) -> dict[str, str]:
    marks = dict.fromkeys(mark for one in series for mark in one.marks)
    return {mark: _MARKERS[place % len(_MARKERS)] for place, mark in enumerate(marks)}


def _dodged(all_series: Sequence[Series], all_xs: list[list[float]], is_log: bool) -> list[list[float]]:
    """Each series' x values. Only points whose error bars would hide each other are moved, a little apart."""
    at: dict[float, list[tuple[int, int, Interval]]] = {}
    for index, series in enumerate(all_series):
        if series.kind == "scatter" or (series.kind == "line" and len(series.points) <= _MOST_MARKED):
            for place, (_, y) in enumerate(series.points):
                if isinstance(y, Interval):
                    at.setdefault(all_xs[index][place], []).append((index, place, y))
    spread = [math.log(x) if is_log else x for xs in all_xs for x in xs if x > 0 or not is_log]
    step, moved = _DODGE * (max(spread, default=0) - min(spread, default=0)), [list(xs) for xs in all_xs]
    for x, bars in at.items():
        hidden = [bar for bar in bars if sum(y.low <= bar[2].high and bar[2].low <= y.high for *_, y in bars) > 1]
        for rank, (index, place, _) in enumerate(hidden):
            shift = step * (rank - (len(hidden) - 1) / 2)
            moved[index][place] = x * math.exp(shift) if is_log else x + shift
    return moved


def _plain_log_labels(axis: Any, blank: Any) -> None:
    """The default labels are mathematical text, which is switched off."""
    from matplotlib.ticker import LogLocator

    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_formatter(blank)


def _draw_series(axes: Any, series: Series, xs: list[float], index: int, width: float, shapes: dict[str, str]) -> Any:
    colour = series.colour or _COLOURS[index % len(_COLOURS)]
    ys = [y if isinstance(y, Interval) else Interval(y, math.nan, math.nan, 1) for _, y in series.points]
    values, lows, highs = [y.value for y in ys], [y.low for y in ys], [y.high for y in ys]
    long_line = series.kind in ("line", "dashed") and len(xs) > _MOST_MARKED
    if long_line:
        axes.fill_between(xs, lows, highs, color=colour, alpha=0.15, linewidth=0)
    else:
        axes.vlines(xs, lows, highs, color="#333333" if series.kind == "bar" else colour, linewidth=1, zorder=3)
    if series.kind == "bar":
        return axes.bar(xs, values, width, color=colour)
    for x, value, mark in zip(xs, values, series.marks, strict=False):
        axes.plot(x, value, color=colour, marker=shapes[mark], markersize=6)
    marker = "" if long_line or series.kind == "dashed" or series.marks else _MARKERS[index % len(_MARKERS)]
    style = {"line": "-", "dashed": "--", "scatter": ""}[series.kind]
    return axes.plot(xs, values, color=colour, marker=marker, markersize=5, linestyle=style)[0]
