"""Plots, described as data and drawn by matplotlib."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

from consensus.explain import printable
from consensus.output import write_file
from consensus.paths import PathName
from consensus.report.layouts import WIDE_INCHES, label_narrow, label_wide, needs_turning
from consensus.report.series import Series, draw_series, stand_in_groups
from consensus.report.sideways import Sideways

_NARROW = "narrow"  # A kind of image: the SVG that a page shows on a phone.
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
        """Both drawings. The page's style shows the one that suits the screen, and recolours it in dark mode."""
        wide = f'<div class="for-wide">{_element(self._svg)}</div>'
        title = f"<p>{escape(printable(self.title))}</p>"  # As text, it can wrap.
        narrow = f'<div class="for-narrow">{title}{_element(self._image(_NARROW))}</div>'
        return f'<figure class="plot">{wide}{narrow}</figure>'

    @cached_property
    def _svg(self) -> bytes:
        return self._image("svg")

    def _image(self, kind: str) -> bytes:
        """`kind` is a file's format, or `_NARROW`."""
        from matplotlib import rc_context, rcParams
        from matplotlib.figure import Figure

        with rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # The browser has more fonts than matplotlib.
            if kind == _NARROW:
                # A browser may not follow a reference into the hidden drawing, so the two share no ids.
                rcParams["svg.hashsalt"] = _NARROW
                figure = Figure()
                self._draw_narrow(figure.add_subplot())
                return _encoded(figure, "svg")
            figure = Figure(figsize=WIDE_INCHES, layout="constrained")
            self._draw(figure.add_subplot())
            return _encoded(figure, kind)

    def _draw(self, axes: Any) -> None:
        legend = draw_series(axes, self.series, self._categories, is_log=self.log_x)
        axes.set_title(printable(self.title))
        self._lay_out_x(axes)
        self._lay_out_y(axes)
        label_wide(axes, self._names, legend)

    def _draw_narrow(self, axes: Any) -> None:
        canvas = Sideways(axes) if needs_turning(self._names) else axes
        legend = draw_series(canvas, self.series, self._categories, is_log=self.log_x)
        self._lay_out_x(canvas)
        self._lay_out_y(canvas)
        label_narrow(axes, self._names, legend, bars=self._bars)

    @property
    def _bars(self) -> int:
        return [series.kind for series in self.series].count("bar")

    @property
    def _categories(self) -> list[float | str]:
        """Empty where x is a number."""
        xs = list(dict.fromkeys(x for series in self.series for x, _ in series.points))
        return xs if self._bars > 0 or any(isinstance(x, str) for x in xs) else []

    @property
    def _names(self) -> list[str]:
        return [printable(str(x), 30) for x in self._categories]

    def _lay_out_x(self, axes: Any) -> None:
        from matplotlib.ticker import MaxNLocator

        axes.xaxis.set_label_text(printable(self.x))
        categories = self._categories
        measured = [x for series in self.series if series.kind != "dashed" for x, _ in series.points]
        if stand_in_groups(self.series, categories):
            axes.set_xlim(-0.5, len(categories) - 0.5)
        if not categories and all(isinstance(x, int) for x in measured):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if self.log_x:
            axes.set_xscale("log")
            _plain_log_labels(axes.xaxis)

    def _lay_out_y(self, axes: Any) -> None:
        from matplotlib.ticker import PercentFormatter

        axes.yaxis.set_label_text(printable(self.y))
        axes.yaxis.grid()
        if self.log_y:
            axes.set_yscale("log")
            _plain_log_labels(axes.yaxis)
        if self.percent:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        if self.y_range:
            low, high = self.y_range
            margin = 0 if self.log_y else 0.03 * (high - low)
            axes.set_ylim(low if self._bars > 0 else low - margin, high + margin)


def _encoded(figure: Any, kind: str) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=kind, dpi=150, metadata=dict.fromkeys(_METADATA.get(kind, ())) or None)
    return image.getvalue()


def _element(svg: bytes) -> str:
    """An SVG file, without the lines that only a file needs."""
    return svg[svg.index(b"<svg") :].decode()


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
