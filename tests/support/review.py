"""A tab of the review page with no browser, and invoices to review."""

import json
from datetime import date
from decimal import Decimal

from bs4 import BeautifulSoup
from pydantic import BaseModel

from consensus import Council, Fields, Labels
from consensus.adapters.review.requests import PageRequest
from consensus.adapters.review.sitting import Sitting
from consensus.journal.store import Journal


class BillLine(BaseModel):
    item: str
    quantity: int


class Bill(BaseModel):
    vendor: str
    due: date
    total: Decimal
    note: str | None = None
    lines: list[BillLine] = []


NUT, BOLT = {"item": "nut", "quantity": 2}, {"item": "bolt", "quantity": 5}
BILL = {"vendor": "Larch", "due": "2026-03-14", "total": "10.50", "note": None, "lines": [NUT, BOLT]}
TOTALS = [{"total": total} for total in ("10.50", "8.75", "99")]


def decide_bill(journal, id, differences, source=None, **settings):
    """Each seat writes `BILL` with its own differences. One with none to give is unreadable."""

    def seat(request):
        own = differences[int(request.seat)]
        return "?" if own is None else {name: value for name, value in (BILL | own).items() if value is not ...}

    seats = dict.fromkeys(map(str, range(len(differences))), seat)
    answer = Fields(Bill, {"lines.*.item": "key"})
    council = Council(seats, answer=answer, journal=journal, rounds=1, retries=0, wait_for_all=True)
    return council.decide_sync("Extract it.", id=id, source=source, **settings)


def values_in(journal):
    return {id: label.value for id, label in Labels(journal).items()}


def sitting_for(journal, sample=None):
    return Sitting(Journal(journal), sample, "Ada")


class Tab:
    """It sends what the page's script would. A refusal is returned as text."""

    def __init__(self, sitting, name="Ada"):
        self.sitting, self.name = sitting, name
        self.id = self.stamp = self.html = self.last = ""
        self.done = []

    def send(self, route, **fields):
        self.answer = getattr(self.sitting, route)(PageRequest(tab=self.name, by=self.name, **fields))
        if self.answer.get("undo"):
            self.done.append((self.id, self.answer["undo"]))
        if "id" in self.answer:
            self.id, self.stamp = self.answer["id"], self.answer["stamp"]
            self.html = self.answer.get("record") or self.answer["form"]
        elif self.answer.get("is_at_the_end"):
            self.id = ""
        return self.answer.get("problem")

    def open(self, id):
        self.send("open", id=id)
        return self

    def next(self, **fields):
        self.send("next", id=self.id, **fields)
        return self.id

    def do(self, action, address="", **fields):
        return self.send("change", id=self.id, stamp=self.stamp, action=action, address=address, **fields)

    def type(self, address, text):
        return self.do("type", address, text=text)

    def pick(self, address, text):
        (offer,) = [
            one for one in self.cell(address).select(".offer[data-number]") if text in one.select_one(".value").text
        ]
        return self.do("pick", address, number=int(offer["data-number"]))

    def undo(self):
        id, version = self.done.pop()
        return self.send("undo", id=id, number=version)

    @property
    def page(self):
        return BeautifulSoup(self.html, "lxml")

    def cell(self, address):
        return self.page.find(class_="cell", attrs={"data-address": json.dumps(address)})

    def offers(self, address=""):
        return {one["data-key"]: one.select_one(".value").text for one in self.cell(address).select("[data-number]")}

    def waiting(self):
        return [json.loads(cell["data-address"]) for cell in self.page.select("[data-waiting]")]

    def listed(self, **fields):
        self.send("list", **fields)
        return [name.text for name in BeautifulSoup(self.answer["list"], "lxml").select(".name b")]
