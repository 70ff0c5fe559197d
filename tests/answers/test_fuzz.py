import json
import random
import re

from fuzz_readers import trials

from consensus.answers import size, windows


def test_no_reply_or_schema_crashes_a_reader():
    assert [(trial.reader, trial.story, trial.crash) for trial in trials(0, 600, 600) if trial.crash] == []


def test_searching_in_windows_finds_what_one_search_does(monkeypatch):
    monkeypatch.setattr(windows, "WINDOW_CHARS", 7)
    rng, pattern = random.Random(0), re.compile(r"\bab{1,3}\b|^b", re.M)
    for text in ("".join(rng.choices("aabbb \n", k=60)) for _ in range(300)):
        assert [m.span() for m in windows.matches(pattern, text, 5)] == [m.span() for m in pattern.finditer(text)]


def test_values_are_counted_outside_strings_wherever_a_slice_ends(monkeypatch):
    monkeypatch.setattr(size, "_SLICE_BYTES", 3)
    rng = random.Random(0)
    for _ in range(300):
        document = json.dumps(["".join(rng.choices('\\",[{a', k=6)) for _ in range(5)]).encode()
        assert (size.has_too_many_values(document, 4), size.has_too_many_values(document, 5)) == (True, False)
