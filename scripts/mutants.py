"""Plant one bug at a time in a temporary copy of the library, and show that the right suite catches it.

python scripts/mutants.py [WORD ...]    # only the bugs whose names hold one of the words

A safety bug must fail tests/safety. A liveness bug must fail tests/liveness, and pass tests/safety unless it raises.
That takes long, so without --thorough it need pass only the seeded slice of its own protocol.
"""

import argparse
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import NamedTuple

from suites import ROOT, changed_copy, failure


class Bug(NamedTuple):
    name: str  # One that opens with "guard:" is put to test_guard.py first, and so on.
    module: str  # Of consensus/machine, or a path inside consensus.
    right: str
    wrong: str


_ONE_CALL = "protocols/tool_calls/one_call/script"

SAFETY_BUGS = [
    Bug("quorum off by one", "tally", "if self.top >= self.quorum else", "if self.top >= self.quorum - 1 else"),
    Bug(
        "quorum over responders",
        "tally",
        "if self.top >= self.quorum else",
        "if self.top >= self.quorum or (not self.pending and 2 * self.top > len(self.ballots)) else",
    ),
    Bug("a private reason forwarded", "digest", " if ballot.call.seat not in self._private]", "]"),
    Bug("a stale ballot counted", "round", " and seat.call == call", ""),
    Bug(
        "a tie broken silently",
        "rules",
        "tally.top > max(tally.second, settings.tolerate)",
        "tally.top > settings.tolerate",
    ),
    Bug(
        "a plurality of f ballots",
        "rules",
        "tally.top > max(tally.second, settings.tolerate)",
        "tally.top > tally.second",
    ),
    Bug(
        "a leaked first ballot",
        "vote",
        "        if self.complete:\n",
        "        poll.peers = lambda seat: Digest(poll.tally, self.seed).for_seat(seat)\n        if self.complete:\n",
    ),
    Bug("a leaked count in the seed", "round", "mix(record.seed, *call)", "mix(record.seed, *call, poll.tally.top)"),
    Bug("no safe interval", "vote", "values[k] <= Decimal(key) <= values[-1 - k]", "True"),
    Bug(
        "an untrimmed interval",
        "vote",
        "values[k] <= Decimal(key) <= values[-1 - k]",
        "values[0] <= Decimal(key) <= values[-1]",
    ),
    Bug("a ladder that f seats climb", "rules/ladder/script", "max(2, settings.tolerate + 1)", "2"),
    Bug("a fallback that withstands liars", "rules/ladder/script", "withstands=0,", "withstands=1,"),
    Bug("numbers sorted as text", "rules", "(Decimal(ballot.key), ballot.key)", "(ballot.key, ballot.key)"),
    Bug(
        "a median of too few",
        "rules",
        "len(tally.ranked) < settings.enough and tally.winner is None",
        "not tally.ranked",
    ),
    Bug("a median taken early", "rules", "return ranked[middle - tally.pending] == ranked[middle]", "return True"),
    Bug("stable ignored", "vote", "all(earlier.winner == winner for", "all(True for"),
    Bug("a digest in arrival order", "digest", "= tally.seats if among", "= tally.ballots if among"),
    Bug(
        "a second outcome",
        "machine",
        "return []  # S1: nothing follows the verdict.",
        "return self._advance([])",
    ),
    Bug(
        "retries outside the budget",
        "round",
        "if account.affords(price):",
        "if seat.call.attempt > 1 or account.affords(price):",
    ),
    Bug(
        "a crash refunds its calls",
        "round",
        "in reversed(list(self._seating.in_flight.values())):\n",
        "in reversed(list(self._seating.in_flight.values())):\n            self._record.account._calls -= 1\n",
    ),
    Bug("drafts are not budgeted for", "protocols/text/script", "quoted_size(text) + _BYTES", "_BYTES"),
    Bug(
        "an unreported cost is free",
        "budget",
        "if billed and usage is NO_USAGE:\n            return\n"
        "        tokens, nanos = usage.tokens, nanos_of(usage.dollars)\n        if tokens or not billed:",
        "tokens, nanos = usage.tokens, nanos_of(usage.dollars)\n        if True:",
    ),
    Bug(
        "prompts: all private text goes to all",
        "driver/case",
        "private = self.private.get(seat)",
        'private = "\\n".join(self.private.values())',
    ),
    Bug(
        "prompts: a prompt leaks a sealed reply",
        "driver/hearing",
        "    raw = answer if type(answer) is str else None\n",
        "    raw = answer if type(answer) is str else None\n    case.question += raw or ''\n",
    ),
    Bug(
        "a tool turn depends on arrival",
        "protocols/tool_calls/script",
        "settled() and (tally.leader != NO_TOOL or answers_suffice())",
        "settled()",
    ),
    Bug("a rigged lottery", "rules", "ballots[draw % len(ballots)]", "ballots[0]"),
    Bug("prompts: a lottery with a fixed draw", "./protocol", "secrets.randbits(63)", "7"),
    Bug(
        "a liar orders the calls",
        "protocols/tool_calls/script",
        "len(backers) > min(self._settings.few, won.support - 1)",
        "True",
    ),
    Bug("an order is not waited for", "protocols/tool_calls/script", "settled() and not order_is_open()", "settled()"),
    Bug(
        "a refusal picks a proposal",
        "protocols/deliberation/script",
        "by_key.get(voted.result.key)",
        "by_key.get(voted.result.key, shortlist[0])",
    ),
    Bug("prompts: unchosen sentences are copied", "protocols/deliberation/facts", "if sentence in kept}", "}"),
    Bug("own words pass as a copy", "protocols/deliberation/ledger", "(sentence, True))", "(sentence, COPIED))"),
    Bug(
        "guard: a vetoed proposal returns to the ballot",
        "protocols/deliberation/script",
        "            self._strike_vetoed()\n",
        "",
    ),
    Bug(
        "guard: a veto seat's proposal stands alone",
        "protocols/deliberation/script",
        "if self._votes.refusers:",
        "if False:",
    ),
    Bug("a late fact gets no proposal", "protocols/deliberation/script", "if is_outdated and", "if False and"),
    Bug("prompts: a draft is measured unquoted", "protocols/text/readers", "len(quote(data)) - 2", "len(data)"),
    Bug(
        "prompts: facts are measured unquoted",
        "protocols/deliberation/protocol",
        "len(quote(shown))",
        "len(str(shown))",
    ),
    Bug("prompts: seats share a brief", "driver/case", "own_copy(ask.brief)", "ask.brief"),
    Bug("a sealed win is called late", "vote", "sealed.counts.get(pick.key, 0) <= settings.tolerate", "True"),
    Bug("a refused call is charged", "round", "            record.account.release(seat.price)\n", ""),
    Bug("a sent call is refunded", "round", " and seat.rate_limit.waiting:", ":"),
    Bug(
        "a cancelled call costs nothing",
        "round",
        "            record.cancelled.append(seat.name)\n",
        "            record.account.settle(seat.price, Voted(call, '', '').usage, billed=False)\n",
    ),
    Bug(
        "a failing seat's vote is skipped",
        "steps",
        "return self.failing is",
        "return self.failing is Failing.LAST or self.failing is",
    ),
    Bug("max_error ignored", "rules/calibrated/rule", "        if max_error is None:\n", "        if True:\n"),
    Bug(
        "a field won by f seats",
        "protocols/fields/merge",
        "if keys.count(key) >= self.quorum:",
        "if keys.count(key) >= self.tolerate:",
    ),
    Bug("a score from too few seats", "protocols/fields/merge", "max(2 * self.tolerate + 1, len(keys) // 2 + 1)", "1"),
    Bug(
        "a row dropped without a quorum",
        "protocols/fields/rows",
        "most_ignored = len(lists) - quorum",
        "most_ignored = quorum - 1",
    ),
    Bug(
        "a used-up row taken as left out",
        "protocols/fields/rows",
        "absorbed.get(group.anchor.key, {}) | group.writers",
        "group.writers",
    ),
    Bug(
        "rows ordered by any seat",
        "protocols/fields/rows",
        "median([row.place for row in voters])",
        "min(row.place for row in voters)",
    ),
    Bug(
        "ties broken by a seat's name",
        "protocols/fields/job",
        "sorted(heard, key=lambda seat: (content(seat), seat))",
        "sorted(heard)",
    ),
    Bug(
        "a merge of whoever came first",
        "protocols/fields/script",
        "poll.settled = tally.is_final",
        "poll.settled = poll.has_enough",
    ),
    Bug(
        "a pair won by f seats",
        "protocols/ranking/counts",
        "held.count(side) >= self.fewest",
        "held.count(side) >= max(1, self.fewest - 1)",
    ),
    Bug(
        "only one way counted",
        "protocols/ranking/comparisons",
        "if sides and sides.count(sides[0]) == self.readings else",
        "if len(sides) == self.readings else",
    ),
    Bug("a pair backed by half a seat", "protocols/ranking/counts", "1 if part == 1 else 0", "1"),
    Bug(
        "a pair's preference left to the quickest",
        "protocols/ranking/script",
        "poll.tally.pending == len(poll.held) and self._is_settled()",
        "self._is_settled()",
    ),
    Bug(
        "a heavy liar's score stands",
        "rules/calibrated/median",
        "return ranked[safe_place].number",
        "return ranked[place].number",
    ),
    Bug(
        "guard: a safe call hides another",
        "protocols/tool_calls/guard/script",
        "if any(needs_review(",
        "if json.loads(value)['tool_calls'] and all(needs_review(",
    ),
    Bug("guard: reviewed calls matched", "protocols/tool_calls/guard/script", "return not is_due", "return True"),
    Bug(
        "guard: a refusal overturned",
        "consent",
        "return self._veto.keys != (ballot.key,)",
        "return False",
    ),
    Bug("guard: silence as consent", "consent", "len(missing) > veto.silent or ", ""),
    Bug("guard: a veto seat not awaited", "round", "self._a_veto_seat_is_unheard() and", "False and"),
    Bug("guard: a veto seat given up", "stragglers", " if not seat.has_veto", ""),
    Bug(
        "guard: a refusal dodged",
        "protocols/tool_calls/guard/script",
        "json.loads(text), sort_keys=True",
        "json.loads(text)",
    ),
    Bug(
        "guard: a blind seat sees results",
        "council/guard/blind",
        "elif role in _APP:",
        "elif role != 'user':",
    ),
    Bug("guard: a tool's file as the user's", "council/guard/blind", "message.get(FROM_TOOL) or ", ""),
    Bug("guard: a tool's text as the user's", "council/guard/blind", "elif not is_tools_turn:", "else:"),
    Bug("guard: a refusal is asked again", "round", "if failure.kind == REFUSAL and", "if False and"),
    Bug("guard: a refusal as silence", "consent", "        self._refused_all.update(tally.refusals)\n", ""),
    Bug(
        "guard: a call is shown in part",
        "council/guard/call",
        "call=quote(json.loads(proposed.call))",
        "call=quote(json.loads(proposed.call))[:40]",
    ),
    Bug(
        "guard: a lone rejection denies",
        _ONE_CALL,
        "if REJECT in vetoes or _carries(",
        "if REJECT in verdicts.values() or _carries(",
    ),
    Bug("guard: one liar forces an ask", _ONE_CALL, "backers > 2 * others", "not others"),
    Bug(
        "guard: a garbled reply is no doubt",
        _ONE_CALL,
        "Count(by_two_thirds, QUESTION_FAULTS)",
        "Count(by_two_thirds, ())",
    ),
    Bug("guard: an id serves any call", "council/guard/register", "if subject != case.subject:", "if subject is None:"),
    Bug("a second round by default", "./protocol", "[int] = 1  #", "[int] = 2  #"),
    Bug("swayed seats vouch for a value", "vote", "max(0, len(unswayed) - 1)", "len(seats) - 1"),
    Bug("econ: briefed seats vouch", "./protocol", "withstands=0, briefed=True", "briefed=True"),
    Bug(
        "units counted together",
        "tally",
        "if ballot.unit and not self._joins_commonest_unit(ballot):",
        "if ballot.unit and self._joins_commonest_unit(ballot) is None:",
    ),
    Bug("a median across units", "rules", "if tally.in_other_units > settings.tolerate:", "if False:"),
    Bug("one model goes unnamed", "vote", "settings.one_model(seats)", "''"),
    Bug("a liar's text passes as agreed", "wording", "if writers > tolerate or", "if writers > 0 or"),
    Bug("a missing seat is passed over", "protocols/deliberation/script", "> self._agenda.missing:", "> 99:"),
    Bug(
        "the order of calls is no ballot",
        "protocols/tool_calls/order",
        "if order := order_of(reading.value):",
        "if order := '':",
    ),
    Bug("a liar orders the rows", "protocols/fields/agreement", "if seats <= self._few and", "if False and"),
    Bug("a free field is left out", "protocols/fields/agreement", "if node.part.needs_a_value:", "if False:"),
    Bug("a herded field goes unmarked", "protocols/fields/settling", "len(holders) <= tolerate", "False"),
    Bug(
        "swayed seats vouch for a field",
        "protocols/fields/settling",
        "holders.intersection(node.backers)",
        "node.backers",
    ),
    Bug("fields in different units agree", "protocols/fields/cells", ' and self.unit in ("", unit)', ""),
    Bug("no backer for the unfound", "protocols/fields/script", "min(settings.quorum + 1, seats)", "settings.quorum"),
    Bug("a backer is not waited for", "protocols/fields/script", "self.top >= self._enough()", "True"),
    Bug("a sum is looked up", "protocols/fields/parts", "not self._is_derived and ", ""),
    Bug("evidence is cut short", "protocols/fields/assessment", '"end": end,', '"end": end - 1,'),
    Bug(
        "a suggestion enters partial",
        "protocols/fields/assessment",
        "copy.deepcopy(result.partial)",
        "result.partial",
    ),
    Bug(
        "a suggestion by a seat's name",
        "protocols/fields/confidence",
        "sorted(written)",
        "sorted(written, key=lambda value: min(seat for seat in votes if votes[seat].backs(*value)))",
    ),
]

