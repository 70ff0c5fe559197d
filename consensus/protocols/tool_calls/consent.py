"""A veto seat's reply to a turn with tools. If it calls none, the answer in it may be the seat's consent."""

import json
from collections.abc import Mapping

from consensus.answers.reader import Reading
from consensus.protocols.tool_calls.readers import ActReader


def said_in(reading: Reading) -> Reading:
    """The answer that a ballot for no tool holds."""
    said = json.loads(reading.value)
    return Reading(said["key"], said["answer"], reading.reason)


class ConsentReader(ActReader):
    def check_consent(self, reply: object, reading: Reading) -> None:
        """The answer must stand alone, as in a turn with no tools."""
        if isinstance(reply, Mapping) and reply.get("role") == "assistant":
            reply = reply.get("content")
        self._say.check_consent(reply, self._say.read(reply))
