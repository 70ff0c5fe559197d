"""A verdict in words."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import dropwhile
from typing import Any, NamedTuple

from consensus.machine.cost import Cost
from consensus.machine.digest import told_apart
from consensus.machine.events import Call
from consensus.machine.plugin import Plugin
from consensus.machine.verdict import OBJECTED, PARTS, Verdict, Winner
from consensus.machine.wording import WHOLE

_MOST_COMPARED = 12
_MOST_NAMED = 3
_MOST_WORDED_CHARS = 1000
_REASONS = {
    "split": "the seats disagreed, and no value had enough ballots",
    "tie": "some options are as good as each other",
    "too_few_ballots": "too few seats gave a ballot that could be counted",
    "unstable": "a quorum formed, but did not hold for enough rounds",
    "low_confidence": "the leading value was not certain enough",
    "invalid": "each field was agreed, but together they are not a valid answer",
    "vetoed": "a seat with a veto refused what would have been decided",
    "budget": "the budget could not pay for the calls that were still needed",
    "deadline": "the deadline passed first",
}

_ASCII_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f"  # All but the tab and the line feed, such as the escape of "\x1b[2J".
_LATIN_CONTROLS = r"\x80-\x9f"
_DIRECTION_MARKS = r"\u202a-\u202e\u2066-\u2069"  # Such as the one that makes text run from right to left.
_CONTROL = re.compile(f"[{_ASCII_CONTROLS}{_LATIN_CONTROLS}{_DIRECTION_MARKS}]")


def printable(text: str, limit: int = 200) -> str:
    """One short line that cannot move a terminal's cursor or pose as another line."""
    line = " ".join(text[: 4 * limit].split())
    if not line.isprintable():
        line = "".join(char if char.isprintable() else "\ufffd" for char in line)
    return line if len(line) <= limit else line[: limit - 1] + "…"


def printable_lines(text: str) -> str:
    """All of `text`, with its line breaks and tabs but no other control character."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def printable_in_place(text: str) -> str:
    """As `printable_lines`, but each character keeps its place."""
    return _CONTROL.sub("\ufffd", text.replace("\r", " ").replace("\f", "\n"))


def visible(text: str) -> str:
    """One line, with an escape for each character that could hide, or could move the cursor."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def cut_short(text: str, limit: int) -> str:
    """The start of a long text, and how much is left out."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n… and {len(text) - limit:,} more characters"


def first_few(names: list[str], most: int) -> str:
    """As in "ann, bob and 3 more"."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def money(dollars: float) -> str:
    """An amount under a dollar keeps four digits that count, so that it never reads as nothing."""
    if dollars >= 1 or not dollars:
        return f"${dollars:,.2f}"
    places = 3 - math.floor(math.log10(dollars))
    digits = f"{dollars:.{places}f}".rstrip("0")
    return "$" + digits.ljust(len("0.00"), "0")


def cost_text(cost: Cost) -> str:
    """A total, with the most that it may be."""
    if math.isinf(cost.most):
        return f"{money(cost.dollars)} (no upper bound is known)" if cost.dollars else "unknown"
    if cost.most > cost.dollars:
        return f"{money(cost.dollars)} (at most {money(cost.most)})"
    return money(cost.dollars)


def what_was_short(verdict: Verdict) -> str:
    """Sentences to append where a budget in tokens or dollars ended the decision, and else nothing."""
    short = verdict.shortage
    if short is None:
        return ""
    show = money if short.measure == "dollars" else _tokens
    whole, needed, left = show(short.round), show(short.needed), show(short.left)
    return (
        f" One round sets aside {whole}. Going on needed {needed}, with {left} left. A call sets aside the most that "
        "it can cost, with a reply of its seat's whole max_tokens: lower that, or raise the budget."
    )


def _tokens(amount: float) -> str:
    return count(int(amount), "token")


def rival_text(rival: Mapping[str, Any], limit: int = 200) -> str:
    """One of the values in `outcome.disputed`, for a person."""
    value = "nothing" if rival["value"] is None else json.dumps(rival["value"], ensure_ascii=False)
    text = printable(value, limit)
    return text if rival.get("fits", True) else f"{text} (does not fit its type)"


def headline(verdict: Verdict) -> str:
    won = verdict.result
    if not isinstance(won, Winner):
        return " ".join([_why_undecided(verdict, won), *_about_the_agreed_parts(verdict)])
    line = (
        f"Decided {printable(won.value)} by {won.rule} in round {won.round}, with {count(won.support, 'ballot')}; "
        f"this withstands {count(won.withstands, 'liar')}."
    )
    if won.herded:
        line += " It won late: few seats held it in the sealed round."
    return " ".join([line, *_about_the_whole(won)])


