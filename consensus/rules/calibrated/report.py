"""A profile in words and on a page."""

from itertools import combinations

from consensus.errors import require_extra
from consensus.explain import printable
from consensus.report import Block, Facts, Heading, Interval, Meter, Page, Plot, Series, Table, rate
from consensus.report.intervals import number
from consensus.rules.calibrated.bound import RISK, certified, chance_of_so_few
from consensus.rules.calibrated.findings import Findings, Score, SeatRecord, best_of
from consensus.rules.calibrated.order import fitted_order

BOUNDS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3)
MAX_PAIRS = 20


def _best(profile: Findings) -> str:
    return best_of(profile.seats, profile.measured)


def _distance(error: float | None) -> str:
    return "an unknown amount" if error is None else number(error)


def _accuracy(record: Score | SeatRecord, examples: int) -> Interval:
    """Of rankings, it is the share of pairs."""
    return rate(record.right if record.error is None else examples * max(0.0, 1 - record.error), examples)


def summary(profile: Findings, tolerate: int) -> str:
    if tolerate not in range(len(profile.scores)):
        raise ValueError(f"With {len(profile.seats)} seats, tolerate is from 0 to {len(profile.scores) - 1}.")
    n = profile.measured
    if not n:
        return (
            f"The weights come from {profile.picked:,} labels that were not drawn at random, so no accuracy is shown "
            "and no error rate is certified. To measure those, label with `consensus review JOURNAL --sample N`."
        )
    best = _best(profile)
    score = profile.scores[tolerate]
    if profile.is_of_scores:
        own, seats = _distance(score.error), _distance(profile.seats[best].error)
        figures = (
            f"with tolerate={tolerate} its scores are off by {own} on average, on {n:,} examples "
            f"under cross-validation, and those of the seat {printable(best)!r} by {seats}"
        )
        tally = f"It is nearer than the seat on {score.gained:,}, and further on {score.lost:,}"
    elif score.error is not None:
        own, seats = (f"{_accuracy(record, n).value:.1%}" for record in (score, profile.seats[best]))
        figures = (
            f"with tolerate={tolerate} it is right on {own} of the pairs in {n:,} examples under cross-validation, "
            f"and the seat {printable(best)!r} on {seats}"
        )
        tally = f"It does better than the seat on {score.gained:,} examples, and worse on {score.lost:,}"
    else:
        figures = (
            f"with tolerate={tolerate} it is right on {score.right / n:.1%} of {n:,} examples under cross-validation, "
            f"and the seat {printable(best)!r} on {profile.seats[best].right / n:.1%}"
        )
        tally = f"It is right on {score.gained:,} that the seat misses, and misses {score.lost:,} that the seat gets"
    if score.gained <= score.lost:
        return f"The council does not beat its best member: {figures}. For accuracy alone, ask only that seat."
    if chance_of_so_few(score.lost, score.gained + score.lost, 0.5) > RISK:  # The sign test.
        return f"The council does not clearly beat its best member: {figures}. {tally}, which may be chance."
    return f"The council beats its best member: {figures}. {tally}."


def seat_table(profile: Findings, tolerate: int = 0) -> Table:
    columns = ["seat"]
    caption = (
        "In the order of asking. A weight is what a seat adds to the others, so an accurate seat that repeats another "
        "may get little."
    )
    if profile.measured:
        columns += ["mean error" if profile.is_of_scores else "accuracy", "unreadable", "failed"]
        caption += " Failed counts outages and time limits. Brackets hold 95% intervals."
    if profile.price_powers:
        columns.append("1,000 ballots cost")
    weights = profile.weights
    by_weight = sorted(profile.seats, key=lambda name: (-weights[name], -profile.seats[name].right))
    order = fitted_order(profile, weights, tolerate) or by_weight
    return Table([*columns, "weight", "share of weight"], [_seat_row(profile, name) for name in order], caption)


