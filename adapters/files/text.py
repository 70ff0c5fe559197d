"""Reading a small text file that a user names."""

import os

from consensus.paths import user_path

MAX_FILE_CHARS = 5_000_000


def read_text(path: str | os.PathLike[str]) -> str:
    file = user_path(path)
    try:
        with file.open(encoding="utf-8-sig") as opened:
            text = opened.read(MAX_FILE_CHARS + 1)
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it again with the UTF-8 encoding.") from None
    if len(text) > MAX_FILE_CHARS:
        raise ValueError(f"{path} is over {MAX_FILE_CHARS:,} characters. Check that it is the right file.")
    return text
