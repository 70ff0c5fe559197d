"""Documents are parsed in another process, with limits on time and memory.

A small file can unpack to more than any machine holds, and PDFium then ends its process. Nor is it safe in threads.
"""

import base64
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any, Self

from consensus.sources.parsers import MAX_MEMORY_BYTES, SPLIT_IT, DrawnPage, Kind, Parsed, Unparsable

SECONDS_FOR_ANY_FILE = 10.0
SECONDS_FOR_A_MEGABYTE = 2.0


class ParserProcess:
    """It starts with the first document, and again after one that ended it. One thread uses it at a time."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def parse(self, kind: Kind, content: bytes, encoding: str = "utf-8-sig") -> Parsed:
        return Parsed(*self._ask(kind, content, encoding)["parsed"])

    def draw(self, kind: Kind, content: bytes, page: int) -> DrawnPage:
        """One page of a PDF or an image, counted from 0."""
        return DrawnPage(*self._ask(kind, content, "", page)["drawn"])

    def _ask(self, kind: Kind, content: bytes, encoding: str, page: int | None = None) -> dict[str, Any]:
        seconds = SECONDS_FOR_ANY_FILE + SECONDS_FOR_A_MEGABYTE * len(content) / 1e6
        request = json.dumps([kind, encoding, len(content), seconds, page]).encode()
        reply = self._exchange(request + b"\n", content, seconds)
        if "problem" in reply:
            raise Unparsable(reply["problem"])
        return reply

    def pictures(self, pdf_in_base64: str) -> list[str]:
        """Each page as a data URL."""
        return [picture for _, picture in self.parse("pictures", base64.b64decode(pdf_in_base64)).pages]

    def _exchange(self, request: bytes, content: bytes, seconds: float) -> dict[str, Any]:
        child = self._child = self._child or _started()
        assert child.stdin is not None and child.stdout is not None
        began = time.monotonic()
        with suppress(OSError):  # It has ended, which the missing reply shows.
            child.stdin.writelines([request, content])
            child.stdin.flush()
        line = child.stdout.readline()
        if line.endswith(b"\n"):
            reply: dict[str, Any] = json.loads(line)
            return reply
        self._stop()
        if time.monotonic() - began >= seconds:
            raise Unparsable(f"is too large or too intricate to be read in {seconds:.0f} seconds. {SPLIT_IT}")
        raise Unparsable(f"is damaged, or too large to be read in {MAX_MEMORY_BYTES:,} bytes of memory. {SPLIT_IT}")

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            with suppress(OSError), child:
                child.kill()


def _started() -> subprocess.Popen[bytes]:
    """It finds its imports where this process does, and writes a line once it is ready."""
    places = [place for place in sys.path if os.path.isabs(place)]
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", "consensus.sources.parsers"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(places), "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,  # Ctrl-C must not pass for a damaged document.
    )
    assert child.stdout is not None
    if not child.stdout.readline():
        with child:
            raise ImportError(f"Documents are read by running {sys.executable}, which cannot import agent-consensus.")
    return child
