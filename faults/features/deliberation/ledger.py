"""D1 to D3: who must disclose, and what the ledger holds. The checks keep a naive ledger of their own."""

import json
from statistics import median_low
from typing import Any

from consensus.faults.features.deliberation.checked import agenda, closed_polls
from consensus.faults.simulator.history import History

MERGES: dict[str, Any] = {"sum": sum, "minimum": min, "median": median_low, "owner": max}
_COPIED = "copied"  # How the reply reader marks a sentence of the seat's private text.


def _facts(history: History) -> list[list[Any]]:
    """Each typed fact's name, merge and owner."""
    return agenda(history)["facts"] or []


def _rows(history: History) -> dict[str, dict[str, Any]]:
    """What each seat has said and may say, in the polls that have closed."""
    is_typed = agenda(history)["facts"] is not None
    owners = {name: owner for name, _, owner in _facts(history)}
    said: dict[str, dict[str, Any]] = {seat: {} for seat in history.settings.seats}
    for hearing in closed_polls(history, "disclose", "challenge"):
        for seat, ballot in hearing.ballots.items():
            for name, value in json.loads(ballot.value).items():
                if value is None:
                    said[seat].pop(name, None)
                elif not is_typed:
                    said[seat][name] = _COPIED if _COPIED in (value, said[seat].get(name)) else True
                elif name in owners and _may_report(seat, owners[name], value):
                    said[seat][name] = value
    return said


def _may_report(seat: str, owner: str | None, value: Any) -> bool:
    """A fact that has an owner is the owner's alone. The others are numbers, and the simulated ones are small."""
    return seat == owner if owner else value in range(10)


def disclosure_comes_first(history: History) -> str | None:
    unheard = history.hearing(1, "disclose").unheard(history.settings.seats)
    went_on = history.winner or any(call.phase != "disclose" for call in history.open)
    if unheard and went_on:
        first = min(unheard, key=history.settings.seats.index)
        return f"the council went on before {first} had disclosed or run out of retries"
    return None


def _is_missing(history: History, seat: str, row: dict[str, Any]) -> bool:
    """Whether it owns facts and gave none of them, or else is known to be informed and said nothing."""
    if owned := [name for name, _, owner in _facts(history) if owner == seat]:
        return row.keys().isdisjoint(owned)
    return not row and seat in agenda(history).get("informed", ())


def what_one_seat_knows_is_heard(history: History) -> str | None:
    """Nothing is decided while more seats than the app allows have kept to themselves what only they know."""
    missing = [seat for seat, row in _rows(history).items() if _is_missing(history, seat, row)]
    due = missing if len(missing) > agenda(history).get("missing", 0) else None
    if due and history.winner:
        return f"it was decided although {missing[0]} disclosed nothing"
    named = history.outcome.details.get("missing")
    if named != due and (named or history.rounds("challenge")):
        return f"it names {named} as missing, and not {due}"
    return None


def _merged(history: History, said: dict[str, dict[str, Any]]) -> dict[str, Any]:
    facts = {}
    for name, merge, _ in _facts(history):
        if reports := [row[name] for row in said.values() if name in row]:
            facts[name] = MERGES[merge](reports)
    return facts


def own_rows_only(history: History) -> str | None:
    shown = [ask.brief["ledger"] for ask in history.new_asks if "ledger" in ask.brief]
    if history.verdict_step == len(history.steps) - 1:
        final = history.outcome.details["ledger"]
        shown.append(final)
        if final["version"] > 1:
            history.notes.append("ledger corrected")
    if not shown:
        return None
    said = _rows(history)
    merged = _merged(history, said)
    own_words = {}
    if agenda(history)["facts"] is None:
        own_words = {seat: [name for name in row if row[name] is True] for seat, row in said.items()}
        said = {seat: dict.fromkeys(row, True) for seat, row in said.items()}
    for ledger in shown:
        if ledger["own_words"] != own_words:
            return f"the ledger marks {ledger['own_words']} as the seats' own words, and not {own_words}"
        if ledger["said"] != said:
            return f"the ledger's rows are {ledger['said']}, but the seats said {said}"
        if ledger["typed"] and ledger["facts"] != merged:
            return f"the ledger's facts are {ledger['facts']}, but its rows merge to {merged}"
    return None


def _never_offered(history: History) -> list[str]:
    texts = []
    for (_, phase), hearing in history.hearings.items():
        texts += [failure.detail for failures in hearing.failures.values() for failure in failures]
        if phase in ("disclose", "propose"):
            texts += [ballot.reason[:30] for ballot in hearing.ballots.values()]
    return [text for text in texts if text]


def only_what_is_offered_is_shared(history: History) -> str | None:
    """The machine never sees private text. What could carry it unawares is a reason, or the detail of a fault."""
    if not history.new_asks:
        return None
    ask = history.new_asks[0]
    shown = json.dumps([ask.brief, [peer.reasons for peer in ask.peers]])
    for text in _never_offered(history):
        escaped = json.dumps(text)[1:-1]
        if escaped in shown:
            return f"{ask.call.seat} was shown {text!r}"
    return None
