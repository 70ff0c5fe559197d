"""What other councils would have decided and cost on a panel's rounds, as rows of JSON data."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from consensus.answers.described import kind_of
from consensus.learning.advice.alternatives import BY_SEAT, Alternative, Totals, usual_alternatives
from consensus.learning.advice.asked import Asked
from consensus.learning.advice.choices import Judged, judged_choices
from consensus.learning.advice.configs import ConfigWriter
from consensus.learning.advice.panels import AsRun, Panel
from consensus.learning.advice.seats import Seats, flags_worth_giving, latest_seats, priced_for, with_file_seats
from consensus.learning.calibration.examples import Examples
from consensus.learning.sealed import FEWEST_LABELS, Prices, SealedRound, mean_prices
from consensus.machine.cost import bound_or_none
from consensus.machine.settings import Settings

MAX_REPLAYED_SEATS = 100

Row = dict[str, Any]


def can_be_replayed(panel: Panel) -> bool:
    return bool(panel.recent) and len(panel.seats) <= MAX_REPLAYED_SEATS


def measurable_rounds(panel: Panel, rounds: Sequence[SealedRound]) -> list[SealedRound]:
    """All of the random sample, or none. Leaving out the decisions that stopped early would leave the hard ones."""
    if len(rounds) < FEWEST_LABELS or any(sealed.missing(panel.seats) for sealed in rounds):
        return []
    return [sealed.only(panel.seats) for sealed in rounds]  # Calibration may have asked a new seat too.


class _PricedPanel:
    """A panel's rounds, priced for some seats, on which councils of those seats are tried."""

    def __init__(self, panel: Panel, seats: Seats) -> None:
        self.recent = [priced_for(seats, as_run) for as_run in panel.recent.values()]
        self.labelled = [priced_for(seats, as_run) for as_run in panel.sample()]
        self.prices = mean_prices(panel.seats, [*self.recent, *self.labelled])
        self._writer = ConfigWriter(panel, seats)

    def row(self, other: Alternative, rule_keys: Mapping[str, Any] | None = None) -> Row:
        return self._described(other, rule_keys) | _results(other.totals(self.recent), other.totals(self.labelled))

    def chosen_row(self, judged: Judged, rounds: Sequence[SealedRound]) -> Row:
        on_labels = _on_labels(judged.held_out)
        if on_labels is not None:
            on_labels |= _costs(judged.chosen.totals(rounds))
        return self._described(judged.chosen, None) | {"on_labels": on_labels}

    def _described(self, other: Alternative, rule_keys: Mapping[str, Any] | None) -> Row:
        settings = other.settings
        return {
            "name": other.name,
            "seats": settings.seats,
            "withstands": other.withstands,
            "config": self._writer.text(settings, rule_keys),
            "fill_in": self._writer.to_fill_in(settings),
        }


def replays(panel: Panel, asked: Asked, own: Mapping[str, Settings]) -> dict[str, Any]:
    """`own` are those of the operator's councils that are to be tried on this panel."""
    if not can_be_replayed(panel):
        return {"missing_ballots": {}, "what_if": [], "choices": [], "worth_giving": []}
    seats = latest_seats(panel, asked)
    priced = _PricedPanel(panel, seats)
    rows = [_as_it_ran(panel)]
    for name, settings in own.items():
        file = asked.files.get(name)
        own_priced = _PricedPanel(panel, with_file_seats(seats, file.seats, asked)) if file else priced
        rows.append(own_priced.row(Alternative(name, settings, own_priced.prices), file.rule_keys if file else None))
    rows += [priced.row(other) for other in usual_alternatives(panel.seats, priced.prices)]

    choices = []
    if measurable := measurable_rounds(panel, priced.labelled):
        examples = Examples(panel.seats, kind_of(panel.latest.setup), measurable, fingerprint=panel.fingerprint)
        choices = [priced.chosen_row(judged, measurable) for judged in judged_choices(examples, priced.prices)]

    _mark_the_best([row for row in (*choices, *rows) if row["on_labels"]], "dollars" if priced.prices else "calls")
    missing = _missing_ballots(priced.recent, panel, own.values())
    flags = flags_worth_giving(panel, seats, asked)
    return {"missing_ballots": missing, "what_if": rows, "choices": choices, "worth_giving": flags}


def _as_it_ran(panel: Panel) -> Row:
    recent, sample = panel.recent.values(), panel.sample()
    prices = mean_prices(panel.seats, [as_run.sealed for as_run in (*recent, *sample)])
    return {"name": "as it ran", **_results(_real_totals(recent, prices), _real_totals(sample, prices))}


def _missing_ballots(rounds: Sequence[SealedRound], panel: Panel, others: Iterable[Settings]) -> dict[str, int]:
    seats = dict.fromkeys([*panel.seats, *(seat for other in others for seat in other.seats)])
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
