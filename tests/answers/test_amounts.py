"""Numbers with their units, and as accounts write them."""

from decimal import Decimal

import pytest

from consensus import Council, Estimate
from consensus.answers.kinds import reader_for
from consensus.answers.numbers import Amount, stated_amount
from support.reading import ballot

SPELLINGS = {
    "": ["5", "5 apples", "$5$", "5 in total", "5 a day", "5 apples per day", "5°", "$x = 5$"],
    "USD": ["$5", "5 dollars", "USD 5", "5 usd", "US$5", "5$", "$5 dollars", r"$\$5$", "5美元", "$2 + $3 = $5"],
    "CAD": ["$5 CAD", "C$5", "5 Canadian dollars"],
    "EUR": ["€5", "5 €", "5 euros", "EUR 5"],
    "USD/h": ["$5/hour", "$5 per hour", "5 dollars an hour"],
    "mg": ["5 mg", "5 milligrams", "5 MG", r"5 \text{ mg}", "5 (mg)", "5 mg of salt"],
    "μg": ["5 µg", "5 μg", "5 mcg", "5 micrograms"],
    "g": ["5 g", "5 grams"],
    "mg/kg": ["5 mg/kg", "5 mg per kg"],
    "mL": ["5 ml", "5 mL", "5 millilitres"],
    "mW": ["5 mW", "5 milliwatts"],
    "MW": ["5 MW", "5 megawatts"],
    "%": ["5%", "5 percent", "5 per cent"],
    "min": ["5 minutes", "5 mins", "5 more minutes", "5分钟"],
    "h": ["5 hours", "5 h", "5 hrs"],
    "ms": ["5 ms", "5 milliseconds"],
    "m": ["5 m", "5 metres"],
    "m²": ["5 square meters", "5 sq m"],
    "mi/h": ["5 mph", "5 miles per hour"],
    "°C": ["5°C", "5 degrees Celsius", r"5^\circ C"],
}


@pytest.mark.parametrize("unit", SPELLINGS)
def test_each_unit_has_one_spelling(unit):
    assert {text: stated_amount(text) for text in SPELLINGS[unit]} == dict.fromkeys(SPELLINGS[unit], Amount(5, unit))


@pytest.mark.parametrize(
    ("text", "number", "unit"),
    [
        ("(123.45)", "-123.45", ""),
        ("(1,234)", "-1234", ""),
        ("(1.234,56)", "-1234.56", ""),
        ("($5)", "-5", "USD"),
        ("$(1,234.50)", "-1234.5", "USD"),
        ("(35,27) EUR", "-35.27", "EUR"),
        ("88.10-", "-88.1", ""),
        ("88,10-", "-88.1", ""),
        ("1.234,56- €", "-1234.56", "EUR"),
        ("88,-", "88", ""),
        ("35,27", "35.27", ""),
        ("1.234,56", "1234.56", ""),
    ],
)
def test_amounts_as_accounts_write_them(text, number, unit):
    assert stated_amount(text) == Amount(Decimal(number), unit)


@pytest.mark.parametrize(
    "text",
    ["(5)", "(3,50)", "(0.5)", "(-1.25)", "(1.25) is wrong", "(2.50 cups)", "(5 dollars)", "5-", "1.50-2.50", "€5 USD"],
)
def test_an_amount_that_may_mean_two_things_is_none(text):
    assert stated_amount(text) is None


@pytest.mark.parametrize("answer", [int, float, Decimal, Estimate(0, 9), Estimate(0, 9, step=1)], ids=str)
def test_a_reading_has_its_unit_beside_a_bare_key(answer):
    replies = ["5 mg", '{"answer": "5 mg"}', '{"answer": 5, "unit": "mg"}', {"answer": "5 mg"}, r"$\boxed{5}$ mg"]
    replies += [r"\boxed{5}\text{ mg}", "The answer is 5 mg. Final answer: 5"]
    readings = [reader_for(answer).read(reply) for reply in replies]
    assert [(reading.key, reading.unit) for reading in readings] == [("5", "mg")] * len(replies)


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: 5 mg\nFinal answer: 5 g",
        "$100 (€100)",
        '{"answer": "5 mg", "unit": "g"}',
        'Answer: $5\n{"answer": "€5"}',
    ],
)
def test_one_number_in_two_units_is_no_ballot(reply):
    assert ballot(float, reply) is None


def test_brackets_are_a_minus_only_around_the_whole_value():
    replies = ["(1.25)", '{"answer": "(1.25)"}', "The answer is (1.25)", "The answer is (5)"]
    assert [ballot(float, reply) for reply in replies] == [-1.25, -1.25, None, None]


def decided(*replies):
    return Council([lambda request, reply=reply: reply for reply in replies], answer=float, rounds=1).decide_sync("?")


@pytest.mark.parametrize("stem", ["123456789012345678901", "0.123456789012345678901"])
def test_long_numbers_that_a_float_would_merge_are_a_split(stem):
    assert decided(stem + "1", stem + "2", stem + "3").reason == "split"


def test_a_whole_number_that_no_float_holds_is_returned_exactly():
    assert decided(*["1234567890123456789012"] * 3).value == 1234567890123456789012


def test_a_fraction_agrees_with_its_float():
    assert decided("1/3", 1 / 3, "7").value == 1 / 3


def test_a_number_that_a_float_would_make_zero_is_no_ballot():
    assert ballot(float, "1e-400") is None


def test_a_float_that_was_stored_rounded_loads_as_it_did():
    assert repr(reader_for(float).load("1234567890123456800000")) == "1.2345678901234568e+21"
