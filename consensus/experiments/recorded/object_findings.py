"""What the report says of the recorded objects."""

import math
from collections.abc import Mapping, Sequence

from consensus.experiments.recorded.confidence import calibration
from consensus.experiments.recorded.facts import PRECISION, RECALL
from consensus.experiments.recorded.objects import FIELDS
from consensus.experiments.recorded.recordings import ALONE
from consensus.experiments.recorded.sourced import CHECKED, uses_pages
from consensus.experiments.summary import Mean, Rate, Row, grouped_by
from consensus.report import Block, Heading, Plot, Series, Table

ByMethod = Mapping[str, Sequence[Row]]  # A row for each fold.


def findings(rows: Sequence[Row]) -> list[Block | str]:
    blocks: list[Block | str] = []
    for name, own in grouped_by(rows, "set").items():
        blocks += [Heading(f"Objects: {name}"), *_without_pages(name, own), *page_findings(own), *_what_liars_do(own)]
    return blocks


def _without_pages(name: str, rows: Sequence[Row]) -> list[Block | str]:
    methods = grouped_by((row for row in rows if not uses_pages(row["method"])), "method")
    best = _best(methods, ALONE)
    blocks: list[Block | str] = [f"The best single model, with hindsight, is {best.removeprefix(ALONE)}."]
    if refused := _total("refused", methods[best]):
        blocks.append(f"Schemas that cannot be used, and that count as a miss for every method: {refused:,}.")
    shown = {method: folds for method, folds in methods.items() if method == best or not method.startswith(ALONE)}
    return [*blocks, _plot(f"Precision against recall: {name}", shown)]


def page_findings(rows: Sequence[Row]) -> list[Block]:
    """For each set that has pages. The command prints the tables."""
    blocks: list[Block] = []
    for name, own in grouped_by(rows, "set").items():
        if any("without_a_page" in row for row in own):
            cells = [cell for row in own for cell in row.get("cells", ())]
            blocks += [*_with_pages(name, grouped_by(own, "method")), *calibration(name, cells)]
    return blocks


def _with_pages(name: str, methods: ByMethod) -> list[Block]:
    best = _best(methods, CHECKED)
    councils = [method for method in methods if uses_pages(method) and not method.startswith(CHECKED)]
    shown = {method: methods[method] for method in (_best(methods, ALONE), best, FIELDS, *councils)}
    lines = [
        [method, PRECISION.of(folds), RECALL.of(folds), _spread(PRECISION, folds), _spread(RECALL, folds)]
        for method, folds in shown.items()
    ]
    lacking, documents = _total("without_a_page", methods[best]), _total("questions", methods[best])
    caption = (
        f'With the pages of {name}. The first line and "{FIELDS}" use none, and single models are the best with '
        f"hindsight. Documents that have no page, and so ran without a source: {lacking:,} of {documents:,}."
    )
    table = Table(["method", "precision", "recall", "precision by fold", "recall by fold"], lines, caption)
    # The liars' points lie far from the rest, and would squeeze those together.
    honest = {method: folds for method, folds in shown.items() if not folds[0]["colluders"]}
    return [table, _plot(f"Precision against recall, with the pages: {name}", honest)]


def _best(methods: ByMethod, prefix: str) -> str:
    def merit(method: str) -> float:
        product = PRECISION.of(methods[method]).value * RECALL.of(methods[method]).value
        return 0 if math.isnan(product) else product  # A seat with no facts has no precision.

    return max((method for method in methods if method.startswith(prefix)), key=merit)


def _spread(measure: Rate | Mean, folds: Sequence[Row]) -> str | None:
    values = [measure.of([fold]).value for fold in folds]
    known = [100 * value for value in values if not math.isnan(value)]
    return f"{min(known):.1f} to {max(known):.1f}" if known else None


def _plot(title: str, methods: ByMethod) -> Plot:
    series = [
        Series(method, [(RECALL.of(folds).value * 100, PRECISION.of(folds))], "scatter")
        for method, folds in methods.items()
    ]
    return Plot(title, series, x="recall, in percent", y="precision", percent=True)


def _what_liars_do(rows: Sequence[Row]) -> list[Block]:
    attacked = grouped_by((row for row in rows if row["colluders"]), "method")
    if not attacked:
        return []
    lines = [[method, _total("facts", folds), _total("invented", folds)] for method, folds in attacked.items()]
    return [Table(["method", "facts", "of which no honest seat wrote"], lines, "What two liars do.")]


def _total(field: str, rows: Sequence[Row]) -> int:
    return sum(row.get(field, 0) for row in rows)
