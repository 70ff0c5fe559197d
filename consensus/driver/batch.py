"""Many questions: a bounded number at once, under one budget, with the outcomes in the order of the questions."""

from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

import anyio

from consensus.agent import Question
from consensus.driver.case import Case
from consensus.driver.comparison import standing
from consensus.driver.decide import decide
from consensus.driver.plan import Plan, for_many
from consensus.driver.shared_budget import SharedBudget
from consensus.driver.shared_start import SharedStart
from consensus.driver.showing import source_of
from consensus.journal.reuse import Reuse
from consensus.machine.budget import NO_USAGE, Budget
from consensus.machine.verdict import Verdict, Winner
from consensus.outcome import Outcome, verdict_of
from consensus.tasks import detach, in_thread, load_anyio

__all__ = ["Item", "decide_many"]

Item = Question | Mapping[str, Any] | tuple[Question, Mapping[str, Any]]

# While one question is slow, this many times `concurrency` may finish behind it and wait their turn.
LOOKAHEAD = 32
WIND_DOWN_SECONDS = 1.0

_ARGUMENTS = ("question", "source", "id", "options", "private", "context", "retry_undecided")
_NO_MORE = object()
_UNASKED = Verdict(
    result="budget",
    tally={},
    rounds=0,
    ballots=(),
    faults=(),
    usage=NO_USAGE,
    charged=Budget(calls=0, tokens=0, dollars=0),
)


@dataclass(eq=False, slots=True)
class BatchItem:
    """One item's way through a batch. It is `stored` if it cost nothing, and `unasked` if the batch had stopped."""

    result: Outcome[Any] | Exception | None = None
    stored: bool = False
    unasked: bool = False

    def outcome(self) -> Outcome[Any]:
        """Raises whatever took its place."""
        if self.result is None:
            raise RuntimeError("A decision ended with no outcome.")
        if isinstance(self.result, Exception):
            raise self.result
        return self.result


