"""`consensus calibrate`."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple, TypedDict

import typer

from consensus.adapters.config.format import ANSWER_KEYS
from consensus.answers.kinds import Choice
from consensus.cli.batch_output import files_to_write
from consensus.cli.flags import Concurrency, CouncilFlags
from consensus.cli.interrupts import INTERRUPTED
from consensus.cli.progress import Bar, progress_bar
from consensus.cli.seats import names_seats, seat_settings
from consensus.cli.table_flags import MAX_COMPLAINTS, GoldFlags, usable
from consensus.cli.tables import table_text
from consensus.cli.terminal import CHECK_FAILED, say, warn
from consensus.errors import require_extra
from consensus.explain import count, printable
from consensus.fingerprint import Fingerprint
from consensus.journal.store import Journal
from consensus.learning.calibration.from_journal import Gathered, JournalExamples
from consensus.learning.calibration.run import check_enough
from consensus.learning.calibration.survey import Observation, Survey
from consensus.output import write_file
from consensus.paths import user_path
from consensus.rules.calibrated.bound import certified
from consensus.rules.calibrated.profile import answer_kind, as_json
from consensus.rules.calibrated.report import bound_table, page, seat_table
from consensus.rules.calibrated.rule import Calibrated, check_max_error, why_uncertified
from consensus.tasks import run_sync


@dataclass(kw_only=True)
class CalibrateFlags(CouncilFlags, GoldFlags):
    pass


def calibrate(
    file: Annotated[str, typer.Argument(help="A table with a question and its answer a row, or a journal.")],
    from_journal: Annotated[
        bool, typer.Option("--from-journal", help="FILE is a journal: learn from its labels and stored ballots.")
    ] = False,
    out: Annotated[str, typer.Option(help="The profile.", metavar="FILE")] = "profile.json",
    report: Annotated[str | None, typer.Option(help="The report (beside the profile).", metavar="FILE")] = None,
    concurrency: Concurrency = 8,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Ask again where an outage or a limit silenced a seat.")
    ] = False,
    *,
    flags: CalibrateFlags,
) -> None:
    require_extra("calibrate", "matplotlib", "numpy", "scipy")
    from consensus.learning.calibration.fit import fit

    config, report = flags.parsed(), report or str(Path(out).with_suffix(".html"))
    journal = file if from_journal else config.settings().get("journal") or f"{out}.db"
    written: dict[str, str | None] = {"--out": out, "--report": report, "--journal": None if from_journal else journal}
    max_error = config.choices().arguments(Calibrated).get("max_error")
    if max_error is not None:
        check_max_error(max_error)
    files_to_write(user_path(file), flags.config, written)
    try:
        with progress_bar("calibrate") as bar:
            asking = _Asking(concurrency=concurrency, progress=bar)
            seats, answer, found, fingerprint = run_sync(
                _from_journal(journal, flags, asking, retry_failed)
                if from_journal
                else _from_file(file, journal, flags, asking, retry_failed)
            )
    except KeyboardInterrupt:
        warn(f"Interrupted. {journal} holds every reply so far, and the same command goes on from there.")
        raise typer.Exit(INTERRUPTED) from None
    profile, tolerate = fit(seats, answer, found.sample, found.picked, fingerprint), config.settings().get("tolerate") or 0
    summary = profile.summary(tolerate=tolerate)
    write_file(out, as_json(profile), made_from=[file])
    page(profile, tolerate).save(report, made_from=[file])
    table = seat_table(profile, tolerate)
    say(table_text(dataclasses.replace(table, columns=table.columns[:-1], rows=[row[:-1] for row in table.rows])))
    if profile.measured:
        say(f"\n{table_text(bound_table(profile, tolerate))}")
    say(f"\n{summary}")
    say(printable(f"Wrote {out} and {report}.", 2000))
    for warning in found.warnings:
        warn(warning)
    _warn_of_outages([*found.sample, *found.picked])
    trials = profile.certificate.trials[tolerate]
    if max_error is not None and not certified(trials, max_error):
        warn(why_uncertified(profile, trials, max_error))
        raise typer.Exit(CHECK_FAILED)


class _Heard(NamedTuple):
    seats: list[str]
    answer: str
    found: Gathered
    fingerprint: Fingerprint | None


class _Asking(TypedDict):
    concurrency: int
    progress: Bar


async def _from_file(file: str, journal: str, flags: CalibrateFlags, asking: _Asking, retry_failed: bool) -> _Heard:
    table = flags.labelled_table(file)
    # A config file may name the very profile that is about to be made, so its rule is set aside.
    open_labels = {"answer": Choice()} if flags.options_column else {}
    plan = flags.council(journal=journal, rule=None, **open_labels).plan
    answer, survey = answer_kind(plan), Survey(dataclasses.replace(plan, budget=None), seat_settings(flags))
    examples = list(usable(table, lambda row: survey.label((row.question, row.gold, {"options": row.options}))))
    check_enough(examples)
    observations = await survey.observe(examples, budget=plan.budget, retry_failed=retry_failed, **asking)
    repeats = len(examples) - len(observations)
    warnings = [f"{count(repeats, 'row')} only repeated another, and did not count again."] * bool(repeats)
    return _Heard(list(plan.agents), answer, Gathered(observations, [], warnings), plan.fingerprint)


async def _from_journal(path: str, flags: CalibrateFlags, asking: _Asking, retry_failed: bool) -> _Heard:
    journal, plan, budget = Journal(path, create=False), None, None
    if names_seats(flags):
        has_answer = flags.data().keys() & set(ANSWER_KEYS) and not flags.options_column
        open_labels = {} if has_answer else {"answer": Choice()}
        plan = flags.council(journal=path, rule=None, **open_labels).plan
        journal, budget, plan = plan.journal or journal, plan.budget, dataclasses.replace(plan, budget=None)
    stored = JournalExamples(journal, plan, retry_failed=retry_failed)
    if calls := await stored.ask_the_missing(budget=budget, **asking):
        warn(f"Used {count(calls, 'call')} for the ballots that were missing.")
    return _Heard(stored.seats, stored.answer, stored.gathered(), stored.fingerprint)


def _warn_of_outages(observations: Sequence[Observation]) -> None:
    faults = [fault for seen in observations for fault in seen.outages.values()]
    last = {fault.seat: fault for fault in faults}
    for seat, times in Counter(fault.seat for fault in faults).most_common(MAX_COMPLAINTS):
        warn(f"Warning: {seat} failed on {count(times, 'example')} ({last[seat].kind}): {last[seat].detail}")
    if faults:
        warn("The profile counts those as misses. To ask again, run the same command with --retry-failed.")
