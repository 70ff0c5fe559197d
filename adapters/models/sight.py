"""Whether a server looks at the pictures of a source. Ollama drops them for a model that reads only text, and answers.

The only sign is its count of tokens, so it is asked to count a blank picture.
"""

from time import monotonic

from consensus.adapters.models.dialect import MEMORY_SECONDS
from consensus.adapters.models.prompt_check import FEWEST_OF_A_BALLOT, Counted, Recount, count_alone
from consensus.agent import AgentError, Request
from consensus.machine.verdict import CANNOT_SEE
from consensus.sources.prompt import image_part

_FEWEST_OF_A_PICTURE = 32  # No model reads the blank one in fewer tokens. Ollama counts a few for a placeholder.
# A white square of 448 pixels.
_BLANK = image_part(
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAcAAAAHAAQAAAAAdXoXeAAAAZ0lEQVR42u3LsQ0AAAgDoOr/P+sPbiawU5ObjiiKoiiK"
    "oiiKoiiKoiiKoiiKoiiKoiiKoiiKoiiKoiiKoiiKoiiKoiiKoiiKoiiKoiiKoiiKoiiKoiiKoiiKoiiKoiiKoii+jwtfDwR/u4AMSAAAAABJRU5Erk"
    "Jggg=="
)


class Sight:
    """For one seat."""

    def __init__(self, where: str) -> None:
        self._where = where
        self._is_blind = False
        self._known_until = -1.0

    def refuse_if_blind(self, request: Request) -> None:
        """Before a request is sent."""
        if request._pictures and self._is_blind and monotonic() < self._known_until:  # noqa: SLF001
            raise self._fault(billed=False)

    async def check(self, request: Request, counted: Counted, recount: Recount | None) -> None:
        """After a reply. It stands if the source's text would do by itself."""
        pictures = request._pictures  # noqa: SLF001
        if pictures is None:
            return
        if recount is not None and counted.used.sent >= FEWEST_OF_A_BALLOT and monotonic() >= self._known_until:
            without = await count_alone([], request, recount)
            if without not in (0, counted.used.sent):  # Otherwise its counts tell nothing.
                self._is_blind = 0 < await count_alone([_BLANK], request, recount) - without < _FEWEST_OF_A_PICTURE
            self._known_until = monotonic() + MEMORY_SECONDS
        if self._is_blind and pictures == "needed":
            raise self._fault(billed=True)

    def _fault(self, *, billed: bool) -> AgentError:
        detail = (
            f"The source has scanned pages, and this seat cannot see images. {self._where} drops them unread. "
            "Seat a model that takes images, or give the document a text layer."
        )
        return AgentError(CANNOT_SEE, detail, permanent=True, billed=billed)
