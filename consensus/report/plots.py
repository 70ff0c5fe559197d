"""Plots, described as data and drawn by matplotlib."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from consensus.explain import printable
from consensus.output import write_file
from consensus.paths import PathName
from consensus.report.series import Series, draw_series

_CROWDED_CHARS = 80  # Labels of the x axis that take more than this are slanted.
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
        categories = self._categories()
        legend = draw_series(axes, self.series, categories, is_log=self.log_x)
        axes.set(title=printable(self.title), xlabel=printable(self.x), ylabel=printable(self.y))
        axes.grid(axis="y")
        self._lay_out_x(axes, categories)
        self._lay_out_y(axes)
        if legend:
            handles = [handle for handle, _ in legend]
            labels = [printable(label, 40) for _, label in legend]
            axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1.01, 1))

    @property
    def _has_bars(self) -> bool:
        return any(series.kind == "bar" for series in self.series)

    def _categories(self) -> list[float | str]:
        """Empty where x is a number."""
        xs = list(dict.fromkeys(x for series in self.series for x, _ in series.points))
        return xs if self._has_bars or any(isinstance(x, str) for x in xs) else []

    def _lay_out_x(self, axes: Any, categories: Sequence[float | str]) -> None:
        from matplotlib.ticker import MaxNLocator

        measured = [x for series in self.series if series.kind != "dashed" for x, _ in series.points]
        if categories:
            labels = [printable(str(x), 30) for x in categories]
            is_crowded = len(labels) * max(map(len, labels)) > _CROWDED_CHARS
            slant = {"rotation": 30, "ha": "right"} if is_crowded else {}
            axes.set_xticks(range(len(labels)), labels, **slant)
        elif all(isinstance(x, int) for x in measured):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if self.log_x:
            axes.set_xscale("log")
            _plain_log_labels(axes.xaxis)

    def _lay_out_y(self, axes: Any) -> None:
        from matplotlib.ticker import PercentFormatter

        if self.log_y:
            axes.set_yscale("log")
            _plain_log_labels(axes.yaxis)
        if self.percent:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        if self.y_range:
            low, high = self.y_range
            margin = 0 if self.log_y else 0.03 * (high - low)
            axes.set_ylim(low if self._has_bars else low - margin, high + margin)


def save_all(plots: Sequence[Plot], folder: Path, made_from: Collection[PathName]) -> None:
    taken: Counter[str] = Counter()
    for plot in plots:
        folder.mkdir(exist_ok=True)
        words = re.findall("[a-z0-9]+", plot.title.lower())
        name = "-".join(words)[:100] or "plot"
        taken[name] += 1
        if taken[name] > 1:
            name += f"_{taken[name]}"
        for kind in ("svg", "pdf"):
            plot.save(folder / f"{name}.{kind}", made_from=made_from)


def _plain_log_labels(axis: Any) -> None:
    """The default labels are mathematical text, which is switched off."""
    from matplotlib.ticker import LogLocator, NullFormatter

    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_formatter(NullFormatter())
