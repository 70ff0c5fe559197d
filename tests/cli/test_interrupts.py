import subprocess
import sys

import pytest

from support.paths import ROOT

START = """
import signal, sys, weakref
signal.signal(signal.SIGINT, signal.default_int_handler)

def at_once():
    signal.raise_signal(signal.SIGINT)

def in_a_finalizer():
    weakref.finalize(set(), at_once)

def in_compiled_code():
    try:
        at_once()
    except KeyboardInterrupt:
        raise TypeError("incompatible function arguments") from None

sys.addaudithook(lambda event, given: event == {event!r} and {subject!r} in str(given[0]) and {press}())
from consensus_command import main
main()
"""


@pytest.mark.parametrize(
    ("event", "subject", "press"),
    [
        ("import", "pydantic", "at_once"),
        ("open", "mine.toml", "in_a_finalizer"),
        ("open", "mine.toml", "in_compiled_code"),
    ],
)
def test_ctrl_c_is_quiet_wherever_it_lands(tmp_path, event, subject, press):
    (config := tmp_path / "mine.toml").write_text("not a config")
    program = START.format(event=event, subject=subject, press=press)
    command = [sys.executable, "-c", program, "ask", "Well?", "--config", config]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (130, b"")


def test_after_ctrl_c_exit_handlers_run_but_no_teardown(tmp_path):
    """A thread that is still in compiled code can crash in the teardown, though too seldom for a test to see."""
    (config := tmp_path / "mine.toml").write_text("not a config")
    watching = """
import atexit, os
class Torn:
    def __del__(self, write=os.write):
        write(1, b"torn down")
torn = Torn()
atexit.register(print, "handled")
"""
    program = watching + START.format(event="open", subject="mine.toml", press="at_once")
    command = [sys.executable, "-c", program, "ask", "Well?", "--config", config]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (130, "handled\n")
