"""A first decision imports much, and pydantic sets itself up. A child that is forked meanwhile finds that half done."""

import sys
import threading
import time
import traceback

MOST_SECONDS = 10.0


def _may_be_setting_up(thread: int) -> bool:
    top = sys._current_frames().get(thread)  # noqa: SLF001 (documented, despite its name)
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(top)] if top else [""]
    is_ours = any(name.startswith("consensus.") for name in modules)
    return is_ours and ("importlib._bootstrap" in modules or modules[0].startswith("pydantic."))


def let_set_up_finish() -> None:
    give_up = time.monotonic() + MOST_SECONDS
    others = [thread.ident for thread in threading.enumerate() if thread is not threading.current_thread()]
    while any(ident and _may_be_setting_up(ident) for ident in others) and time.monotonic() < give_up:
        time.sleep(0.005)
