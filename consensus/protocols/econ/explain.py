"""Why a commitment was refused, or was decided against the ballots."""

from collections.abc import Iterator

from consensus.explain import count, printable
from consensus.machine.verdict import Verdict, Winner
from consensus.protocols.econ.script import ON_TRUST, REFUSED

_CAUSES = {
    "unbacked": "{backers} matched it, and it needs {needs}, which is one more than the liars that are tolerated",
    "unstable": "it did not lead for {needs} passes running",
    "out_of_range": "it lies outside the safe interval of the first pass's estimates",
    "rule": "the council's rule counts only the executors' ballots",
}


def commitment_lines(verdict: Verdict) -> Iterator[str]:
    for refused in verdict.details.get(REFUSED, ()):
        when = f" in pass {refused['pass']}" if len(verdict.details["passes"]) > 1 else ""
        why = _CAUSES[refused["cause"]].format(backers=count(refused["backers"], "ballot"), needs=refused["needs"])
        yield f"The commitment {printable(refused['key'], 80)} was refused{when}: {why}."
    if isinstance(verdict.result, Winner) and verdict.result.briefed:
        yield "Every executor followed the coordinator's strategy, and a lying one could have put an answer in it."
    if isinstance(verdict.result, Winner) and verdict.result.rule == ON_TRUST:
        yield "This commitment was decided on the coordinator's word alone. A lying coordinator could have chosen it."
