"""What a hung seat and a rate limit cost a batch. The seats are scripted, and the server is on loopback."""

import asyncio
import math
import sys
import time
from pathlib import Path
from typing import Any

from consensus import Council, Request, Text
from consensus.adapters.models import OpenAIAgent

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.server import ModelServer, error, limited

TIMEOUT = 1.0


async def with_a_hung_seat(name: str, **settings: Any) -> bool:
    waited = set[str]()

    async def hung(request: Request) -> None:
        began = time.monotonic()
        try:
            await asyncio.Future()
        finally:
            waited.update([request.id] * (time.monotonic() - began > TIMEOUT / 2))

    async def honest(request: Request) -> Any:
        await asyncio.sleep(0.05)
        return [True] * len(request.brief["drafts"]) if request.phase == "review" else f"yes, says {request.seat}"

    council, began = Council([hung, honest, honest], timeout=TIMEOUT, **settings), time.monotonic()
    decided = sum([outcome.decided async for outcome in council.decide_many(f"Row {n}" for n in range(200))])
    print(f"{name:28} {decided} of 200 decided in {time.monotonic() - began:.1f} s; {len(waited)} waited")
    return decided == 200 and len(waited) <= 20


def per_second(most: int) -> Any:
    """A limit that starts afresh on each second of the clock."""
    counts: dict[int, int] = {}

    def respond(body: Any) -> Any:
        counts[second] = counts.get(second := math.floor(time.time()), 0) + 1
        return "yes" if counts[second] <= most else error(429, "slow down", headers={"retry-after": 1})

    return respond


async def under_a_limit(name: str, respond: Any, *, staged: bool) -> bool:
    with ModelServer(respond) as server:
        seat = OpenAIAgent("scripted", base_url=server.url)
        await seat.prepare()
        council, began = Council([seat] * 5, answer=bool, staged=staged), time.monotonic()
        outcomes = [outcome async for outcome in council.decide_many(f"Row {n}" for n in range(100))]
    seconds, least = time.monotonic() - began, 30 if staged else 50
    decided, refused = sum(o.decided for o in outcomes), sum(o.refusals for o in outcomes) / len(server.bodies)
    print(
        f"{name + ', staged' * staged:28} {decided} of 100 decided in {seconds:.1f} s ({seconds / least:.2f} times "
        f"{least} s); {refused:.0%} of {len(server.bodies)} requests refused"
    )
    return decided == 100 and seconds <= 1.5 * least and refused <= 0.2


async def main() -> bool:
    met = [await with_a_hung_seat("staged", answer=bool, staged=True)]
    met += [await with_a_hung_seat(f"Text(), rounds={n}", answer=Text(), rounds=n) for n in (2, 1)]
    limits = {
        "bucket of 10": lambda: limited(10, lambda body: "yes"),
        "bucket of 1": lambda: limited(10, lambda body: "yes", burst=1),
        "10 each second": lambda: per_second(10),
    }
    runs = [under_a_limit(name, make(), staged=staged) for name, make in limits.items() for staged in (True, False)]
    return all([*met, *await asyncio.gather(*runs)])


if __name__ == "__main__":
    raise SystemExit(not asyncio.run(main()))
