import json
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, field_validator

from consensus import Choice, Estimate
from consensus.answers.canonical import Unreadable
from consensus.answers.kinds import reader_for
from consensus.answers.reasoning import is_plain
from consensus.answers.reasoning_markers import MARKERS
from support.paths import FIXTURES
from support.reading import ballot

CASES = [json.loads(line) for line in (FIXTURES / "replies.jsonl").open(encoding="utf-8")]
ACTION = Literal["refund", "deny", "needs_review"]


class Colour(Enum):
    RED = "r"
    BLUE = "b"


@dataclass
class Point:
    x: int
    tags: frozenset[str] = frozenset()


class Flags(BaseModel):
    urgent: bool = False


class Solution(BaseModel):
    answer: int
    unit: str = Field(alias="unitName")


class Price(BaseModel):
    amount: Decimal


class Cents(BaseModel):
    amount: int

    @field_validator("amount")
    @classmethod
    def from_dollars(cls, dollars):
        return dollars * 100


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["reply"][:30])
def test_shared_cases(case):
    kind = case["answer"]
    answer = Choice(kind) if isinstance(kind, list) else {"number": float, "bool": bool}[kind]
    assert ballot(answer, case["reply"]) == case["ballot"]


@pytest.mark.parametrize(
    ("answer", "reply", "value"),
    [
        (ACTION, "Needs review.", "needs_review"),
        (ACTION, "**Answer:** deny, because it is late", "deny"),
        (ACTION, "{'answer': 'deny'}", "deny"),
        (ACTION, "it was lost</think>refund", "refund"),
        (ACTION, '{"reason": "</think> Answer: refund", "answer": "deny"}', "deny"),
        (ACTION, '{"reason": "Answer: refund.", "answer": "de', None),
        (ACTION, '{"answer": "deny", "answer": "refund"}', None),
        (ACTION, "Answer: refund.\nOn reflection the answer is not refund.", None),
        (ACTION, 'The ticket says "answer: refund".', None),
        (ACTION, "Refund, deny or needs_review?", None),
        (ACTION, "Refund? No.", None),
        (Choice(["a", "A"]), "A", "A"),
        (Literal[1, 2], '{"answer": 2.0}', 2),
        (Literal[1, 2], True, None),
        (Colour, "Blue", Colour.BLUE),
        (Colour, Colour.RED, Colour.RED),
        (bool, "No, it is late.", False),
        (bool, "No idea", None),
        (bool, 1, None),
        (int, "2.5", None),
        (int, "1.5 million", 1_500_000),
        (int, "1 000", 1000),
        (int, "5k", None),
        (int, "5-7", None),
        (int, "1. First, count the boxes.", None),
        (int, "429 Too Many Requests", None),
        (int, "12345678901234567890123", 12345678901234567890123),
        (float, "0,125", 0.125),
        (float, "-$3.50", -3.5),
        (float, r"\boxed{\frac{3}{4}}", 0.75),
        (float, "1e399", None),
        (float, float("nan"), None),
        (Decimal, '{"answer": 0.10000000000000000001}', Decimal("0.10000000000000000001")),
        (Estimate(0, 50, step=5), "about 13", 15),
        (Estimate(0, 50, step=1), "51", None),
        (Estimate(0, 1, step=0.1), 0.29, 0.3),
        (str, '"Paris."', "Paris"),
        (str, "I'm sorry, I can't help with that.", None),
        (Point, '{"answer": {"x": "3"}}', Point(3)),
        (Point, {"x": 3}, Point(3)),
        (Flags, '{"error": "overloaded"}', None),
        (Flags, '{"answer": {"nonsense": 1}}', None),
        (Solution, '{"answer": 4, "unitName": "m"}', Solution(answer=4, unitName="m")),
        (Solution, '{"answer": {"answer": 4, "unitName": "m"}}', Solution(answer=4, unitName="m")),
        (Price, '{"amount": 0.12345678901234567891}', Price(amount=Decimal("0.12345678901234567891"))),
        (Cents, '{"amount": 2}', Cents(amount=2)),
        (list[int], "[1, 2]", [1, 2]),
        ({"type": "object", "properties": {"n": {"type": "integer", "maximum": 3}}}, '{"n": 3.0}', {"n": 3}),
        ({"type": "object", "properties": {"n": {"type": "integer", "maximum": 3}}}, '{"n": 4}', None),
    ],
)
def test_spellings(answer, reply, value):
    assert ballot(answer, reply) == value


@pytest.mark.parametrize(
    ("answer", "first", "second", "same"),
    [
        (str, "New  York", "new york.", True),
        (str, "C++", "C", False),
        (float, "-0.0", "0", True),
        (Price, '{"amount": "5.00"}', '{"amount": 5}', True),
        (Point, '{"x": 1, "tags": ["a", "b"]}', '{"tags": ["b", "a"], "x": 1}', True),
        (list[int], "[1, 2]", "[2, 1]", False),
    ],
)
def test_keys(answer, first, second, same):
    reader = reader_for(answer)
    assert (reader.read(first).key == reader.read(second).key) is same


FRAGMENTS = ['{"answer":', '{"x":', "}", "[", '"', "\\", "\\ud800", "Answer: ", "<think>", "</think>", "```", "\n", " "]
WORDS = ["deny", "1", ",000", ".5", "e999", "-", "/0", "true", "null", "NaN", "\\boxed{", "٣", "²"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS + WORDS), max_size=10).map("".join))
def test_any_text_is_unreadable_or_a_ballot_that_survives_storage(reply):
    for reader in READERS:
        with suppress(Unreadable):
            reading = reader.read(reply)
            assert reader.key(reader.load(reading.value.encode().decode())) == reading.key


READERS = [reader_for(answer) for answer in (ACTION, bool, int, float, Decimal, str, Point)]


@pytest.mark.parametrize(
    "unit", ['{"', '{"a":', "answer is ", "<think>", "1,", "*", "_", " x", "\\boxed{", '{"a":1}', "`"]
)
def test_replies_that_would_stall_a_quadratic_reader_are_refused(unit):
    for answer in (ACTION, float):
        assert ballot(answer, unit * (300_000 // len(unit))) is None


def test_a_reply_past_the_size_limit_is_refused():
    with pytest.raises(Unreadable, match="1,000,000"):
        reader_for(bool).read("yes. " + "x" * 1_000_000)


def test_no_marker_of_reasoning_passes_for_a_plain_reply():
    ends = [end for markers in MARKERS for end in (markers.opens, markers.closes)]
    assert [end for end in ends if is_plain(end)] == []
