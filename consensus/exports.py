"""The names in `consensus.__all__`. The package imports this file when one of them is first used."""

from consensus.agent import AgentError as AgentError
from consensus.agent import Reply as Reply
from consensus.agent import Request as Request
from consensus.answers.kinds import Choice as Choice
from consensus.answers.kinds import Estimate as Estimate
from consensus.council.council import Council as Council
from consensus.errors import JournalError as JournalError
from consensus.learning.labels import Labels as Labels
from consensus.machine.budget import Budget as Budget
from consensus.machine.rules import Lottery as Lottery
from consensus.machine.rules import Median as Median
from consensus.machine.rules import Plurality as Plurality
from consensus.machine.rules import Quorum as Quorum
from consensus.outcome import Decided as Decided
from consensus.outcome import Outcome as Outcome
from consensus.outcome import Undecided as Undecided
from consensus.protocols.deliberation import Deliberation as Deliberation
from consensus.protocols.deliberation import Fact as Fact
from consensus.protocols.econ import Econ as Econ
from consensus.protocols.fields import Fields as Fields
from consensus.protocols.ranking import Ranking as Ranking
from consensus.protocols.text import Text as Text
from consensus.rules.adaptive import Adaptive as Adaptive
from consensus.rules.calibrated import Calibrated as Calibrated
from consensus.rules.ladder import Ladder as Ladder
from consensus.veto import Veto as Veto
