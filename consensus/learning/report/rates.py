"""The rates, as sentences and as blocks of the journal's page."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from consensus.explain import count, first_few, printable
from consensus.learning.rates.rate import opposite
from consensus.learning.sealed import FEWEST_LABELS
from consensus.report import Block, Heading, Interval, Meter, Plot, Series, Table, rate

Data = Mapping[str, Any]

MAX_SUBJECTS = 5
MAX_ROWS = 30
MAX_PLOTTED = 20
MAX_NAMED = 3
FEWEST_DECISIONS = 2  # The rate of one decision is only its tally.
SUGGESTED_LABELS = 50
_HOW_TO_CHECK = f"`consensus review JOURNAL --sample {SUGGESTED_LABELS}`"


def rate_sentences(findings: Data) -> list[str]:
    return [" ".join(said) for subject in _shown(findings) if (said := _sentences(subject))]


def rate_blocks(findings: Data) -> list[Block | str]:
    blocks: list[Block | str] = []
    for subject in _shown(findings):
        blocks += _of_candidates(subject) if subject["kind"] == "candidates" else _of_labels(subject)
    if more := len(_worth_showing(findings)[MAX_SUBJECTS:]):
        blocks.append(f"`consensus report --json` has the rates of {count(more, 'more set')} of labels.")
    return blocks


def _worth_showing(findings: Data) -> list[Data]:
    return [
        subject
        for subject in findings["rated"]
        if any(found["decisions"] >= FEWEST_DECISIONS for found in subject["rates"].values())
    ]


def _shown(findings: Data) -> list[Data]:
    return _worth_showing(findings)[:MAX_SUBJECTS]


def _commonest_first(subject: Data) -> list[tuple[str, Data]]:
    return sorted(subject["rates"].items(), key=lambda item: -item[1]["judges"])


def _sentences(subject: Data) -> list[str]:
    if subject["kind"] == "labels":
        name, found = _commonest_first(subject)[0]
        return [_claim(f"the answer is {_quoted(name)}", found), *_of_later_rows(subject, found)]
    board = [_quoted(name) for name in subject["rates"]]
    said = [f"The judges' order is {first_few(board, 5)}."] if len(board) > 2 else []
    if said and not subject["had_same_rivals"]:
        said.append("They did not all meet the same rivals, so go by the pairs.")
    if pairs := [pair for pair in subject["pairs"] if pair["judges"] is not None]:
        top = pairs[0]
        if _best_guess(top) < 0.5:  # The labels, or the two alone, may turn the leaderboard's order round.
            top = {**opposite(top), "first": top["second"], "second": top["first"]}
        said.append(_claim(f"{_quoted(top['first'])} beats {_quoted(top['second'])}", top))
        said += _of_later_rows(subject, top)
    return [*said, *_of_length(subject)]


def _best_guess(found: Data) -> float:
    return float((found["judges"] or 0) if found["estimate"] is None else found["estimate"])


def _claim(what: str, found: Data) -> str:
    if found["estimate"] is None:
        return (
            f"In the judges' opinion {what} {found['judges']:.0%} of the time. "
            f"Judges share biases, so check that with {_HOW_TO_CHECK}."
        )
    return (
        f"Corrected by {found['labels']:,} random labels, {what} {found['estimate']:.0%} of the time, "
        f"with a 95% interval from {found['low']:.0%} to {found['high']:.0%}. "
        f"The judges alone say {found['judges']:.0%}."
    )


def _of_later_rows(subject: Data, found: Data) -> list[str]:
    later = subject["after_the_sample"]
    if found["estimate"] is None or not later:
        return []
    return [f"The corrected figure leaves out the {count(later, 'decision')} made since the sample was drawn."]


def _of_length(subject: Data) -> list[str]:
    """Longer may really be better, so only the person's labels can show a bias."""
    person = _share(subject["person_prefers_longer"])
    if person is None or person.n < FEWEST_LABELS:
        return []
    likings = {seat: _share(habits["prefers_longer"]) for seat, habits in subject["judges"].items()}
    biased = [printable(seat, 60) for seat, liking in sorted(likings.items()) if liking and liking.low > person.high]
    if not biased:
        return []
    return [f"The longer reply wins clearly more often with {first_few(biased, MAX_NAMED)} than in the labels."]


def _quoted(name: str) -> str:
    return f"“{printable(name, 60)}”"


def _share(found: Data | None) -> Interval | None:
    return None if found is None else rate(found["share"] * found["decisions"], found["decisions"])


def _opinion(found: Data) -> Interval | None:
    """With no interval: more decisions make judges surer, and no less biased."""
    share = found["judges"]
    return None if share is None else Interval(share, share, share, found["decisions"], percent=True)


def _corrected(found: Data) -> Interval | None:
    if found["estimate"] is None:
        return None
    return Interval(found["estimate"], found["low"], found["high"], found["labels"], percent=True)


