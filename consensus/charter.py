"""What a protocol or a rule may know of the council that it serves."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from consensus.agent import Agent
from consensus.answers.reader import AgreeOn, Reader
from consensus.fingerprint import fingerprint_of
from consensus.machine.settings import Settings
from consensus.protocol import Protocol


@dataclass(frozen=True, kw_only=True)
class Charter:
    """Who decides what, and how it is counted. The driver's `Plan` adds how the calls are run."""

    agents: Mapping[str, Agent]
    answer: Any
    agree_on: AgreeOn
    reader: Reader[Any] | None  # None when each question brings its options.
    settings: Settings
    protocol: Protocol

    @cached_property
    def fingerprint(self) -> dict[str, Any]:
        return fingerprint_of(self.agents, self.reader)
