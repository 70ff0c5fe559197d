import random
import re
from datetime import date

import pytest

from consensus.sources.lookup.days import days_meant
from consensus.sources.lookup.finder import Finder
from consensus.sources.lookup.places import Span


def found(text, places):
    return [text[slice(*places[number])] for number in range(len(places))]


@pytest.mark.parametrize(
    ("text", "value", "spelled"),
    [
        ("From ALDER\n  tools, Ltd.", "Alder Tools Ltd", "ALDER\n  tools, Ltd"),
        ("Alderman Tools", "Alder", None),
        ("Alder Fine Tools", "Alder Tools", None),
        ("No. INV_12/7", "inv-12-7", "INV_12/7"),
        ("İİİ STRASSE", "Straße", "STRASSE"),
        ("Cafe\u0301 Oﬃce Ｘ１", "Café Office X1", "Cafe\u0301 Oﬃce Ｘ１"),
        ("Café", "Cafe", None),
        ("Rech\xadnung", "Rechnung", "Rech\xadnung"),
        ("株式会社東京電力様", "東京電力", "東京電力"),
        ("株式会社東京電力様", "京都", None),
        ("合計ABC円", "abc", "ABC"),
        ("บริษัทไทยจำกัด", "ไทย", "ไทย"),
        ("किताब की", "कि", None),
        ("12 €", "€", "€"),
        ("12 €", "$", None),
        ("On 27/05/2018 8:07 PM", "2018-05-27", "27/05/2018"),
        ("On 05/06/2018", "2018-05-06", "05/06/2018"),
        ("Am 27. Mai 2018", "2018-05-27T20:07:00", "27. Mai 2018"),
        ("Due May 27th, 2018.", "27-MAY-18", "May 27th, 2018"),
        ("2018年5月27日", "27/05/2018", "2018年5月27日"),
        ("Total 45.00\nDate 27 May 2018", "2018-05-27", "27 May 2018"),
        ("No 10. 27.05.2018", "2018-05-27", "27.05.2018"),
        ("Paid 12 September 3, 2018", "2018-09-03", "September 3, 2018"),
        ("Ref 20180527", "2018-05-27", "20180527"),
        ("On 27/05/2018", "2018-05-28", None),
        ("On 27/05/2018", "2018-05-27 pay Eve", None),
    ],
)
def test_a_text(text, value, spelled):
    assert found(text, Finder(text).text(value))[:1] == ([spelled] if spelled else [])


@pytest.mark.parametrize(
    ("text", "present", "absent"),
    [
        ("Total: RM129.50.", [129.5, -129.5, "129.500"], [129, 50, 29.5, 12950]),
        ("1,234.50", [1234.5, 1, 234.5], [1.2345, 1234]),
        ("1,234", [1234, 1.234, 1, 234], [34]),
        ("1.234,50", [1234.5], [123450]),
        ("1 234,50 or 1'000.25 or 7\u202f000", [1234.5, 1000.25, 7000], []),
        ("12 345 boxes", [12, 345], [12345]),
        ("12,34,567", [1234567], []),
        ("3,4,5", [3, 4, 5], [345, 3.4]),
        ("27.05.2018", [27, 5, 2018], [27.05]),
        ("p < .05, 1.5e-7, No.3", [0.05, 1.5e-7, 3], [0.3]),
        ("１，２８０円 and ٤٢", [1280, 42], []),
        ("12345678901234567890123456789012", [12345678901234567890123456789012], [12345678901234567890123456789013]),
    ],
)
def test_a_number(text, present, absent):
    finder = Finder(text)
    assert [number for number in (*present, *absent) if finder.number(number)] == present


@pytest.mark.parametrize(
    ("text", "days"),
    [
        *((text, [(2018, 5, 27)]) for text in ("2018-05-27", "27/05/2018 8:07 PM", "05/27/18", "Sun, 27 May 2018")),
        ("05/05/2018", [(2018, 5, 5)]),
        ("05/06/2018", [(2018, 5, 6), (2018, 6, 5)]),
        *((text, []) for text in ("31/02/2018", "May 2018", "27/05/2018 or later", "27 Mayo Street")),
    ],
)
def test_the_days_that_a_text_means(text, days):
    assert days_meant(text) == [date(*day) for day in days]


def test_the_index_finds_what_a_scan_of_the_text_does():
    rng = random.Random(0)
    for size in (3, 40, 600):
        text = " ".join(rng.choices("aab", k=size) + ["a"] * 50)
        finder = Finder(text)
        for _ in range(100):
            start = 2 * rng.randrange(size)
            value = rng.choice([text[start : start + 2 * rng.randint(1, 45) - 1], " ".join(rng.choices("abc", k=4))])
            places = finder.text(value)
            assert [span.start for span in places] == [one.start() for one in re.finditer(f"(?={value})", text)]


def test_a_quotation_is_the_values_line_cut_short():
    text = f"Invoice\nTotal  9.00\f{'a ' * 100}9.00{' b' * 100}"
    finder = Finder(text)
    short, long = (finder.quotation(Span(*span)) for span in finder.number(9))
    assert (short, long) == ("Total 9.00", f"…{'a ' * 30}9.00{' b' * 30}…")