class Batch:
    """Decisions start only while `run_all` is being awaited, so a consumer that walks away stops the spending."""

    def __init__(
        self,
        plan: Plan,
        *,
        concurrency: int,
        budget: Budget | None,
        retry: Callable[[Verdict], bool],
        on_finish: Callable[[BatchItem], None] = lambda work: None,
        is_settled: Callable[[str], bool] = lambda id: False,
        reuse: Callable[[Case], Reuse] = lambda case: Reuse.IF_SAME_SETTINGS,
        may_ask: Callable[[str], bool] = lambda id: True,
        reads_documents: bool = False,
    ) -> None:
        """If taking the next item `reads_documents`, that is done on a thread."""
        if isinstance(concurrency, bool) or not isinstance(concurrency, int) or concurrency < 1:
            raise ValueError(f"concurrency must be a whole number from 1 up; got {concurrency!r}.")
        if budget is not None and not isinstance(budget, Budget):
            raise ValueError(f"budget={budget!r} is not a Budget. Pass an instance, such as budget=Budget(calls=100).")
        self.stopped = False  # Once set, only stored outcomes are looked up.
        self._plan = plan
        self._concurrency = concurrency
        self._retry = retry
        self._on_finish = on_finish
        self._is_settled = is_settled  # An id that a person has answered is not retried.
        self._reuse = reuse
        self._may_ask = may_ask  # Of any other id, only a stored outcome is looked up.
        self._reads_documents = reads_documents
        self._shared = None if budget is None else SharedBudget(budget, plan.agents)
        self._cancellers: dict[BatchItem, Callable[[], object]] = {}
        self._running = 0
        self._unasked = _UNASKED
        self._wake: anyio.Event | None = None

    async def run_all(self, items: Iterable[Item]) -> AsyncGenerator[BatchItem, None]:
        load_anyio()
        line: deque[BatchItem] = deque()  # Those that have started, in the order of the items.
        upcoming = self._cases(items)
        waiting = None  # The next case, once it has been taken from `upcoming`.
        try:
            while True:
                while line and line[0].result is not None:
                    yield line.popleft()
                while self._free_places() and len(line) < LOOKAHEAD * self._concurrency:
                    if waiting is None:
                        waiting = await anext(upcoming, None)
                    work = None if waiting is None else self._start(waiting)
                    if work is None:
                        break
                    line.append(work)
                    waiting = None
                if not line:
                    return
                if line[0].result is None:
                    await self._some_finish()
                else:
                    await anyio.lowlevel.checkpoint()
        finally:
            await self._wind_down()
            await upcoming.aclose()

    def _free_places(self) -> int:
        return self._concurrency - len(self._cancellers)

    async def _wind_down(self) -> None:
        while self._cancellers:
            _, cancel = self._cancellers.popitem()
            cancel()
        with anyio.move_on_after(WIND_DOWN_SECONDS, shield=True):
            while self._running:
                await self._some_finish()

    async def _cases(self, items: Iterable[Item]) -> AsyncGenerator[Case | Exception, None]:
        """Errors take their place in the line, so that the outcomes before them, which are paid for, come out."""
        start = SharedStart()
        try:
            left = iter(items)
            while (item := await self._next_item(left)) is not _NO_MORE:
                try:
                    case = await self._case_of(item)
                except ValueError as error:
                    yield error
                else:
                    case.shared_start = start.narrowed(case.question)
                    yield case
        except Exception as error:
            yield error

    async def _next_item(self, items: Iterator[Item]) -> object:
        if self._reads_documents:
            return await in_thread(next, items, _NO_MORE)
        return next(items, _NO_MORE)

    async def _case_of(self, item: object) -> Case:
        arguments = arguments_of(item)
        if arguments.get("source") is not None:
            arguments = {**arguments, "source": await source_of(arguments["source"])}
        return Case(self._plan, **arguments)

    def _is_closed_to(self, case: Case) -> bool:
        return self.stopped or not self._may_ask(case.id)

    def _start(self, case: Case | Exception) -> BatchItem | None:
        """None, if the case has to wait for a share of the budget."""
        if isinstance(case, Exception):
            return BatchItem(case)
        work = BatchItem(stored=self.is_stored(case))
        if not work.stored and self._is_closed_to(case):
            return BatchItem(case.outcome(self._unasked), unasked=True)
        shared = None if work.stored else self._shared
        if shared and not shared.lend(case, self._free_places()):
            return None
        self._cancellers[work] = detach(self._run, work, case, shared)
        return work

    def is_stored(self, case: Case) -> bool:
        """Whether the journal has an outcome that will stand. This also tells the case what to do with its past."""
        journal = self._plan.journal
        case.reuse = self._reuse(case)
        if journal is None or not case.named:
            return False
        stored = standing(journal, case)
        if stored is None or stored.verdict is None or case.reuse is Reuse.NEVER:
            return False
        if isinstance(stored.verdict.result, Winner) or self._is_settled(case.id):
            return True
        # Where an earlier batch's budget ran out is where the work goes on.
        wanted = case.retry_undecided or self._ran_dry(stored.verdict) or self._retry(stored.verdict)
        case.retry_undecided = wanted and not self._is_closed_to(case)
        return not case.retry_undecided

    def _ran_dry(self, verdict: Verdict) -> bool:
        """Whether a budget ended it that cannot have been the council's own, for one decision."""
        return verdict.result == "budget" and (self._plan.budget is None or not verdict.usage.calls)

    async def _run(self, work: BatchItem, case: Case, shared: SharedBudget | None) -> None:
        if work not in self._cancellers:
            return
        self._running += 1
        try:
            work.result = await decide(case)
            verdict = verdict_of(work.result)
            had_all_that_was_left = shared is not None and shared.settle(case, verdict.charged)
            if had_all_that_was_left and self._ran_dry(verdict):
                self.stopped = True
                self._unasked = replace(_UNASKED, shortage=verdict.shortage)
            self._on_finish(work)
        except Exception as error:
            if shared and work.result is None:
                shared.settle(case, None)
            work.result = error
        finally:
            if work.result is None:
                work.result = RuntimeError(f"The decision {case.id!r} was cancelled from outside its batch.")
            self._running -= 1
            self._cancellers.pop(work, None)
            if self._wake is not None:
                self._wake.set()

    async def _some_finish(self) -> None:
        self._wake = anyio.Event()
        await self._wake.wait()


def decide_many(
    plan: Plan,
    items: Iterable[Item],
    *,
    concurrency: int = 8,
    budget: Budget | None = None,
    retry_undecided: bool = False,
) -> AsyncGenerator[Outcome[Any], None]:
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise ValueError(f"items is {type(items).__name__}. Pass a list or another plain iterable of questions.")
    batch = Batch(for_many(plan), concurrency=concurrency, budget=budget, retry=lambda _: retry_undecided)
    return _outcomes(batch, items)


async def _outcomes(batch: Batch, items: Iterable[Item]) -> AsyncGenerator[Outcome[Any], None]:
    async with aclosing(batch.run_all(items)) as finished:
        place = 0
        async for work in finished:
            place += 1
            if isinstance(work.result, Exception):
                work.result.add_note(f"This is item {place:,} of decide_many.")
                raise work.result
            if work.result is not None:
                yield work.result


def arguments_of(item: Any) -> Mapping[str, Any]:
    match item:
        case (str() | list() as question, Mapping() as arguments):
            item = {**arguments, "question": question}
    if not isinstance(item, Mapping):
        return {"question": item}
    if "question" not in item or any(name not in _ARGUMENTS for name in item):
        raise ValueError(f"An item has the keys {list(item)[:10]}. It needs 'question', and may add {_ARGUMENTS[1:]}.")
    return item
