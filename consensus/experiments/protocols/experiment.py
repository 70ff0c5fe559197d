"""One model, a plain vote, a three-round debate and ECON, on the same questions and seats."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any, cast

from consensus.council.council import Council
from consensus.driver.decide import decide
from consensus.driver.plan import Plan, derived_deadline
from consensus.experiments.examples import SCORES, Example, decided_key, is_right, require_ballots, run_settings
from consensus.experiments.harness import Experiment, Inputs, Row, Summary
from consensus.experiments.protocols.tables import AS_PUBLISHED, ECON, against_econ, commitments
from consensus.experiments.shared_replies import SharedReplies
from consensus.fingerprint import digest
from consensus.machine.budget import Budget
from consensus.machine.cost import Cost
from consensus.machine.plugin import Plugin
from consensus.machine.settings import Rule, Settings
from consensus.machine.steps import Poll, Script, Steps
from consensus.machine.tally import Tally
from consensus.machine.vote import Vote
from consensus.plugins.records import record
from consensus.protocol import Protocol
from consensus.protocols.econ import Econ
from consensus.report import Block, Heading, Plot, Series

DEBATE_ROUNDS = 3


class _EveryRound(Vote):
    def poll(self, tally: Tally) -> Poll:
        usual = super().poll(tally)
        return Poll(tally, peers=usual.peers, added_bytes=usual.added_bytes)

    def winner(self, tally: Tally) -> tuple[str, str] | None:
        return super().winner(tally) if tally.round == self.settings.rounds else None

    def goes_on(self) -> Steps[bool]:
        yield from ()
        return True


class Debate(Protocol):
    """The baseline of the literature: every seat speaks in every round, agreed or not, and the last round counts."""

    stored_name = "consensus.experiments.protocols.Debate"  # As journals know it.

    def script(self, settings: Settings, seed: int) -> Script:
        return _EveryRound(settings, seed).script()


def rivals(econ: Plan) -> dict[str, Plan]:
    """Each protocol on ECON's executors, without the council's own journal, in which they would share ids."""
    settings = econ.settings
    if settings.veto is not None:
        raise ValueError("A single seat cannot have a veto over itself, so this comparison takes none. Leave it out.")
    econ = replace(econ, journal=None)

    def plan(protocol: Protocol, **changes: Any) -> Plan:
        changed = replace(settings, stable=1, **changes)
        agents = {seat: econ.agents[seat] for seat in changed.seats}
        deadline = max(econ.deadline, derived_deadline(changed, protocol, econ.keywords["timeout"]))
        return replace(econ, agents=agents, settings=changed, protocol=protocol, deadline=deadline)

    def deciding(by_commitment: bool) -> Protocol:
        variant = copy.copy(cast(Econ, econ.protocol))
        variant.commitment_decides = by_commitment
        return variant

    return {
        "single": plan(Protocol(), seats=settings.seats[:1], quorum=1, tolerate=0, rounds=1),
        # A cancelled call reports no tokens, which would make the vote look cheaper than it is.
        "vote": plan(Protocol(), rounds=1, wait_for_all=not settings.staged),
        "debate": plan(Debate(), rounds=DEBATE_ROUNDS),
        ECON: replace(econ, protocol=deciding(False)),
        AS_PUBLISHED: replace(econ, protocol=deciding(True)),
    }


def plan_under(plugin: Rule | Protocol, econ: Plan) -> tuple[Plugin, Plan]:
    """ECON's executors and limits under another rule or protocol, with its own number of rounds."""
    given = econ.settings
    council = Council(
        {seat: econ.agents[seat] for seat in given.seats},
        answer=econ.answer,
        agree_on=econ.keywords["agree_on"],
        rule=plugin if isinstance(plugin, Rule) else given.rule,
        protocol=plugin if isinstance(plugin, Protocol) else None,
        quorum=given.quorum,
        tolerate=given.tolerate,
        retries=given.retries,
        staged=given.staged,
        wait_for_all=not given.staged,
        seed=given.seed,
        timeout=econ.keywords["timeout"],
        budget=econ.budget,
    )
    return plugin, replace(council.plan, deadline=max(econ.deadline, council.plan.deadline))


