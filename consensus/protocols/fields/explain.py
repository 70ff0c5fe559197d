"""What `outcome.explain()` says of the fields."""

from collections.abc import Iterator
from itertools import islice

from consensus.explain import count, printable, rival_text
from consensus.machine.verdict import PARTS, Verdict

MAX_LISTED = 50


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
            table.append(("" if place else printable(path, 80), seats, rival_text(rival, 100)))
    widths = [min(40, max((len(row[column]) for row in table), default=0)) for column in (0, 1)]
    yield from (f"  {path:{widths[0]}}  {seats:{widths[1]}}  {value}" for path, seats, value in table)
    if len(disputed) > MAX_LISTED:
        yield f"  … and {len(disputed) - MAX_LISTED:,} more, in outcome.disputed."
    for why, words in (("free", "Taken from one seat, with no vote"), ("spelling", "Agreed, but not in its spelling")):
        if paths := [path for path, found in parts["not_agreed"].items() if found == why]:
            yield f"{words}: {printable(', '.join(paths[:MAX_LISTED]), 400)}"
