"""The seats' weights. Only this file needs numpy and scipy."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy
from scipy.optimize import minimize
from scipy.sparse import csr_array

from consensus.learning.sealed import SealedRound

SCALE = 1000
PENALTY = 3.0  # Of L2. It shares a weight evenly among copies of a seat, and fades as the examples grow.
NONE_PENALTY = 0.1  # Only keeps the score of "none of these" finite where some seat is always right.


class _Candidates(NamedTuple):
    """Each round has a row for "none of these", and then one for each value that was proposed in it."""

    backing: Any  # A 1 in the column of each seat that backs the row. The last column marks "none of these".
    first_rows: Any  # Of each round.
    right_rows: Any  # Of each round.


def weights_from(seats: Sequence[str], rounds: Sequence[SealedRound]) -> dict[str, int]:
    """A conditional logit over the values proposed in each round and "none of these", with no negative weight."""
    if not rounds:
        return dict.fromkeys(seats, 0)
    backing, first_rows, right_rows = _candidates(seats, rounds)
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
    return {seat: round(SCALE * float(found.x[column])) for column, seat in enumerate(seats)}


def _candidates(seats: Sequence[str], rounds: Sequence[SealedRound]) -> _Candidates:
    column_of = {seat: column for column, seat in enumerate(seats)}
    none_column = len(seats)
    cells: list[tuple[int, int]] = []
    first_rows = []
    right_rows = []
    height = 0
    for sealed in rounds:
        none_row = height
        proposed = sorted(set(sealed.keys.values()))
        row_of = {key: row for row, key in enumerate(proposed, none_row + 1)}
        cells.append((none_row, none_column))
        cells += [(row_of[key], column_of[seat]) for seat, key in sealed.keys.items()]
        first_rows.append(none_row)
        right_rows.append(row_of.get(sealed.gold, none_row))
        height += 1 + len(proposed)
    rows, columns = numpy.array(cells).T
    backing = csr_array((numpy.ones(len(cells)), (rows, columns)), shape=(height, len(seats) + 1))
    return _Candidates(backing, numpy.array(first_rows), numpy.array(right_rows))
