"""`consensus calibrate`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from consensus.adapters.config.format import ANSWER_KEYS
from consensus.adapters.files.tables import Row
from consensus.cli.batch_output import files_to_write
from consensus.cli.flags import VETO_FLAGS, Concurrency, CouncilFlags
from consensus.cli.interrupts import INTERRUPTED
from consensus.cli.progress import progress_bar
from consensus.cli.seats import names_seats, seat_settings
from consensus.cli.table_flags import MAX_COMPLAINTS, CandidateFlags, GoldFlags, usable
from consensus.cli.tables import table_text
from consensus.cli.terminal import CHECK_FAILED, say, warn
from consensus.driver.plan import Plan
from consensus.errors import require_extra
from consensus.explain import count, printable
from consensus.journal.store import Journal
from consensus.learning.calibration.examples import Examples
from consensus.learning.calibration.from_journal import JournalExamples, labelled_answer
from consensus.learning.calibration.hearing import Asking
from consensus.learning.calibration.survey import Labelled, Survey, check_enough
from consensus.learning.sealed import SealedRound
from consensus.output import write_file
from consensus.paths import user_path
from consensus.rules.calibrated.bound import certified
from consensus.rules.calibrated.profile import Profile, answer_kind, as_json
from consensus.rules.calibrated.report import bound_table, page, seat_table
from consensus.rules.calibrated.rule import Calibrated, check_max_error, why_uncertified
from consensus.tasks import run_sync


@dataclass(kw_only=True)
class CalibrateFlags(CouncilFlags, GoldFlags, CandidateFlags):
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

    voting = ["quorum", "rule", "rounds", "stable", "staged", *VETO_FLAGS]
    flags.warn_of_unused("Calibration asks every seat alone", voting)
    config = flags.parsed()
    report = report or str(Path(out).with_suffix(".html"))
    written: dict[str, str | None] = {"--out": out, "--report": report}
    if from_journal:
        journal = file
    else:
        journal = written["--journal"] = str(config.settings().get("journal") or f"{out}.db")
    max_error = config.choices().arguments(Calibrated).get("max_error")
    if max_error is not None:
        check_max_error(max_error)
    files_to_write(user_path(file), flags.config, written)
    try:
        with progress_bar("calibrate") as bar:
            asking = Asking(concurrency=concurrency, retry_failed=retry_failed, progress=bar)
            if from_journal:
                examples = run_sync(_from_journal(journal, flags, asking))
            else:
                examples = run_sync(_from_file(file, journal, flags, asking))
    except KeyboardInterrupt:
        warn(f"Interrupted. {journal} holds every reply so far, and the same command goes on from there.")
        raise typer.Exit(INTERRUPTED) from None
    profile = fit(examples)
    tolerate = config.settings().get("tolerate") or 0
    summary = profile.summary(tolerate=tolerate)  # Before anything is written, since it checks `tolerate`.
    write_file(out, as_json(profile), made_from=[file])
    page(profile, tolerate).save(report, made_from=[file])
    _print_tables(profile, tolerate)
    say(f"\n{summary}")
    say(printable(f"Wrote {out} and {report}.", 2000))
    for warning in examples.warnings:
        warn(warning)
    _warn_of_outages([*examples.sample, *examples.picked])
    trials = profile.certificate.trials[tolerate]
    if max_error is not None and not certified(trials, max_error):
        warn(why_uncertified(profile, trials, max_error))
        raise typer.Exit(CHECK_FAILED)


async def _from_file(file: str, journal: str, flags: CalibrateFlags, asking: Asking) -> Examples:
    flags.check_candidates(flags.parsed(), flags.options_column)
    table = flags.labelled_table(file, candidates=flags.candidate_columns)
    is_open = flags.options_column or flags.candidates
    plan = _plan(flags, journal, flags.parsed().choice() if is_open else None)
    answer = answer_kind(plan)
    survey = Survey(replace(plan, budget=None), seat_settings(flags))

    def label(row: Row) -> Labelled:
        return survey.label((row.question, row.gold, {"options": row.options, "source": row.source}))

    labelled = list(usable(table, label))
    check_enough(labelled)
    rounds = await survey.hear(labelled, replace(asking, budget=plan.budget))
    warnings = []
    if idle := sum(example.empty.needs_no_ballot for example in labelled):
        warnings.append(f"Left out {count(idle, 'row')} with identical candidates or with no score.")
    if repeats := len(labelled) - idle - len(rounds):
        warnings.append(f"{count(repeats, 'row')} only repeated another, and did not count again.")
    return Examples(list(plan.agents), answer, rounds, fingerprint=plan.fingerprint, warnings=warnings)


async def _from_journal(path: str, flags: CalibrateFlags, asking: Asking) -> Examples:
    journal = Journal(path, create=False)
    if not names_seats(flags):
        return JournalExamples(journal, None).gathered()
    plan = _plan(flags, path, _unnamed_answer(flags, journal))
    stored = JournalExamples(plan.journal or journal, replace(plan, budget=None))
    if calls := await stored.ask_the_missing(replace(asking, budget=plan.budget)):
        warn(f"Used {count(calls, 'call')} for the ballots that were missing.")
    return stored.gathered()


def _unnamed_answer(flags: CalibrateFlags, journal: Journal) -> object:
    """The answer type, unless the flags give all of it. Each stored question brings its own options."""
    if flags.options_column or flags.candidates:
        return flags.parsed().choice()  # A ranking, under --rank.
    if any(key in flags.data() for key in ANSWER_KEYS):
        return None
    return flags.parsed().choice() if flags.parsed().rank else labelled_answer(journal)


def _plan(flags: CalibrateFlags, journal: str, answer: object) -> Plan:
    """A config file may name the very profile that is about to be made, so its rule is set aside."""
    overrides = {} if answer is None else {"answer": answer}
    return flags.council(journal=journal, rule=None, **overrides).plan


def _print_tables(profile: Profile, tolerate: int) -> None:
    seats = seat_table(profile, tolerate)
    without_meters = replace(seats, columns=seats.columns[:-1], rows=[row[:-1] for row in seats.rows])
    say(table_text(without_meters))
    if profile.measured and not profile.is_of_scores:
        say(f"\n{table_text(bound_table(profile, tolerate))}")


def _warn_of_outages(rounds: Sequence[SealedRound]) -> None:
    faults = [fault for sealed in rounds for fault in sealed.outages.values()]
    last = {fault.seat: fault for fault in faults}
    for seat, times in Counter(fault.seat for fault in faults).most_common(MAX_COMPLAINTS):
        warn(f"Warning: {seat} failed on {count(times, 'example')} ({last[seat].kind}): {last[seat].detail}")
    if faults:
        warn("The profile counts those as misses. To ask again, run the same command with --retry-failed.")
