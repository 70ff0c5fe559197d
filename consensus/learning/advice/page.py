"""The answers as blocks of the journal's page."""

import math
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from consensus.driver.drift import BASELINE_DECISIONS
from consensus.explain import cost_text, count, money, printable
from consensus.learning.advice.choices import FEWEST_LABELS, FOLDS
from consensus.machine.cost import Cost
from consensus.report import Block, Facts, Heading, Plot, Series, Table, Transcript, rate

Data = Mapping[str, Any]
_TO_COMPLETE = "`consensus calibrate --from-journal JOURNAL --config FILE` asks for the ballots that labels lack."


def advice_blocks(advice: Data) -> list[Block | str]:
    return [*_drift(advice), *_agreement(advice["agreement"]), *_what_if(advice), *_best_choices(advice)]


def _drift(advice: Data) -> list[Block | str]:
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
    return [Heading("Agreement"), Facts(facts, headline=True), said]


def _is_priced(advice: Data) -> bool:
    return any(row["dollars"] for row in advice["what_if"])


def _thousand(costs: Data) -> str | None:
    if costs["calls"] is None:
        return None
    dollars, most = costs["dollars"], costs["most_dollars"]
    if dollars is None:
        return "unknown" if most is None else f"unknown (at most {money(1000 * most)})"
    return cost_text(Cost(round(1000 * dollars, 6), math.inf if most is None else round(1000 * most, 6)))


def _what_if(advice: Data) -> list[Block | str]:
    if not (rows := advice["what_if"]):
        return []
    columns = {
        "council": [row["name"] for row in rows],
        "withstands": [row.get("withstands") for row in rows],
        "missing": [row["missing"] for row in rows],
        "decided": [rate(row["decided"], row["replayed"]) for row in rows],
        "same outcome": [rate(row["same"], row["replayed"]) for row in rows],
        "calls": [row["calls"] for row in rows],
        "cost of 1,000": [_thousand(row) if _is_priced(advice) else None for row in rows],
        "accuracy": [(on := row["on_labels"]) and rate(on["right"], on["labels"]) for row in rows],
    }
    columns = {name: cells for name, cells in columns.items() if any(cell is not None for cell in cells)}
    caption = (
        f"The sealed ballots of the latest {count(rows[0]['replayed'], 'decision')}, put through the machine again "
        "with no call: one round, no retry, and staged unless stated. Withstands counts liars. Missing counts the "
        "decisions that would need a ballot that was never heard. The other columns leave those out, and so cannot "
        "be compared between rows that miss many."
    )
    blocks: list[Block | str] = [
        Heading("What if"),
        Table(list(columns), list(zip(*columns.values(), strict=True)), caption),
    ]
    if missing := advice["missing_ballots"]:
        seats = ", ".join(f"{seat} on {times:,}" for seat, times in missing.items())
        blocks.append(
            f"Ballots are missing from {printable(seats, 1000)}. A council with wait_for_all leaves none out."
        )
    if advice["has_veto"]:
        blocks.append("The council has a veto, which these replays and configs leave out. Add it to any that you use.")
    return blocks


def _best_choices(advice: Data) -> list[Block | str]:
    if not advice["what_if"]:
        return []
    heading, labels = Heading("Accuracy against cost"), advice["labels"]
    rows = [row for row in (*advice["choices"], *advice["what_if"]) if "is_best" in row]
    if not advice["choices"]:
        if advice["what_if"][0]["on_labels"]:
            return [heading, f"The random sample lacks some ballots, so no council can be chosen. {_TO_COMPLETE}"]
        return [
            heading,
            f"Of {count(labels['all'], 'label')}, {labels['in_sample']:,} were drawn at random from all decisions, "
            f"and only those can measure accuracy. It takes {FEWEST_LABELS} for this council, and choosing a ladder "
            "takes about 1,000. Label them with `consensus review JOURNAL --sample N`.",
        ]
    cost = "dollars" if _is_priced(advice) else "calls"
    ranked = sorted((row for row in rows if row["on_labels"][cost] is not None), key=lambda row: row["on_labels"][cost])
    rows = ranked + [row for row in rows if row["on_labels"][cost] is None]
    shown = [row for row in rows if row["is_best"] or row in advice["choices"] or "config" not in row]
    cells = [
        [row["name"], row["is_best"], row.get("withstands"), rate(on["right"], on["labels"]), on["calls"]]
        + ([_thousand(on)] if cost == "dollars" else [])
        for row in shown
        for on in [row["on_labels"]]
    ]
    caption = (
        f"On the {rows[0]['on_labels']['labels']:,} labels of the random sample. An undecided question is a miss. "
        f"Where labels choose the council, each of {FOLDS} folds is judged under the choice of the others, and the "
        "config is the choice of all. Best: no other row is as accurate for as little. Mind the intervals."
    )
    if len(ranked) < len(rows):
        caption += " A council that asks a seat with no price is neither ranked by cost nor plotted."
    columns = ["council", "best", "withstands", "accuracy", "calls", "cost of 1,000"][: len(cells[0])]
    return [
        heading,
        _plot([row for row in shown if row in ranked], ranked, cost),
        Table(columns, cells, caption),
        _of_the_ladder(advice["choices"], cost),
        *(Transcript(f"Config: {row['name']}", row["config"]) for row in shown if "config" in row),
        *["`consensus calibrate --from-journal JOURNAL` writes profile.json."]
        * any("calib" in r["name"] for r in shown),
    ]


def _of_the_ladder(choices: Sequence[Data], cost: str) -> str:
    found = {row["name"]: row["on_labels"] for row in choices}
    ladder, seat = found.get("chosen ladder"), found["best seat"]
    if ladder and None in (ladder[cost], seat[cost]):
        return "The chosen ladder and the best seat cannot be compared in cost, since a seat has no price."
    if not ladder or not ladder[cost] < seat[cost]:
        return "No ladder that comes close to the best seat costs less than that seat alone."
    return (
        f"The chosen ladder costs {ladder[cost] / seat[cost]:.2f} times as much as the best seat, and is right on "
        f"{ladder['accuracy']:.1%} against {seat['accuracy']:.1%}."
    )


def _plot(named: Sequence[Data], rows: Sequence[Data], cost: str) -> Plot | str:
    if not rows:
        return "No council that the labels can judge has a known cost."
    if not find_spec("matplotlib"):
        return "The plot needs the 'calibrate' extra."

    def point(row: Data) -> tuple[float, Any]:
        on = row["on_labels"]
        return on[cost] * (1000 if cost == "dollars" else 1), rate(on["right"], on["labels"])

    others = [(x, y.value) for x, y in (point(row) for row in rows if row not in named)]
    series = [Series("the other councils", others, "scatter", "#c4c9cf")]
    series += [Series(row["name"], [point(row)], "scatter") for row in named]
    x = "dollars for 1,000 decisions" if cost == "dollars" else "calls for a decision"
    is_spread = 0 < 10 * point(rows[0])[0] < point(rows[-1])[0]
    return Plot("Up and to the left is better", series, x=x, y="accuracy", percent=True, log_x=is_spread)
