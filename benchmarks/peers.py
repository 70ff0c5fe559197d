"""This library beside bare asyncio, LangGraph and pydantic-ai: `python benchmarks/peers.py`.

Every contender puts one question to the same scripted seats and counts their answers, so the figures are the cost
of coordination alone. Each cell is measured in a fresh process, one at a time. Exits with 1 if a mark is missed.
"""

import argparse
import asyncio
import json
import math
import operator
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version
from typing import Annotated, Literal, TypedDict

ANSWER = "refund"
IN_FLIGHT = 10_000
OFFLINE = {"LANGSMITH_TRACING_V2": "false", "PYDANTIC_AI_NO_VERSION_CHECK": "1", "PYDANTIC_AI_NO_BANNER": "1"}


# A contender is built once from `call(question, seat)`, and gives `decide(question)`.


def counted(ballots, quorum):
    value, count = Counter(ballots).most_common(1)[0]
    return value if count >= quorum else None


@asynccontextmanager
async def with_consensus(call, seats, quorum, storage):
    from consensus import Council

    async def agent(request):
        return await call(request.question, int(request.seat))

    agents = {str(seat): agent for seat in range(seats)}
    council = Council(agents, answer=Literal["refund", "deny"], quorum=quorum, journal=storage, timeout=600)

    async def decide(question):
        return (await council.decide(question, id=question if storage else None)).value

    yield decide


@asynccontextmanager
async def with_gather(call, seats, quorum, storage):
    async def decide(question):
        return counted(await asyncio.gather(*(call(question, seat) for seat in range(seats))), quorum)

    yield decide


@asynccontextmanager
async def with_langgraph(call, seats, quorum, storage):
    """Its map-reduce pattern: `Send` fans out, a reducer collects. Checkpoints are written as by default."""
    from langgraph.graph import END, START, StateGraph
    from langgraph.types import Send

    class State(TypedDict):
        question: str
        ballots: Annotated[list, operator.add]
        value: str

    class Seat(TypedDict):
        question: str
        seat: int

    # All async, since LangGraph would send a plain function to a thread.
    async def fan_out(state: State):
        return [Send("vote", {"question": state["question"], "seat": seat}) for seat in range(seats)]

    async def vote(state: Seat):
        return {"ballots": [await call(state["question"], state["seat"])]}

    async def count(state: State):
        return {"value": counted(state["ballots"], quorum)}

    builder = StateGraph(State).add_node(vote).add_node(count)
    builder.add_conditional_edges(START, fan_out, ["vote"]).add_edge("vote", "count").add_edge("count", END)
    async with AsyncExitStack() as stack:
        saver = None
        if storage:
            from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

            saver = await stack.enter_async_context(AsyncSqliteSaver.from_conn_string(storage))
        graph = builder.compile(checkpointer=saver)

        async def decide(question):
            config = {"configurable": {"thread_id": question}} if storage else None
            return (await graph.ainvoke({"question": question}, config))["value"]

        yield decide


@asynccontextmanager
async def with_pydantic_ai(call, seats, quorum, storage):
    """One `Agent` a seat on its own test double, run side by side. Plain text is its cheapest kind of output."""
    from pydantic_ai import Agent, ModelResponse, RequestUsage, TextPart
    from pydantic_ai.models.function import FunctionModel

    def seated(seat):
        async def model(messages, info):
            text = await call(messages[-1].parts[-1].content, seat)
            # Stating a usage spares it the estimate that only the test double makes.
            return ModelResponse([TextPart(text)], usage=RequestUsage(input_tokens=1, output_tokens=1))

        return Agent(FunctionModel(model), name=str(seat))

    agents = [seated(seat) for seat in range(seats)]

    async def decide(question):
        results = await asyncio.gather(*(agent.run(question) for agent in agents))
        return counted([result.output for result in results], quorum)

    yield decide


CONTENDERS = {
    "consensus": (with_consensus, "from consensus import Council"),
    "gather": (with_gather, "import asyncio"),
    "LangGraph": (with_langgraph, "from langgraph.graph import StateGraph"),
    "pydantic-ai": (with_pydantic_ai, "from pydantic_ai import Agent"),
}


async def checked(decide, question):
    if (value := await decide(str(question))) != ANSWER:
        raise SystemExit(f"Question {question} was decided as {value!r}, so this measurement is void.")


async def cpu(contender, seats, durable, seconds):
    """Milliseconds of CPU a decision, in all threads: the median of up to five batches. Every ballot is needed."""

    async def call(question, seat):
        await asyncio.sleep(0)
        return ANSWER

    with tempfile.TemporaryDirectory() as folder:
        async with contender(call, seats, seats, f"{folder}/store.db" if durable else None) as decide:
            await checked(decide, "warm-up")
            batches = []
            for batch in range(5):
                start, done = time.process_time(), 0
                while (spent := time.process_time() - start) < seconds / 5:
                    await checked(decide, f"{batch}-{done}")
                    done += 1
                batches.append(1000 * spent / done)
                if spent > seconds:
                    break  # One slow decision has used up the time.
    return statistics.median(batches)


async def latency(contender, decisions):
    """The median and p99 of latency, each over that of the instant when three of five seats have answered."""
    draw = random.Random(0)
    delays = [[min(draw.lognormvariate(math.log(0.2), 1), 3) for _ in range(5)] for _ in range(decisions)]

    async def call(question, seat):
        await asyncio.sleep(delays[int(question)][seat])
        return ANSWER

    async with contender(call, 5, 3, None) as decide:

        async def timed(question):
            await asyncio.sleep(question / 25)
            start = time.perf_counter()
            await checked(decide, question)
            return time.perf_counter() - start

        await checked(decide, 0)
        took = await asyncio.gather(*map(timed, range(decisions)))
    ideal = [sorted(row)[2] for row in delays]
    took, ideal = (statistics.quantiles(times, n=100, method="inclusive") for times in (took, ideal))
    return [took[49] / ideal[49], took[98] / ideal[98]]


