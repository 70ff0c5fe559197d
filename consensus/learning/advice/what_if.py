"""What other councils would have decided and cost on a panel's rounds, as rows of JSON data."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from consensus.learning.advice.alternatives import BY_SEAT, Alternative, Totals, usual_alternatives
from consensus.learning.advice.choices import FEWEST_LABELS, judged_choices
from consensus.learning.advice.panels import AsRun, Panel
from consensus.learning.sealed import Prices, SealedRound, mean_prices
from consensus.machine.cost import bound_or_none
from consensus.machine.settings import Settings

MAX_REPLAYED_SEATS = 100

Row = dict[str, Any]


def replays(panel: Panel | None, asked: Mapping[str, Settings]) -> dict[str, Any]:
    """`asked` holds the operator's own alternatives, by name."""
    if panel and panel.recent and len(panel.seats) <= MAX_REPLAYED_SEATS:
        return _replays(panel, asked)
    if asked:
        raise ValueError(
            f"Only a plain vote of up to {MAX_REPLAYED_SEATS} seats on exact answers can be replayed, and the "
            "journal's latest vote is not one. Leave out --what-if."
        )
    return {"missing_ballots": {}, "what_if": [], "choices": []}


def measurable_rounds(panel: Panel) -> list[SealedRound]:
    """All of the random sample, or none. Leaving out the decisions that stopped early would leave the hard ones."""
    rounds = [as_run.sealed for as_run in panel.labelled.values()]
    if len(rounds) < FEWEST_LABELS or any(sealed.missing(panel.seats) for sealed in rounds):
        return []
    return [sealed.only(panel.seats) for sealed in rounds]  # Calibration may have asked a new seat too.


def _replays(panel: Panel, asked: Mapping[str, Settings]) -> dict[str, Any]:
    recent = [as_run.sealed for as_run in panel.recent.values()]
    labelled = [as_run.sealed for as_run in panel.labelled.values()]
    prices = mean_prices(panel.seats, [*recent, *labelled])
    own = [Alternative(name, settings, prices) for name, settings in asked.items()]

    as_it_ran = _results(_real_totals(panel.recent.values(), prices), _real_totals(panel.labelled.values(), prices))
    rows = [{"name": "as it ran", **as_it_ran}]
    for other in (*own, *usual_alternatives(panel.seats, prices)):
        rows.append(_described(other) | _results(other.totals(recent), other.totals(labelled)))

    choices = []
    if measurable := measurable_rounds(panel):
        for chosen, held_out in judged_choices(panel.seats, measurable, prices):
            choices.append(_described(chosen) | {"on_labels": _on_labels(held_out)})

    _mark_the_best([row for row in (*choices, *rows) if row["on_labels"]], "dollars" if prices else "calls")
    return {"missing_ballots": _missing_ballots(recent, panel, own), "what_if": rows, "choices": choices}


def _missing_ballots(rounds: Sequence[SealedRound], panel: Panel, others: Sequence[Alternative]) -> dict[str, int]:
    seats = dict.fromkeys([*panel.seats, *(seat for other in others for seat in other.settings.seats)])
    return dict(Counter(seat for sealed in rounds for seat in sealed.missing(seats)))


def _real_totals(decisions: Iterable[AsRun], prices: Prices) -> Totals:
    totals = Totals()
    for as_run in decisions:
        dollars = _priced_as_a_replay(as_run, prices)
        totals.add(as_run.sealed, as_run.sealed.won, as_run.calls, dollars, as_run.cost.most)
    return totals


def _priced_as_a_replay(as_run: AsRun, prices: Prices) -> float | None:
    """Otherwise it would seem cheaper than the same council replayed. `None` is unknown."""
    usual = [as_run.sealed.usual_price(seat, prices) for seat in as_run.unreported]
    if None in usual:
        return None
    dollars = min(as_run.cost.dollars + sum(filter(None, usual)), as_run.cost.most)
    if not dollars and as_run.cost.most > 0:
        return None
    return dollars


def _described(other: Alternative) -> Row:
    return {"name": other.name, "seats": other.settings.seats, "withstands": other.withstands, "config": other.config()}


def _results(recent: Totals, labelled: Totals) -> Row:
    counts = {"replayed": recent.replayed, "missing": recent.missing, "decided": recent.decided, "same": recent.same}
    return {**counts, **_costs(recent), "on_labels": _on_labels(labelled)}


def _on_labels(totals: Totals) -> Row | None:
    if totals.missing or totals.replayed < FEWEST_LABELS:
        return None
    counts = {"labels": totals.replayed, "decided": totals.decided, "right": totals.right}
    return {**counts, "accuracy": totals.right / totals.replayed, **_costs(totals)}


def _costs(totals: Totals) -> dict[str, float | None]:
    """For one decision. `None` is unknown."""
    if not totals.replayed:
        return dict.fromkeys(("calls", "dollars", "most_dollars"))
    return {
        "calls": totals.calls / totals.replayed,
        "dollars": None if totals.unpriced else totals.dollars / totals.replayed,
        "most_dollars": bound_or_none(totals.most_dollars / totals.replayed),
    }


def _mark_the_best(rows: Sequence[Row], cost: str) -> None:
    """Those that no other beats for no more cost.

    The rows for one seat, or all but one, do not compete: the best of so many is picked by the labels that judge it.
    """
    for row in rows:
        row["is_best"] = None  # It stays so where the cost is unknown.
    priced = [row for row in rows if row["on_labels"][cost] is not None]
    most_right = -1
    for row in sorted(priced, key=lambda row: (row["on_labels"][cost], -row["on_labels"]["right"])):
        right = row["on_labels"]["right"]
        row["is_best"] = right > most_right and not row["name"].startswith(BY_SEAT)
        if row["is_best"]:
            most_right = right
