"""Fault injectors for real agents, and a simulator that checks the guarantees."""

from consensus.faults import features  # noqa: F401
from consensus.faults.checking import check
from consensus.faults.injectors import (
    INJECTORS,
    collude,
    contradict,
    crash,
    cut_off,
    delay,
    drift,
    error_page,
    flip_flop,
    follow_majority,
    hang,
    huge_reply,
    inject_prompt,
    lie,
    random_lie,
    rate_limit,
    sabotage,
    sleeper,
    stall,
    stubborn,
    swayed,
)
from consensus.faults.injectors.deliberation import invent, misreport, withhold
from consensus.faults.injectors.econ import false_commitment, mislead
from consensus.faults.injectors.fields import change_field, drop_row, half_way_row, invent_row, misquote, repeat_row
from consensus.faults.injectors.guard import Poison, lying_lead
from consensus.faults.simulator.invariants import LIVENESS, SAFETY
from consensus.faults.simulator.world import Violation, run

__all__ = [
    "INJECTORS",
    "LIVENESS",
    "SAFETY",
    "Poison",
    "Violation",
    "change_field",
    "check",
    "collude",
    "contradict",
    "crash",
    "cut_off",
    "delay",
    "drift",
    "drop_row",
    "error_page",
    "false_commitment",
    "flip_flop",
    "follow_majority",
    "half_way_row",
    "hang",
    "huge_reply",
    "inject_prompt",
    "invent",
    "invent_row",
    "lie",
    "lying_lead",
    "mislead",
    "misquote",
    "misreport",
    "random_lie",
    "rate_limit",
    "repeat_row",
    "run",
    "sabotage",
    "sleeper",
    "stall",
    "stubborn",
    "swayed",
    "withhold",
]
