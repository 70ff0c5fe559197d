"""Paths as users type them. `pathlib` raises on a name such as ~tickets.csv, and on a loop of links."""

import os
from pathlib import Path

PathName = str | os.PathLike[str]


def user_path(name: PathName) -> Path:
    return Path(os.path.expanduser(name))


def real_path(name: PathName) -> Path:
    return Path(os.path.realpath(user_path(name)))
