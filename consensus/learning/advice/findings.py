"""The answers as JSON data. `consensus report --json` prints it, and the page is built from it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from consensus.driver.drift import BASELINE_DECISIONS
from consensus.learning.advice.alternatives import BY_SEAT, Alternative, Totals, usual_alternatives
from consensus.learning.advice.choices import FEWEST_LABELS, judged_choices
from consensus.learning.advice.reading import JournalReading, Panel, Past
from consensus.learning.agreement import correlation_of_errors, independent_votes
from consensus.learning.rerun import usual_price
from consensus.learning.sealed import mean_prices
from consensus.machine.cost import bound_or_none
from consensus.machine.settings import Settings

FORMAT_VERSION = 1
MAX_REPLAYED_SEATS = 100
AS_RUN = "as it ran"


def advice_from(reading: JournalReading, asked: Mapping[str, Settings]) -> dict[str, Any]:
    """`asked` holds the operator's own alternatives, by name."""
    ends, panel = reading.ends(), reading.panel
    chosen = Counter(label.chosen for label in reading.labels.values())
    watched = reading.watch.decisions if reading.watch else 0
    found: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "decisions": ends.total(),
        **{end: ends[end] for end in ("decided", "undecided", "unfinished")},
        **reading.cost.to_dict(),
        "labels": {"all": chosen.total(), **chosen, "in_sample": len(reading.sample)},
        "agreement": panel and _agreement(panel),
        "missing_ballots": {},
        "what_if": [],
        "choices": [],
        "has_veto": bool(panel and panel.has_veto),
        "drift": reading.alarm and asdict(reading.alarm),
        "drift_watched": max(0, watched - BASELINE_DECISIONS),
    }
    if panel and panel.recent and len(panel.seats) <= MAX_REPLAYED_SEATS:
        found |= _replays(panel, asked)
    elif asked:
        raise ValueError(
            f"Only a plain vote of up to {MAX_REPLAYED_SEATS} seats on exact answers can be replayed, and the "
            "journal's latest vote is not one. Leave out --what-if."
        )
    return found


def _is_measurable(panel: Panel) -> bool:
    """Leaving out the decisions that stopped early would leave the hard ones, so every one must be complete."""
    labelled = panel.labelled.values()
    return len(labelled) >= FEWEST_LABELS and not any(past.known.sealed.missing(panel.seats) for past in labelled)


def _agreement(panel: Panel) -> dict[str, Any]:
    alpha, errors = panel.alpha.value(), None
    if _is_measurable(panel):
        known = [(past.known.sealed.keys(), past.known.key) for past in panel.labelled.values()]
        errors = correlation_of_errors({s: [keys.get(s) == right for keys, right in known] for s in panel.seats})
    correlation = alpha if errors is None else errors
    return {
        "seats": panel.seats,
        "decisions": panel.decisions,
        "heard_in_full": panel.heard_in_full,
        "alpha": alpha,
        "independent_votes": None if correlation is None else independent_votes(len(panel.seats), correlation),
        "independent_votes_from": "answers" if errors is None else "errors",
    }


def _replays(panel: Panel, asked: Mapping[str, Settings]) -> dict[str, Any]:
    recent, labelled = ([past.known for past in some.values()] for some in (panel.recent, panel.labelled))
    prices = mean_prices(panel.seats, [one.sealed for one in (*recent, *labelled)])
    own = [Alternative(name, settings, prices) for name, settings in asked.items()]
    missing = Counter(seat for one in recent for seat in one.sealed.missing(_seats_of(panel, own)))
    as_run = (
        sum((_as_run(past, prices) for past in some.values()), Totals()) for some in (panel.recent, panel.labelled)
    )
    rows = [{"name": AS_RUN, **_row(*as_run)}]
    for other in (*own, *usual_alternatives(panel.seats, prices)):
        rows.append({**_described(other), **_row(other.totals(recent), other.totals(labelled))})
    judged = judged_choices(panel.seats, labelled, prices) if _is_measurable(panel) else ()
    choices = [{**_described(chosen), "on_labels": _on_labels(held_out)} for chosen, held_out in judged]
    _mark_the_best([row for row in (*choices, *rows) if row["on_labels"]], "dollars" if prices else "calls")
    return {"missing_ballots": dict(missing), "what_if": rows, "choices": choices}


def _seats_of(panel: Panel, others: Sequence[Alternative]) -> list[str]:
    return list(dict.fromkeys([*panel.seats, *(seat for other in others for seat in other.settings.seats)]))


def _as_run(past: Past, prices: Mapping[str, float]) -> Totals:
    """Priced as a replay is, or it would seem cheaper than the same council replayed."""
    usual = [usual_price(past.known.sealed, seat, prices) for seat in past.unreported]
    dollars = min(past.cost.dollars + sum(filter(None, usual)), past.cost.most)
    is_unknown = None in usual or (not dollars and past.cost.most > 0)
    return Totals(
        replayed=1,
        decided=int(past.won is not None),
        matching=int(past.won == past.known.key),
        calls=past.calls,
        dollars=dollars,
        unpriced=int(is_unknown),
        most_dollars=past.cost.most,
    )


def _described(other: Alternative) -> dict[str, Any]:
    return {"name": other.name, "seats": other.settings.seats, "withstands": other.withstands, "config": other.config()}


def _row(recent: Totals, labelled: Totals) -> dict[str, Any]:
    counts = {"replayed": recent.replayed, "missing": recent.missing, "decided": recent.decided}
    return {**counts, "same": recent.matching, **_costs(recent), "on_labels": _on_labels(labelled)}


def _on_labels(totals: Totals) -> dict[str, Any] | None:
    if totals.missing or totals.replayed < FEWEST_LABELS:
        return None
    counts = {"labels": totals.replayed, "decided": totals.decided, "right": totals.matching}
    return {**counts, "accuracy": totals.matching / totals.replayed, **_costs(totals)}


def _costs(totals: Totals) -> dict[str, float | None]:
    """For one decision. `None` is unknown."""
    if not totals.replayed:
        return dict.fromkeys(("calls", "dollars", "most_dollars"))
    return {
        "calls": totals.calls / totals.replayed,
        "dollars": None if totals.unpriced else totals.dollars / totals.replayed,
        "most_dollars": bound_or_none(totals.most_dollars / totals.replayed),
    }


def _mark_the_best(rows: Sequence[dict[str, Any]], cost: str) -> None:
    """Those that no other beats for no more cost.

    The rows for one seat, or all but one, do not compete: the best of so many is picked by the labels that judge it.
    """
    for row in rows:
        row["is_best"] = None  # It stays so where the cost is unknown.
    ranked, most_right = [row for row in rows if row["on_labels"][cost] is not None], -1
    for row in sorted(ranked, key=lambda row: (row["on_labels"][cost], -row["on_labels"]["right"])):
        row["is_best"] = not row["name"].startswith(BY_SEAT) and row["on_labels"]["right"] > most_right
        most_right = row["on_labels"]["right"] if row["is_best"] else most_right
