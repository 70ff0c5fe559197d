"""`consensus serve` under load, before five scripted seats on loopback. Three processes: clients, proxy and seats.

    python benchmarks/proxy.py                  # latency, then 200 clients for one minute
    python benchmarks/proxy.py --seconds 300    # the figures in docs/results/performance.md
    python benchmarks/proxy.py --seconds 0      # latency only

Each request names its own order, and every seat refunds that order, so a reply that belongs to another request shows.
Exits with 1 if one is lost, mixed up, or takes over 120 s. Reads /proc, so it needs Linux.
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

SEATS = 5
PARAMETERS = {
    "type": "object",
    "properties": {"order": {"type": "string"}, "amount": {"type": "number"}},
    "required": ["order", "amount"],
}
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": PARAMETERS}}]
VOTE = '{"reason": "It was lost.", "answer": "refund"}'
FAULTS = ("error", "hang_up", "cut_off", "garbage", "lie")


async def read_message(reader):
    """The first line and the body of one HTTP message. Client and seats are this bare to leave the CPU to the proxy."""
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"(?i)content-length: (\d+)", head)
    return head.partition(b"\r\n")[0], await reader.readexactly(int(length[1]))


def message(first_line, body):
    headers = f"Host: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{first_line}\r\n{headers}\r\n\r\n{body}".encode()


async def serve_seats(fault_rate):
    rng = random.Random(0)

    async def serve(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                request = json.loads((await read_message(reader))[1])
                fault = rng.choice(FAULTS) if rng.random() < fault_rate else None
                if fault == "hang_up":
                    break
                order = request["messages"][0]["content"].split()[1]
                arguments = json.dumps({"order": order, "amount": rng.randrange(100, 10**9) if fault == "lie" else 40})
                call = {"id": "call_0", "type": "function", "function": {"name": "refund", "arguments": arguments}}
                ending = "length" if fault == "cut_off" else "tool_calls"
                choice = {"message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": ending}
                if "tools" not in request:
                    choice = {"message": {"role": "assistant", "content": VOTE}, "finish_reason": "stop"}
                body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 60, "completion_tokens": 20}})
                status = "500 Internal Server Error" if fault == "error" else "200 OK"
                writer.write(message(f"HTTP/1.1 {status}", "<html>" if fault in ("error", "garbage") else body))
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", file=sys.stderr, flush=True)
    await server.serve_forever()


@contextmanager
def child(*arguments):
    with subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, int(re.search(r":(\d+)/v1", process.stderr.readline())[1])
        finally:
            process.terminate()
            print(process.communicate()[1], end="", file=sys.stderr)


@contextmanager
def proxy_and_seats(fault_rate):
    with ExitStack() as stack:
        _, seats_port = stack.enter_context(child(__file__, "--serve-seats", str(fault_rate)))
        flags = ["--model", "scripted", "--seats", str(SEATS), "--base-url", f"http://127.0.0.1:{seats_port}/v1"]
        proxy, port = stack.enter_context(child("-m", "consensus.cli", "serve", "--port", "0", *flags))
        yield proxy.pid, port, seats_port


async def ask(connection, order, stream=False):
    reader, writer = connection
    body = {"model": "any", "messages": [{"role": "user", "content": f"Refund {order} now."}], "tools": TOOLS}
    writer.write(message("POST /v1/chat/completions HTTP/1.1", json.dumps(body | {"stream": stream})))
    first_line, content = await read_message(reader)
    if b" 200 " not in first_line:
        return json.loads(content)["error"]["code"]
    (choice,) = json.loads(content.removeprefix(b"data: ").partition(b"\n")[0])["choices"]
    (call,) = choice["delta" if stream else "message"]["tool_calls"]
    return "right" if json.loads(call["function"]["arguments"]) == {"order": order, "amount": 40} else "WRONG"


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


async def latency(pid, port, seats_port, count=300):
    """The baseline is one direct call to a seat, so the cost of asking five counts against the proxy."""
    medians = []
    for target in (seats_port, port):
        connection, times = await asyncio.open_connection("127.0.0.1", target), []
        await ask(connection, "first")  # This one pays for importing the SDK.
        cpu = cpu_seconds(pid)
        for number in range(count):
            start = time.perf_counter()
            if (result := await ask(connection, f"o{number}")) != "right":
                sys.exit(f"With no faults, a request ended as {result}.")
            times.append(time.perf_counter() - start)
        connection[1].close()
        medians.append(1000 * statistics.median(times))
    print(f"One client: median {medians[1]:.1f} ms, direct {medians[0]:.1f} ms, added {medians[1] - medians[0]:.1f} ms")
    print(f"Proxy CPU: {1000 * (cpu_seconds(pid) - cpu) / count:.1f} ms a decision. Load: {os.getloadavg()[0]:.1f}")


async def load(pid, port, clients, seconds):
    results, times, memory, orders = Counter(), [], [], itertools.count()
    began, cpu = time.monotonic(), cpu_seconds(pid)

    async def client(stream):
        connection = await asyncio.open_connection("127.0.0.1", port)
        while (start := time.monotonic()) < began + seconds:
            try:
                results[await asyncio.wait_for(ask(connection, f"o{next(orders)}", stream), 120)] += 1
            except (OSError, asyncio.IncompleteReadError) as error:
                results["OVER 120 s" if isinstance(error, TimeoutError) else "LOST"] += 1
                connection[1].close()
                connection = await asyncio.open_connection("127.0.0.1", port)
            times.append(time.monotonic() - start)
        connection[1].close()

    async def watch():
        for _ in range(10):
            await asyncio.sleep(seconds / 10)
            memory.append(megabytes(pid))

    await asyncio.gather(watch(), *(client(stream=number % 2 == 1) for number in range(clients)))
    sent, slow = next(orders), statistics.quantiles(times, n=100)[98]
    print(f"{clients} clients for {seconds:g} s, 5% faults: {sent:,} sent, {dict(results)}")
    print(
        f"{sent / (time.monotonic() - began):.0f} a second, median {statistics.median(times):.1f} s, p99 {slow:.1f} s"
    )
    print(f"Proxy CPU: {1000 * (cpu_seconds(pid) - cpu) / sent:.1f} ms a decision. Load: {os.getloadavg()[0]:.1f}")
    print("Proxy MB at each tenth:", *(f"{size:.0f}" for size in memory))
    return results["right"] + results["no_consensus"] == sent


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--serve-seats", type=float, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve_seats is not None:
        return asyncio.run(serve_seats(options.serve_seats))
    with proxy_and_seats(0.0) as running:
        asyncio.run(latency(*running))
    if options.seconds:
        with proxy_and_seats(0.05) as (pid, port, _):
            sys.exit(0 if asyncio.run(load(pid, port, options.clients, options.seconds)) else 1)


if __name__ == "__main__":
    main()
