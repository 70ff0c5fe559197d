"""`consensus calibrate`."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from consensus.answers.kinds import Choice
from consensus.cli.batch_output import files_to_write
from consensus.cli.experiment import seat_settings, table_text
from consensus.cli.flags import Concurrency, CouncilFlags
from consensus.cli.progress import progress_bar
from consensus.cli.table_flags import MAX_COMPLAINTS, GoldFlags, usable
from consensus.cli.terminal import CHECK_FAILED, INTERRUPTED, say, warn
from consensus.driver.tasks import run_sync
from consensus.errors import require_extra
from consensus.explain import count, printable
from consensus.rules.calibrated.bound import certified
from consensus.rules.calibrated.profile import answer_kind
from consensus.rules.calibrated.report import bound_table, seat_table
from consensus.rules.calibrated.rule import Calibrated, check_max_error, why_uncertified
from consensus.rules.calibrated.run import check_enough
from consensus.rules.calibrated.survey import Observation, Survey


@dataclass(kw_only=True)
class CalibrateFlags(CouncilFlags, GoldFlags):
    pass


def calibrate(
    file: Annotated[str, typer.Argument(help="A CSV, TSV or JSON Lines file, with a question and its answer a row.")],
    out: Annotated[str, typer.Option(help="The profile.", metavar="FILE")] = "profile.json",
    report: Annotated[str | None, typer.Option(help="The report (beside the profile).", metavar="FILE")] = None,
    concurrency: Concurrency = 8,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Ask again where an outage or a limit silenced a seat.")
    ] = False,
    *,
    flags: CalibrateFlags,
) -> None:
    """Learn from labelled rows how much to trust each seat. The same command goes on where it stopped.

    With --max-error, it exits with 1 if the profile cannot certify that.
    """
    require_extra("calibrate", "matplotlib", "numpy", "scipy")
    from consensus.rules.calibrated.fit import fit

    table, config = flags.labelled_table(file), flags.parsed()
    report, journal = report or str(Path(out).with_suffix(".html")), config.journal or f"{out}.db"
    files_to_write(table.path, flags.config, {"--out": out, "--report": report, "--journal": journal})
    max_error = config.choices().arguments(Calibrated).get("max_error")
    if max_error is not None:
        check_max_error(max_error)
    # A config file may name the very profile that is about to be made, so its rule is set aside.
    open_labels = {"answer": Choice()} if flags.options_column else {}
    plan = flags.council(journal=journal, rule=None, **open_labels).plan
    answer, survey = answer_kind(plan), Survey(dataclasses.replace(plan, budget=None), seat_settings(flags))
    examples = list(usable(table, lambda row: survey.label((row.question, row.gold, {"options": row.options}))))
    check_enough(examples)
    try:
        with progress_bar("calibrate") as bar:
            observations = run_sync(
                survey.observe(
                    examples, concurrency=concurrency, budget=plan.budget, retry_failed=retry_failed, progress=bar
                )
            )
    except KeyboardInterrupt:
        warn(f"Interrupted. {journal} holds every reply so far, and the same command goes on from there.")
        raise typer.Exit(INTERRUPTED) from None
    profile, tolerate = fit(list(plan.agents), answer, observations), config.tolerate or 0
    profile.save(out)
    profile.save_report(report, tolerate=tolerate)
    seats = seat_table(profile)
    say(table_text(dataclasses.replace(seats, columns=seats.columns[:-1], rows=[row[:-1] for row in seats.rows])))
    say(f"\n{table_text(bound_table(profile, tolerate))}\n\n{profile.summary(tolerate=tolerate)}")
    say(printable(f"Wrote {out} and {report}.", 2000))
    if repeats := len(examples) - len(observations):
        warn(f"{count(repeats, 'row')} only repeated another, and did not count again.")
    _warn_of_outages(observations)
    trials = profile.certificate.trials[tolerate]
    if max_error is not None and not certified(trials, max_error):
        warn(why_uncertified(profile, trials, max_error))
        raise typer.Exit(CHECK_FAILED)


def _warn_of_outages(observations: Sequence[Observation]) -> None:
    faults = [fault for seen in observations for fault in seen.outages.values()]
    last = {fault.seat: fault for fault in faults}
    for seat, times in Counter(fault.seat for fault in faults).most_common(MAX_COMPLAINTS):
        warn(f"Warning: {seat} failed on {count(times, 'example')} ({last[seat].kind}): {last[seat].detail}")
    if faults:
        warn("The profile counts those as misses. To ask again, run the same command with --retry-failed.")