@dataclass
class Protocols(Experiment):
    econ: Plan
    examples: Sequence[Example]
    seats: Any  # Describes them, for the settings.
    concurrency: int = 1
    others: Sequence[tuple[Plugin, Plan]] = ()

    name = "protocols"
    title = "Protocols compared"
    by = ("protocol",)
    measures = SCORES

    def __post_init__(self) -> None:
        self._plans = rivals(self.econ)
        for plugin, plan in self.others:
            name = f"{plugin.name} (plug-in)" if plugin.name in self._plans else plugin.name
            self._plans[name] = plan
        self._examples = {example.id: example for example in self.examples}
        # For each question, so that protocols which send the same request are judged on the same reply.
        self._shared = lru_cache(2 * self.concurrency)(
            lambda question: {seat: SharedReplies(agent) for seat, agent in self.econ.agents.items()}
        )

    def settings(self) -> Mapping[str, Any]:
        others = {"plugins": [record(plugin) for plugin, _ in self.others]} if self.others else {}
        return {**run_settings(self.econ, self.examples), "models": self.seats, **others}

    def inputs(self) -> Inputs:
        return Inputs(self.econ.fingerprint, {"the budget": digest(asdict(self.econ.budget or Budget()))})

    def trials(self) -> Iterator[Row]:
        for example in self.examples:
            for protocol in self._plans:
                yield {"question": example.id, "protocol": protocol}

    async def run(self, trial: Row) -> Row:
        example = self._examples[trial["question"]]
        plan = self._plans[trial["protocol"]]
        shared = self._shared(example.id)
        plan = replace(plan, agents={seat: shared[seat] for seat in plan.agents})
        case = example.case(plan)
        outcome = await decide(case)
        require_ballots(outcome)
        usage = outcome.usage
        return {
            "correct": is_right(outcome, case.gold_key(example.gold)),
            "decided": outcome.decided,
            "key": decided_key(outcome),
            "calls": usage.calls,
            "tokens": usage.tokens,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            **Cost(usage.dollars, outcome.most_dollars).to_dict(),
            "faults": len(outcome.faults),
            "transcript": f"{example.text}\nRight answer: {example.gold}\n\n{outcome.explain()}",
        }

    def introduction(self) -> Sequence[str]:
        paragraphs = [
            f"Each question went to the first of {len(self.econ.settings.seats)} seats alone (single), to all of them "
            f"in one sealed round (vote), through {DEBATE_ROUNDS} rounds in which they read each other (debate), and "
            "through ECON. An undecided question counts as not correct, and is left out of “correct if decided”. "
            "Calls and tokens are per question, with retries, and tokens are those that the seats reported.",
            "Under econ, the executors' ballots must confirm the coordinator's commitment. Where the commitment "
            "decides, as in the paper, they need not, and so a lying coordinator would choose the value. Protocols "
            "that send a seat the same request share its reply, and each is charged for it.",
        ]
        if self.others:
            names = ", ".join(plugin.name for plugin, _ in self.others)
            paragraphs.append(f"The same seats also decided under these plug-ins: {names}.")
        return paragraphs

    def findings(self, rows: Sequence[Row], summary: Summary) -> Sequence[Block | str]:
        points = [
            Series(line["protocol"], [(line["tokens"].value, line["correct"])], "scatter") for line in summary.lines
        ]
        plot = Plot("Accuracy against cost", points, x="tokens per question", y="correct", percent=True)
        tables = [table for table in (against_econ(rows), commitments(rows)) if table.rows]
        return [plot, Heading("ECON against the others"), *tables] if tables else [plot]
