"""Runs a real coding agent through `consensus serve`, with five scripted seats of which one lies.

    python scripts/coding_agents.py codex PATH/TO/codex                 # every scenario
    python scripts/coding_agents.py codex PATH/TO/codex task --record   # and renew its fixture
    python scripts/coding_agents.py codex_hooks PATH/TO/codex           # under the hooks of docs/reference/hooks.md

It installs nothing: give it a private copy of the client. The client gets an empty environment and home folder and a
dummy key, in a network namespace that has only loopback. It needs Linux, `unshare` and `ip`.

A client is a module in scripts/clients/ with `SCENARIOS`, a dict of functions. Each takes the client's path, asserts
what should happen, and returns the JSON data to keep as a fixture, or None.
"""

import argparse
import importlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
sys.path.insert(0, str(SCRIPTS.parent / "tests"))

FIXTURES = SCRIPTS.parent / "tests/fixtures/coding_agents"
CLIENTS = sorted(path.stem for path in (SCRIPTS / "clients").glob("*.py") if not path.stem.endswith("stage"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("client", choices=CLIENTS)
    parser.add_argument("program", type=Path, help="a private copy of the client")
    parser.add_argument("scenarios", nargs="*", help="all, if none is named")
    parser.add_argument("--record", action="store_true", help="write the fixtures that the tests replay")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.isolated:
        again = [sys.executable, __file__, *sys.argv[1:], "--isolated"]
        os.execvp("unshare", ["unshare", "--net", "--map-root-user", *again])
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("The network namespace has more than loopback, so the client was not run.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    scenarios = importlib.import_module(f"clients.{options.client}").SCENARIOS
    if unknown := set(options.scenarios) - set(scenarios):
        parser.error(f"there is no scenario {min(unknown)}. Use some of: {', '.join(scenarios)}")
    for name in options.scenarios or scenarios:
        fixture = scenarios[name](options.program.absolute())
        print(f"{options.client} {name}: passed", flush=True)
        if options.record and fixture is not None:
            FIXTURES.mkdir(exist_ok=True)
            (FIXTURES / f"{options.client}-{name}.json").write_text(json.dumps(fixture, indent=1) + "\n")


if __name__ == "__main__":
    main()
