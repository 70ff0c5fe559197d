"""The file from which training resumes."""

import io
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from consensus.output import write_file
from consensus.paths import PathName

FORMAT_VERSION = 1


def write_checkpoint(path: Path, state: Mapping[str, Any], made_from: Collection[PathName]) -> None:
    content = io.BytesIO()  # Given a file, torch would hide why a write fails.
    torch.save({"version": FORMAT_VERSION, **state}, content)
    write_file(path, content.getvalue(), made_from)


def read_checkpoint(path: Path) -> dict[str, Any]:
    with blaming_damage(path):
        state: dict[str, Any] = torch.load(path, weights_only=True)
        if state["version"] <= FORMAT_VERSION:
            return state
    raise ValueError(f"{path} has version {state['version']}, and this release reads {FORMAT_VERSION}. Upgrade it.")


@contextmanager
def blaming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # torch raises many kinds, depending on where the damage is.
        raise ValueError(
            f"{path} is damaged, or is not this run's. Move it away, and training is repeated from the journal."
        ) from error