def reason_in_words(reason: str) -> str:
    return _REASONS.get(reason, "so the rule or protocol found")


def _why_undecided(verdict: Verdict, reason: str) -> str:
    objectors = _objectors(verdict)
    why = "too few reviewers approved" if objectors and reason == "split" else reason_in_words(reason)
    return f"Undecided ({reason}): {why}.{what_was_short(verdict)}{objectors}"


def doubts(verdict: Verdict) -> list[str]:
    """What qualifies a decided value, or the agreed parts of an undecided one. Show it wherever the value is shown."""
    won = verdict.result
    parts = verdict.details.get(PARTS, {})
    found = _about_the_whole(won) if isinstance(won, Winner) else _about_the_agreed_parts(verdict)
    if late := parts.get("herded"):
        found.append(f"These are herded, since few seats held them in the sealed round: {_listed(late)}.")
    elif isinstance(won, Winner) and won.herded:
        found.append("It is herded: few seats held it in the sealed round.")
    if unfound := agreed_but_unfound(verdict):
        found.append(f"Agreed, but not found in the source: {_listed(unfound)}.")
    loose = [f"{path or 'the whole'} ({cause})" for path, cause in parts.get("not_agreed", {}).items()]
    if loose:
        found.append(f"Not agreed, so a liar may have chosen: {_listed(loose)}.")
    return found


def agreed_but_unfound(verdict: Verdict) -> list[str]:
    parts = verdict.details.get(PARTS, {})
    evidence = parts.get("evidence", {})
    return [path for path, place in evidence.items() if place is None and path in parts["field_support"]]


def _listed(paths: Iterable[str]) -> str:
    return printable(", ".join(paths), 400)


def _about_the_agreed_parts(verdict: Verdict) -> list[str]:
    model = verdict.details.get(PARTS, {}).get("one_model")
    if not model:
        return []
    return [f"All the backers of an agreed part are one model, {printable(model, 80)}, whose mistakes they share."]


def _about_the_whole(won: Winner) -> list[str]:
    found = []
    if won.briefed:
        found.append("The seats read another seat's words before they voted, so one liar could have swayed them all.")
    if won.one_model:
        found.append(f"All its backers are one model, {printable(won.one_model, 80)}, whose mistakes they share.")
    if won.not_agreed:
        what = "Its text" if won.not_agreed == (WHOLE,) else f"The text of {_listed(won.not_agreed)}"
        found.append(f"{what} is not agreed: so few seats wrote it that all of them could be liars.")
    return found


def _objectors(verdict: Verdict) -> str:
    """A sentence to append where seats refused what was proposed, and else nothing."""
    objectors = verdict.details.get(OBJECTED, {}).get("refused_by", ())
    if not objectors:
        return ""
    return f" Refused by {first_few(list(map(_objector, objectors)), _MOST_NAMED)}."


def _objector(objector: Mapping[str, Any]) -> str:
    seat = printable(objector["seat"])
    return f"{seat} ({printable(objector['reason'])})" if objector["reason"] else seat


def differing_fields(verdict: Verdict) -> list[str]:
    """Where a vote on whole objects split. The keys tell, since they hold only what is compared."""
    voted = {ballot.key: ballot.value for ballot in verdict.ballots if ballot.call.phase == "vote"}
    keys = [key for key in verdict.tally if voted.get(key, "").startswith(("{", "["))]
    if len(keys) < 2:
        return []
    try:
        compared = [json.loads(key) for key in keys[:_MOST_COMPARED]]
    except ValueError:  # The key is a hash, or comes from the app's function.
        return []
    paths = list(_differing(compared, ""))
    if not paths:
        return []
    where = f"The objects differ in: {_listed(paths)}." if any(paths) else "The lists differ."
    return [where, "Fields(...), or --fields, votes on each part by itself. See docs/reference/fields.md."]


def _differing(values: list[Any], path: str) -> Iterator[str]:
    if all(value == values[0] for value in values):
        return
    if not all(isinstance(value, dict) for value in values):
        yield path
        return
    for name in sorted({name for value in values for name in value}):
        yield from _differing([value.get(name) for value in values], f"{path}.{name}" if path else name)


class Commentary(NamedTuple):
    """What a decision's protocol and rule add to its explanation."""

    lines: tuple[str, ...] = ()
    after_vote: tuple[str, ...] = ()
    worded: tuple[tuple[Call, str], ...] = ()  # The ballots that are shown in words, and not as their values.


