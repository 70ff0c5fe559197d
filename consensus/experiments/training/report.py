"""What a training run shows: its learning curves, and the held-out comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from consensus.experiments.examples import SCORES
from consensus.experiments.summary import Row, Summary
from consensus.explain import count
from consensus.report import Block, Heading, Interval, Page, Plot, Series, Table, mean

_ENDINGS = {
    "epochs": "Every epoch is done",
    "converged": "Training stopped early, with commitments, reward and loss all steady",
    "budget": "The budget ran out; a larger one resumes the run",
}
_AGAINST_UNTRAINED = {"unclear": "That may be chance.", "better": "The weights help.", "worse": "The weights do harm."}
_AGAINST_FIXED = {
    "unclear": ", which may be chance.",
    "better": ": the weights do better.",
    "worse": ": the weights do worse.",
}


class FixedTemperature(NamedTuple):
    """The best fixed temperature, and a row per held-out question. It has neither if the budget ran out."""

    temperature: float | None
    rows: Sequence[Row]


@dataclass(frozen=True)
class Trained:
    """`ending` is "epochs", "converged" or "budget". `untrained` and `trained` hold a row per held-out question."""

    ending: str
    episodes: int
    held_out: int
    curve: Sequence[Mapping[str, float]]
    untrained: Sequence[Row]
    trained: Sequence[Row]
    charged: Mapping[str, float]
    baseline: FixedTemperature | None = None
    shortage: str = ""  # What the budget lacked, in words.

    def comparison(self) -> Table:
        """Over the questions that every stage finished."""
        fixed = self.baseline.rows if self.baseline else ()
        rows = [*self.untrained[: len(self.trained)], *fixed, *self.trained]
        return Summary(rows, ["stage"], SCORES).table()

    def conclusion(self) -> str:
        spent = f"{count(self.episodes, 'episode')}, and {count(int(self.charged['calls']), 'call')} in all"
        text = f"{_ENDINGS[self.ending]}: {spent}.{self.shortage} "
        if not self.trained:
            return text + "Nothing could be compared."
        gain, verdict = self._against(self.untrained)
        text += f"On {len(self.trained):,} of {count(self.held_out, 'held-out question')}, accuracy changed by {gain}. "
        text += _AGAINST_UNTRAINED[verdict]
        if self.baseline is None:
            return text
        if self.baseline.temperature is None:
            return f"{text} The budget could not pay for the baseline at a fixed temperature; a larger one resumes it."
        gain, verdict = self._against(self.baseline.rows)
        text += f" Against the best fixed temperature, {self.baseline.temperature:g}, the change is {gain}"
        return text + _AGAINST_FIXED[verdict]

    def _against(self, others: Sequence[Row]) -> tuple[Interval, Literal["unclear", "better", "worse"]]:
        """The paired gain in accuracy, and what it shows."""
        gains = [new["correct"] - old["correct"] for old, new in zip(others, self.trained, strict=False)]
        gain = mean(gains, percent=True)
        # The bootstrap is overconfident when only a few answers differ; five one way is p = 0.06 in a sign test.
        is_clear = sum(map(abs, gains)) > 5 and (gain.low > 0 or gain.high < 0)
        if not is_clear:
            return gain, "unclear"
        return gain, ("better" if gain.value > 0 else "worse")


def page(trained: Trained) -> Page:
    blocks: list[Block | str] = [trained.conclusion()]
    if trained.trained:
        blocks += [Heading("Held-out questions"), trained.comparison()]
    if curve := trained.curve:
        series = {
            name: Series(name.replace("_", " "), [(point["episodes"], point[name]) for point in curve])
            for name in curve[0]
            if name != "episodes"
        }
        scores = [series.pop("reward"), series.pop("correct")]
        blocks += [
            Heading("Learning curves"),
            Plot("Each batch, while exploring", scores, x="episodes", y="mean", y_range=(0, 1)),
            Plot("Losses", list(series.values()), x="episodes", y="loss"),
        ]
    return Page("Training ECON's controller", blocks)
