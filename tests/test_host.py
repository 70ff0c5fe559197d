"""Used as a library, it leaves the app's process as it was."""

import subprocess
import sys

from consensus.adapters.config import load_council

PROGRAM = """
import csv, decimal, gc, logging, os, random, signal, sys, threading, warnings

def settings():
    os.umask(umask := os.umask(0))
    return {
        "switch interval": sys.getswitchinterval(),
        "recursion limit": sys.getrecursionlimit(),
        "longest integer": sys.get_int_max_str_digits(),
        "stack size": threading.stack_size(),
        "collector": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "hooks": (sys.excepthook, sys.unraisablehook, threading.excepthook),
        "warnings": list(warnings.filters),
        "logging": (logging.root.level, list(logging.root.handlers), logging.root.manager.disable),
        "environment": dict(os.environ),
        "decimals": (decimal.getcontext().prec, decimal.getcontext().rounding, dict(decimal.getcontext().traps)),
        "longest cell": csv.field_size_limit(),
        "seed": random.getstate(),
        "umask": umask,
        "paths": (list(sys.path), os.getcwd()),
    }

def print_changes(when):
    print(when, [name for name, value in settings().items() if value != before[name]])

before = settings()
from consensus import Council

def key(value):
    print_changes("while reading")
    return len(value)

reply = " " * 300_000 + "[1.5, 2]"
council = Council([lambda request: reply], answer=list[decimal.Decimal], agree_on=key, journal=sys.argv[1])
assert council.decide_sync("?", id="long").value == [1.5, 2]
print_changes("afterwards")
"""


def test_a_decision_with_a_journal_and_a_long_reply_changes_no_setting(tmp_path):
    command = [sys.executable, "-c", PROGRAM, tmp_path / "j.db"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert set(done.stdout.splitlines()) == {"while reading []", "afterwards []"}, done.stderr


def test_a_config_files_folder_is_searched_only_while_it_is_loaded(tmp_path):
    (tmp_path / "host_amounts.py").write_text("Amount = int")
    (tmp_path / "host_bill.py").write_text(
        "import dataclasses, host_amounts\n@dataclasses.dataclass\nclass Bill:\n    total: host_amounts.Amount"
    )
    (tmp_path / "council.toml").write_text('schema = "host_bill.py:Bill"\n[[seats]]\nmodel = "m"')
    before = list(sys.path)
    assert load_council(tmp_path / "council.toml").plan.reader.schema["required"] == ["total"]
    assert sys.path == before