def _seat_row(profile: Findings, name: str) -> list[object]:
    seat = profile.seats[name]
    row: list[object] = [name]
    if profile.measured:
        row.append(seat.error if profile.is_of_scores else _accuracy(seat, profile.measured))
        row += [rate(times, profile.measured) for times in (seat.unreadable, seat.failed)]
    if profile.price_powers:
        row.append(f"${1000 * profile.prices[name]:.3g}" if name in profile.prices else "unknown")
    total = sum(profile.weights.values()) or 1
    return [*row, seat.weight, Meter(seat.weight / total)]


def bound_table(profile: Findings, tolerate: int) -> Table:
    certificate = profile.certificate
    rows: list[list[object]] = []
    for bound in BOUNDS:
        if trial := certified(certificate.trials[tolerate], bound):
            rows.append([f"{bound:g}", rate(trial.decided, certificate.examples), rate(trial.wrong, trial.decided)])
        else:
            rows.append([f"{bound:g}", "not certified", None])
    caption = (
        f"On the {certificate.examples:,} examples set aside to certify. The bound holds with 95% confidence, for "
        "questions drawn like the examples and seats that behave as they did then."
    )
    return Table(["max_error", "decided", "wrong among those"], rows, caption)


def _coverage(profile: Findings, tolerate: int) -> list[Block | str]:
    certificate = profile.certificate
    curve = [
        (100 * trial.decided / certificate.examples, rate(trial.wrong, trial.decided))
        for trial in certificate.trials[tolerate]
        if trial.decided
    ]
    blocks: list[Block | str] = [Heading("Coverage against error")]
    if curve:
        title = "A larger required lead decides fewer questions"
        blocks.append(Plot(title, [Series("", curve)], x="decided (%)", y="wrong among those", percent=True))
    return [*blocks, bound_table(profile, tolerate)]


def _tolerance_table(profile: Findings) -> Table:
    rows = [
        [tolerate, _accuracy(score, profile.measured), score.gained, score.lost]
        for tolerate, score in enumerate(profile.scores)
    ]
    is_of_pairs = profile.scores[0].error is not None
    undecided = "An open pair counts as half right" if is_of_pairs else "An undecided example counts as a miss"
    caption = f"A value needs more than tolerate backers. {undecided}."
    return Table(["tolerate", "accuracy", "gained on the best seat", "lost to it"], rows, caption)


def _pair_table(profile: Findings) -> Table:
    def shared(one: str, other: str) -> int:
        """A seat shares all its mistakes with itself."""
        return profile.seats[one].same_mistakes[other]

    pairs = sorted(combinations(profile.seats, 2), key=lambda pair: -shared(*pair))
    rows = []
    for one, other in pairs[:MAX_PAIRS]:
        fewer = min(shared(one, one), shared(other, other))
        rows.append([one, other, rate(shared(one, other), profile.measured), rate(shared(one, other), fewer)])
    caption = (
        f"How often two seats give the same wrong answer: the top {len(rows)} of {len(pairs):,} pairs. "
        "No vote corrects a mistake that its seats share."
    )
    return Table(["seat", "seat", "of all examples", "of the mistakes of the one that errs less"], rows, caption)


def page(profile: Findings, tolerate: int) -> Page:
    require_extra("calibrate", "matplotlib")
    blocks: list[Block | str] = [summary(profile, tolerate)]
    if not profile.measured or profile.is_of_scores:
        return Page("Calibration", [*blocks, Heading("Seats"), seat_table(profile, tolerate)])
    if profile.picked:
        blocks.append(f"Another {profile.picked:,} labels were not drawn at random. They only help to fit the weights.")
    headline = {
        "Council": _accuracy(profile.scores[tolerate], profile.measured),
        "Best seat": _accuracy(profile.seats[_best(profile)], profile.measured),
        "Examples": profile.measured,
        "Answer": profile.answer,
    }
    blocks += [Facts(headline, headline=True), Heading("Seats"), seat_table(profile, tolerate)]
    blocks += _coverage(profile, tolerate)
    if len(profile.seats) > 1:
        blocks += [Heading("The price of tolerance"), _tolerance_table(profile)]
        blocks += [Heading("Wrong together"), _pair_table(profile)]
    return Page("Calibration", blocks)
