"""Short texts: which of them agree, and that each is kept as it was written."""

import json

import pytest

from consensus import Council
from consensus.answers.canonical import text_key
from consensus.answers.kinds import reader_for
from support.reading import ballot

ALIKE = [
    ("ACME Ltd.", "Acme  Ltd"),
    ("5 Main Street", "5 MAIN STREET"),
    ("12 St John's Road", "12 ST JOHN'S ROAD"),
    ("3 May 2020", "3 MAY 2020"),
    ("5 pm", "5 PM"),
    ("ＡＢＣ１２３", "ABC123"),
    ("青葉商事（株）", "青葉商事(株)"),
    ("青葉。", "青葉"),
    ("ｶﾞｽ", "ガス"),
    ("Cafe\u0301", "CAFÉ"),
    ("5 µg", "5 μg."),
    ("Washington, D.C.", "washington, d.c"),
]
UNLIKE = [
    ("aB3x", "AB3X"),
    ("code ab-3", "code AB-3"),
    ("5 mW", "5 MW"),
    ("5mW", "5MW"),
    ("up to 100 Mb/s", "up to 100 MB/s"),
    ("2 mM, twice", "2 mm, twice"),
    ("300 mOsm", "300 MOsm"),
    ("https://example.com/Ab", "https://example.com/ab"),
    ("see bit.ly/xYz", "see bit.ly/xyz"),
    ("x²", "x2"),
    ("①", "1"),
    ("cd ..", "cd ."),
    ("git add .", "git add"),
    ("__init__", "init"),
]


@pytest.mark.parametrize(("first", "second"), ALIKE)
def test_texts_that_agree(first, second):
    assert text_key(first) == text_key(second)


@pytest.mark.parametrize(("first", "second"), UNLIKE)
def test_texts_that_differ(first, second):
    assert text_key(first) != text_key(second)


def test_a_quick_liar_does_not_choose_the_case_of_a_code():
    seats = [lambda request, reply=reply: reply for reply in ("AB3X", "aB3x", "aB3x")]
    assert Council(seats, answer=str, rounds=1).decide_sync("Which code?").value == "aB3x"


@pytest.mark.parametrize(
    ("first", "second", "agree"),
    [
        ("Paris", '"Paris"', True),
        ("Paris", "**paris**.", True),
        ("ＡＢＣ１２３", "ABC123", True),
        ("init", "__init__", False),
    ],
)
def test_a_str_answer_is_keyed_without_its_quotes(first, second, agree):
    keys = {reader_for(str).read(json.dumps({"answer": text})).key for text in (first, second)}
    assert (len(keys) == 1) is agree


@pytest.mark.parametrize(
    "text",
    ["__init__", "_id_", "cd ..", "git add .", "Washington, D.C.", "Acme Ltd.", "*.py*", '"o"."amt" > 1 AND "o"."id"'],
)
def test_a_str_answer_is_as_it_was_written(text):
    replies = [text, json.dumps({"answer": text}), f"Answer: {text}", f"The answer is {text}", f"`{text}`"]
    assert [ballot(str, reply) for reply in replies] == [text] * len(replies)


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("The answer is Paris.", "Paris"),
        ("The answer is **Paris**.", "Paris"),
        ("**Answer: Paris**", "Paris"),
        ("**Answer:** 'L'Aquila'", "L'Aquila"),
        ('{"answer": "\\"Paris.\\""}', '"Paris."'),
        ('{"answer": 250.00}', "250.00"),
        ('{"answer": 1.10}', "1.10"),
        ('{"answer": 0.00000010}', "0.00000010"),
        ('{"answer": 007}', "007"),
        ('{"answer": 12e3}', None),
    ],
)
def test_only_the_marks_of_the_prose_around_a_str_are_dropped(reply, value):
    assert ballot(str, reply) == value


@pytest.mark.parametrize(
    "text",
    [
        *(r"\frac{1}{2}", r"\beta-blocker", r"3 \times 4", r"a \neq b", r"\rho", r"\theta", r"\text{kg}"),
        *(r"$x \to 0$", r"\alpha \to \beta", r"\bword\b", r"a\*b", r"C:\temp\file.txt"),
    ],
)
def test_a_backslash_that_was_not_doubled_is_kept(text):
    assert ballot(str, f'{{"answer": "{text}"}}') == text
    assert ballot(list[str], f'["{text}"]') == [text]
    assert ballot(str, json.dumps({"answer": text})) == text


@pytest.mark.parametrize(
    "text",
    [r"x \to 0", r"\nu", r"C:\new", r"docs\new.txt", r"see D:\temp\test", r"\frac{1}{2}\nmore", r"\begin{array}1\\2"],
)
def test_a_backslash_in_doubt_costs_the_answer_but_not_the_reason(text):
    assert ballot(str, f'{{"answer": "{text}"}}') is None
    assert ballot(list[int], f'{{"reason": "{text}", "answer": [1]}}') == [1]


@pytest.mark.parametrize(
    "text",
    [
        "a\nb\tc",
        "one\r\ntwo",
        "a.txt\nbig.txt",
        "if x:\n\treturn",
        "n = 1\ni = 0",
        "f(\ni,\nj)",
        "Q:\nwhy",
        "id\ttext\nnot this",
        "a\\\nb",
        "1\f2",
    ],
)
def test_ordinary_escapes_still_mean_what_they_say(text):
    assert ballot(str, json.dumps({"answer": text})) == text
    assert ballot(str, f'{{"reason": "a "stray" quote", "answer": {json.dumps(text)}}}') == text


@pytest.mark.parametrize("answer", [str, {"type": "string"}])
def test_a_stored_text_loads_as_it_was_stored(answer):
    assert reader_for(answer).load(json.dumps("\frac.")) == "\frac."
