"""Which kind of sealed round a decision has."""

import json
from functools import lru_cache

from consensus.answers.json_schema import with_local_times
from consensus.learning.answers import fields_schema
from consensus.learning.ranked import RankedRound
from consensus.learning.scored import ScoredRound
from consensus.learning.sealed import SealedRound
from consensus.plugins.records import restore_to_read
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
            return RankedRound({}, protocol=restore_to_read("protocol", setup["protocol"]))
        case Kind.SCORES if fields_schema(setup):
            return ScoredRound({}, rubric=stored_form(json.dumps(setup["answer"])))
        case Kind.SCORES:
            return ScoredRound({})
    return SealedRound({})


@lru_cache(maxsize=256)
def stored_form(described: str, passed_over: tuple[str, ...] = ()) -> Part | None:
    """The parts of `Fields`, from its description as JSON text. `None` if that cannot stand in for the app's type.

    The app's functions are not stored, so their fields are free, as are those whose treatments are `passed_over`.
    """
    answer = json.loads(described)
    free = (*passed_over, "a function")
    treatments = {path: "free" if how in free else how for path, how in answer["treatments"].items()}
    try:
        return Fields(with_local_times(answer["fields"]), treatments).reader().root
    except ValueError:
        return None
