"""`consensus experiment recorded`."""

from typing import Annotated

import typer

from consensus.cli.flags import comma_list
from consensus.cli.tables import table_text
from consensus.cli.terminal import say, warn
from consensus.errors import require_extra
from consensus.experiments.command_line import KeptJournal, Out, choices, run_experiment, whole_numbers
from consensus.experiments.recorded.recordings import FEWEST_QUESTIONS, files_in
from consensus.paths import user_path
from consensus.report import Table
from consensus.rules.calibrated.rule import check_max_error


def recorded(
    data: Annotated[
        str, typer.Option(metavar="DIR", help="A folder of recorded replies, one file a set; or one such file.")
    ],
    out: Out = "runs/recorded",
    pages: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The text that objects were extracted from (pages.jsonl near the data)."),
    ] = None,
    sets: Annotated[str | None, typer.Option(metavar="A,B,...", help="Only these files (all).")] = None,
    colluders: Annotated[str, typer.Option(metavar="N,...", help="Colluding seats to add, or 0.")] = "1,2,3,4,5",
    max_error: Annotated[str, typer.Option(metavar="SHARE,...", help="The bounds to try.")] = "0.05,0.1,0.15",
    questions: Annotated[
        int | None, typer.Option(min=FEWEST_QUESTIONS, help="At most this many questions of each set (all).")
    ] = None,
    journal: KeptJournal = None,
) -> None:
    require_extra("experiments", "matplotlib", "numpy", "scipy")
    from consensus.experiments.recorded import pairs, probabilities, rates
    from consensus.experiments.recorded.experiment import RecordedReplies
    from consensus.experiments.recorded.learning import cost_findings
    from consensus.experiments.recorded.object_findings import page_findings
    from consensus.experiments.recorded.votes import BEST

    named_pages = None if pages is None else user_path(pages)
    files = files_in(data, named_pages)
    if sets is not None:
        wanted = choices("--sets", sets, [name.lower() for name in files])
        files = {name: path for name, path in files.items() if name.lower() in wanted}
    bounds = _bounds(max_error)
    added = whole_numbers("--colluders", colluders, 0, 20)
    experiment = RecordedReplies(files, colluders=added, max_errors=bounds, most=questions, pages=named_pages)
    page_files = []
    for name, own in experiment.pages.items():
        if own.file is not None:
            page_files.append(own.file)
            warn(f"{own.file} has a page for {len(own.texts):,} of the documents of {name}.")
    results = run_experiment(experiment, out, journal, [data, *files.values(), *page_files])
    rows = results.rows
    of_judging = [*pairs.findings(rows), *rates.findings(rows), *probabilities.findings(rows)]
    for block in (*page_findings(rows), *cost_findings(rows, BEST), *of_judging):
        if isinstance(block, Table):
            say(f"\n{table_text(block)}\n{block.caption}")


def _bounds(max_error: str) -> list[float]:
    try:
        bounds = [float(bound) for bound in comma_list(max_error)]
    except ValueError:
        raise ValueError(f"--max-error {max_error} will not do. Give shares, like --max-error 0.05,0.1.") from None
    for bound in bounds:
        check_max_error(bound)
    return bounds
