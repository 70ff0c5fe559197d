"""The real merge, which is most of a run's cost. A twin often hears the same ballots, and is then spared it."""

import json
from typing import cast

from consensus.faults.simulator.scenario import Scenario
from consensus.protocols.fields.job import merged
from consensus.protocols.fields.readers import FieldsReader

_MOST_KEPT = 32
_results: dict[object, str] = {}


def result_of_merge(scenario: Scenario, argument: str) -> str:
    reader, settings = cast(FieldsReader, scenario.reader), scenario.settings
    council = (*settings.seats, settings.quorum, settings.tolerate, *settings.models.items())
    key = (scenario.seed, reader, council, argument)
    result = _results.get(key)
    if result is None:
        if len(_results) >= _MOST_KEPT:
            _results.clear()
        result = _results[key] = json.dumps(merged(reader, settings, json.loads(argument)))
    return result
