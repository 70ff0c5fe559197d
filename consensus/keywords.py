"""Every setting of a council, declared once.

From a declaration come the keyword of `Council` and its check, the flag, the config key, the stored form and the row
in docs/reference/council.md. The code that uses a setting reads `plan.keywords["name"]`. A script reads the field of
that name in the machine's `Settings`, which is filled in if it is there.
"""

import os
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, TypedDict, cast, get_args

from consensus.answers.reader import AgreeOn
from consensus.machine.budget import Budget
from consensus.machine.settings import Rule
from consensus.protocol import Protocol
from consensus.setting import (
    Kept,
    PlainFlag,
    Setting,
    address,
    instance,
    names_or_function,
    path,
    seconds,
    switch,
    whole,
)
from consensus.veto import Veto


class Keywords(TypedDict, total=False):
    agree_on: Annotated[
        AgreeOn,
        Setting(
            check=names_or_function,
            kept=Kept.ALWAYS,
            flag=None,
            shown_default="every field",
            meaning="The fields that must match, or a function, sync or async, from one value to its key. "
            "A function runs once for each ballot, within the call's `timeout`.",
        ),
    ]
    quorum: Annotated[
        int | None,
        Setting(
            check=whole(least=1),
            kept=Kept.ALWAYS,
            flag=PlainFlag("Voting", "Matching ballots that decide (a majority)."),
            shown_default="`n // 2 + 1`",
            meaning="Matching ballots that decide, counted over the whole roster.",
        ),
    ]
    tolerate: Annotated[
        int | None,
        Setting(
            check=whole(least=0),
            kept=Kept.ALWAYS,
            flag=PlainFlag("Voting", "Faulty seats to withstand (as many as possible)."),
            shown_default="`min(quorum - 1, n - quorum)`",
            meaning="Faulty seats, f. See [choosing](guarantees.md#choosing-n-quorum-and-tolerate).",
        ),
    ]
    rule: Annotated[
        Rule | None,
        Setting(
            check=instance(Rule, "Plurality()"),
            kept=Kept.ALWAYS,
            flag=None,
            shown_default="`Quorum()`; `Median()` for an `Estimate`",
            meaning="What decides when no quorum forms.",
        ),
    ]
    veto: Annotated[
        Veto | None,
        Setting(
            check=instance(Veto, 'Veto(["safety"])'),
            kept=Kept.IF_CHANGED,
            flag=None,
            meaning="`Veto(seats, on=, silent=)`: whose [consent](reviewed-turns.md#the-veto) a result needs.",
        ),
    ]
    protocol: Annotated[
        Protocol | None,
        Setting(
            check=instance(Protocol, "Deliberation()"),
            kept=Kept.ALWAYS,
            flag=None,
            shown_default="the plain vote",
            meaning="[`Deliberation()`](deliberation.md), [`Econ()`](econ.md) or [your own](extending.md).",
        ),
    ]
    rounds: Annotated[
        int | None,
        Setting(
            check=whole(least=1),
            kept=Kept.ALWAYS,
            flag=PlainFlag("Voting", "Most rounds (1 for a vote, 2 for drafts and reviews)."),
            shown_default="1; k + 1 with `stable=k`; 2 for `Text()` and deliberation",
            meaning="Most rounds. After the first, seats read each other, and so a liar can sway them.",
            only_tunes=True,
        ),
    ]
    stable: Annotated[
        int,
        Setting(
            default=1,
            check=whole(least=1),
            kept=Kept.ALWAYS,
            flag=PlainFlag("Voting", "Rounds for which a quorum must hold (1)."),
            meaning="Consecutive rounds for which a value must hold its quorum.",
        ),
    ]
    retries: Annotated[
        int,
        Setting(
            default=1,
            check=whole(least=0),
            kept=Kept.ALWAYS,
            flag=PlainFlag("Limits", "Re-asks of a seat per round (1)."),
            meaning="How often a seat is asked again in one round, after an error, a timeout or an unreadable reply.",
        ),
    ]
    timeout: Annotated[
        float,
        Setting(
            default=60.0,
            check=seconds(),
            kept=Kept.NEVER,
            flag=PlainFlag("Limits", "Seconds for one call (60)."),
            meaning="Seconds for one call, from when it leaves its queue.",
        ),
    ]
    deadline: Annotated[
        float | None,
        Setting(
            check=seconds(),
            kept=Kept.NEVER,
            flag=PlainFlag("Limits", "Seconds for a whole decision."),
            shown_default="long enough for every attempt to time out",
            meaning="Seconds for the decision, queueing included.",
        ),
    ]
    patience: Annotated[
        float | None,
        Setting(
            check=seconds(may_be_zero=True),
            kept=Kept.NEVER,
            flag=PlainFlag("Limits", "Seconds to wait for stragglers, once enough have answered."),
            meaning="Seconds to wait for [stragglers](operating.md#slow-seats), once enough seats have answered.",
        ),
    ]
    skip_failing: Annotated[
        bool | None,
        Setting(
            check=switch,
            kept=Kept.NEVER,
            flag=PlainFlag("Limits", "Ask seats that keep failing last (in batch and serve)."),
            shown_default="on in batches and the proxy",
            meaning="Ask [seats that keep failing](operating.md#seats-that-keep-failing) last.",
        ),
    ]
    staged: Annotated[
        bool,
        Setting(
            default=False,
            check=switch,
            kept=Kept.ALWAYS,
            flag=PlainFlag("Voting", "Ask only as many seats as could decide."),
            meaning="Ask only as many seats as could still decide, then more as needed. "
            "Seats with prices are asked [cheapest first](learning.md#the-order-of-asking).",
            only_tunes=True,
        ),
    ]
    wait_for_all: Annotated[
        bool,
        Setting(
            default=False,
            check=switch,
            kept=Kept.ALWAYS,
            flag=PlainFlag("Voting", "Hear every seat, even after a quorum."),
            meaning="Ask and hear every seat, even after a quorum. It overrides `staged`.",
        ),
    ]
    budget: Annotated[
        Budget | None,
        Setting(
            check=instance(Budget, "Budget(calls=10)"),
            kept=Kept.NEVER,
            flag=None,
            meaning="`Budget(calls=, tokens=, dollars=)` for one decision.",
        ),
    ]
    journal: Annotated[
        str | os.PathLike[str] | None,
        Setting(
            check=path,
            kept=Kept.NEVER,
            flag=PlainFlag("Limits", "A SQLite file that stores and resumes decisions.", "FILE", is_path=True),
            meaning="The path of a [journal](journal.md).",
        ),
    ]
    seed: Annotated[
        int,
        Setting(
            default=0,
            check=whole(least=0),
            kept=Kept.ALWAYS,
            flag=PlainFlag("Voting", "Fixes every shuffled order (0)."),
            meaning="Fixes every shuffled order and request seed.",
        ),
    ]
    temporal: Annotated[
        str | None,
        Setting(
            check=address,
            kept=Kept.NEVER,
            flag=PlainFlag("Limits", "A Temporal server, for workers to decide on.", "HOST:PORT"),
            meaning="`HOST:PORT`, to decide on [Temporal workers](temporal.md).",
        ),
    ]


TYPES: dict[str, Any] = {name: get_args(declared)[0] for name, declared in Keywords.__annotations__.items()}
SETTINGS: dict[str, Setting] = {name: get_args(declared)[1] for name, declared in Keywords.__annotations__.items()}
PLAIN_FLAGS: dict[str, PlainFlag] = {name: setting.flag for name, setting in SETTINGS.items() if setting.flag}


def plain_type(name: str) -> Any:
    """The type of a setting's flag and config key, either of which may be left out. A path is given as text."""
    kinds = get_args(TYPES[name]) or (TYPES[name],)
    return kinds[0] | None


def checked(given: Mapping[str, Any]) -> Keywords:
    """Every setting: those `given`, once checked, and the others at their defaults."""
    for name in given:
        if name not in SETTINGS:
            raise TypeError(f"Council has no setting {name!r}. {_instead_of(name)}")
    values = {name: setting.checked(name, given.get(name, setting.default)) for name, setting in SETTINGS.items()}
    return cast(Keywords, values)


def _instead_of(name: str) -> str:
    if close := get_close_matches(name, SETTINGS, n=1):
        return f"Did you mean {close[0]}?"
    return f"Use {', '.join(SETTINGS)}."
