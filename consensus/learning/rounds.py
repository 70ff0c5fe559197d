"""Which kind of sealed round a decision has."""

import json
from functools import lru_cache

from consensus.learning.answers import fields_schema
from consensus.learning.ranked import RankedRound
from consensus.learning.scored import ScoredRound
from consensus.learning.sealed import SealedRound
from consensus.plugins.records import restore
from consensus.protocols.fields import Fields
from consensus.protocols.fields.parts import Part
from consensus.rules.calibrated.kinds import Kind, kind_taught
from consensus.stored_setup import StoredSetup


def kind_in(setup: StoredSetup) -> Kind | None:
    """`None` if labels can teach such a council nothing."""
    if "parameters" in setup:
        return None
    return kind_taught(setup["protocol"]["name"], setup["answer"], is_estimate=setup["estimate"])


def empty_round(setup: StoredSetup) -> SealedRound:
    match kind_in(setup):
        case Kind.RANKING:
            return RankedRound({}, protocol=restore("protocol", setup["protocol"]))
        case Kind.SCORES if schema := fields_schema(setup):
            return ScoredRound({}, rubric=_rubric(json.dumps([schema, setup["answer"]["treatments"]])))
        case Kind.SCORES:
            return ScoredRound({})
    return SealedRound({})


@lru_cache(maxsize=64)
def _rubric(stored: str) -> Part:
    """`stored` is the schema and the treatments, as JSON text so that it can be the cache's key."""
    schema, treatments = json.loads(stored)
    known = {path: "exact" if how == "a function" else how for path, how in treatments.items()}
    return Fields(schema, known).reader().root
