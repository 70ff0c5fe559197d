"""What real HTTP calls cost, with 50 decisions of five seats in flight before a scripted server on loopback.

    python benchmarks/calls.py                      # CPU time: a council against `gather` over the stock SDK
    python benchmarks/calls.py --against f02811e    # also the proxy's requests a second, against that commit's

The contestants take turns, and each figure is the median of its turns. Exits with 1 if a ratio is under 1.7.
"""

import argparse
import asyncio
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, chdir
from pathlib import Path

import openai
import proxy
from proxy import SEATS, TOOLS, child

from consensus import Choice, Council, Text
from consensus.adapters.models import OpenAIAgent
from consensus.protocols.tools import Chat

ROOT = Path(__file__).resolve().parent.parent
IN_FLIGHT, TURNS, MARK = 50, 9, 1.7
MESSAGES = [{"role": "user", "content": "Refund A1 now."}]


async def cpu_per_decision(decide, each=8):
    async def client():
        for _ in range(each):
            assert await decide() == SEATS

    began = time.process_time()
    await asyncio.gather(*(client() for _ in range(IN_FLIGHT)))
    return 1000 * (time.process_time() - began) / (each * IN_FLIGHT)


async def compare_calls(url, tools):
    """Both hear all five seats, and count their votes."""
    seats = [OpenAIAgent("m", base_url=url)] * SEATS
    voting = Council(seats, answer=Choice(["refund", "deny"]), quorum=SEATS)
    chat, offered = Chat(Council(seats, answer=Text(), quorum=SEATS)), {"tools": tools} if tools else {}

    async def council():
        return (await (chat if tools else voting).decide(MESSAGES, **offered)).support

    async def gather():
        calls = (sdk.chat.completions.create(model="m", messages=MESSAGES, **offered) for _ in range(SEATS))
        said = (reply.choices[0].message for reply in await asyncio.gather(*calls))
        return max(Counter(it.content or it.tool_calls[0].function.arguments for it in said).values())

    async with openai.AsyncOpenAI(base_url=url, api_key="none") as sdk:
        turns = [[await cpu_per_decision(decide) for decide in (council, gather)] for _ in range(1 + TURNS)]
    ours, theirs = map(statistics.median, zip(*turns[1:], strict=True))
    kind = "a tool call" if tools else "a label"
    print(f"CPU for {kind}: {ours:.1f} ms in a council, {theirs:.1f} ms with gather: {theirs / ours:.2f} times less")
    return theirs / ours


async def requests_a_second(port, seconds=4):
    orders, began = itertools.count(), time.monotonic()

    async def client():
        connection = await asyncio.open_connection("127.0.0.1", port)
        while time.monotonic() < began + seconds:
            assert await proxy.ask(connection, f"o{next(orders)}") == "right"
        connection[1].close()

    await asyncio.gather(*(client() for _ in range(IN_FLIGHT)))
    return next(orders) / (time.monotonic() - began)


def compare_proxies(url, commit):
    serve = ("-m", "consensus.cli", "serve", "--port", "0", "--model", "m", "--seats", str(SEATS), "--base-url", url)
    with ExitStack() as stack:
        folder, ports = stack.enter_context(tempfile.TemporaryDirectory()), []
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for source in (ROOT, folder):
            with chdir(source):  # `python -m` looks there first.
                ports.append(stack.enter_context(child(*serve))[1])
        turns = [[asyncio.run(requests_a_second(port)) for port in ports] for _ in range(1 + TURNS)]
    ours, theirs = map(statistics.median, zip(*turns[1:], strict=True))
    print(f"The proxy: {ours:.0f} requests a second, and {theirs:.0f} at {commit}: {ours / theirs:.2f} times more")
    return ours / theirs


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", metavar="COMMIT")
    commit = parser.parse_args().against
    with child(proxy.__file__, "--serve-seats", "0") as (_, port):
        url = f"http://127.0.0.1:{port}/v1"
        ratios = [asyncio.run(compare_calls(url, tools)) for tools in ([], TOOLS)]
        ratios += [compare_proxies(url, commit)] if commit else []
    sys.exit(min(ratios) < MARK)


if __name__ == "__main__":
    main()
