"""What is imported when. Each test starts a new process."""

import json
import subprocess
import sys

import consensus
from consensus import exports

HELP = """
import contextlib, json, sys
from consensus_command import main
for sys.argv in (["consensus", "--help"], ["consensus", "--version"]):
    with contextlib.suppress(SystemExit):
        main()
print(json.dumps(list(sys.modules)))
"""

FIRST_DECISION = """
import json, pickle, sys
from concurrent.futures import ThreadPoolExecutor
import consensus

names = consensus.__all__
assert set(names) <= set(dir(consensus))
with ThreadPoolExecutor(len(names)) as pool:
    found = list(pool.map(lambda name: getattr(consensus, name), names))
assert found == [getattr(consensus.exports, name) for name in names]

council = consensus.Council([lambda request: "yes"] * 3, answer=bool)
before = set(sys.modules)
assert pickle.loads(pickle.dumps(council.decide_sync("Go?"))).value is True
print(json.dumps(list(sys.modules.keys() - before)))
"""


def modules_of(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return set(json.loads(done.stdout.splitlines()[-1]))


def ours(modules):
    return {name for name in modules if name.startswith("consensus.")}


def test_help_and_version_import_no_command_and_not_the_library():
    modules = modules_of(HELP)
    assert ours(modules) == {
        "consensus.adapters",
        "consensus.adapters.temporal_runner",
        "consensus.cli",
        "consensus.cli.catalogue",
        "consensus.cli.interrupts",
        "consensus.cli.main",
        "consensus.driver",
        "consensus.driver.runners",
    }
    assert modules.isdisjoint({"anyio", "asyncio", "pydantic", "sqlite3"})


def test_threads_may_race_for_the_first_name_and_a_decision_then_imports_nothing_of_ours():
    assert ours(modules_of(FIRST_DECISION)) == set()


def test_every_export_is_listed():
    assert sorted(name for name in vars(exports) if not name.startswith("_")) == consensus.__all__
