"""A verdict in words."""

import json
import re
from collections.abc import Mapping
from typing import Any

from consensus.machine.verdict import Verdict, Winner

_REASONS = {
    "split": "the seats disagreed, and no value had enough ballots",
    "too_few_ballots": "too few seats gave a ballot that could be counted",
    "unstable": "a quorum formed, but did not hold for enough rounds",
    "low_confidence": "the leading value was not certain enough",
    "budget": "the budget could not pay for the calls that were still needed",
    "deadline": "the deadline passed first",
}


def printable(text: str, limit: int = 200) -> str:
    """One short line that cannot move a terminal's cursor or pose as another line."""
    line = " ".join(text[: 4 * limit].split())
    line = "".join(char if char.isprintable() else "\ufffd" for char in line)
    return line if len(line) <= limit else line[: limit - 1] + "…"


def printable_lines(text: str) -> str:
    """All of `text`, with its line breaks and tabs but no other control character."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", "\ufffd", text.replace("\r\n", "\n"))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def headline(verdict: Verdict) -> str:
    won = verdict.result
    if not isinstance(won, Winner):
        return f"Undecided ({won}): {_REASONS[won]}."
    line = (
        f"Decided {printable(won.value)} by {won.rule} in round {won.round}, with {count(won.support, 'ballot')}; "
        f"this withstands {count(won.withstands, 'liar')}."
    )
    return line + (" Herded: few seats held it before they saw each other." if won.herded else "")


def _deliberated(details: Mapping[str, Any]) -> list[str]:
    """A deliberation's ledger, with who said what, and its proposals."""

    def shown(data: object) -> str:
        return printable(json.dumps(data, ensure_ascii=False))

    ledger, rows = details["ledger"], dict[str, list[str]]()
    for seat, said in ledger["said"].items():
        for fact, value in said.items():
            rows.setdefault(fact, []).append(
                printable(seat) + ("" if value == ledger["facts"][fact] else f" {shown(value)}")
            )
    lines = [f"Ledger, version {ledger['version']}"]
    for fact, value in ledger["facts"].items():
        merged = f" = {shown(value)}" if ledger["typed"] else ""
        lines.append(f"  {printable(fact, 400)}{merged}  ({', '.join(rows[fact])})")
    lines += [f"  {printable(seat)} disclosed nothing readable" for seat in ledger["silent"]]
    lines += [f"  {printable(seat)} was outvoted on {shown(facts)}" for seat, facts in ledger["outvoted"].items()]
    for proposal in details["proposals"]:
        authors = printable(", ".join(["solve"] * proposal["solved"] + proposal["by"]))
        refusal = "; refused: " + printable("; ".join(proposal["violations"])) if proposal["violations"] else ""
        lines.append(f"Proposal {proposal['id']}: {shown(proposal['value'])}  (by {authors}{refusal})")
    if "fallback" in details:
        lines.append(f"The vote gave no result ({details['fallback']}), so the best checked proposal stands.")
    return lines


def _place(number: int, phase: str) -> tuple[bool, int]:
    """What prepares a vote comes first. A commitment follows the ballots that it merges."""
    return phase == "vote" or phase.endswith("commitment"), number


def explain(verdict: Verdict) -> str:
    steps: dict[tuple[int, str], list[tuple[str, str]]] = {}
    for ballot in verdict.ballots:
        reason = f"  ({printable(ballot.reason)})" if ballot.reason else ""
        said = printable(ballot.value) + reason
        steps.setdefault((ballot.call.round, ballot.call.phase), []).append((ballot.call.seat, said))
    for fault in verdict.faults:
        said = f"fault, {printable(fault.kind)}: {printable(fault.detail, 400)}"
        steps.setdefault((fault.round, fault.phase), []).append((fault.seat, said))
    lines = [headline(verdict)]
    for (number, phase), rows in sorted(steps.items(), key=lambda step: _place(*step[0])):
        note = f" ({printable(phase)})" if phase != "vote" else " (sealed)" if number == 1 else ""
        width = max(len(printable(seat)) for seat, _ in rows)
        lines += [f"Round {number}{note}", *(f"  {printable(seat):{width}}  {said}" for seat, said in rows)]
    if "ledger" in verdict.details:
        lines += _deliberated(verdict.details)
    if verdict.tally:
        lines.append("Tally: " + ", ".join(f"{printable(key, 80)} ×{n}" for key, n in verdict.tally.items()))
    usage = verdict.usage
    cost = [count(usage.calls, "call")]
    cost += [count(usage.tokens, "token")] if usage.tokens else []
    cost += [f"${usage.dollars:.6f}".rstrip("0").removesuffix(".")] if usage.dollars else []
    return "\n".join([*lines, "Used " + ", ".join(cost) + "."])
