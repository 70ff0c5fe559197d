"""What a hook adds to an agent's command: `consensus serve`, before four seats on loopback that answer at once.

    python benchmarks/hooks.py

Claude Code's hook is one POST on an open connection. Codex's is the manual's command, started in a shell.
Exits with 1 if a median is over 30 ms, or if an allowed tool costs a call to a seat.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from support.server import ModelServer  # noqa: E402

MOST_MS = 30
WARM_UP = 10
TOKEN = "dummy"
SESSION = {"session_id": "one", "cwd": "/project"}
PROMPT = SESSION | {"hook_event_name": "UserPromptSubmit", "prompt": "Find out why the tests fail. " * 20}


def codex_command():
    settings = re.search(r"```toml\n(\[features.*?)```", (ROOT / "docs/reference/hooks.md").read_text(), re.S)[1]
    return tomllib.loads(settings)["hooks"]["PreToolUse"][0]["hooks"][0]["command"]


@contextmanager
def serving(seats_url, has_journal):
    """Gives the port."""
    command = [Path(sys.executable).with_name("consensus"), "serve", "--port", "0", "--base-url", seats_url]
    command += ["--model", "instant", "--seats", "4", "--policy", "Delete nothing.", "--allow-tools", "Read"]
    if has_journal:
        command += ["--journal", "guard.db"]
    env = os.environ | {"CONSENSUS_TOKEN": TOKEN}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.PIPE, text=True) as server,
    ):
        try:
            yield int(re.search(r":(\d+)/v1", server.stderr.readline())[1])
        finally:
            server.terminate()


def by_http(connection, body):
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    connection.request("POST", "/v1/hooks/claude-code?timeout=300", json.dumps(body).encode(), headers)
    assert json.load(connection.getresponse()) == {}


def by_command(command, body):
    env = {"PATH": os.environ["PATH"], "CONSENSUS_TOKEN": TOKEN}
    ran = subprocess.run(["bash", "-c", command], input=json.dumps(body), env=env, capture_output=True, text=True)
    assert json.loads(ran.stdout) == {"continue": True}


def milliseconds(hook, tool, runs):
    times = []
    for number in range(WARM_UP + runs):
        use = {"tool_name": tool, "tool_input": {"command": f"pytest -k case_{number}"}, "tool_use_id": str(number)}
        began = time.perf_counter()
        hook(SESSION | {"hook_event_name": "PreToolUse"} | use)
        times.append(1000 * (time.perf_counter() - began))
    return times[WARM_UP:]


def measure(has_journal, runs):
    """Prints its rows, and returns whether all of them are within the limits."""
    is_within = True
    with (
        ModelServer(lambda body: '{"reason": "It was asked for.", "answer": "approve"}') as seats,
        serving(seats.url, has_journal) as port,
        closing(HTTPConnection("127.0.0.1", port)) as connection,
    ):
        command = codex_command().replace(":8000/", f":{port}/")
        hooks = {"HTTP": partial(by_http, connection), "curl": partial(by_command, command)}
        for tool, kind in (("Read", "allowed"), ("Bash", "reviewed")):  # First, so that no late call is counted.
            for name, hook in hooks.items():
                hook(PROMPT)
                before = len(seats.bodies)
                times = milliseconds(hook, tool, runs)
                calls = (len(seats.bodies) - before) / (WARM_UP + runs)
                median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
                journal = "yes" if has_journal else "no"
                print(f"| {name} | {journal} | {kind} | {median:.1f} | {slow:.1f} | {calls:.1f} |", flush=True)
                is_within &= median <= MOST_MS and (kind == "reviewed" or calls == 0)
    return is_within


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=300, help="for each row")
    runs = parser.parse_args().runs
    load_before = os.getloadavg()[0]
    print("| Hook | Journal | Tool | Median, ms | 95th percentile, ms | Calls to seats |\n|---|---|---|---|---|---|")
    results = [measure(has_journal, runs) for has_journal in (False, True)]
    print(f"\n{os.cpu_count()} cores, with a load of {load_before:.1f} before and {os.getloadavg()[0]:.1f} after.")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