def commentary_on(verdict: Verdict, plugins: Iterable[Plugin]) -> Commentary:
    lines: tuple[str, ...] = ()
    after_vote: tuple[str, ...] = ()
    worded: tuple[tuple[Call, str], ...] = ()
    for plugin in plugins:
        after_vote += tuple(getattr(plugin, "after_vote", ()))
        try:
            said = plugin.explain(verdict)
            if isinstance(said, str):
                lines += tuple(said.splitlines())
            elif said:
                lines += tuple(map(str, said))
        except Exception as error:  # The decision is made, and must not be lost to its explanation.
            lines += (_failure(plugin, "explain", error),)
        try:
            worded += _worded_by(plugin, verdict)
        except Exception as error:
            lines += (_failure(plugin, "ballots_in_words", error),)
    return Commentary(lines, after_vote, worded)


def _worded_by(plugin: Plugin, verdict: Verdict) -> tuple[tuple[Call, str], ...]:
    in_words = getattr(plugin, "ballots_in_words", None)  # A rule has none.
    if in_words is None:
        return ()
    return tuple((call, str(words)) for call, words in in_words(verdict).items())


def _failure(plugin: Plugin, method: str, error: Exception) -> str:
    return f"{type(plugin).__name__}.{method} failed: {type(error).__name__}: {error}"


def explain(verdict: Verdict, commentary: Commentary) -> str:
    lines = [headline(verdict)]
    polls = _what_each_seat_said(verdict, dict(commentary.worded))
    voting = ("vote", *commentary.after_vote)
    reopened = _polls_between_votes(verdict, voting)

    def place(poll: _PollName) -> tuple[bool, int, bool]:
        """What prepares the first vote comes before all its rounds."""
        is_voting = poll.phase in voting
        return is_voting or poll in reopened, poll.round, is_voting

    for poll in sorted(polls, key=place):
        lines.append(poll.heading())
        width = max(len(seat) for seat, _ in polls[poll])
        lines += [f"  {seat:{width}}  {said}" for seat, said in polls[poll]]
    lines += [re.sub(r"\s", " ", printable_lines(line)) for line in commentary.lines]
    if verdict.tally:
        lines.append(_tally_line(verdict.tally))
    lines += _spending(verdict)
    return "\n".join(lines)


class _PollName(NamedTuple):
    round: int
    phase: str

    def heading(self) -> str:
        if self.phase != "vote":
            return f"Round {self.round} ({printable(self.phase)})"
        return "Round 1 (sealed)" if self.round == 1 else f"Round {self.round}"


def _polls_between_votes(verdict: Verdict, voting: Collection[str]) -> set[_PollName]:
    """Those of a later round that prepare another vote, as after a veto."""
    later = dropwhile(lambda call: call.phase != "vote", (ballot.call for ballot in verdict.ballots))
    return {_PollName(call.round, call.phase) for call in later if call.phase not in voting and call.round > 1}


def _what_each_seat_said(verdict: Verdict, worded: Mapping[Call, str]) -> dict[_PollName, list[tuple[str, str]]]:
    """For each poll, a seat's name beside each of its ballots and faults."""
    polls = defaultdict(list)
    values = list(dict.fromkeys(ballot.value for ballot in verdict.ballots))[:_MOST_COMPARED]
    for ballot in verdict.ballots:
        if ballot.call in worded:
            said = printable(worded[ballot.call], _MOST_WORDED_CHARS)
        else:
            said = printable(f"{told_apart(ballot.value, values, 199)} {ballot.unit}")
        if ballot.reason:
            said += f"  ({printable(ballot.reason)})"
        polls[_PollName(ballot.call.round, ballot.call.phase)].append((printable(ballot.call.seat), said))
    for fault in verdict.faults:
        said = f"fault, {printable(fault.kind)}: {printable(fault.detail, 400)}"
        polls[_PollName(fault.round, fault.phase)].append((printable(fault.seat), said))
    return polls


def _tally_line(tally: Mapping[str, int]) -> str:
    keys = list(tally)[:_MOST_COMPARED]
    counts = [f"{printable(told_apart(key, keys, 79), 80)} ×{ballots}" for key, ballots in tally.items()]
    return "Tally: " + ", ".join(counts)


def _spending(verdict: Verdict) -> Iterator[str]:
    usage = verdict.usage
    charged = verdict.charged.dollars or 0
    used = [count(usage.calls, "call")]
    if usage.tokens:
        used.append(count(usage.tokens, "token"))
    if usage.dollars:
        used.append(money(usage.dollars))
    yield f"Used {', '.join(used)}."
    if verdict.unpriced and charged:  # Where no seat has a price, no amount is given that could mislead.
        yield f"No upper bound is known, since {count(verdict.unpriced, 'call')} had no price."
    elif charged > usage.dollars:
        yield f"With the calls that reported no cost, it may have cost up to {money(charged)}."
    if verdict.refusals:
        yield f"Rate limits refused {count(verdict.refusals, 'request')}, at no cost."
