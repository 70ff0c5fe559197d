"""A deliberation's part of `explain()`: the ledger, with who said what, and the proposals."""

import json
from collections.abc import Mapping
from typing import Any

from consensus.explain import printable


def ledger_and_proposals(details: Mapping[str, Any]) -> list[str]:
    def shown(data: object) -> str:
        return printable(json.dumps(data, ensure_ascii=False))

    ledger, rows = details["ledger"], dict[str, list[str]]()
    for seat, said in ledger["said"].items():
        written = set(ledger.get("own_words", {}).get(seat, ()))
        for fact, value in said.items():
            witness = printable(seat)
            if fact in written:
                witness += " in its own words"
            if value != ledger["facts"][fact]:
                witness += f" {shown(value)}"
            rows.setdefault(fact, []).append(witness)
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
    if "missing" in details:
        lines.append(
            f"No vote was held, since the ledger lacks what only {printable(', '.join(details['missing']))} can know. "
            f"To decide without it, pass Deliberation(missing={len(details['missing'])})."
        )
    if "fallback" in details:
        lines.append(f"The vote gave no result ({details['fallback']}), so the best checked proposal stands.")
    return lines
