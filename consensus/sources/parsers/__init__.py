"""One parser for each kind of file. Only the process that runs `__main__` imports their libraries."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Kind = Literal["pdf", "pictures", "image", "word", "mail", "web"]

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".bmp")
KINDS: dict[str, Kind] = {".pdf": "pdf", ".docx": "word", ".eml": "mail", ".html": "web", ".htm": "web"}
KINDS.update(dict.fromkeys(IMAGE_SUFFIXES, "image"))

MAX_CHARS = 10_000_000
MAX_PAGES = 2000
MAX_SCANNED_PAGES = 50
MAX_MEMORY_BYTES = 750_000_000

SPLIT_IT = "Split it, or save it again."
UNLOCK_IT = "Save a copy that needs no password or key."


class Parsed(NamedTuple):
    media_type: str
    pages: Sequence[tuple[str, str]]  # Each one's text, and its picture as a data URL if seats need that.


class DrawnPage(NamedTuple):
    picture: str  # A data URL.
    pages: int  # In the whole document.
    letters: str = ""  # Its text, less the spaces.
    boxes: Sequence[Sequence[float]] = ()  # Of each letter: left, top, right and bottom, as shares of the page.


class Unparsable(Exception):
    """Its text goes on from the file's name."""