def _rate_table(headings: Sequence[str], rows: Sequence[tuple[Sequence[object], Data]], caption: str) -> Table:
    """Each row is its opening cells, and its rate."""
    is_corrected = any(found["estimate"] is not None for _, found in rows)
    lines = []
    for cells, found in rows[:MAX_ROWS]:
        correction = [_corrected(found)] if is_corrected else []
        lines.append([*cells, *correction, _opinion(found), found["decisions"], Meter(_best_guess(found))])
    if len(rows) > MAX_ROWS:
        caption += f" These are the first {MAX_ROWS} of {len(rows):,}, and `consensus report --json` has the rest."
    corrections = ["corrected"] if is_corrected else []
    return Table([*headings, *corrections, "judges' opinion", "decisions", ""], lines, caption)


def _how_sure(subject: Data) -> str:
    labels = subject["labels"]
    if labels < FEWEST_LABELS:
        so_far = f", and there {'is' if labels == 1 else 'are'} {labels}" if labels else ""
        return (
            "These figures are the judges' opinion. Judges share biases that more decisions do not average out, so "
            f"there is no interval. To correct them takes {FEWEST_LABELS} labels drawn at random{so_far}. "
            f"Give them with {_HOW_TO_CHECK}."
        )
    said = f"Corrected figures rest on {labels:,} labels drawn at random, and their brackets hold 95% intervals."
    if later := subject["after_the_sample"]:
        said += f" They leave out the {count(later, 'decision')} made since, for which that sample cannot speak."
    blanks = [found for found in subject["rates"].values() if found["estimate"] is None]
    if any(found["labels"] >= FEWEST_LABELS for found in blanks):
        said += " Labels that name only the best few cannot correct the others. Rank them all, or compare just two."
    elif blanks:
        said += f" A rate stays uncorrected until {FEWEST_LABELS} of its own decisions are in the sample."
    return said


def _of_labels(subject: Data) -> list[Block | str]:
    ranked = _commonest_first(subject)
    rows = [([printable(name, 80)], found) for name, found in ranked]
    caption = "The judges' opinion is a label's mean share of the sealed ballots, in undecided questions too."
    if short := subject["not_heard_in_full"]:
        caption += (
            f" In {count(short, 'decision')} not every seat was heard, so it leans towards the quick ones. "
            "A corrected rate does not."
        )
    title = f"Rates of {first_few([printable(name, 30) for name, _ in ranked], MAX_NAMED)}"
    return [Heading(title), _how_sure(subject), _rate_table(["label"], rows, caption)]


def _of_candidates(subject: Data) -> list[Block | str]:
    rates = subject["rates"]
    rows = [([f"{place}. {printable(name, 80)}"], found) for place, (name, found) in enumerate(rates.items(), 1)]
    caption = (
        "The share of its comparisons that a candidate won, with a tie as half. The order is the judges': a few "
        "labels cannot mend it, but `consensus calibrate --from-journal JOURNAL` learns which judges to trust."
    )
    if not subject["is_complete"]:
        caption += " The journal has too many candidates, and only the first are counted."
    blocks: list[Block | str] = [Heading("Leaderboard"), _how_sure(subject), _plot(rates)]
    blocks.append(_rate_table(["candidate"], rows, caption))
    if len(rates) > 2 and subject["pairs"]:
        pairs = [([_pair_name(pair)], pair) for pair in subject["pairs"]]
        blocks += [Heading("Win rates"), _rate_table(["pair"], pairs, "How often the first beats the second.")]
    return [*blocks, *_judges(subject)]


def _pair_name(pair: Data) -> str:
    return f"{printable(pair['first'], 60)} over {printable(pair['second'], 60)}"


def _plot(rates: Mapping[str, Data]) -> Plot | str:
    if not find_spec("matplotlib"):
        return "The plot needs the 'calibrate' extra."
    shown = list(rates.items())[:MAX_PLOTTED]
    series = [Series("judges' opinion", [(name, found["judges"]) for name, found in shown], "scatter")]
    if checked := [(name, interval) for name, found in shown if (interval := _corrected(found))]:
        series.append(Series("corrected by labels", checked, "scatter"))
    return Plot("Share of comparisons won", series, y="win rate", percent=True, y_range=(0, 1))


def _judges(subject: Data) -> list[Block | str]:
    rows: list[list[object]] = [
        [printable(seat, 80), _share(habits["consistency"]), _share(habits["prefers_longer"])]
        for seat, habits in sorted(subject["judges"].items())
    ]
    if not any(cell for _, *cells in rows for cell in cells):
        return []
    if person := _share(subject["person_prefers_longer"]):
        rows.append(["(the random labels)", None, person])
    caption = (
        "Consistent: it says the same of a pair in both orders. A judge that guesses scores 50%, and one that goes by "
        "position 0%. Prefers the longer: of its picks between texts whose lengths differ by a tenth or more. "
        "Longer may be better, so compare that with the labels."
    )
    return [Heading("Judges"), Table(["judge", "consistent", "prefers the longer"], rows, caption)]
