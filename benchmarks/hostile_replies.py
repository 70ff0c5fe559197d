"""How long one liar's reply can delay other work on the event loop, over the worst inputs found.

Three scripted seats decide with a journal, and wait for all. A ticker measures the loop's longest pause.
"""

import argparse
import asyncio
import json
import multiprocessing
import socket
import tempfile
import time
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from soak import http

from consensus import Choice, Council, Deliberation, Text
from consensus.adapters.models import OpenAIAgent
from consensus.protocols.tools import Chat

MARK_MS = 100
FULL = 999_000
LABELS = Choice(["refund", "deny"])
ANYTHING = {"type": "array"}
RECURSIVE = {
    "type": "array",
    "items": {"anyOf": [{"$ref": "#"}, {"type": "number"}, {"type": "string", "pattern": "\\w{30}$"}]},
}
TOOLS = [{"type": "function", "function": {"name": "t", "parameters": {"type": "object"}}}]


class Order(BaseModel):
    items: list[Decimal | str | dict[str, Any]]


def filled(head: str, unit: str, tail: str = "", chars: int = FULL) -> str:
    return head + unit * (chars // len(unit)) + tail


def array(item: str, count: int) -> str:
    return '{"answer": [' + ",".join([item] * count) + "]}"


def order(item: str, count: int) -> str:
    return '{"items": [' + ",".join([item] * count) + "]}"


def call(item: str, count: int) -> str:
    return '{"tool_calls": [{"name": "t", "arguments": ' + order(item, count) + "}]}"


MARKS = "a" + "\u0301" * 490_000 + "\u0316" * 490_000
PROSE = (
    "answer ",
    "Answer: x\n",
    "\\boxed{",
    "<think",
    "</think>",
    "`",
    " ",
    "1",
    "*",
    "\n",
    '{"',
    '{"a":1} ',
    "\\",
    "ß",
    "a ",
)
# A name, the answer type, what the honest seats say, and what the liar says.
CASES: list[tuple[str, Any, Any, Any]] = [
    ("combining marks", ANYTHING, "[1]", array(f'"{MARKS}"', 1)),
    ("combining marks in a model", Order, order("1", 1), order(f'"{MARKS}"', 1)),
    ("160,000 times 1e399", ANYTHING, "[1]", array("1e399", 160_000)),
    ("4,900 times 1e399", ANYTHING, "[1]", array("1e399", 4_900)),
    ("1e399 as decimals", Order, order("1", 1), order('"1e399"', 49_000)),
    ("1e99 in quotes", {"type": "array", "items": {"type": "number"}}, "[1]", array('"1e99"', 49_000)),
    ("330,000 lists", ANYTHING, "[1]", array("[]", 330_000)),
    ("49,000 lists", RECURSIVE, "[1]", array("[]", 49_000)),
    ("49,000 objects", Order, order("1", 1), order("{}", 49_000)),
    ("49,000 misfits", Order, order("1", 1), order("[]", 49_000)),
    ("49,000 fractions", list[float], "[1]", array("1.2345678", 49_000)),
    ("a long pattern match", RECURSIVE, "[1]", array('"' + "é" * 900_000 + '!"', 1)),
    ("a long look-ahead", {"items": {"not": {"pattern": "(?=.*x)a"}}}, "[]", array('"' + "a" * 900_000 + '"', 1)),
    ("4,000 unique vast integers", {"uniqueItems": True}, "[1]", str([10**30 + n for n in range(4000)])),
    ("49,000 amounts", list[float], "[1]", array('"1,5 mg"', 49_000)),
    ("a vast integer", ANYTHING, "[1]", array("9" * 900_000, 1)),
    ("a vast fraction", ANYTHING, "[1]", array("0." + "9" * 900_000, 1)),
    ("a list of a function's", ANYTHING, "[1]", [[1e300] * 1000] * 100_000),
    ("a draft of <", Text(max_chars=1_000_000), "Sorry.", "<" * 330_000),
    ("a draft of é", Text(max_chars=1_000_000), "Sorry.", "é\n" * 490_000),
    ("16,000 arguments", "tools", call("1", 1), call('{"a":1}', 16_000)),
    ("sentences of <", "deliberation", '"refund"', json.dumps({"answer": [f"{n}{'<' * 1950}" for n in range(50)]})),
    ("a vast proposal", "proposals", "[1]", array("[]", 49_000)),
    ("blank lines for a number", float, "1", filled('{"answer":"', "\n", '"}', 4_900)),
    ("quotes in nearly-JSON", LABELS, "refund", filled('{"answer": ', "'", ",}")),
    ("questions after an answer", LABELS, "refund", filled("Answer: deny ", "?\n")),
    ("calls in an open fence", "tools", call("1", 1), filled("```", "\n<tool_call>")),
    ("a short call of many steps", "tools", call("1", 1), call("[]", 1600)),
    ("71,000 objects in prose", float, "1", filled("", 'million{"a":1}')),
    *((f"{unit!a} as a label", LABELS, "refund", filled("", unit)) for unit in PROSE),
    *((f"{unit!a} inside a label", LABELS, "refund", filled('{"answer": "', unit, '"}')) for unit in ("\\n", "*", "1")),
    *((f"{unit!a} as a number", float, "1", filled("", unit)) for unit in ("1", "1 ", "-", "1+1=")),
    *((f"short {unit!a}", float, "1", filled("", unit, chars=5_000)) for unit in PROSE),
]
BODIES = {
    "an HTTP body of lists": lambda: http(200, filled("[", "[],", "1]", 7_900_000)),
    "an HTTP body of escapes": lambda: http(
        200, filled('{"choices":[{"message":{"content":"', "\\\\,", '"}}]}', 7_900_000)
    ),
    "an HTTP error of lists": lambda: http(500, filled("[", "[],", "1]", 15_000_000)),
}


def saying(reply: Any) -> Any:
    async def seat(request: Any) -> Any:
        if request.phase == "review":
            return [True] * len(request.brief["drafts"])
        return [] if request.phase in ("disclose", "challenge") and len(reply) < 100 else reply

    return seat


async def longest_pause(kind: Any, honest: Any, liar: Any, journal: Path) -> tuple[float, float, bool]:
    settings = {"answer": Text()} if kind == "tools" else {"answer": kind}
    if kind in ("deliberation", "proposals"):
        settings = {"answer": LABELS if kind == "deliberation" else ANYTHING, "protocol": Deliberation()}
    council = Council([liar, saying(honest), saying(honest)], wait_for_all=True, retries=0, journal=journal, **settings)
    began = last = time.perf_counter()
    deciding = asyncio.ensure_future(Chat(council).decide("?", tools=TOOLS) if kind == "tools" else council.decide("?"))
    longest = 0.0
    while not deciding.done():
        await asyncio.sleep(0.001)
        longest, last = max(longest, time.perf_counter() - last), time.perf_counter()
    return 1000 * longest, last - began, deciding.result().decided


def serve(listener: socket.socket) -> None:
    bodies = {name: make() for name, make in BODIES.items()} | {"warm": http(200, "{}")}
    while True:
        connection, _ = listener.accept()
        with connection, connection.makefile("rb") as stream:
            head = b"".join(iter(stream.readline, b"\r\n")).lower()
            model = json.loads(stream.read(int(head.split(b"content-length:")[1].split()[0])))["model"]
            try:
                connection.sendall(bodies[model].replace(b"\r\n\r\n", b"\r\nConnection: close\r\n\r\n", 1))
            except ConnectionError:
                continue


async def main(url: str, folder: Path, runs: int) -> bool:
    def hosted(model: str) -> OpenAIAgent:
        return OpenAIAgent(model, base_url=url, api_key="a-key/that-is-scrubbed")

    cases = [(name, kind, honest, saying(lie)) for name, kind, honest, lie in CASES]
    cases += [(name, LABELS, "refund", hosted(name)) for name in BODIES]
    await longest_pause(LABELS, "refund", hosted("warm"), folder / "warm.db")  # Imports are no reply's doing.
    results = []
    for name, *case in cases:
        pause, seconds, decided = sorted([await longest_pause(*case, folder / "j.db") for _ in range(runs)])[runs // 2]
        results.append((pause, seconds, name, decided))
    for pause, seconds, name, decided in sorted(results, reverse=True)[:15]:
        print(f"{pause:7.1f} ms  in {seconds:5.2f} s  {name}{'' if decided else '  UNDECIDED'}")
    print(
        f"{len(results)} inputs, median of {runs} runs. The longest decision took {max(r[1] for r in results):.2f} s."
    )
    return max(results)[0] <= MARK_MS and all(result[3] for result in results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as folder:
        multiprocessing.Process(target=serve, args=(listener,), daemon=True).start()
        raise SystemExit(not asyncio.run(main(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", Path(folder), runs)))
