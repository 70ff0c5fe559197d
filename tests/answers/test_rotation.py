import json
import re
from enum import Enum
from typing import Literal

import pytest
from pydantic import BaseModel

from consensus import Choice, Council, Deliberation, Fields, Ranking
from support.schemas import fitting
from support.seats import says

INTENTS = ["card", "cash", "loan", "fee", "pin"]
ROTATIONS = [INTENTS, INTENTS[1:] + INTENTS[:1], INTENTS[3:] + INTENTS[:3]]
Intent = Enum("Intent", {name: name for name in INTENTS})


class Ticket(BaseModel):
    intent: Literal["card", "cash", "loan", "fee", "pin"]


def shown(answer, labels, **asked):
    """For each of three seats, the order of `labels` in its prompt, which must be that of its schema."""
    seats = [says("no ballot") for _ in range(3)]
    Council(seats, answer=answer, retries=0, wait_for_all=True).decide_sync("What is it?", **asked)

    def order(text):
        return [label for label in re.findall(r'"([^" ,:]+)"', text) if label in labels]

    orders = [order(seat.requests[0].prompt) for seat in seats]
    assert orders == [order(json.dumps(seat.requests[0].schema)) for seat in seats]
    return orders


@pytest.mark.parametrize("answer", [Choice(INTENTS), Intent, Ticket, Fields(Ticket), Ticket.model_json_schema()])
def test_each_seat_has_its_own_rotation_in_the_prompt_and_the_schema(answer):
    assert shown(answer, INTENTS) == ROTATIONS


def test_so_has_each_when_a_question_brings_the_labels():
    assert shown(Choice(), INTENTS, options=INTENTS) == shown(Choice(), INTENTS, options=INTENTS, id=7) == ROTATIONS


@pytest.mark.parametrize("labels", [list("ABCD"), ["1", "2", "10"], ["(a)", "(b)", "(c)"], ["-1", "0", "0.5"]])
def test_numbers_and_letters_are_only_reversed(labels):
    assert shown(Choice(labels), labels) == [labels, labels[::-1], labels]


def test_a_ranking_keeps_its_own_rotation():
    assert len({order[0] for order in shown(Ranking(INTENTS), INTENTS)}) == 3


def test_seats_that_pick_the_first_label_do_not_agree():
    def lazy(request):
        return request.schema["properties"]["answer"]["enum"][0]

    assert Council([lazy] * 5, answer=Choice(INTENTS)).decide_sync("?").reason == "split"


def test_nor_do_seats_that_vote_for_the_first_proposal():
    def lazy(request):
        if request.phase == "vote":
            return request.schema["properties"]["answer"]["enum"][0]
        return request.seat if request.phase == "propose" else fitting(request.schema, None)

    panel = Council(dict.fromkeys(INTENTS[:3], lazy), answer=Choice(INTENTS), protocol=Deliberation())
    assert panel.decide_sync("?").reason == "split"
