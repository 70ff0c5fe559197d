"""`consensus review`."""

import sys
import threading
import webbrowser
from contextlib import suppress
from typing import Annotated

import typer

from consensus.adapters.review.originals import Originals
from consensus.adapters.review.server import ReviewServer
from consensus.adapters.review.sitting import Sitting
from consensus.cli.journal import JournalPath
from consensus.cli.people import By, who
from consensus.cli.terminal import say
from consensus.cli.upkeep import existing
from consensus.explain import count
from consensus.paths import real_path


def review(
    path: JournalPath,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Draw from all decisions at random, and hide the ballots.")
    ] = None,
    documents: Annotated[
        str | None, typer.Option(metavar="DIR", help="Where the images and PDFs are, if they have moved.")
    ] = None,
    by: By = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. With 0, any that is free.")] = 0,
    browser: Annotated[bool, typer.Option("--open/--no-open", help="From a terminal, open the browser.")] = True,
) -> None:
    if documents is not None and not real_path(documents).is_dir():
        raise ValueError(f"--documents {documents} is not a folder. Name the one that holds the batch's documents.")
    sitting = Sitting(existing(path), sample, who(by))
    originals = Originals(real_path(documents) if documents else None)
    with ReviewServer(sitting, originals, port) as server:
        with suppress(KeyboardInterrupt):
            say(f"Review at {server.url}\nPress Ctrl-C here when you have finished.")
            sys.stdout.flush()
            if browser and sys.stdout.isatty():
                threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
            server.serve_forever()
        with sitting.lock:
            say(f"\nStored {count(len(sitting.labelled), 'label')}.")
