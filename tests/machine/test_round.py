"""A transcript for every move that a seat can make in a round."""

from itertools import pairwise
from typing import NamedTuple

import pytest

from consensus import Budget, Veto
from consensus.machine.events import Call
from consensus.machine.seating import TRANSITIONS, PolledSeat, Seating, State
from support.table import Table


class Story(NamedTuple):
    keywords: dict
    moves: str
    lines: str  # All the effects that follow the opening.
    path: str  # The states that ann goes through. Each round starts at NEW.


THREE = {"seats": 3}
VETO = {"seats": 3, "veto": Veto(["ann"])}
STAGED = {"staged": True, "patience": 1}

STORIES = {
    "a ballot": Story(THREE, "ann=1 bob=1", "cancel cy, decide 1", "NEW QUEUED OPEN VOTED"),
    "a call that is no longer needed": Story(THREE, "bob=1 cy=1", "cancel ann, decide 1", "NEW QUEUED OPEN CANCELLED"),
    "one retry": Story(THREE, "ann! ann! bob=1 cy=2", "ask ann, split", "NEW QUEUED OPEN QUEUED OPEN SILENT"),
    "a retired seat is not asked in the next round": Story(
        {**THREE, "rounds": 2},
        "ann:retired bob=1 cy=2 bob=2 cy=2",
        "ask bob, ask cy, decide 2",
        "NEW QUEUED OPEN SILENT NEW SILENT",
    ),
    "a budget that cannot reach a quorum asks nobody": Story(
        {**THREE, "budget": Budget(calls=1)}, "", "", "NEW UNFUNDED"
    ),
    "a retry without budget abstains": Story(
        {**THREE, "budget": Budget(calls=3)}, "ann! bob=1 cy=2", "budget", "NEW QUEUED OPEN QUEUED SILENT"
    ),
    "a lost call without budget": Story(
        {**THREE, "budget": Budget(calls=3)}, "bob=1 crash", "budget", "NEW QUEUED OPEN QUEUED UNFUNDED"
    ),
    "a slow ballot still counts": Story(
        STAGED, "ann:hedge bob=1 cy=1 ann=1", "ask dee, cancel dee, decide 1", "NEW QUEUED OPEN SLOW VOTED"
    ),
    "a slow call that is not needed is a fault": Story(
        STAGED,
        "ann:hedge bob=1 cy=1 dee=1",
        "ask dee, cancel ann too_slow, decide 1",
        "NEW QUEUED OPEN SLOW CANCELLED",
    ),
    "the second 429 makes a call slow": Story(
        {"staged": True},
        "ann:429 bob=1 cy=1 ann:429 dee=1",
        "ask dee, cancel ann rate_limit, decide 1",
        "NEW QUEUED OPEN SLOW CANCELLED",
    ),
    "the retry of a slow seat is slow": Story(
        THREE, "ann:share ann! ann!", "ask ann", "NEW QUEUED OPEN SLOW QUEUED OPEN SLOW SILENT"
    ),
    "a restart forgets that a seat was slow": Story(
        THREE, "ann:share crash", "ask ann, ask bob, ask cy", "NEW QUEUED OPEN SLOW QUEUED OPEN"
    ),
    "patience runs out": Story(
        {**THREE, "patience": 1},
        "bob=1 cy=2 ann:patience",
        "give up ann too_slow, split",
        "NEW QUEUED OPEN SLOW GIVEN_UP",
    ),
    "the share gives up a seat once there are enough ballots, if a round follows": Story(
        {**THREE, "rounds": 2},
        "bob=1 ann:share cy=2",
        "give up ann too_slow, ask ann, ask bob, ask cy",
        "NEW QUEUED OPEN SLOW GIVEN_UP NEW QUEUED OPEN",
    ),
    "the last round may use all of the time": Story(
        THREE, "bob=1 cy=2 ann:share ann=2", "decide 2", "NEW QUEUED OPEN SLOW VOTED"
    ),
    "a retry is given up in line": Story(
        STAGED,
        "ann! bob=1 cy=2 dee=1 ann:patience eve=1",
        "ask dee, ask eve, give up ann, decide 1",
        "NEW QUEUED OPEN QUEUED GIVEN_UP",
    ),
    "a failing seat is not asked if the others decide": Story(
        {**THREE, "staged": True, "failing": ("ann",)}, "bob=1 cy=1", "decide 1", "NEW HELD"
    ),
    "a failing seat is asked last": Story(
        {**THREE, "staged": True, "failing": ("ann",)},
        "bob=1 cy=2 ann=2",
        "ask ann, decide 2",
        "NEW HELD QUEUED OPEN VOTED",
    ),
    "a probed seat is held after one fault": Story(
        {**STAGED, "probed": ("ann",)},
        "ann! bob=1 cy=2 dee=1 ann:patience eve=1",
        "ask dee, ask eve, give up ann, decide 1",
        "NEW QUEUED OPEN HELD GIVEN_UP",
    ),
    "a probed seat is held after a slow fault": Story(
        {**STAGED, "probed": ("ann",)},
        "ann:hedge ann! bob=1 cy=1 dee=1",
        "ask dee, decide 1",
        "NEW QUEUED OPEN SLOW HELD",
    ),
    "a veto seat is heard after the quorum": Story(
        VETO, "bob=1 cy=1 ann! ann=2", "ask ann, vetoed", "NEW URGENT OPEN URGENT OPEN VOTED"
    ),
    "a veto seat is spared if the winner needs no consent": Story(
        {**THREE, "veto": Veto(["ann"], on=2)}, "bob=1 cy=1", "cancel ann, decide 1", "NEW URGENT OPEN CANCELLED"
    ),
    "a veto seat that declines is not asked again": Story(
        VETO, "ann:refusal bob=1 cy=1", "vetoed", "NEW URGENT OPEN SILENT"
    ),
    "a veto seat is never given up": Story(
        {**VETO, "patience": 1},
        "ann:share bob=1 cy=2 ann:patience ann! ann=1",
        "ask ann, decide 1",
        "NEW URGENT OPEN SLOW URGENT OPEN SLOW VOTED",
    ),
    "a veto stands in the next round": Story(
        {**VETO, "rounds": 2},
        "ann=1 bob=2 cy=3 bob=2 cy=2",
        "ask bob, ask cy, vetoed",
        "NEW URGENT OPEN VOTED NEW CARRIED",
    ),
    "a veto seat's retry without budget": Story(
        {**VETO, "budget": Budget(calls=3)}, "ann! bob=1 cy=1", "budget", "NEW URGENT OPEN URGENT SILENT"
    ),
    "a veto seat's lost call without budget": Story(
        {**VETO, "budget": Budget(calls=3)}, "bob=1 cy=1 crash", "budget", "NEW URGENT OPEN URGENT UNFUNDED"
    ),
}


@pytest.mark.parametrize("story", STORIES.values(), ids=STORIES)
def test_transcript(story, monkeypatch):
    path, move = [], Seating.move

    def watched(seating, seat, state, **how):
        if seat.name == "ann":
            path.extend([State.NEW, state] if seat.state is State.NEW else [state])
        move(seating, seat, state, **how)

    monkeypatch.setattr(Seating, "move", watched)
    assert ", ".join(Table(**story.keywords).play(story.moves)) == story.lines
    assert " ".join(state.name for state in path) == story.path


def test_the_transcripts_make_every_move_in_the_table():
    made = {move for story in STORIES.values() for move in pairwise(story.path.split()) if move[1] != "NEW"}
    assert made == {(before.name, after.name) for before, allowed in TRANSITIONS.items() for after in allowed}


def test_a_move_outside_the_table_is_refused():
    seat = PolledSeat("ann", False, Call("ann", 1, 1), State.VOTED)
    with pytest.raises(AssertionError, match="'ann' cannot go from VOTED to OPEN"):
        Seating().move(seat, State.OPEN)
    assert seat.state is State.VOTED
