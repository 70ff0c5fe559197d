"""The report builder: one self-contained HTML page, and the intervals that go in it. Experimental.

Pages, tables and `rate` need only the standard library. A `Plot` needs matplotlib, and `mean` needs numpy.
"""

from consensus.report.intervals import Interval, mean, rate
from consensus.report.page import Block, Facts, Heading, Meter, Page, Table, Transcript
from consensus.report.plots import Plot
from consensus.report.series import Series

__all__ = [
    "Block",
    "Facts",
    "Heading",
    "Interval",
    "Meter",
    "Page",
    "Plot",
    "Series",
    "Table",
    "Transcript",
    "mean",
    "rate",
]
