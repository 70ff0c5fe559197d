"""Parses documents until its input ends.

A request is a line of JSON, `[kind, encoding, size, seconds, page]`, and then the file's bytes. With a page, that
alone is drawn. A reply is a line of JSON.
"""

import faulthandler
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from consensus.sources.parsers import MAX_CHARS, MAX_MEMORY_BYTES, SPLIT_IT, Kind, Parsed, Unparsable

_NAMES = {"pdf": "a PDF", "image": "an image", "word": "a Word file", "mail": "an e-mail", "web": "HTML"}


def _limit_memory() -> None:
    """Windows has no such limit, and macOS may refuse it. A lower one that is in force stays."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A crash must leave no copy of a document.
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))


def _parser_of(kind: Kind) -> Callable[[bytes, str], Parsed]:
    """Importing a library takes longer than parsing most files, so only the one that is needed is imported."""
    if kind == "pdf":
        from consensus.sources.parsers.pdf import parse
    elif kind == "pictures":
        from consensus.sources.parsers.pictures import parse
    elif kind == "image":
        from consensus.sources.parsers.image import parse
    elif kind == "word":
        from consensus.sources.parsers.word import parse
    elif kind == "mail":
        from consensus.sources.parsers.mail import parse
    else:
        from consensus.sources.parsers.web import parse
    return parse


def _parsed(kind: Kind, content: bytes, encoding: str) -> Parsed:
    parsed = _parser_of(kind)(content, encoding)
    if sum(len(text) for text, _ in parsed.pages) > MAX_CHARS:
        raise Unparsable(f"is too large: it holds over {MAX_CHARS:,} characters. Split it.")
    if not any(text.strip() or scan for text, scan in parsed.pages):
        raise Unparsable("holds no text. If it holds pictures of pages, save it as a PDF.")
    return parsed


def _reply(kind: Kind, content: bytes, encoding: str, page: int | None) -> dict[str, Any]:
    try:
        if page is not None:
            from consensus.sources.parsers.one_page import draw

            return {"drawn": draw(kind, content, page)}
        return {"parsed": _parsed(kind, content, encoding)}
    except Unparsable as error:
        return {"problem": str(error)}
    except MemoryError:
        return {"problem": f"is too large to be read in {MAX_MEMORY_BYTES:,} bytes of memory. {SPLIT_IT}"}
    except RecursionError:
        return {"problem": "is nested too deeply to be read. Save it as a PDF or as text."}
    except ImportError as error:
        return {"problem": f"cannot be read ({error}). Install agent-consensus again, with its dependencies."}
    except Exception as error:  # The libraries raise errors of many kinds.
        cause = " ".join(str(error).partition("<")[0].split())[:200].rstrip(" (") or type(error).__name__
        return {"problem": f"is damaged, or is not {_NAMES.get(kind, 'a PDF')} ({cause}). Save it again."}


def main() -> None:
    _limit_memory()
    requests, replies = sys.stdin.buffer, sys.stdout
    sys.stdout = sys.stderr  # A library that prints must not write into a reply.
    print("ready", file=replies, flush=True)
    while line := requests.readline():
        kind, encoding, size, seconds, page = json.loads(line)
        # This ends the process even while a library holds the interpreter, and even if its parent is gone.
        faulthandler.dump_traceback_later(seconds, exit=True)
        reply = _reply(kind, requests.read(size), encoding, page)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
