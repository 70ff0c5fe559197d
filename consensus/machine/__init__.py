"""The pure machine: no clock, no I/O, no global randomness, and only the standard library.

`tally` counts, `seating` names the states of a seat, `round` takes seats through them, `vote` is the protocol, and
`machine` runs a protocol on events. These are the names with which a rule or a protocol is written. See
docs/reference/extending.md.
"""

from consensus.machine.digest import Digest, quote, quoted_size
from consensus.machine.settings import Pick, Rule, Settings
from consensus.machine.steps import Job, Poll, Script
from consensus.machine.tally import Tally
from consensus.machine.verdict import Reason, Ruling, Verdict, Winner
from consensus.machine.vote import Vote

__all__ = [
    "Digest",
    "Job",
    "Pick",
    "Poll",
    "Reason",
    "Rule",
    "Ruling",
    "Script",
    "Settings",
    "Tally",
    "Verdict",
    "Vote",
    "Winner",
    "quote",
    "quoted_size",
]
