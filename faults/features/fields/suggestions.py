"""F6: a suggestion only adds to what is agreed, and is never taken for it."""

import json

from consensus.faults.features.fields.data import (
    Parts,
    Path,
    agreed_parts,
    dotted,
    is_under,
    leaves,
    merges,
    not_agreed,
    rough,
    steps,
    suggested,
)
from consensus.faults.simulator.history import History

_LIKELY = 0.5


def _paths(by_path: dict[str, object]) -> list[Path]:
    return [steps(path) if path else () for path in by_path]


def _guesses(parts: Parts) -> dict[Path, object]:
    if "suggested" not in parts:
        return {}
    agreed = dict(leaves(parts["partial"]))
    return {path: value for path, value in leaves(parts["suggested"]) if path not in agreed}


def partial_holds_no_guess(history: History) -> str | None:
    parts = agreed_parts(history)
    if parts is None:
        return None
    history.notes.append("claim F6")
    settled = {*_paths(parts["field_support"]), *not_agreed(parts, "free")}
    disputed = _paths(parts["disputed"])
    for path, value in leaves(parts["partial"]):
        if is_under(path, disputed) or not is_under(path, settled):
            return f"{value!r} stands in partial at {dotted(path)}, which was not agreed"
    return None


def suggested_extends_partial(history: History) -> str | None:
    parts = agreed_parts(history)
    if parts is None or "suggested" not in parts:
        return None
    shown = dict(leaves(suggested(parts)))
    for path, value in leaves(parts["partial"]):
        if shown.get(path) != value:
            return f"{dotted(path)} is {value!r} in partial, and {shown.get(path)!r} in suggested"
    disputed = _paths(parts["disputed"])
    for path, guess in _guesses(parts).items():
        if not is_under(path, disputed) and not _is_in_a_new_row(path, parts["partial"]):
            return f"{guess!r} is suggested for {dotted(path)}, which is neither disputed nor in a further row"
    return None


def _is_in_a_new_row(path: Path, data: object) -> bool:
    for step in path:
        if isinstance(data, dict):
            data = data.get(step)
        elif isinstance(data, list) and int(step) < len(data):
            data = data[int(step)]
        elif step.isdecimal():
            return True
    return False


def each_cell_has_a_confidence(history: History) -> str | None:
    parts = agreed_parts(history)
    if parts is None:
        return None
    confidence, agreed = parts["confidence"], parts["field_support"]
    if missing := agreed.keys() - confidence.keys():
        return f"{min(missing)} is agreed, and has no confidence"
    for path, score in confidence.items():
        if not (0 if path in agreed else _LIKELY) <= score <= 1:
            return f"{path} has a confidence of {score}"
    scored = _paths({path: score for path, score in confidence.items() if path not in agreed})
    guesses = _guesses(parts)
    for path in guesses:
        if not is_under(path, scored):
            return f"{dotted(path)} is suggested, and has no confidence"
    return None


def a_path_means_one_row(history: History) -> str | None:
    """What is suggested at a disputed path is one of its rivals. Later rounds change the rivals, and not the guess."""
    parts = next(iter(merges(history).values()), None)
    if parts is None:
        return None
    guesses = _guesses(parts)
    for start, rivals in zip(_paths(parts["disputed"]), parts["disputed"].values(), strict=True):
        for path, guess in guesses.items():
            if is_under(path, [start]) and not _is_among(guess, [rival["value"] for rival in rivals], path == start):
                return f"{guess!r} is suggested for {dotted(path)}, where the rivals are {rivals}"
    return None


def _is_among(guess: object, rivals: list[object], is_whole: bool) -> bool:
    """A rival that is an object shows one seat's spelling of each field, and a guess may have another's."""
    if is_whole:
        return guess in rivals
    written = [value for _, value in leaves(rivals)]
    return guess in written or rough(guess) in map(rough, written)


# The rest know the simulated type.


def value_is_partial(history: History) -> str | None:
    parts, winner = agreed_parts(history), history.winner
    if parts is None or winner is None or json.loads(winner.value) == parts["partial"]:
        return None
    return f"it decided {winner.value}, and what was agreed is {parts['partial']}"
