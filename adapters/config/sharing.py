"""A config file that serves several jobs may hold settings that only some of them can use.

A council refuses a setting that would have no effect. But `rounds = 2`, written for a vote, must not stop
`--rank` from using the same file. So where a later layer chooses the job, the setting is left out, with a notice.
"""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from consensus.keywords import SETTINGS
from consensus.machine.support import Unsupported

T = TypeVar("T")

_JOB_KEYS = frozenset({"answer", "rank", "rule", "protocol", "profile"})


@dataclass(frozen=True)
class SharedSettings:
    """`layers` are the keys that each states: the file's top level, then the council's own table, then the flags."""

    source: str = ""
    layers: Sequence[Collection[str]] = ()

    def built(self, council: Callable[..., T], keywords: Mapping[str, Any], overrides: Collection[str]) -> T:
        """`overrides` are the last layer: those of `keywords` that a program gave."""
        try:
            return council(**keywords)
        except Unsupported as refusal:
            name = refusal.setting
            if name not in keywords or not self._may_go_without(name, overrides):
                raise
        others = {key: value for key, value in keywords.items() if key != name}
        built = self.built(council, others, overrides)
        logging.getLogger("consensus").warning("%s: this job has no use for %s, and goes without.", self.source, name)
        return built

    def _may_go_without(self, name: str, overrides: Collection[str]) -> bool:
        """Whether the job was chosen after the setting was last stated."""
        if name not in SETTINGS or not SETTINGS[name].only_tunes:
            return False
        for layer in reversed([*self.layers, overrides]):
            if name in layer:
                return False
            if not _JOB_KEYS.isdisjoint(layer):
                return True
        return False
