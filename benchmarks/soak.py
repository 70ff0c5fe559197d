"""A soak through the real `openai` client and the journal, with every transport fault on. Linux only.

Five scripted seats answer from a loopback server in another process. Each question has its own right answer.
Half of the decisions are prose, and so wait for every seat. For a sixth of the time, the provider of two seats is down:
one answers 502, and the other hangs.
"""

import argparse
import asyncio
import gc
import json
import multiprocessing
import os
import random
import re
import socket
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from consensus import Council, Text
from consensus.adapters.models.openai import OpenAIAgent
from consensus.journal.replay import differences
from consensus.journal.store import Journal

FAULTS = ("crash", "hang", "delay", "rate limit", "cut-off reply", "cut-off body", "error page", "huge reply")
FAULT_RATE = 0.01  # Of each kind, per call.
TIMEOUT = 3
OUTAGE = (6 / 15, 8.5 / 15)  # As shares of the whole time.


def http(status: int, body: str, extra: str = "") -> bytes:
    return f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\n{extra}\r\n{body}".encode()


def completion(text: str, ending: str = "stop") -> bytes:
    return http(200, json.dumps({"choices": [{"message": {"content": text}, "finish_reason": ending}]}))


async def answer_calls(down: Callable[[], bool], reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(ConnectionError, asyncio.IncompleteReadError):
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            body = json.loads(await reader.readexactly(int(re.search(rb"content-length: (\d+)", head, re.I)[1])))
            number = body["messages"][0]["content"].split()[1]
            fault = dict(enumerate(FAULTS)).get(int(random.random() / FAULT_RATE))
            if body["model"] != "steady" and down():
                fault = body["model"]
            if "response_format" in body and "Judge these" in body["messages"][0]["content"]:
                drafts = body["response_format"]["json_schema"]["schema"]["properties"]["answer"]["required"]
                number = json.dumps({"answer": dict.fromkeys(drafts, "approve")})
            await asyncio.sleep({"hang": TIMEOUT + 1, "delay": 1}.get(fault, 0.05))
            match fault:
                case "crash":
                    break
                case "cut-off body":
                    writer.write(completion(number)[:-20])
                    break
                case "rate limit":
                    writer.write(http(429, "{}", "retry-after-ms: 100\r\n"))
                case "cut-off reply":
                    writer.write(completion(number[:1], "length"))
                case "error page":
                    writer.write(http(502, "<html>Bad Gateway</html>"))
                case "huge reply":
                    writer.write(completion("x" * 1_100_000))
                case _:
                    writer.write(completion(number))
            await writer.drain()
    writer.close()


def serve(listener: socket.socket, minutes: float) -> None:
    began = time.monotonic()

    def down() -> bool:
        return OUTAGE[0] <= (time.monotonic() - began) / (60 * minutes) < OUTAGE[1]

    async def forever() -> None:
        await (await asyncio.start_server(partial(answer_calls, down), sock=listener)).serve_forever()

    asyncio.run(forever())


def resources() -> dict[str, float]:
    gc.collect()
    return {
        "MB": round(int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6, 1),
        "tasks": len(asyncio.all_tasks()),
        "threads": threading.active_count(),
        "files": len(os.listdir("/proc/self/fd")),
    }


async def soak(url: str, journal: Path, minutes: float, rate: float) -> bool:
    seats = [OpenAIAgent(model, base_url=url) for model in ("hang", "error page", "steady", "steady", "steady")]
    settings = {"timeout": TIMEOUT, "journal": journal, "skip_failing": True}
    councils = (
        Council(seats, answer=int, staged=True, patience=2, **settings),
        Council(seats, answer=Text(), **settings),
    )
    results, faults, samples, started = Counter[str](), Counter[str](), [], 0

    async def decide(number: int) -> None:
        outcome = await councils[number % 2].decide(f"Repeat {number}", id=number)
        results[("right" if int(outcome.value) == number else "wrong") if outcome.decided else "undecided"] += 1
        faults.update(fault.kind for fault in outcome.faults)

    for _ in range(15):
        end = time.monotonic() + minutes * 4
        async with asyncio.TaskGroup() as group:
            while time.monotonic() < end:
                started += 1
                group.create_task(decide(started))
                await asyncio.sleep(1 / rate)
        await asyncio.sleep(0.5)  # Resources are counted at rest, once cancelled calls have closed.
        samples.append(resources())
        states = [seat.state for seat in councils[1].health().values()]
        print(f"{started:7} decisions  {samples[-1]}  {' '.join(states)}", flush=True)

    stored = Journal(journal, create=False)
    replayed = sum(entry.verdict is not None and not differences(stored, entry) for entry in stored.decisions())
    print(f"{started} started, {dict(results)}, {replayed} stored and replayed alike\nfaults: {dict(faults)}")
    growing = []
    for name in samples[0]:  # The first third is warm-up.
        middle, last = (statistics.median(sample[name] for sample in part) for part in (samples[5:10], samples[10:]))
        print(f"{name}: median {middle} in the middle third, {last} in the last")
        growing += [name] * (last > {"MB": middle * 1.05, "files": middle + 10}.get(name, middle + 1))
    print(f"growing: {growing or 'nothing'}")
    recovered = all(seat.state != "failing" for council in councils for seat in council.health().values())
    return (
        recovered
        and bool(faults["timeout"])
        and not growing
        and not results["wrong"]
        and started == results.total() == replayed
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=float, default=4, help="decisions a second")
    arguments = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as folder:
        multiprocessing.Process(target=serve, args=(listener, arguments.minutes), daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        raise SystemExit(not asyncio.run(soak(url, Path(folder, "soak.db"), arguments.minutes, arguments.rate)))