LIVENESS_BUGS = [
    Bug("guard: a review never stops early", _ONE_CALL, "            poll.settled = self._is_settled\n", ""),
    Bug("guard: consent is never enough", "consent", "len(missing) > veto.silent or", "len(missing) >= veto.silent or"),
    Bug(
        "guard: the lead not told why",
        "protocols/tool_calls/guard/script",
        "        review.tell(poll)\n        limit",
        "        limit",
    ),
    Bug("a lost timer", "machine", "return [SetTimer(event.call, account.limits.timeout)]", "return []"),
    Bug("a lost deadline after a crash", "machine", "[SetTimer(None, event.limits.deadline)]", "[]"),
    Bug(
        "always undecided",
        "vote",
        "        is_later_estimate = ",
        '        return self._undecided(tally, "split")\n        is_later_estimate = ',
    ),
    Bug("no second round", "vote", "if self.limit or number ==", "if self.limit or tally.winner is None or number =="),
    Bug(
        "a spent budget goes unnamed",
        "vote",
        'self._undecided(latest, self.limit or "too_few_ballots")',
        'self._undecided(latest, "too_few_ballots")',
    ),
    Bug("one retry too many", "round", "call.attempt > record.retries", "call.attempt > record.retries + 1"),
    Bug(
        "calls left running",
        "round",
        "effects.append(Cancel(seat.call, fault))",
        "effects += [Cancel(seat.call, fault)] if fault else []",
    ),
    Bug("a deadline leaves no time", "stragglers", "if calls and", "if False and"),
    Bug("patience never runs out", "stragglers", "self._note(seat, Outlasted.PATIENCE)", "pass"),
    Bug(
        "a step is cut too early",
        "steps",
        "return len(self.tally.ballots) >= self.tally.quorum",
        "return bool(self.tally.ballots)",
    ),
    Bug("a slow staged call is not hedged", "stragglers", "waits += self._hedges(calls)", "pass"),
    Bug("prices are ignored", "settings", "return settings.order or settings.seats", "return settings.seats"),
    Bug("a failing seat is asked first", "round", "elif self._holds_failing_seats and", "elif False and"),
    Bug(
        "a skipped draft is never heard",
        "protocols/text/script",
        "if drafting.skipped:",
        "if False:",
    ),
    Bug(
        "most_calls times 100",
        "./protocol",
        "return len(settings.seats) * settings.rounds",
        "return 100 * len(settings.seats) * settings.rounds",
    ),
    Bug(
        "a tool script that raises",
        "protocols/tool_calls/script",
        "    said = yield from",
        "    raise KeyError\n    said = yield from",
    ),
]


