"""Decisions that an application can rely on, from groups of LLM agents."""

from consensus.adapters.temporal_runner import run_on_temporal as _run_on_temporal
from consensus.agent import AgentError, Reply, Request
from consensus.answers.kinds import Choice, Estimate
from consensus.council.council import Council
from consensus.driver.runners import RUNNERS as _RUNNERS
from consensus.driver.veto import Veto
from consensus.errors import JournalError
from consensus.learning.labels import Labels
from consensus.machine.budget import Budget
from consensus.machine.rules import Lottery, Median, Plurality, Quorum
from consensus.outcome import Decided, Outcome, Undecided
from consensus.protocols.deliberation import Deliberation, Fact
from consensus.protocols.econ import Econ
from consensus.protocols.fields import Fields
from consensus.protocols.ranking import Ranking
from consensus.protocols.text import Text
from consensus.rules.adaptive import Adaptive
from consensus.rules.calibrated import Calibrated
from consensus.rules.ladder import Ladder

_RUNNERS["temporal"] = _run_on_temporal

__all__ = [
    "Adaptive",
    "AgentError",
    "Budget",
    "Calibrated",
    "Choice",
    "Council",
    "Decided",
    "Deliberation",
    "Econ",
    "Estimate",
    "Fact",
    "Fields",
    "JournalError",
    "Labels",
    "Ladder",
    "Lottery",
    "Median",
    "Outcome",
    "Plurality",
    "Quorum",
    "Ranking",
    "Reply",
    "Request",
    "Text",
    "Undecided",
    "Veto",
]
