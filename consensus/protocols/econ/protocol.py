"""ECON as a council's protocol. Without weights it needs no extra."""

import copy
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any, Self

from consensus.agent import Question, plain_text
from consensus.answers.reader import Reader
from consensus.machine.effects import Ask
from consensus.machine.settings import Settings
from consensus.machine.steps import Script
from consensus.machine.support import EVERYTHING, Feature, Support
from consensus.machine.verdict import Verdict
from consensus.protocol import Protocol
from consensus.protocols.econ import prompts, readers
from consensus.protocols.econ.explain import commitment_lines
from consensus.protocols.econ.script import DRAFTS, MAX_CLUSTER, EconVote, Roles, dealt

if TYPE_CHECKING:
    from consensus.protocols.econ.policy import Policy


class Econ(Protocol):
    """Executors answer alone under a coordinator's strategy. docs/reference/econ.md explains the rest.

    A seat named as `coordinator`, or in `clusters`, only coordinates. Where none is named, the first executor does too.
    `clusters` is a number of clusters, or their local coordinators. `weights` is a folder from `consensus train`.
    With `commitment_decides`, the coordinator has the last word, as in the paper, and so a lying one chooses the value.
    """

    name = "econ"
    default_rounds = 1
    after_vote = ("local-commitment", "commitment")
    _briefs_voters = True
    _supports = Support(
        "Econ hears every executor and commits to one answer", EVERYTHING & ~(Feature.PROSE | Feature.STAGED)
    )

    def __init__(
        self,
        *,
        coordinator: Annotated[str | None, "A seat that coordinates and does not vote."] = None,
        clusters: Annotated[int | Sequence[str] | None, "Deal the executors into this many clusters."] = None,
        weights: Annotated[str | os.PathLike[str] | None, "A folder from `consensus train`."] = None,
        embedder: Callable[[str], Sequence[float]] | None = None,
        commitment_decides: Annotated[bool, "Decide the commitment even if the ballots do not confirm it."] = False,
    ) -> None:
        if not isinstance(commitment_decides, bool):
            raise ValueError(f"commitment_decides must be True or False; got {commitment_decides!r}.")
        if not isinstance(coordinator, str | None):
            raise ValueError("coordinator must be the name of a seat. Put its agent in the council, under that name.")
        named = isinstance(clusters, list | tuple) and all(isinstance(seat, str) for seat in clusters)
        if clusters is not None and not (clusters if named else type(clusters) is int and clusters > 0):
            raise ValueError(f"clusters={clusters!r} will not do. Give their number, or their coordinators' names.")
        if embedder is not None and weights is None:
            raise ValueError("embedder serves trained weights. Give the weights too, or leave it out.")
        self._coordinator = coordinator
        self.commitment_decides = commitment_decides
        self._locals = list(clusters) if isinstance(clusters, list | tuple) else []
        self._clusters = clusters if isinstance(clusters, int) else len(self._locals)
        self.question = ""
        self.policy: Policy | None = None
        self.controller: str | None = None  # Names the weights in the journal, which replays without them.
        if weights is not None:
            if find_spec("numpy") is None:
                raise ImportError("Trained weights need numpy, and nothing else. Run: pip install numpy")
            from consensus.protocols.econ import policy

            self.policy = policy.Policy.load(weights, embedder)
            self.controller = self.policy.digest

    @property
    def gives_up(self) -> Collection[str]:  # type: ignore[override]
        return ("S2", "S3", "L2") if self.commitment_decides else ()

    def with_policy(self, policy: "Policy | None") -> Self:
        """The same seats under another controller, as training needs."""
        other = copy.copy(self)
        other.policy, other.controller = policy, None if policy is None else policy.digest
        return other

    def for_question(self, question: Question) -> Self:
        if self.policy is None:
            return self
        other = copy.copy(self)
        other.question = plain_text(question)
        return other

    def voters(self, roster: Sequence[str]) -> Sequence[str]:
        named = [*([] if self._coordinator is None else [self._coordinator]), *self._locals]
        apart = dict.fromkeys(named)
        if strangers := [seat for seat in apart if seat not in roster]:
            raise ValueError(f"The coordinator {strangers[0]!r} is no seat. The seats are {list(roster)[:20]}.")
        if len(set(self._locals)) < len(self._locals):
            raise ValueError("clusters names a seat twice. Give each cluster a coordinator of its own.")
        executors = [seat for seat in roster if seat not in apart]
        size = len(executors)
        if not size:
            raise ValueError("Every seat is a coordinator, so nobody would answer. Add some executors.")
        if self._clusters and not self._clusters <= size <= MAX_CLUSTER * self._clusters:
            raise ValueError(
                f"A cluster has 1 to {MAX_CLUSTER} executors, so {size} cannot form {self._clusters}. "
                f"Use from {-(-size // MAX_CLUSTER)} to {size} clusters."
            )
        if self.policy is not None and self.policy.executors != size:
            raise ValueError(
                f"These weights were trained for {self.policy.executors} executors, and the council has {size}. "
                "Use the seats that they were trained with, or train again."
            )
        return executors

    def roles(self, settings: Settings) -> Roles:
        clusters = dealt(settings.seats, self._clusters)
        leaders = self._locals or [cluster[0] for cluster in clusters]
        return Roles(self._coordinator or settings.seats[0], dict(zip(leaders, clusters, strict=True)))

    def script(self, settings: Settings, seed: int) -> Script:
        roles, controlled = self.roles(settings), self.controller is not None
        return EconVote(settings, seed, roles, controlled=controlled, trusting=self.commitment_decides).script()

    def explain(self, verdict: Verdict) -> Iterable[str]:
        return [*commitment_lines(verdict), *super().explain(verdict)]

    def most_calls(self, settings: Settings) -> int:
        coordinating = (1 + self._clusters) * (len(DRAFTS) + settings.rounds)
        return (coordinating + len(settings.seats) * settings.rounds) * (1 + settings.retries)

    def most_steps(self, settings: Settings) -> int:
        levels = 2 if self._clusters else 1
        return levels * len(DRAFTS) + (levels + 2) * settings.rounds

    def reader(self, ask: Ask, answer: Reader[Any]) -> Reader[Any]:
        if ask.brief.get("task") == "strategy":
            return readers.StrategyReader()
        if ask.brief.get("task") == "commitment":
            return readers.CommitmentReader(answer, len(ask.brief["answers"]))
        return answer

    def instructions(self, ask: Ask, answer: Reader[Any]) -> str:
        return prompts.instructions(ask.brief, answer)

    def most_instruction_bytes(self, answer: Reader[Any]) -> int:
        return super().most_instruction_bytes(answer) + prompts.WORDING_BYTES

    def jobs(self, settings: Settings, seed: int, answer: Reader[Any]) -> Mapping[str, Callable[[Any], Any]]:
        return {} if self.policy is None else {"controller": partial(self.policy.choose, self.question)}

    def describe(self) -> dict[str, Any]:
        clusters = self._locals or self._clusters or None
        described = {"coordinator": self._coordinator, "clusters": clusters, "controller": self.controller}
        # Left out by default, since stored runs and Temporal's workflows are found by this description.
        return described | ({"commitment_decides": True} if self.commitment_decides else {})

    @classmethod
    def restore(cls, described: Mapping[str, Any]) -> Self:
        restored = cls(coordinator=described["coordinator"], clusters=described["clusters"])
        restored.controller = described["controller"]
        restored.commitment_decides = described.get("commitment_decides", False)
        return restored
