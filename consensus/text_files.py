"""Reading a text file that a user names."""

import codecs
import os
from pathlib import Path
from typing import TextIO

from consensus.paths import user_path

MAX_FILE_CHARS = 5_000_000


def open_text(path: Path, encoding: str, newline: str | None = None) -> TextIO:
    """What Excel and Notepad call UTF-8, Python calls utf-8-sig, which reads any other UTF-8 too."""
    return path.open(encoding="utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding, newline=newline)


def read_text(path: str | os.PathLike[str], encoding: str = "utf-8-sig") -> str:
    try:
        with open_text(user_path(path), encoding) as opened:
            text = opened.read(MAX_FILE_CHARS + 1)
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except LookupError:
        raise ValueError(f"--encoding {encoding} is unknown. Try utf-8, cp1252 or utf-16.") from None
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text. Save it again with the UTF-8 encoding."
        ) from None
    if len(text) > MAX_FILE_CHARS:
        raise ValueError(f"{path} is too large: it is over {MAX_FILE_CHARS:,} characters. Is it the right file?")
    return text
