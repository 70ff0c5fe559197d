"""Checked by mypy in `make lint`, and never run: the answer type must reach `outcome.value`."""

from typing import Literal, assert_type

from pydantic import BaseModel

from consensus import Choice, Council, Decided, Estimate, Fields, Ranking, Request, Text


class Refund(BaseModel):
    amount: int


def seat(request: Request) -> str:
    return request.prompt


async def usage() -> None:
    match await Council([seat], answer=Literal["refund", "deny"]).decide("?"):
        case Decided(value=action):
            assert_type(action, Literal["refund", "deny"])
    outcome = Council({"ann": seat}, answer=Refund).decide_sync("?")
    if outcome.decided:
        assert_type(outcome.value, Refund)
    assert_type(Council([seat], answer=bool), Council[bool])
    assert_type(Council([seat], answer=Choice()), Council[str])
    assert_type(Council([seat], answer=Text()), Council[str])
    assert_type(Council([seat], answer=Fields(Refund, {"amount": "median"})), Council[Refund])
    assert_type(Council([seat], answer=Ranking(top=1)), Council[list[str]])
    assert_type(Council([seat], answer=Estimate(0, 50, step=1)), Council[int])
    assert_type(Council([seat], answer=Estimate(0, 1)), Council[float])
