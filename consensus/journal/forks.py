"""A first decision imports much. A child that is forked meanwhile would find those modules half made, for good."""

import sys
import threading
import time
import traceback

MOST_SECONDS = 10.0


def _is_importing_for_us(thread: int) -> bool:
    top = sys._current_frames().get(thread)  # noqa: SLF001 (documented, despite its name)
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(top)] if top else []
    return "importlib._bootstrap" in modules and any(name.startswith("consensus.") for name in modules)


def let_imports_finish() -> None:
    give_up = time.monotonic() + MOST_SECONDS
    others = [thread.ident for thread in threading.enumerate() if thread is not threading.current_thread()]
    while any(ident and _is_importing_for_us(ident) for ident in others) and time.monotonic() < give_up:
        time.sleep(0.02)
