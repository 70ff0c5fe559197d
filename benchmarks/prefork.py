"""The proxy under gunicorn, with four preforked workers and one journal, while workers are killed and reloaded.

The scripted seats answer at random, so a decision that was lost and made again would almost surely differ. Linux only.
"""

import argparse
import asyncio
import http.client
import json
import os
import random
import secrets
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from consensus import Council, Request, Text
from consensus.adapters.proxy import create_app
from consensus.journal.replay import differences
from consensus.journal.store import Journal
from consensus.protocols.tools import Chat


async def seat(request: Request) -> Any:
    await asyncio.sleep(0.03 * random.random())
    return [True] * len(request.brief["drafts"]) if request.phase == "review" else secrets.token_hex(8)


def app(journal: str) -> Any:
    council = Council([seat] * 3, answer=Text(), journal=journal)
    council.decide_sync("The parent has used the journal before it forks.")
    return create_app(Chat(council))


def ask(port: int, key: str) -> str:
    """The reply, or what went wrong after a "!"."""
    body = json.dumps({"messages": [{"role": "user", "content": f"Say something about {key}."}]})
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        try:
            connection.request(
                "POST", "/v1/chat/completions", body, {"Content-Type": "application/json", "Idempotency-Key": key}
            )
            response = connection.getresponse()
            reply = json.loads(response.read())
        except (OSError, http.client.HTTPException):
            return "!cut off"
    return reply["choices"][0]["message"]["content"] if response.status == 200 else f"!{response.status}"


def main(seconds: float, journal: Path, listener: socket.socket) -> bool:
    command = [sys.executable, "-m", "gunicorn", f"prefork:app({str(journal)!r})", "--preload", "--workers=4"]
    command += [
        "--worker-class=uvicorn.workers.UvicornWorker",
        f"--bind=fd://{listener.fileno()}",
        "--log-level=critical",
    ]
    server = subprocess.Popen(command, cwd=Path(__file__).parent, pass_fds=[listener.fileno()])
    port, answers, events = listener.getsockname()[1], dict[str, str](), Counter[str]()
    ask(port, "warm")
    end = time.monotonic() + seconds

    def client(seed: int) -> None:
        rng = random.Random(seed)
        while time.monotonic() < end:
            key = f"key-{max(0, len(answers) + rng.randint(-40, 20))}"  # New, racing and old keys.
            said = ask(port, key)
            events[said if said[0] == "!" else "answered" if answers.setdefault(key, said) == said else "CHANGED"] += 1

    try:
        with ThreadPoolExecutor(16) as pool:
            clients = [pool.submit(client, seed) for seed in range(16)]
            while time.monotonic() < end:
                time.sleep(0.5)
                workers = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
                name = random.choices(["kills", "kills of all", "reloads"], [8, 1, 1])[0]
                events[name] += 1
                if name == "reloads":
                    server.send_signal(signal.SIGHUP)
                for worker in {"kills": random.sample(workers, min(1, len(workers))), "kills of all": workers}.get(
                    name, ()
                ):
                    with suppress(ProcessLookupError):
                        os.kill(int(worker), signal.SIGKILL)
            for done in clients:
                done.result()
    finally:
        server.terminate()
        server.wait()
    stored = Journal(journal, create=False)
    kept = {entry.id: entry for entry in stored.decisions() if entry.verdict}
    lost = sum(key not in kept or json.loads(kept[key].verdict.result.value) != said for key, said in answers.items())
    different = sum(bool(differences(stored, entry)) for entry in kept.values())
    with closing(sqlite3.connect(journal)) as db:
        (integrity,) = db.execute("PRAGMA integrity_check").fetchone()
    print(f"{dict(events)}\n{len(answers):,} ids: {lost} lost or changed, {different} differ; file {integrity}")
    return bool(answers) and not (lost or different or events["CHANGED"] or events["!500"]) and integrity == "ok"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as folder:
        raise SystemExit(not main(parser.parse_args().seconds, Path(folder, "turns.db"), listener))
