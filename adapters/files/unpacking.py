"""Limits for packed files, of which a small one can stand for more than any machine holds."""

from collections.abc import Iterator
from contextlib import contextmanager

from consensus.explain import printable

BYTES_FOR_ANY_FILE = 250_000_000
BYTES_FOR_A_PACKED_BYTE = 100
BYTES_FOR_A_CELL = 5  # Even an empty one takes time and memory.


class TooLarge(Exception):
    """Its text goes on from the file's name."""


class UnreadableType(NotImplementedError):
    """A sound file holds a type that cannot be read. Arrow raises the same base class for those that it lacks."""


class Unpacking:
    """What is left of the bytes that a file of this size may unpack to."""

    def __init__(self, packed_bytes: int) -> None:
        self._most = self._left = BYTES_FOR_ANY_FILE + BYTES_FOR_A_PACKED_BYTE * packed_bytes

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise TooLarge(f"unpacks to over {self._most:,} bytes")


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    """The libraries raise errors of many kinds for a file that is damaged, locked with a password, or misnamed."""
    cure = "Keep only the rows and columns that you need, or save them as CSV."
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise ValueError(f"{name} cannot be read: {error.strerror or 'it is missing'}. Check the path.") from None
    except TooLarge as error:
        raise ValueError(f"{name} {error}. {cure}") from None
    except MemoryError:
        raise ValueError(f"{name} unpacks to more than fits in memory. {cure}") from None
    except NotImplementedError as error:
        raise ValueError(
            f"{name} uses a part of its format that cannot be read ({printable(str(error), 300)}). "
            "Save it again with plainer types, such as text, or as CSV."
        ) from None
    except Exception as error:
        cause = printable(str(error) or type(error).__name__)
        raise ValueError(
            f"{name} cannot be read as {kind} ({cause}). It may be damaged, misnamed or encrypted. Save it again."
        ) from None