def trial(bug: Bug, thorough: bool) -> tuple[bool, str]:
    module = f"{bug.module if '/' in bug.module else 'machine/' + bug.module}.py".removeprefix("./")
    source = (ROOT / "consensus" / module).read_text(encoding="utf-8")
    if source.count(bug.right) != 1:
        return False, f"{module} no longer holds {bug.right!r} exactly once; update this script"
    with changed_copy(module, source.replace(bug.right, bug.wrong)) as copy:
        suite = "safety" if bug in SAFETY_BUGS else "liveness"
        topic = bug.name.rpartition(":")[0]
        caught = failure(copy, module, suite, topic=topic)
        # A machine that merely raises an exception would not show that the invariants work.
        raises = "raise " in bug.wrong
        if (
            caught is None
            or not re.match(rf"[{'SDFRG' if suite == 'safety' else 'L'}]\d is broken: ", caught)
            or ("raised" in caught) != raises
        ):
            return False, caught or f"tests/{suite} passes"
        if (
            suite == "liveness"
            and not raises
            and (unsafe := failure(copy, module, "safety", nearest=not thorough, topic=topic))
        ):
            return False, f"tests/safety fails too: {unsafe}"
        return True, caught


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--thorough", action="store_true")
    options = parser.parse_args()
    bugs = [bug for bug in SAFETY_BUGS + LIVENESS_BUGS if any(word in bug.name for word in options.words or [""])]
    if not bugs:
        parser.error("no bug has such a name")
    caught = 0
    with ThreadPoolExecutor(options.workers) as pool:
        for bug, (passed, story) in zip(bugs, pool.map(trial, bugs, repeat(options.thorough)), strict=True):
            print(f"{'caught' if passed else 'MISSED'}  {bug.name:34}  {story}", flush=True)
            caught += passed
    print(f"{caught} of {len(bugs)} bugs were caught as they should be.")
    sys.exit(caught < len(bugs))


if __name__ == "__main__":
    main()
