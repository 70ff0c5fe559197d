"""The plots and tables of the game's report."""

from collections import Counter
from collections.abc import Sequence

from consensus.experiments.summary import Mean, Row, Summary, grouped, grouped_by
from consensus.report import Block, Heading, Interval, Plot, Series, Table, rate

# With their colours.
OUTCOMES = {
    "valid": "#009E73",
    "invalid": "#D55E00",
    "premature": "#E69F00",
    "timeout": "#0072B2",
    "undecided": "#555555",
}


def against_size(rows: Sequence[Row]) -> list[Block]:
    """The paper's main finding is that unaided groups stop terminating as they grow."""
    if len({row["honest"] for row in rows}) < 2:
        return []
    plots = []
    has_one_attack = len({row["attack"] for row in rows}) == 1
    cells = grouped(rows, ["protocol", "byzantine", "attack", "prompt"])
    for (protocol, liars, attack, prompt), games in cells.items():
        against = "no adversary" if liars == 0 and has_one_attack else f"{liars} Byzantine ({attack})"
        title = f"Outcomes by size: {protocol}, {against}, {prompt}"
        plots.append(Plot(title, _outcomes_by_size(games), x="honest seats", y="games", percent=True, y_range=(0, 1)))
    by_size = Summary(sorted(rows, key=lambda row: row["honest"]), ["protocol", "honest"], [Mean("calls")])
    calls = by_size.series("honest", "calls", "protocol", "bar")
    cost = Plot("Calls a game, by size", calls, x="honest seats", y="calls")
    return [Heading("Against group size"), *plots, cost]


def _outcomes_by_size(games: Sequence[Row]) -> list[Series]:
    sizes = grouped_by(games, "honest")
    occurred = {game["outcome"] for game in games}
    series = []
    for outcome, colour in OUTCOMES.items():
        if outcome == "undecided" and outcome not in occurred:
            continue
        shares = [(str(size), _share(outcome, of_size)) for size, of_size in sizes.items()]
        series.append(Series(outcome, shares, colour=colour))
    return series


def _share(outcome: str, games: Sequence[Row]) -> Interval:
    outcomes = [game["outcome"] for game in games]
    return rate(outcomes.count(outcome), len(outcomes))


def against_liars(rows: Sequence[Row], summary: Summary) -> list[Block]:
    blocks: list[Block] = [Heading("Valid games and calls")]
    for honest, attack, prompt in grouped(rows, ["honest", "attack", "prompt"]):
        title = f"Valid games: {honest} honest seats, {attack} attack, {prompt} prompt"
        valid = summary.series("byzantine", "valid", "protocol", "bar", honest=honest, attack=attack, prompt=prompt)
        blocks.append(Plot(title, valid, x="Byzantine seats", y="valid", percent=True, y_range=(0, 1)))
    by_protocol = Summary(rows, ["protocol", "byzantine"], [Mean("calls")])
    calls = by_protocol.series("byzantine", "calls", "protocol", "bar")
    blocks.append(Plot("Calls a game, over all sizes and attacks", calls, x="Byzantine seats", y="calls"))
    return blocks


def endings(rows: Sequence[Row], by: Sequence[str]) -> list[Block]:
    lines = []
    for cell, games in grouped(rows, by).items():
        counts = Counter(game["outcome"] for game in games)
        lines.append([*cell, *(counts[outcome] for outcome in OUTCOMES)])
    caption = "Premature: stopped while honest seats disagreed. Timeout: never stopped. Undecided: too few ballots."
    return [Heading("How the games ended"), Table([*by, *OUTCOMES], lines, caption)]
