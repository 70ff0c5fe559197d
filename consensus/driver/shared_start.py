"""The words with which all the questions of a batch begin, such as a rubric. A provider's cache can serve those."""

from os.path import commonprefix

from consensus.agent import Question, first_text_of


class SharedStart:
    def __init__(self) -> None:
        self._so_far: str | None = None

    def narrowed(self, question: Question) -> str:
        """What this question shares with all before it. It ends at a line, so that it soon stops changing."""
        text = question if isinstance(question, str) else first_text_of(question[-1])
        if self._so_far is None:
            self._so_far = text
            return ""
        common = self._so_far if text.startswith(self._so_far) else commonprefix([self._so_far, text])  # noqa: RUF071
        self._so_far = common[: common.rfind("\n") + 1]
        return self._so_far
