"""The usual spellings of a day."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

# In English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_NAMES = (
    "jan january januar jänner janv janvier ene enero gen gennaio janeiro januari",
    "feb february februar févr février fevrier febrero febbraio fev fevereiro februari",
    "mar march mär märz mrz mars marzo março mrt maart",
    "apr april avr avril abr abril aprile",
    "may mai mayo mag maggio maio mei",
    "jun june juni juin junio giu giugno junho",
    "jul july juli juil juillet julio lug luglio julho",
    "aug august août aout ago agosto augustus",
    "sep sept september septembre septiembre set settembre setembro",
    "oct october okt oktober octobre octubre ott ottobre out outubro",
    "nov november novembre noviembre novembro",
    "dec december dez dezember déc décembre decembre dic diciembre dicembre dezembro",
)
MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_LAST_SHORT_YEAR = 68  # As POSIX has it: 68 is 2068, and 69 is 1969.

_NAME = r"(?P<name>[^\W\d_]{3,9}+)\.?"
_FIRST_DIGIT = r"\d(?<!\d\d)"  # With the digit first, a search can skip ahead.
_DAY = rf"(?P<day>{_FIRST_DIGIT}\d?)(?!\d)"
_ORDINAL = r"(?:st|nd|rd|th|er|º|\.)?"
_MONTH = r"(?P<month>\d{1,2})"
_LONG_YEAR = rf"(?P<year>{_FIRST_DIGIT}\d{{3}})(?!\d)"
_YEAR = r"(?P<year>\d{4}|\d{2}(?!:))(?!\d)"
_MARK = r"(?:[-/‐‑–]|\. ?| [-/] )"
_GAP = r"[-/,'\s]{0,3}+"
_OF = r"(?:(?:of|day of|del?)\s)?"

# Examples: "2018-05-27", "2018年5月27日"
_YEAR_FIRST = re.compile(rf"{_LONG_YEAR}(?:{_MARK}| ?[年년] ?){_MONTH}(?:{_MARK}| ?[月월] ?){_DAY}(?: ?[日일])?")
# Example: "27/05/2018", or "05/27/18"
_EITHER_WAY = re.compile(rf"{_DAY}{_MARK}{_MONTH}{_MARK}{_YEAR}")
# Examples: "27th of May, 2018", "27-MAY-18", "27 de mayo de 2018"
_DAY_AND_NAME = re.compile(rf"{_DAY}{_ORDINAL}{_GAP}{_OF}{_NAME}{_GAP}{_OF}{_YEAR}", re.I)
# Example: "May 27, 2018"
_NAME_AND_DAY = re.compile(rf"\b{_NAME}{_GAP}{_DAY}{_ORDINAL}{_GAP}{_YEAR}", re.I)
_AFTER_A_NAME = re.compile(rf"{_DAY}{_ORDINAL}{_GAP}{_YEAR}", re.I)
_LONGEST_NAME = len("September., ") + 2
# Example: "2018-May-27"
_YEAR_AND_NAME = re.compile(rf"{_LONG_YEAR}{_GAP}{_NAME}{_GAP}{_DAY}")
# Example: "20180527"
_COMPACT = re.compile(rf"(?P<year>{_FIRST_DIGIT}\d(?<=19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?!\d)")
_SPELLINGS = (_YEAR_FIRST, _EITHER_WAY, _DAY_AND_NAME, _NAME_AND_DAY, _YEAR_AND_NAME, _COMPACT)

_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? "
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d{1,9})?)?(?: ?[ap]\.?m\.?)?"
_ZONE = r" ?(?:Z|UTC|GMT|[A-Z]{1,2}[SDE]T|[+-]\d\d:?\d\d)"
# Example: "Sun, 27/05/2018 8:07 PM"
_MOMENT = re.compile(rf"(?:{_WEEKDAY})?(?P<date>.+?)(?:(?:T|,? (?:at )?){_CLOCK}(?:{_ZONE})?)?\.?", re.I)
_LONGEST_MOMENT = 80


def days_in(text: str) -> Iterator[tuple[tuple[int, int], str]]:
    """Every reading of every date, as ISO 8601."""
    for spelling in _SPELLINGS:
        matches = _with_a_name_first(text) if spelling is _NAME_AND_DAY else _overlapping(spelling, text)
        for found in matches:
            for day in _readings(found):
                yield found.span(), day.isoformat()


def _overlapping(spelling: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """In "45.00 Date 27 May 2018", what only looks like a date must not use up the day of the real one."""
    start = 0
    while found := spelling.search(text, start):
        yield found
        start = found.start() + 1


def _with_a_name_first(text: str) -> Iterator[re.Match[str]]:
    """Digits are far rarer than words, so the search goes by those."""
    for rest in _overlapping(_AFTER_A_NAME, text):
        if found := _NAME_AND_DAY.search(text, max(0, rest.start() - _LONGEST_NAME), rest.end() + 1):
            yield found


def days_meant(text: str) -> list[date]:
    """What `text` may mean, if it is a date and at most its weekday and time. There are two for "05/06/2018"."""
    moment = _MOMENT.fullmatch(" ".join(text.split())) if len(text) <= _LONGEST_MOMENT else None
    if moment is None:
        return []
    matches = (spelling.fullmatch(moment["date"]) for spelling in _SPELLINGS)
    return sorted({day for found in matches if found for day in _readings(found)})


def _readings(found: re.Match[str]) -> Iterator[date]:
    written = found.groupdict()
    month = MONTHS.get(written["name"].lower()) if "name" in written else int(written["month"])
    if month is None:
        return
    day, year = int(written["day"]), int(written["year"])
    if len(written["year"]) == 2:
        year += 2000 if year <= _LAST_SHORT_YEAR else 1900
    with suppress(ValueError):
        yield date(year, month, day)
    if found.re is _EITHER_WAY and day != month:
        with suppress(ValueError):
            yield date(year, day, month)
