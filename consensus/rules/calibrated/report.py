"""A profile in words and on a page."""

from itertools import combinations

from consensus.errors import require_extra
from consensus.explain import printable
from consensus.report import Block, Facts, Heading, Meter, Page, Plot, Series, Table, rate
from consensus.rules.calibrated.bound import RISK, certified, chance_of_so_few
from consensus.rules.calibrated.findings import Findings
from consensus.rules.calibrated.order import fitted_order

BOUNDS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3)
MAX_PAIRS = 20


def _best(profile: Findings) -> str:
    return max(profile.seats, key=lambda name: profile.seats[name].right)


def summary(profile: Findings, tolerate: int) -> str:
    if tolerate not in range(len(profile.scores)):
        raise ValueError(f"With {len(profile.seats)} seats, tolerate is from 0 to {len(profile.scores) - 1}.")
    best, score, n = _best(profile), profile.scores[tolerate], profile.measured
    if not n:
        return (
            f"The weights come from {profile.picked:,} labels that were not drawn at random, so no accuracy is shown "
            "and no error rate is certified. To measure those, label with `consensus review JOURNAL --sample N`."
        )
    figures = (
        f"with tolerate={tolerate} it is right on {score.right / n:.1%} of {n:,} examples under cross-validation, "
        f"and the seat {printable(best)!r} on {profile.seats[best].right / n:.1%}"
    )
    if score.gained <= score.lost:
        return f"The council does not beat its best member: {figures}. For accuracy alone, ask only that seat."
    tally = f"It is right on {score.gained:,} that the seat misses, and misses {score.lost:,} that the seat gets"
    if chance_of_so_few(score.lost, score.gained + score.lost, 0.5) > RISK:  # The sign test.
        return f"The council does not clearly beat its best member: {figures}. {tally}, which may be chance."
    return f"The council beats its best member: {figures}. {tally}."


def seat_table(profile: Findings, tolerate: int = 0) -> Table:
    n, total, powers = profile.measured, sum(profile.weights.values()) or 1, profile.price_powers
    by_weight = sorted(profile.seats, key=lambda name: (-profile.weights[name], -profile.seats[name].right))
    rows = []
    for name in fitted_order(profile, profile.weights, tolerate) or by_weight:
        seat = profile.seats[name]
        counted = [rate(times, n) for times in (seat.right, seat.unreadable, seat.failed) if n]
        price = [f"${1000 * profile.prices[name]:.3g}" if name in profile.prices else "unknown"] if powers else []
        rows.append([name, *counted, *price, seat.weight, Meter(seat.weight / total)])
    optional = ["accuracy", "unreadable", "failed"] * bool(n) + ["1,000 ballots cost"] * bool(powers)
    return Table(
        ["seat", *optional, "weight", "share of weight"],
        rows,
        "In the order of asking. A weight is what a seat adds to the others, so an accurate seat that repeats another "
        "may get little." + " Failed counts outages and time limits. Brackets hold 95% intervals." * bool(n),
    )


def bound_table(profile: Findings, tolerate: int) -> Table:
    certificate = profile.certificate
    passed = {bound: certified(certificate.trials[tolerate], bound) for bound in BOUNDS}
    return Table(
        ["max_error", "decided", "wrong among those"],
        [
            [f"{bound:g}", rate(t.decided, certificate.examples), rate(t.wrong, t.decided)]
            if t
            else [f"{bound:g}", "not certified", None]
            for bound, t in passed.items()
        ],
        f"On the {certificate.examples:,} examples set aside to certify. The bound holds with 95% confidence, for "
        "questions drawn like the examples and seats that behave as they did then.",
    )


def _pair_table(profile: Findings) -> Table:
    seats = profile.seats
    pairs = sorted(combinations(seats, 2), key=lambda pair: -seats[pair[0]].same_mistakes[pair[1]])
    rows = []
    for one, other in pairs[:MAX_PAIRS]:
        shared = seats[one].same_mistakes[other]
        fewer = min(seats[one].same_mistakes[one], seats[other].same_mistakes[other])
        rows.append([one, other, rate(shared, profile.measured), rate(shared, fewer)])
    return Table(
        ["seat", "seat", "of all examples", "of the mistakes of the one that errs less"],
        rows,
        f"How often two seats give the same wrong answer: the top {len(rows)} of {len(pairs):,} pairs. "
        "No vote corrects a mistake that its seats share.",
    )


def page(profile: Findings, tolerate: int) -> Page:
    require_extra("calibrate", "matplotlib")
    blocks: list[Block | str] = [summary(profile, tolerate)]
    n, certificate = profile.measured, profile.certificate
    if not n:
        return Page("Calibration", [*blocks, Heading("Seats"), seat_table(profile, tolerate)])
    if profile.picked:
        blocks.append(f"Another {profile.picked:,} labels were not drawn at random. They only help to fit the weights.")
    headline = {
        "Council": rate(profile.scores[tolerate].right, n),
        "Best seat": rate(profile.seats[_best(profile)].right, n),
        "Examples": n,
        "Answer": profile.answer,
    }
    blocks += [Facts(headline, headline=True), Heading("Seats"), seat_table(profile, tolerate)]
    blocks.append(Heading("Coverage against error"))
    trials = [trial for trial in certificate.trials[tolerate] if trial.decided]
    if curve := [(100 * t.decided / certificate.examples, rate(t.wrong, t.decided)) for t in trials]:
        title = "A larger required lead decides fewer questions"
        blocks.append(Plot(title, [Series("", curve)], x="decided (%)", y="wrong among those", percent=True))
    blocks.append(bound_table(profile, tolerate))
    if len(profile.seats) > 1:
        scores = [[f, rate(score.right, n), score.gained, score.lost] for f, score in enumerate(profile.scores)]
        columns = ["tolerate", "accuracy", "gained on the best seat", "lost to it"]
        caption = "A value needs more than tolerate backers. An undecided example counts as a miss."
        blocks += [Heading("The price of tolerance"), Table(columns, scores, caption)]
        blocks += [Heading("Wrong together"), _pair_table(profile)]
    return Page("Calibration", blocks)
