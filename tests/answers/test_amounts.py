"""Numbers with their units, and as accounts write them."""

from decimal import Decimal

import pytest

from consensus.answers.numbers import Amount, stated_amount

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
