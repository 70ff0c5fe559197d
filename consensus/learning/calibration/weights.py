"""The seats' weights. Only this file needs numpy and scipy."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy
from scipy.optimize import minimize
from scipy.sparse import csr_array

from consensus.learning.sealed import Backing, SealedRound
from consensus.rules.calibrated.script import SCALE

PENALTY = 3.0  # Of L2. It shares a weight evenly among copies of a seat, and fades as the examples grow.
NONE_PENALTY = 0.1  # Only keeps the score of "none of these" finite where some seat is always right.


class FittedWeights(NamedTuple):
    weights: dict[str, int]
    none: int | None  # The weight of "none of these". With nothing to fit, there is none.


class _Candidates(NamedTuple):
    """Each choice has a row for "none of these", and then one for each value that was proposed in it."""

    backing: Any  # In each seat's column, how much of it backs the row. The last column marks "none of these".
    first_rows: Any  # Of each choice.
    right_rows: Any  # Of each choice.


def weights_from(seats: Sequence[str], rounds: Sequence[SealedRound]) -> dict[str, int]:
    return fitted_to(seats, rounds).weights


def fitted_to(seats: Sequence[str], rounds: Sequence[SealedRound]) -> FittedWeights:
    """A conditional logit over the values proposed in each choice and "none of these", with no negative weight."""
    choices = [backing for sealed in rounds for backing in sealed.backings]
    if not choices:
        return FittedWeights(dict.fromkeys(seats, 0), None)
    backing, first_rows, right_rows = _candidates(seats, choices)
    sizes = numpy.diff([*first_rows, backing.shape[0]])
    penalty = numpy.array([PENALTY] * len(seats) + [NONE_PENALTY])

    def loss_and_gradient(weights: Any) -> tuple[float, Any]:
        scores = backing @ weights
        totals = numpy.logaddexp.reduceat(scores, first_rows)
        loss = totals.sum() - scores[right_rows].sum() + penalty @ weights**2 / 2
        surplus = numpy.exp(scores - numpy.repeat(totals, sizes))  # Each row's chance, less 1 where it is right.
        surplus[right_rows] -= 1
        return loss, backing.T @ surplus + penalty * weights

    bounds = [(0, None)] * len(seats) + [(None, None)]
    start = numpy.zeros(len(bounds))
    found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12)
    *weights, none = (round(SCALE * float(weight)) for weight in found.x)
    return FittedWeights(dict(zip(seats, weights, strict=True)), none)


def _candidates(seats: Sequence[str], choices: Sequence[Backing]) -> _Candidates:
    column_of = {seat: column for column, seat in enumerate(seats)}
    none_column = len(seats)
    cells: list[tuple[float, int, int]] = []
    first_rows = []
    right_rows = []
    height = 0
    for shares, right in choices:
        none_row = height
        row_of = {key: row for row, key in enumerate(sorted(shares), none_row + 1)}
        cells.append((1.0, none_row, none_column))
        for key, row in row_of.items():
            cells += [(share, row, column_of[seat]) for seat, share in shares[key].items()]
        first_rows.append(none_row)
        right_rows.append(row_of.get(right, none_row))
        height += 1 + len(shares)
    values, rows, columns = zip(*cells, strict=True)
    backing = csr_array((values, (rows, columns)), shape=(height, len(seats) + 1), dtype=float)
    return _Candidates(backing, numpy.array(first_rows), numpy.array(right_rows))
