"""The sources of the simulated object. Most lack some of its true values."""

import random
from functools import cache

from consensus.sources.source import Document, Source

# Beside the truth, it has other names, numbers and a day for a liar to quote, and values that stand more than once.
_TEXT = (
    "ACME of Oak Lane\nSold to Birch Ltd on 27/05/2018\nPower 5 mW\nColours red and blue but never green"
    "\fStock\na 1\nb 1\nc 4\n"
    "\fnut box 2\nbolt box 5\npin crate 9\nTotal 7\nPay 8 by 30 June 2018"
)
_GAPS = (
    (),
    ("ACME",),
    ("Total 7",),
    ("blue",),
    ("27/05/2018",),
    ("b 1",),
    ("nut box 2",),
    ("5 mW", "red", "bolt"),
)


@cache
def _without(gaps: tuple[str, ...]) -> Source:
    text = _TEXT
    for gap in gaps:
        text = text.replace(gap, "#")
    return Source((Document.of_text(text),))


def draw_source(rng: random.Random) -> Source:
    """There are few, so that each is indexed once."""
    return _without(rng.choice(_GAPS))
