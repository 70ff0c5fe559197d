"""The words with which all the questions of a batch begin, such as a rubric. A provider's cache can serve those."""

from os.path import commonprefix

from consensus.agent import Message, Question, first_text_of


class SharedStart:
    def __init__(self) -> None:
        self._earlier: list[Message] = []  # The first question's messages, but for its last.
        self._so_far: str | None = None

    def narrowed(self, question: Question) -> str | None:
        """How this question's last message begins, as those before it did. `None` if their earlier messages differ.

        It ends at a line, so that it soon stops changing.
        """
        if isinstance(question, str):
            earlier, text = [], question
        else:
            earlier, text = question[:-1], first_text_of(question[-1])
        if self._so_far is None:
            self._earlier, self._so_far = earlier, text
            return None
        if earlier != self._earlier:
            return None
        common = self._so_far if text.startswith(self._so_far) else commonprefix([self._so_far, text])  # noqa: RUF071
        self._so_far = common[: common.rfind("\n") + 1]
        return self._so_far
