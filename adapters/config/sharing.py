"""A config file that serves several jobs may hold settings that only some of them can use.

A council refuses a setting that would have no effect. But `rounds = 2`, written for a vote, must not stop
`--rank` from using the same file. So where a later layer chooses the job, the setting is left out, with a notice.
"""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from consensus.keywords import SETTINGS
from consensus.machine.support import Unsupported

T = TypeVar("T")
Layer = Mapping[str, Any]

_JOB_KEYS = ("options", "answer", "range", "schema", "fields", "treat", "rank", "rule", "protocol", "profile")


@dataclass(frozen=True)
class SharedSettings:
    """`layers` are the file's top level, and then the council's own table over that. `final` has the flags too."""

    source: str = ""
    layers: Sequence[Layer] = ()
    final: Layer = field(default_factory=dict)
    flagged: Collection[str] = ()  # Settings that flags state, and so are meant for this job.

    def built(self, council: Callable[..., T], keywords: Mapping[str, Any], overrides: Layer) -> T:
        """`overrides` are the last layer: those of `keywords` that a program gave."""
        try:
            return council(**keywords)
        except Unsupported as refusal:
            name = refusal.setting
            if name not in keywords or not self._is_for_other_jobs(name, overrides):
                raise
        built = self.built(council, {key: value for key, value in keywords.items() if key != name}, overrides)
        logging.getLogger("consensus").warning(
            "This job has no use for the %s in %s, and goes without.", name, self.source
        )
        return built

    def _is_for_other_jobs(self, name: str, overrides: Layer) -> bool:
        if name in overrides or name in self.flagged:
            return False
        if name not in SETTINGS or not SETTINGS[name].only_tunes:
            return False
        final = {**self.final, **overrides}
        stating_it = [layer for layer in self.layers if name in layer and layer[name] == final[name]]
        return any(layer.get(key) != final.get(key) for layer in stating_it for key in _JOB_KEYS)
