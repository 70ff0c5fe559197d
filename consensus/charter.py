"""A council's checked settings: who decides what, and how it is counted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from consensus.agent import Agent
from consensus.answers.reader import Reader
from consensus.fingerprint import fingerprint_of
from consensus.keywords import Keywords, checked
from consensus.machine.plugin import support_of
from consensus.machine.settings import Rule, Settings
from consensus.machine.support import EVERYTHING, Feature, Support
from consensus.protocol import Protocol

# These hold under any protocol and rule.
_ESTIMATES = Support(
    "An estimate is compared as a number",
    EVERYTHING & ~(Feature.AGREE_ON | Feature.VETO),
    hints={"agree_on": "Use step= to round it."},
)
_PROSE = Support("No two drafts of Text are alike", EVERYTHING & ~Feature.VETO_ON)


@dataclass(frozen=True, kw_only=True)
class Charter:
    """All that a protocol or a rule may know of its council. The driver's `Plan` adds how the calls are run."""

    agents: Mapping[str, Agent]
    answer: Any
    reader: Reader[Any] | None  # None when each question brings its options.
    settings: Settings
    protocol: Protocol
    keywords: Keywords = field(default_factory=lambda: checked({}))  # `settings` has what was worked out from them.
    stated: frozenset[str] = frozenset()  # The keywords that the app gave. The others are at their defaults.

    @property
    def plugins(self) -> tuple[Protocol, Rule]:
        return self.protocol, self.settings.rule

    @cached_property
    def fingerprint(self) -> dict[str, Any]:
        return fingerprint_of(self.agents, self.reader)

    @cached_property
    def features(self) -> Feature:
        """All that the council asks of its protocol and its rule."""
        keywords, veto = self.keywords, self.keywords["veto"]
        is_wanted = {
            Feature.PROSE: self.reader is not None and self.reader.is_prose,
            Feature.STAGED: keywords["staged"],
            Feature.AGREE_ON: keywords["agree_on"] is not None,
            Feature.VETO: veto is not None,
            Feature.VETO_ON: veto is not None and veto.on is not None,
            Feature.TEMPORAL: keywords["temporal"] is not None,
        }
        features = self.settings.features
        for feature, wanted in is_wanted.items():
            if wanted:
                features |= feature
        return features

    def check(self) -> None:
        """Raise `ValueError` for whatever the answer type, the protocol or the rule could not honour."""
        supports = [support_of(plugin) for plugin in self.plugins]
        if Feature.ESTIMATE in self.features:
            supports.append(_ESTIMATES)
        if Feature.PROSE in self.features:
            supports.append(_PROSE)
        for support in supports:
            support.require(self.features, len(self.settings.seats))
        self.protocol.check(self.settings)
        for plugin in self.plugins:
            plugin.check_charter(self)
