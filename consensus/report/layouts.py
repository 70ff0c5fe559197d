"""The two shapes of a plot: wide for papers and large screens, and narrow for phones."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from consensus.explain import printable

Legend = Sequence[tuple[Any, str]]  # What was drawn, and its label.

WIDE_INCHES = (8, 3.6)
_CROWDED_CHARS = 80  # Labels of a wide x axis that take more than this are slanted.
_WIDE_CHARS = 92  # What those labels and the legend's can take together.
_MOST_GENTLY_SLANTED = 12
_STEEP_CHAR_INCHES = 0.05

# A phone gives a plot about 350 pixels. At this width, text of 9 points is then 12 pixels high.
_NARROW_INCHES = 3.7
_AXES_INCHES = 2.7  # The height, with the labels but without the legend.
_LINE_INCHES = 0.17  # Of one line of text.
_MARGIN_INCHES = 0.55  # What the axis of values takes, under a plot that is turned on its side.
_BAR_INCHES = 0.12
_NARROW_CHARS = 36  # What fits side by side under the axes.
_LEGEND_CHARS = 50
_SAMPLE_CHARS = 7  # The room that a legend's sample takes.
_NAME_CHARS = 18  # Of one line of a category's name, beside the axes.
_LABEL_CHARS = 30  # Of one line of an axis's label, under those axes.


def label_wide(axes: Any, names: Sequence[str], legend: Legend) -> None:
    if names:
        axes.set_xticks(range(len(names)), names, **_slant(names, legend))
    if len(names) > _MOST_GENTLY_SLANTED:  # Steep names would otherwise take their room from the axes.
        axes.figure.set_figheight(WIDE_INCHES[1] + _STEEP_CHAR_INCHES * max(map(len, names)))
    if legend:
        axes.legend(*_entries(legend), loc="upper left", bbox_to_anchor=(1.01, 1))


def _slant(names: Sequence[str], legend: Legend) -> dict[str, Any]:
    _, labels = _entries(legend)
    room = min(_CROWDED_CHARS, _WIDE_CHARS - max(map(len, labels), default=0))
    if _chars_needed(names) <= room:
        return {}
    if len(names) > _MOST_GENTLY_SLANTED:
        return {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    return {"rotation": 30, "ha": "right"}


def needs_turning(names: Sequence[str]) -> bool:
    """Whether a narrow plot must list its categories down the side, since their names do not fit under it."""
    return _chars_needed(names) + len(names) > _NARROW_CHARS


def label_narrow(axes: Any, names: Sequence[str], legend: Legend, *, bars: int) -> None:
    """The figure grows downwards to hold its labels. `bars` is how many each category has."""
    from matplotlib.layout_engine import TightLayoutEngine

    height = _AXES_INCHES
    if needs_turning(names):
        height = _list_down_the_side(axes, names, bars)
    elif names:
        axes.set_xticks(range(len(names)), names)
    else:
        _thin_out(axes.xaxis)
    below = _legend_below(axes.figure, legend) if legend else 0
    height += below
    axes.figure.set_size_inches(_NARROW_INCHES, height)
    # One pass is enough here, and takes a third of the time of a constrained layout.
    TightLayoutEngine(pad=0.5, rect=(0, below / height, 1, 1)).execute(axes.figure)


def _list_down_the_side(axes: Any, names: Sequence[str], bars: int) -> float:
    """Returns the height that the axes need, in inches."""
    wrapped = [textwrap.fill(name, _NAME_CHARS) for name in names]
    axes.set_yticks(range(len(names)), wrapped)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.set_xlabel(textwrap.fill(axes.get_xlabel(), _LABEL_CHARS))
    _thin_out(axes.xaxis)
    lines = 1 + max(name.count("\n") for name in wrapped)
    row = max(_LINE_INCHES * max(lines, 1.5), _BAR_INCHES * bars)
    return _MARGIN_INCHES + row * max(len(names), 4)


def _thin_out(axis: Any) -> None:
    """Leave out ticks until their labels fit side by side."""
    low, high = axis.get_view_interval()
    ticks = [tick for tick in axis.get_majorticklocs() if low <= tick <= high]
    labels = axis.get_major_formatter().format_ticks(ticks)
    step = math.ceil((_chars_needed(labels) + len(labels)) / _NARROW_CHARS)
    if step > 1:
        axis.set_ticks(ticks[::step])


def _legend_below(figure: Any, legend: Legend) -> float:
    """Returns its height, in inches."""
    handles, labels = _entries(legend)
    columns = max(1, _LEGEND_CHARS // (_SAMPLE_CHARS + max(map(len, labels))))
    drawn = figure.legend(handles, labels, loc="lower left", ncols=columns, columnspacing=1, borderaxespad=0)
    return float(drawn.get_window_extent().height / figure.dpi)


def _entries(legend: Legend) -> tuple[list[Any], list[str]]:
    return [handle for handle, _ in legend], [printable(label, 40) for _, label in legend]


def _chars_needed(names: Sequence[str]) -> int:
    return len(names) * max(map(len, names), default=0)
