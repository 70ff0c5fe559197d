"""Journals to review and to learn from, made by scripted seats."""

import contextlib
import random
import threading

from consensus import Choice, Council, Fields, Reply
from consensus.adapters.review.originals import Originals
from consensus.adapters.review.server import ReviewServer
from consensus.adapters.review.sitting import Sitting
from consensus.journal.store import Journal
from consensus.learning.sealed import PastBallot, SealedRound
from consensus.machine.verdict import Fault
from consensus.tasks import run_sync

TOPICS = ["billing", "shipping", "login"]
SKILLS = {"expert": 0.95, "fair": 0.85, "poor": 0.45, "worse": 0.4, "worst": 0.35}
PRICES = {"expert": 0.01, "fair": 0.0004, "poor": 0.0003, "worse": 0.0002, "worst": 0.0001}

LINE = {
    "type": "object",
    "properties": {"sku": {"type": "string"}, "count": {"type": "integer"}},
    "required": ["sku", "count"],
}
INVOICE = {
    "type": "object",
    "properties": {
        "vendor": {"type": "string"},
        "total": {"type": "number"},
        "note": {"type": "string"},
        "lines": {"type": "array", "items": LINE},
    },
    "required": ["vendor", "total", "lines"],
}


def truth(id):
    return TOPICS[int(id) % 3]


def skilled(skill, dollars=0.0):
    async def seat(request):
        seat.calls += 1
        draw, right = random.Random(f"{request.seat} {request.question}"), truth(request.question.split()[-1])
        answer = right if draw.random() < skill else draw.choice([topic for topic in TOPICS if topic != right])
        return Reply(answer, "because " * draw.randint(1, 20), dollars=dollars)

    seat.calls = 0
    return seat


def sorters(journal, *, priced=False, **settings):
    seats = {name: skilled(skill, PRICES[name] * priced) for name, skill in SKILLS.items()}
    return Council(seats, answer=Choice(TOPICS), journal=journal, **{"rounds": 1, **settings})


def sealed_round(gold, keys, prices=None, digest=""):
    """A seat that has a price but no key gave no ballot."""
    prices = prices or {}
    ballots = {seat: PastBallot(key, dollars=prices.get(seat)) for seat, key in keys.items()}
    silent = {seat: Fault(seat, 1, "unreadable", "") for seat in prices if seat not in keys}
    return SealedRound(ballots, silent, gold=gold, digest=digest)


def decide_tickets(council, numbers):
    async def decide():
        return [await council.decide(f"Ticket {number}", id=number) for number in numbers]

    outcomes = run_sync(decide())
    assert len(outcomes) < 5 or any(outcome.decided for outcome in outcomes), "no ticket was decided"
    return outcomes


def decide_as_told(journal, answer, told, **settings):
    """`told` gives, for each id, what ann, bob and cy reply."""
    names = ["ann", "bob", "cy"]

    async def seat(request):
        return Reply(told[request.id][names.index(request.seat)], f"{request.seat} saw it in {request.id}")

    settings = {"rounds": 1, "retries": 0, "wait_for_all": True, **settings}
    council = Council(dict.fromkeys(names, seat), answer=answer, journal=journal, **settings)
    outcomes = [council.decide_sync(f"What of {id}?", id=id) for id in told]
    assert all(outcome.decided or outcome.reason == "split" for outcome in outcomes)
    return outcomes


def invoices():
    """They dispute the total and the count of A."""

    def invoice(total, count):
        return {"vendor": "Acme", "total": total, "lines": [{"sku": "A", "count": count}, {"sku": "B", "count": 1}]}

    return [invoice(10, 2), invoice(12.5, 3), invoice(15, 4)]


def decide_invoice(journal):
    return decide_as_told(journal, Fields(INVOICE, {"lines.*.sku": "key"}), {"inv": invoices()})[0]


@contextlib.contextmanager
def reviewing(journal, sample=None, documents=None):
    with ReviewServer(Sitting(Journal(journal), sample, "Ada"), Originals(documents)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
