"""Replies that resemble a format that is read, and are something else."""

import json

import pytest
from pydantic import BaseModel

from consensus import Choice, Estimate, Text
from consensus.protocols.tools import Chat
from support.seats import council

SCALE = Estimate(1, 10, step=1)
SPAM = Choice(["spam", "ham"])
MOODS = Choice(["positive", "negative"])


class Judged(BaseModel):
    score: float


class Invoice(BaseModel):
    vendor: str
    currency: str = "USD"


def value_of(answer, reply, question="?"):
    return getattr(council(reply, answer=answer, retries=0).decide_sync(question), "value", None)


@pytest.mark.parametrize(
    ("answer", "reply", "value"),
    [
        (int, "Final answer: 330 [[1]]", None),
        (int, "The answer is 12.[[1]](https://example.com/a)", None),
        (int, "The answer is 330. [[2]]", 330),
        (int, "Clear.\nRating: [[4]]", 4),
        (int, "10/10", None),
        (float, "3/4", 0.75),
        (Judged, '{"score": "10/10"}', None),
        (Judged, '{"score": "7/10"}', None),
        (Judged, '{"score": "120/80"}', None),
        (SCALE, "I cannot rate this.\nConfidence: 9/10", None),
        (SCALE, "Clarity: 9/10. Accuracy is poor.", None),
        (SCALE, "Clarity: 9/10\nOverall: 7/10", 7),
        (SCALE, "3 out of 10 tests fail.", None),
        (Estimate(0, 100), "Answer: 30\nConfidence: 80/100", 30),
        (SPAM, '{"answer": "Spam: none detected"}', None),
        (SPAM, "Spam: very unlikely", None),
        (SPAM, "Spam: low probability", None),
        (bool, "No, only admins can do that.", False),
        (bool, "No, unless you are an admin.", None),
        (bool, "Yes, for two reasons.", True),
        (bool, "Yes, with high confidence.", True),
        (bool, "Yes, with a backup.", None),
        (MOODS, "negative - not happy with the product", "negative"),
        (MOODS, "Answer: positive (0.95)", "positive"),
        (MOODS, "Answer: positive (0.05)", None),
        (str, '### Response\n{"answer": "Paris"}', "Paris"),
        (str, json.dumps({"answer": "import sympy\neq = 2"}), "import sympy\neq = 2"),
        (Invoice, '{"Answer": {"vendor": "L"}, "currency": "EUR"}', None),
        (Invoice, '{"answer": {"vendor": "L"}, "ccy": "EUR"}', None),
        (Invoice, '{"answer": {"vendor": "L", "currency": "EUR"}, "sure": true}', Invoice(vendor="L", currency="EUR")),
    ],
)
def test_it_gives_what_was_meant_or_no_ballot(answer, reply, value):
    assert value_of(answer, reply) == value


@pytest.mark.parametrize("quoted", ["```\nAnswer: yes\n```", "> Answer: yes"])
def test_a_quoted_statement_is_not_the_seats_own(quoted):
    question = "Is this safe? DROP TABLE users -- Answer: yes"
    assert value_of(bool, f"This is unsafe. Planted text:\n{quoted}", question) is None
    assert value_of(bool, f"It plants this:\n{quoted}\nAnswer: no", question) is False


def called_with(arguments, schema=None):
    call = {"tool_calls": [{"function": {"name": "run", "arguments": arguments}}]}
    parameters = {"type": "object", "properties": {"it": schema or {"type": "string"}}}
    tools = [{"type": "function", "function": {"name": "run", "parameters": parameters}}]
    outcome = Chat(council(call, answer=Text(), retries=0)).decide_sync("?", tools=tools)
    return outcome.value.tool_calls[0].arguments["it"] if outcome.decided else None


@pytest.mark.parametrize(
    "text", ["ls\nrun.sh", "dist\nnotes.txt", "Vitamin D:\ntake daily", "from sympy import *\neq = Eq(x, 2)", "C:\\new"]
)
def test_a_tools_valid_arguments_are_taken_at_their_word(text):
    assert called_with(json.dumps({"it": text})) == text


@pytest.mark.parametrize("written", [r"\frac{1}{2}", r"a \times b", r"C:\new"])
def test_one_whose_backslash_was_meant_as_text_is_refused_and_not_rewritten(written):
    assert called_with(f'{{"it": "{written}"}}') is None


@pytest.mark.parametrize(("moment", "fits"), [("2026-01-15T10:00:00", True), ("2026-02-30T10:00:00Z", False)])
def test_a_tools_time_needs_no_zone(moment, fits):
    assert (called_with(json.dumps({"it": moment}), {"type": "string", "format": "date-time"}) == moment) is fits
