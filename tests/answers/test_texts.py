"""Short texts: which of them agree, and that each is kept as it was written."""

import pytest

from consensus.answers.canonical import text_key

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
