"""The adviser's findings as blocks of the journal's page."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from importlib.util import find_spec
from typing import Any

from consensus.driver.drift import BASELINE_DECISIONS
from consensus.explain import cost_text, count, first_few, money, printable
from consensus.learning.sealed import FEWEST_LABELS, FOLDS
from consensus.machine.cost import Cost
from consensus.report import Block, Facts, Heading, Interval, Plot, Series, Table, Transcript, rate
from consensus.report.page import MAX_TRANSCRIPT_CHARS

Data = Mapping[str, Any]

FEWEST_DECISIONS = 20  # With fewer, a council gets only a line, unless none has more to say.
MAX_NAMED = 8  # Seats in one heading.


@dataclass(frozen=True)
class Subheading:
    text: str

    def html(self) -> str:
        return f"<h3>{escape(self.text)}</h3>"


def advice_blocks(advice: Data) -> list[Block | str]:
    blocks = _drift(advice)
    councils = advice["councils"]
    for council in councils:
        blocks += [Heading(_title(council)), _introduction(council, is_alone=len(councils) == 1)]
        if council is councils[0] or council["decisions"] >= FEWEST_DECISIONS:
            blocks += [*_agreement(council["agreement"]), *_what_if(council), *_best_choices(council)]
        else:
            blocks.append(f"Its advice is shown from {FEWEST_DECISIONS} decisions on, and is always in --json.")
    if others := advice["votes_of_other_councils"]:
        blocks.append(
            f"Only these {len(councils)} councils have a section. Others made {count(others, 'more decision')}."
        )
    return blocks


def _title(council: Data) -> str:
    seats = first_few([printable(seat, 40) for seat in council["seats"]], MAX_NAMED)
    return f"Council of {seats}: {printable(council['answer'], 120)}"


def _introduction(council: Data, *, is_alone: bool) -> str:
    labels = council["labels"]["all"]
    said = f"It made {count(council['decisions'], 'decision')}, and has {count(labels, 'label')}."
    if council["is_latest"] and not is_alone:
        said += " It cast the journal's latest vote."
    if differences := council["differs_in"]:
        said += f" It differs from an earlier section's council of these seats in {'; '.join(differences)}."
    models = [printable(f"{seat} is {model}", 100) for seat, model in council["models"].items() if seat != model]
    if models:
        said += f" Of its seats, {first_few(models, MAX_NAMED)}."
    return said


def _drift(advice: Data) -> list[Block | str]:
    if advice["drift_watched"] is None:
        return []
    if alarm := advice["drift"]:
        said = (
            f"An alarm went off at the decision {printable(alarm['id'])}. The ballots of "
            f"{printable(' and '.join(alarm['seats']), 500)} were no longer like those of the first "
            f"{BASELINE_DECISIONS} decisions under the same settings. A model, a prompt or the traffic has changed, "
            "or a seat has begun to lie. Where two seats are named, either may be the one that changed."
        )
    elif watched := advice["drift_watched"]:
        said = f"No alarm in the {count(watched, 'decision')} since the baseline of {BASELINE_DECISIONS}."
    else:
        said = f"Too early to tell. The first {BASELINE_DECISIONS} decisions under the same settings are the baseline."
    return [Heading("Drift"), said]


def _agreement(found: Data | None) -> list[Block | str]:
    if not found or found["alpha"] is None:
        return []
    facts = {
        "Krippendorff's alpha": f"{found['alpha']:.2f}",
        "Independent votes": f"{found['independent_votes']:.1f} of {len(found['seats'])}",
        "Every seat heard": f"{found['heard_in_full']:,} of {found['decisions']:,}",
    }
    said = "Alpha is 1 when the sealed ballots always agree, and 0 when they agree no more than by chance. "
    if found["independent_votes_from"] == "errors":
        said += "The independent votes come from how often seats are wrong together on the random sample."
    else:
        said += (
            "Without a labelled random sample, agreeing on the right answer also counts against independence, "
            "so the seats are usually worth more votes than this."
        )
    if found["heard_in_full"] < found["decisions"]:
        said += " Decisions that stopped early lack some seats, which can shift alpha. wait_for_all hears them all."
    return [Subheading("Agreement"), Facts(facts, headline=True), said]


def _is_priced(council: Data) -> bool:
    return any(row["dollars"] for row in council["what_if"])


def _cost_of_a_thousand(costs: Data) -> str | None:
    if costs["calls"] is None:
        return None
    dollars, most = costs["dollars"], costs["most_dollars"]
    if dollars is None:
        return "unknown" if most is None else f"unknown (at most {money(1000 * most)})"
    bound = math.inf if most is None else round(1000 * most, 6)
    return cost_text(Cost(round(1000 * dollars, 6), bound))


def _accuracy(row: Data) -> Interval | None:
    on_labels = row["on_labels"]
    return rate(on_labels["right"], on_labels["labels"]) if on_labels else None


def _what_if(council: Data) -> list[Block | str]:
    if not council["what_if"]:
        return []
    blocks: list[Block | str] = [
        Subheading("What if"),
        _what_if_table(council["what_if"], is_priced=_is_priced(council)),
    ]
    if missing := council["missing_ballots"]:
        seats = ", ".join(f"{seat} on {times:,}" for seat, times in missing.items())
        blocks.append(
            f"Ballots are missing from {printable(seats, 1000)}. A council with wait_for_all leaves none out."
        )
    if council["has_veto"]:
        blocks.append("The council has a veto, which these replays and configs leave out. Add it to any that you use.")
    return blocks


def _what_if_table(rows: Sequence[Data], *, is_priced: bool) -> Table:
    cell_of: dict[str, Callable[[Data], object]] = {
        "council": lambda row: row["name"],
        "withstands": lambda row: row.get("withstands"),
        "missing": lambda row: row["missing"],
        "decided": lambda row: rate(row["decided"], row["replayed"]),
        "same outcome": lambda row: rate(row["same"], row["replayed"]),
        "calls": lambda row: row["calls"],
        "cost of 1,000": _cost_of_a_thousand,
        "accuracy": _accuracy,
    }
    if not is_priced:
        del cell_of["cost of 1,000"]
    columns = [name for name, cell in cell_of.items() if any(cell(row) is not None for row in rows)]
    caption = (
        f"The sealed ballots of the latest {count(rows[0]['replayed'], 'decision')}, put through the machine again "
        "with no call: one round, with the retries that seats needed, and staged unless stated. Withstands counts "
        "liars. Missing counts the decisions that would need a ballot that was never heard. The other columns leave "
        "those out, and so cannot be compared between rows that miss many."
    )
    return Table(columns, [[cell_of[name](row) for name in columns] for row in rows], caption)


def _best_choices(council: Data) -> list[Block | str]:
    if not council["what_if"]:
        return []
    heading = Subheading("Accuracy against cost")
    choices = council["choices"]
    if not choices:
        return [heading, _why_no_choice(council)]
    cost = "dollars" if _is_priced(council) else "calls"
    ranked, unpriced = _by_cost([*choices, *council["what_if"]], cost)
    shown = [row for row in (*ranked, *unpriced) if row["is_best"] or row in choices or _is_as_it_ran(row)]
    return [
        heading,
        _plot(ranked, shown, cost),
        _choice_table(shown, cost, has_unpriced=bool(unpriced)),
        _of_the_ladder(choices, cost),
        *_configs(shown, council["worth_giving"]),
    ]


def _why_no_choice(council: Data) -> str:
    if council["what_if"][0]["on_labels"]:
        return (
            "The random sample lacks some ballots, so no council can be chosen. "
            "`consensus calibrate --from-journal JOURNAL --config FILE` asks for the ballots that labels lack."
        )
    labels = council["labels"]
    return (
        f"Of this council's {count(labels['all'], 'label')}, {labels['in_sample']:,} were drawn at random from all "
        f"decisions, and only those can measure accuracy. It takes {FEWEST_LABELS}, and choosing a ladder "
        "takes about 1,000. Label them with `consensus review JOURNAL --sample N`."
    )


def _is_as_it_ran(row: Data) -> bool:
    return "config" not in row


def _by_cost(rows: Sequence[Data], cost: str) -> tuple[list[Data], list[Data]]:
    """Of the councils that labels have judged: those with a known cost, cheapest first, and the others."""
    judged = [row for row in rows if row["on_labels"]]
    priced = [row for row in judged if row["on_labels"][cost] is not None]
    unpriced = [row for row in judged if row["on_labels"][cost] is None]
    return sorted(priced, key=lambda row: row["on_labels"][cost]), unpriced


def _choice_table(rows: Sequence[Data], cost: str, *, has_unpriced: bool) -> Table:
    columns = ["council", "best", "withstands", "accuracy", "calls"]
    if cost == "dollars":
        columns.append("cost of 1,000")
    lines = []
    for row in rows:
        cells = [row["name"], row["is_best"], row.get("withstands"), _accuracy(row), row["on_labels"]["calls"]]
        if cost == "dollars":
            cells.append(_cost_of_a_thousand(row["on_labels"]))
        lines.append(cells)
    caption = (
        f"On the {rows[0]['on_labels']['labels']:,} labels of the random sample. An undecided question is a miss. "
        f"Where labels choose the council, each of {FOLDS} folds is judged under the choice of the others, and the "
        "config and its cost are the choice of all. "
        "Best: no other row is as accurate for as little. Mind the intervals."
    )
    if has_unpriced:
        caption += " A council that asks a seat with no price is neither ranked by cost nor plotted."
    return Table(columns, lines, caption)


def _configs(rows: Sequence[Data], flags: Sequence[str]) -> list[Block | str]:
    rows = [row for row in rows if not _is_as_it_ran(row)]
    said = "Save a config to a file, and name that with --config."
    if gaps := list(dict.fromkeys(printable(gap, 80) for row in rows for gap in row["fill_in"])):
        said += (
            f" The journal does not keep these settings, and a config that needs one will not run until it is filled "
            f"in: {first_few(gaps, 2 * MAX_NAMED)}."
        )
        if flags:
            said += f" To have a seat's model or system prompt printed, give `report` your own {' or '.join(flags)}."
    return [said, *map(_config, rows)]


def _config(row: Data) -> Block | str:
    if len(row["config"]) > MAX_TRANSCRIPT_CHARS:  # A part of it might run, as another council.
        return f"The config of {printable(row['name'])} is too long for this page. It is in --json."
    return Transcript(f"Config: {row['name']}", row["config"])


def _of_the_ladder(choices: Sequence[Data], cost: str) -> str:
    found = {row["name"]: row["on_labels"] for row in choices}
    ladder = found.get("chosen ladder")
    seat = found["best seat"]
    if ladder and None in (ladder[cost], seat[cost]):
        return "The chosen ladder and the best seat cannot be compared in cost, since a seat has no price."
    if not ladder or ladder[cost] >= seat[cost]:
        return "No ladder that comes close to the best seat costs less than that seat alone."
    return (
        f"The chosen ladder costs {ladder[cost] / seat[cost]:.2f} times as much as the best seat, and is right on "
        f"{ladder['accuracy']:.1%} against {seat['accuracy']:.1%}."
    )


def _plot(ranked: Sequence[Data], named: Sequence[Data], cost: str) -> Plot | str:
    """`ranked` are cheapest first. Those of them that are not `named` are grey, and have no error bar."""
    if not ranked:
        return "No council that the labels can judge has a known cost."
    if not find_spec("matplotlib"):
        return "The plot needs the 'calibrate' extra."
    scale, x_label = (1000, "dollars for 1,000 decisions") if cost == "dollars" else (1, "calls for a decision")
    xs = [row["on_labels"][cost] * scale for row in ranked]
    others = []
    series = []
    for x, row in zip(xs, ranked, strict=True):
        accuracy = rate(row["on_labels"]["right"], row["on_labels"]["labels"])
        if row in named:
            series.append(Series(row["name"], [(x, accuracy)], "scatter"))
        else:
            others.append((x, accuracy.value))
    series.insert(0, Series("the other councils", others, "scatter", "#c4c9cf"))
    is_spread = 0 < 10 * xs[0] < xs[-1]
    return Plot("Up and to the left is better", series, x=x_label, y="accuracy", percent=True, log_x=is_spread)