def resident_megabytes():
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])) * 1024 / 1e6


async def memory(contender, decisions):
    """Peak megabytes of the process. With fewer `decisions` than `IN_FLIGHT`, its growth is scaled up."""
    started, held, everyone = 0, 0.0, asyncio.Event()

    async def call(question, seat):
        nonlocal started, held
        if question != "warm-up":
            started += 1
            if started == 5 * decisions:
                held = resident_megabytes()
                everyone.set()
            await everyone.wait()
        return ANSWER

    async with contender(call, 5, 3, None) as decide:
        await checked(decide, "warm-up")
        before = resident_megabytes()
        await asyncio.gather(*(checked(decide, question) for question in range(decisions)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    # A small sample's peak may be that of its imports, so it cannot be scaled.
    return peak if decisions == IN_FLIGHT else before + (held - before) * IN_FLIGHT / decisions


MEASURES = {"cpu": cpu, "latency": latency, "memory": memory}


def in_fresh_process(*arguments):
    env = os.environ | OFFLINE | {"PYTHONDONTWRITEBYTECODE": ""}  # Imports are timed with their bytecode cached.
    done = subprocess.run([sys.executable, *arguments], env=env, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def measure(what, name, *arguments):
    return in_fresh_process(__file__, "--cell", json.dumps([what, name, *arguments]))


def import_time(name):
    code = f"import time; start = time.process_time(); {CONTENDERS[name][1]}; print(time.process_time() - start)"
    return 1000 * min(in_fresh_process("-c", code) for _ in range(3))


def row(title, figures, form):
    cells = [format(figures[name], form) if name in figures else "-" for name in CONTENDERS]
    print(f"| {title} | {' | '.join(cells)} |", flush=True)
    return figures


def verdict(title, figure, must, aim, reaches):
    result = "aim reached" if reaches(figure, aim) else "met" if reaches(figure, must) else "MISSED"
    side = "at least" if reaches is operator.ge else "at most"
    print(
        f"| {title} | {figure:,.{0 if figure > 100 else 3 if figure < 2 else 1}f} | {side} {must} | {aim} | {result} |"
    )
    return reaches(figure, must)


def compare(seconds, decisions, peers_in_flight):
    packages = ", ".join(f"{name} {version(name)}" for name in ("agent-consensus", "langgraph", "pydantic-ai-slim"))
    print(f"Python {sys.version.split()[0]}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; {packages}\n")
    print(f"| Measure | {' | '.join(CONTENDERS)} |\n|---|{'--:|' * len(CONTENDERS)}")
    cost = {}
    for durable, names in ((False, list(CONTENDERS)), (True, ["consensus", "LangGraph"])):
        for seats in (5, 51, 501):
            figures = {name: measure("cpu", name, seats, durable, seconds) for name in names}
            title = f"CPU per decision, {seats} seats{', in SQLite' if durable else ''} (ms)"
            cost[seats, durable] = row(title, figures, ",.2f")
    waits = {name: measure("latency", name, decisions) for name in CONTENDERS}
    for place, title in enumerate(("Median", "p99")):
        row(f"{title} latency over the quorum's instant", {name: waits[name][place] for name in waits}, ".3f")
    held = dict.fromkeys(CONTENDERS, IN_FLIGHT) | dict.fromkeys(("LangGraph", "pydantic-ai"), peers_in_flight)
    peaks = row(f"{IN_FLIGHT:,} in flight (MB)", {name: measure("memory", name, held[name]) for name in held}, ",.0f")
    row("Import (ms of CPU)", {name: import_time(name) for name in CONTENDERS}, ",.0f")
    print("\nThe other three wait for every seat, as their usual fan-out does. Only two have SQLite storage built in.")
    if peers_in_flight < IN_FLIGHT:
        print(f"The two frameworks' memory is scaled up from {peers_in_flight:,} decisions; --full holds them all.")

    print("\n| Mark | Measured | Must reach | Aim | Result |\n|---|--:|--:|--:|---|")
    marks = [
        (
            f"Times less CPU than LangGraph, {seats} seats{', in SQLite' if durable else ''}",
            *(figures["LangGraph"] / figures["consensus"], 4, 10, operator.ge),
        )
        for (seats, durable), figures in cost.items()
        if seats != 51
    ]
    per_seat = {seats: cost[seats, False]["consensus"] / seats for seats in (51, 501)}
    marks += [
        ("CPU per seat, 501 seats over 51", per_seat[501] / per_seat[51], 1.3, 1.0, operator.le),
        ("Median latency over the quorum's instant", waits["consensus"][0], 1.05, 1.01, operator.le),
        ("p99 latency over the quorum's instant", waits["consensus"][1], 1.05, 1.01, operator.le),
        (f"{IN_FLIGHT:,} five-seat decisions in flight (MB)", peaks["consensus"], 1000, 300, operator.le),
    ]
    results = [verdict(*mark) for mark in marks]
    return all(results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--quick", action="store_true", help="smaller samples, to check that it runs")
    size.add_argument("--full", action="store_true", help="larger samples, and no scaling; needs several GB")
    parser.add_argument("--cell", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.cell:
        what, name, *arguments = json.loads(options.cell)
        print(json.dumps(asyncio.run(MEASURES[what](CONTENDERS[name][0], *arguments))))
        return
    sizes = (0.5, 50, 100) if options.quick else (10, 2000, IN_FLIGHT) if options.full else (1.5, 250, 500)
    sys.exit(not compare(*sizes))


if __name__ == "__main__":
    main()
