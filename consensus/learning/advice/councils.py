"""The advice on each of a journal's councils, as JSON data."""

from collections.abc import Sequence
from typing import Any

from consensus.answers.described import kind_of, plain_kind
from consensus.explain import first_few
from consensus.fingerprint import changes
from consensus.learning.advice.asked import Asked
from consensus.learning.advice.panels import Panel, Panels
from consensus.learning.advice.what_if import MAX_REPLAYED_SEATS, can_be_replayed, measurable_rounds, replays
from consensus.learning.agreement import correlation_of_errors, independent_votes
from consensus.machine.settings import Settings

MAX_COUNCILS = 8
MAX_NAMED = 6  # Options or fields, in the name of an answer type.

_IN_WORDS = {"bool": "yes or no", "integer": "a whole number", "number": "a number", "string": "a short string"}


def councils_in(panels: Panels, asked: Asked) -> list[dict[str, Any]]:
    """The one with most to say comes first."""
    shown = panels.weightiest(MAX_COUNCILS)
    own = {panel: _own_councils(panel, asked, is_latest=panel is panels.latest) for panel in shown}
    if untried := [name for name in asked.councils if not any(name in tried for tried in own.values())]:
        raise ValueError(
            f"Only a plain vote of up to {MAX_REPLAYED_SEATS} seats on exact answers can be replayed, and the "
            f"journal has none with the seats of {untried[0]}. Leave out that --what-if."
        )
    return [
        {
            "seats": panel.seats,
            "models": _models(panel),
            "differs_in": _differences(panel, shown[:place]),
            "answer": _answer_in_words(panel),
            "is_latest": panel is panels.latest,
            "decisions": panel.decisions,
            "labels": {"all": len(panel.labelled_ids), "in_sample": len(panel.sample())},
            "agreement": _agreement(panel),
            **replays(panel, asked, own[panel]),
            "has_veto": panel.has_veto,
        }
        for place, panel in enumerate(shown)
    ]


def _own_councils(panel: Panel, asked: Asked, *, is_latest: bool) -> dict[str, Settings]:
    """Those whose seats it has. The latest tries them all, and so can say whose ballots are missing."""
    if not can_be_replayed(panel):
        return {}
    return {
        name: settings for name, settings in asked.councils.items() if is_latest or {*settings.seats} <= {*panel.seats}
    }


def _models(panel: Panel) -> dict[str, str]:
    stated = panel.fingerprint["seats"] if panel.fingerprint else {}
    return {seat: parts["model"] for seat, parts in stated.items() if "model" in parts}


def _differences(panel: Panel, earlier: Sequence[Panel]) -> list[str]:
    """From the first council that has the same seats and answer type, since their names do not tell them apart."""
    for other in earlier:
        if (
            panel.fingerprint
            and {*other.seats} == {*panel.seats}
            and _answer_in_words(other) == _answer_in_words(panel)
        ):
            return changes(other.fingerprint, panel.fingerprint, words=("there", "here"))
    return []


def _answer_in_words(panel: Panel) -> str:
    setup = panel.latest.setup
    described = setup["answer"]
    kind = plain_kind(described)
    if panel.has_open_options:
        return "one of each question's own options"
    if kind == "choice":
        return f"one of {first_few([str(option) for option in described['enum']], MAX_NAMED)}"
    if setup["estimate"]:
        return "an estimate"
    if kind is not None:
        return _IN_WORDS.get(kind, f"a {kind}")
    schema = described.get("fields", described)
    if isinstance(schema, dict) and (fields := list(schema.get("properties", ()))):
        return f"an object with {first_few(fields, MAX_NAMED)}"
    return kind_of(setup)


def _agreement(panel: Panel) -> dict[str, Any]:
    alpha = panel.alpha.value()
    rounds = measurable_rounds(panel, [as_run.sealed for as_run in panel.sample()])
    errors = correlation_of_errors({seat: [sealed.is_right(seat) for sealed in rounds] for seat in panel.seats})
    correlation = alpha if errors is None else errors
    return {
        "seats": panel.seats,
        "decisions": panel.decisions,
        "heard_in_full": panel.heard_in_full,
        "alpha": alpha,
        "independent_votes": None if correlation is None else independent_votes(len(panel.seats), correlation),
        "independent_votes_from": "answers" if errors is None else "errors",
    }
