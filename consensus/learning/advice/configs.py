"""A council as a config file. It runs as it stands, or it says what to fill in and does not run until that is done."""

import json
from collections.abc import Mapping
from typing import Any

from consensus.answers.described import plain_kind
from consensus.keywords import SETTINGS
from consensus.learning.advice.panels import Panel
from consensus.learning.advice.seats import KnownSeat, Seats
from consensus.learning.advice.toml import assignments, comment
from consensus.machine.rules import Quorum
from consensus.machine.settings import Settings
from consensus.rules.calibrated.rule import Calibrated
from consensus.rules.ladder import Ladder

_BY_TYPE = {"boolean": "bool", "integer": "integer", "number": "number", "string": "string"}


class ConfigWriter:
    """For councils on a panel's answer type, that are made of `seats`."""

    def __init__(self, panel: Panel, seats: Seats) -> None:
        self._panel = panel
        self._seats = seats
        self._answer_lines, self._answer_gaps = _answer(panel)
        self._seat_lines = {name: _seat(name, seat) for name, seat in seats.items()}

    def text(self, settings: Settings, rule_keys: Mapping[str, Any] | None = None) -> str:
        """`rule_keys` are those of the operator's own file, whose way of asking is kept too."""
        lines = list(self._answer_lines)
        if self._panel.has_veto:
            lines.append(comment("The journal's council has a veto, which is left out here."))
        keys = dict(_rule_keys(settings) if rule_keys is None else rule_keys)
        profile = keys.pop("inline_profile", None)
        lines += assignments(keys | _voting_keys(settings) | self._limits() | {"keep_seats": True})
        if rule_keys is None and _asks_all_at_once(settings):
            lines.append(
                comment("Without the next line it answers sooner, and cancels calls that may still be billed.")
            )
            lines += assignments({"wait_for_all": True})
        if profile:
            lines += assignments({"inline_profile": profile})
        for name in settings.seats:
            lines += ["", "[[seats]]", *(self._seat_lines.get(name) or _seat(name, KnownSeat(None, {})))]
        return "\n".join(lines) + "\n"

    def to_fill_in(self, settings: Settings) -> list[str]:
        """As in "schema", or "ann: system"."""
        gaps = list(self._answer_gaps)
        for name in settings.seats:
            gaps += [f"{name}: {key}" for key in _seat_gaps(self._seats.get(name, KnownSeat(None, {})))]
        return gaps

    def _limits(self) -> dict[str, Any]:
        """Those that helped the stored ballots to be cast."""
        latest = self._panel.latest
        used = {"retries": latest.setup["retries"], "timeout": latest.limits.timeout}
        return {name: value for name, value in used.items() if value != SETTINGS[name].default}


def _asks_all_at_once(settings: Settings) -> bool:
    is_unanimous = type(settings.rule) is Quorum and 1 < settings.quorum == len(settings.seats)
    return is_unanimous or not settings.staged


def _rule_keys(settings: Settings) -> dict[str, Any]:
    rule = settings.rule
    keys: dict[str, Any] = {"rule": rule.name}
    if isinstance(rule, Calibrated):
        keys["inline_profile"] = rule.profile.model_dump_json(exclude_defaults=True)
    if isinstance(rule, Ladder) and rule.fallback:
        keys["fallback"] = rule.fallback
    return keys


def _voting_keys(settings: Settings) -> dict[str, Any]:
    keys: dict[str, Any] = {"quorum": settings.quorum} if settings.rule.quorum_decides else {}
    keys |= {"tolerate": settings.tolerate, "rounds": 1, "staged": settings.staged}
    if settings.wait_for_all:
        keys["wait_for_all"] = True
    return keys


def _answer(panel: Panel) -> tuple[list[str], list[str]]:
    """Its lines, and the keys that are left to fill in."""
    lines, gaps = [], []
    if panel.has_open_options:
        lines.append(comment("Each question brings its options, as with `batch --options-column NAME`."))
    keys = _answer_keys(panel)
    if not keys:
        gaps.append("schema")
        lines.append(comment('Fill in the answer type, which the journal cannot name: schema = "module:Class".'))
    agree_on = panel.latest.setup["agree_on"]
    if isinstance(agree_on, str):
        gaps.append("agree_on")
        lines.append(comment("A function compared the answers. Give it to load_council as agree_on=."))
    elif agree_on:
        keys["agree_on"] = agree_on
    if gaps:
        keys["fill_in"] = gaps
    return [*lines, *assignments(keys)], gaps


def _answer_keys(panel: Panel) -> dict[str, Any]:
    """Empty for a class that has no known name. Its schema would not do, since that lacks its prose and validators."""
    described, notes = panel.latest.setup["answer"], panel.latest.notes
    inline = {"inline_schema": json.dumps(described, ensure_ascii=False)}
    if panel.has_open_options:
        return {"answer": "choice"}
    if "answer_class" in notes:
        return {"schema": notes["answer_class"]}
    if notes.get("is_json_schema"):
        return inline
    match plain_kind(described):
        case None:
            return {}
        case "choice" if all(isinstance(option, str) for option in described["enum"]):
            return {"options": described["enum"]}
        case _ if described.keys() == {"type"}:
            return {"answer": _BY_TYPE[described["type"]]}
    return inline


def _seat_gaps(seat: KnownSeat) -> list[str]:
    if seat.note is not None:
        return seat.note["withheld"]
    return ["model", "system"] if seat.fingerprint.get("system prompt") else ["model"]


def _seat(name: str, seat: KnownSeat) -> list[str]:
    lines = assignments({"name": name, **(seat.note["settings"] if seat.note else {})})
    gaps = _seat_gaps(seat)
    if not gaps:
        return lines
    if seat.note is not None:
        lines.append(comment(f"Fill in its {' and '.join(gaps)}, which a journal does not keep."))
        return [*lines, *assignments({"fill_in": gaps})]
    lines.append(
        comment("The journal lacks this seat's settings. Fill in all of them, with its prices and max_tokens,")
    )
    lines.append(comment("or give its agent to load_council, as agents={NAME: agent}."))
    if known := [seat.fingerprint[part] for part in ("model", "sampling") if seat.fingerprint.get(part)]:
        lines.append(comment(f"It was {', with '.join(known)}."))
    return [*lines, *assignments({"fill_in": gaps})]
