"""Drawing a plot on its side, with the code that draws it upright."""

from typing import Any


class Sideways:
    """The part of matplotlib's axes that a plot uses, with x and y exchanged."""

    def __init__(self, axes: Any) -> None:
        self._axes = axes
        self.xaxis = axes.yaxis
        self.yaxis = axes.xaxis
        self.set_xlim = axes.set_ylim
        self.set_ylim = axes.set_xlim
        self.set_xscale = axes.set_yscale
        self.set_yscale = axes.set_xscale
        self.bar = axes.barh
        self.vlines = axes.hlines
        self.fill_between = axes.fill_betweenx

    def plot(self, xs: Any, ys: Any, **style: Any) -> Any:
        return self._axes.plot(ys, xs, **style)
