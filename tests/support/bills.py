"""A batch of three bills, of which one is agreed, one has three disputed cells, and one a disputed row."""

import json
from pathlib import Path

from support.cli import run
from support.server import ModelServer

SCHEMA = """
from datetime import date
from decimal import Decimal
from pydantic import BaseModel

class Line(BaseModel):
    item: str
    quantity: int

class Bill(BaseModel):
    vendor: str
    code: str
    due: date
    total: Decimal
    paid: bool
    lines: list[Line]
"""
NUT, BOLT, SAW = ({"item": item, "quantity": 2 + at} for at, item in enumerate(["nut", "bolt", "saw"]))
BILL = {"vendor": "=Larch", "code": "007", "due": "2026-03-04", "total": "10.50", "paid": True, "lines": [NUT, BOLT]}


def respond(body):
    seat, asked = int(body["model"][-1]), json.dumps(body["messages"])
    if "split" in asked:
        return json.dumps(BILL | {"total": seat, "code": f"c{seat}", "due": f"2026-05-2{seat}"})
    if "extra" in asked:
        return [json.dumps(BILL | {"lines": [NUT, BOLT, SAW]}), json.dumps(BILL), "?"][seat]
    return json.dumps(BILL)


def batch(out, *flags, model="m"):
    """In the current folder."""
    Path("bills_schema.py").write_text(SCHEMA)
    Path("in.csv").write_text("id,question\n101,agreed\n102,split\n103,extra\n")
    how = ["--schema", "bills_schema.py:Bill", "--fields", "--treat", "lines.*.item=key", "--field-columns"]
    seats = [word for seat in range(3) for word in ("--model", f"{model}{seat}")]
    with ModelServer(respond) as server:
        council = [*seats, "--base-url", server.url, "--retries", 0, "--wait-for-all", "--journal", "j.db"]
        return run("batch", "in.csv", "--id-column", "id", *how, *council, "--out", out, *flags)
