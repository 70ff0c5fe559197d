"""Reading one reply."""

from consensus.answers.canonical import Unreadable
from consensus.answers.kinds import reader_for


def ballot(answer, reply):
    reader = reader_for(answer)
    try:
        return reader.load(reader.read(reply).value)
    except Unreadable:
        return None
