"""What `outcome.explain()` says of the fields."""

from collections.abc import Iterator
from itertools import islice

from consensus.explain import agreed_but_unfound, count, printable, rival_text
from consensus.machine.verdict import PARTS, Verdict

MAX_LISTED = 50

_NOT_AGREED = {
    "free": "Taken from one seat, with no vote",
    "spelling": "Agreed, but not in its spelling",
    "order": "Agreed, but not in its order",
}


def explain_fields(verdict: Verdict) -> Iterator[str]:
    parts = verdict.details.get(PARTS, {})
    if parts.get("partial") is None:
        return
    disputed = parts["disputed"]
    yield f"Agreed on {count(len(parts['field_support']), 'field')}; {len(disputed):,} disputed."
    if problem := verdict.details.get("invalid"):
        yield f"Put together, {printable(problem, 500)}."
    table = [("Disputed field", "Seats", "Value")] if disputed else []
    for path, rivals in islice(disputed.items(), MAX_LISTED):
        for place, rival in enumerate(rivals):
            seats = printable(", ".join(rival["seats"]))
            value = f"{rival_text(rival, 100)} {printable(rival.get('unit', ''), 100)}".rstrip()
            table.append(("" if place else printable(path, 80), seats, value))
    widths = [min(40, max((len(row[column]) for row in table), default=0)) for column in (0, 1)]
    yield from (f"  {path:{widths[0]}}  {seats:{widths[1]}}  {value}" for path, seats, value in table)
    if len(disputed) > MAX_LISTED:
        yield f"  … and {len(disputed) - MAX_LISTED:,} more, in outcome.disputed."
    yield from _listed("A quorum wrote it, but it is not in the source", parts.get("unsupported", []))
    yield from _listed("Agreed, but not found in the source", agreed_but_unfound(verdict))
    suggested = [path for path in parts.get("confidence", ()) if path not in parts["field_support"]]
    yield from _listed("Not agreed, but outcome.suggested has a guess", suggested)
    for why, words in _NOT_AGREED.items():
        yield from _listed(words, [path for path, found in parts["not_agreed"].items() if found == why])
    yield from _listed("Herded, since it won only after seats saw each other's values", parts.get("herded", []))


def _listed(words: str, paths: list[str]) -> Iterator[str]:
    if paths:
        named = ", ".join(path or "the whole list" for path in paths[:MAX_LISTED])
        yield f"{words}: {printable(named, 400)}"
