"""Hypothesis strategies. They need the `testing` extra."""

from typing import Any

from consensus.council.council import Council
from consensus.errors import require_extra
from consensus.faults.simulator.campaign import Campaign
from consensus.faults.simulator.own import CouncilSubject
from consensus.faults.simulator.scenario import Scenario, draw_scenario
from consensus.faults.simulator.subject import Subject

require_extra("testing", "hypothesis")

from hypothesis import strategies as st  # noqa: E402

__all__ = ["scenarios"]


def scenarios(
    of: Council[Any] | Subject | str = "vote", *, seats: int | None = None, tolerable: bool = False
) -> st.SearchStrategy[Scenario]:
    """Scenarios for `run`: of your council, of a `Subject`, or of a protocol by name.

    If `tolerable`, at most f seats stay faulty and no limit is tight. A failure shrinks towards few, honest seats.
    """
    if isinstance(of, str):
        (of,) = Campaign(protocol=of).subjects
    subject = CouncilSubject(of) if isinstance(of, Council) else of
    return st.randoms().map(lambda rng: draw_scenario(rng, subject, seats=seats, tolerable=tolerable))
