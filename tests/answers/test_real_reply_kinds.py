"""Kinds of reply that recorded models write, in invented words."""

import pytest

from consensus.answers.canonical import Unreadable
from consensus.answers.kinds import Choice, reader_for

LETTERS, DRAFTS = Choice(["A", "B", "C", "D", "I"]), Choice(["Draft (a)", "Draft (b)"])


@pytest.mark.parametrize(
    ("answer", "reply", "key"),
    [
        # Running on into questions of its own.
        (LETTERS, "The answer is (B).\n\nQuestion:\nWhich is a fish?\nAnswer: The answer is (D).", "B"),
        (LETTERS, "The answer is (B).\r\n\r\nQ: Which is a fish?\r\nAnswer: Let me", "B"),
        (float, "Answer: 7\n\n**Question:** And twice that?\nAnswer: 14", "7"),
        (LETTERS, "Question: Is it wet?\nAnswer: A\n\nQuestion: So which?\nAnswer: C", None),
        (LETTERS, 'It says\nAnswer: A\n\nQuestion: why?\n{"answer": "C"}', None),
        (LETTERS, "\n".join(f"The answer is ({letter})." for letter in "ABADBC"), "C"),  # Five worked examples first.
        (LETTERS, "The answer is (B). No, wait.\n\nThe answer is (D).", "D"),
        # Other ways to state a label.
        (LETTERS, "Final answer: The answer is ... C. the moon", "C"),
        (LETTERS, "The answer is not listed, but the closest option is (D).", "D"),
        (LETTERS, "Tides follow the moon. The correct choice is B.", "B"),
        (LETTERS, "\\[\n\\text{The answer is } (C)\n\\]", "C"),
        (LETTERS, "Answer: A\nHad it rained, the best option would be B.", "A"),
        (LETTERS, "The best option is A or B.", None),
        (LETTERS, "The answer is (A) and (C).", None),
        (LETTERS, "Answer: A, B or C", None),
        (LETTERS, "A, B?", None),
        (DRAFTS, "Draft (a) rambles. Therefore, Draft (b) is better.", "Draft (b)"),
        (DRAFTS, "Draft (a) is better. Draft (b) rambles.", "Draft (a)"),
        (DRAFTS, "Draft (a) is better in tone, but it is wrong.", None),
        (DRAFTS, "So neither is better.", None),
        (DRAFTS, "So Draft (a) or Draft (b) is better.", None),
        # The parts of some working are no labels.
        (LETTERS, "(a) First find the mass. (b) Then find the", None),
        (LETTERS, "(i) The current is 3 amps.", None),
        (LETTERS, "(a)", "A"),
        (Choice(["a", "b"]), "a) the moon", "a"),
        # A sum that ends in its result.
        (float, '{"answer": "12 + 30 = 42"}', "42"),
        (float, '{"answer": "(3 * $2.50) + 1 = 7.5 + 1 = $8.50"}', "8.5"),
        (float, "Answer: x = -4.", "-4"),
        (float, "Answer: 2x = 10", None),
        (float, "Answer: x = 2 or x = 3", None),
        (float, "Answer: x = 2, y = 3", None),
        (float, "Answer: x >= 3", None),
        (float, "Answer: x != 3", None),
        (float, "Answer: 3 * 6 = 18, and then add 2", None),
        (float, "3 * 6 = 18\n18 + 2 = 20", None),
    ],
)
def test_reply(answer, reply, key):
    reader = reader_for(answer)
    if key is None:
        with pytest.raises(Unreadable):
            reader.read(reply)
    else:
        assert reader.read(reply).key == key
