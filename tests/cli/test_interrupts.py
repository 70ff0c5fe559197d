import subprocess
import sys

from support.paths import ROOT

CTRL_C_IN_AN_IMPORT = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, given: event == "import" and given[0] == "pydantic" and signal.raise_signal(2))
from consensus_command import main
main()
"""


def test_ctrl_c_during_start_up_is_quiet():
    done = subprocess.run([sys.executable, "-c", CTRL_C_IN_AN_IMPORT], cwd=ROOT, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (130, b"")
