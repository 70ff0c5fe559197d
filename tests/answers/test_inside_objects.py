"""Keys, numbers, labels and dates inside an object, for each kind of type, whole and field by field."""

import dataclasses
import json
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal, NamedTuple, NotRequired

import pytest
from pydantic import (
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    create_model,
    model_validator,
)
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from consensus import Fields
from consensus.answers.canonical import Unreadable
from consensus.answers.json_schema import Schema
from consensus.answers.kinds import reader_for
from support.seats import council

REFUSED = "refused"


def decide(answer, *replies):
    texts = [reply if isinstance(reply, str) else json.dumps(reply) for reply in replies]
    return council(*texts, answer=answer, rounds=1, retries=0, wait_for_all=True).decide_sync("?")


def read(answer, reply):
    outcome = decide(answer, reply)
    if outcome.decided:
        return to_jsonable_python(outcome.value)
    if outcome.reason == "split":  # Under `Fields`, a misfit leaves only its own field open.
        assert {rival["fits"] for rivals in outcome.disputed.values() for rival in rivals} == {False}
    else:
        assert (outcome.reason, [fault.kind for fault in outcome.faults]) == ("too_few_ballots", ["unreadable"])
    return REFUSED


@pytest.fixture(params=["whole", "fields"])
def typed(request):
    return Fields if request.param == "fields" else lambda kind: kind


@pytest.fixture(params=["type", "schema"])
def any_way(request, typed):
    return typed if request.param == "type" else lambda kind: typed(TypeAdapter(kind).json_schema())


def holding(kind):
    """A type with a field of this kind, deep inside."""
    return create_model("Outer", rows=(list[create_model("Row", it=(kind, ...))], ...))


def read_deep(way, kind, written):
    found = read(way(holding(kind)), '{"rows": [{"it": ' + written + "}]}")
    return found if found is REFUSED else found["rows"][0]["it"] if found["rows"] else None


class Kind(Enum):
    INVOICE = "invoice"
    CREDIT = "credit_note"


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [
        (float, '"35,27"', 35.27),
        (float, '"1.234,56"', 1234.56),
        (float | None, '"(123.45)"', -123.45),
        (float, '"88.10-"', -88.1),
        (int, '"$1,200"', 1200),
        (int | Literal["many"], '"1,200"', 1200),
        (tuple[int, float], '["1,200", "2,5"]', [1200, 2.5]),
        (dict[str, float], '{"a": "2,5"}', {"a": 2.5}),
        (Annotated[int, Field(le=10)], '"10/10"', 10),
        (int | str, '"1,200"', "1,200"),
        (float, '"5 or 6"', REFUSED),
        (int, "true", REFUSED),
        (int, '"2,5"', REFUSED),
        (Kind, '"Credit Note"', "credit_note"),
        (Literal["pass", "fail"], '"PASS."', "pass"),
        (Literal["pass", "fail"], '"Pass: false"', REFUSED),
        (bool, '"Yes"', True),
        (str, "250.00", "250.00"),
        (str, "12e3", REFUSED),
        (str, r'"\frac{1}{2}"', r"\frac{1}{2}"),
        (dict[str, Any], '{"a": 0.30000000000000004}', {"a": 0.30000000000000004}),
        (date, '"2026-02-30"', REFUSED),
        *((str | None, f'"{word}"', None) for word in ("null", "N/A", "None", "Not specified.")),
        (float | None, '"n/a"', None),
        (list[str] | None, '"none"', None),
        (str, '"N/A"', "N/A"),
        (str | None, '"NA"', "NA"),
        (list[str], '["None"]', ["None"]),
        (Literal["none", "low"] | None, '"None"', "none"),
    ],
)
def test_a_value_is_read_as_it_is_outside(any_way, kind, written, value):
    assert read_deep(any_way, kind, written) == value


class Span(NamedTuple):
    start: datetime
    days: int


def _own_date(text):
    return datetime.strptime(text, "%d%m%Y")


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [
        (datetime, '"20260115"', "2026-01-15T00:00:00"),
        (date, "20260115", "2026-01-15"),
        *((datetime, digits, REFUSED) for digits in ('"2019"', "2019", '"202601151030"', "15.01", '"20261301"')),
        (date, "0", REFUSED),
        (time, "1430", REFUSED),
        (date | datetime | None, '"2019"', REFUSED),
        (Span, "[2019, 1]", REFUSED),
        (dict[datetime, int], '{"2019": 1}', REFUSED),
        (Annotated[datetime, BeforeValidator(str.strip)], '"2019"', REFUSED),
        (Annotated[datetime, BeforeValidator(_own_date)], '"20122026"', "2026-12-20T00:00:00"),
        (Annotated[float, BeforeValidator(lambda text: str(text).replace(",", "."))], '"1,200"', 1.2),
        (Decimal, '"12.50"', "12.50"),
        (float, "1234567890123456789012", REFUSED),
        (Kind, '"CREDIT"', "credit_note"),
    ],
)
def test_what_only_pydantic_could_misread(typed, kind, written, value):
    assert read_deep(typed, kind, written) == value


class Line(BaseModel):
    unit_price: float | None = None


class Invoice(BaseModel):
    vendor: str
    currency: str = "USD"
    lines: list[Line] = []


@dataclasses.dataclass
class InvoiceData:
    vendor: str
    currency: str = "USD"
    lines: list[Line] = dataclasses.field(default_factory=list)


class InvoiceDict(TypedDict):
    vendor: str
    currency: NotRequired[str]
    lines: NotRequired[list[Line]]


FULL = {"vendor": "Larch", "currency": "EUR", "lines": [{"unit_price": 2}]}


@pytest.mark.parametrize("kind", [Invoice, InvoiceData, InvoiceDict])
@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ({"Vendor": "Larch", "CURRENCY": "EUR", "lines": [{"unitPrice": 2}]}, FULL),
        (FULL | {"lines": [{"Unit Price": 2}]}, FULL),
        (FULL | {"reason": "It says so."}, FULL),
        ({"invoice": FULL}, FULL),
        ({"reason": "It says so.", "answer": {"Invoice": FULL}}, FULL),
        (FULL | {"lines": {"line": [{"unit_price": 2}]}}, FULL),
        ({"vendor": "Larch", "line_items": [{"unit_price": 2}]}, REFUSED),
        (FULL | {"lines": [{"price": 2}]}, REFUSED),
        (FULL | {"Currency": "GBP"}, REFUSED),
        ({"answer": {"vendor": "Larch"}, "currency": "EUR"}, REFUSED),
        ({"error": {"vendor": "is missing"}}, REFUSED),
    ],
)
def test_a_key_is_matched_by_its_letters_or_is_a_fault(any_way, kind, reply, value):
    assert read(any_way(kind), reply) == value


def test_the_fault_names_the_key_and_the_fields_that_it_may_have_meant(any_way):
    (fault,) = decide(any_way(Invoice), {"vendor": "Larch", "lines": [{"price": 2}]}).faults
    assert "lines.0.price: there is no such field; leave it out, or use one of unit_price" in fault.detail


@pytest.mark.parametrize(
    ("extra", "beside_all", "beside_some"),
    [
        (None, REFUSED, REFUSED),
        ("ignore", {"currency": "EUR"}, REFUSED),
        ("allow", {"currency": "EUR", "iban": "X"}, {"currency": "USD", "iban": "X"}),
    ],
)
def test_a_type_may_ask_for_other_keys(typed, extra, beside_all, beside_some):
    kind = typed(create_model("Paid", __config__=ConfigDict(extra=extra), currency=(str, "USD")))
    assert read(kind, {"Currency": "EUR", "iban": "X"}) == beside_all
    outer = create_model(
        "Outer", paid=(create_model("Paid", __config__=ConfigDict(extra=extra), currency=(str, "USD")), ...)
    )
    assert read(typed(outer), {"paid": {"iban": "X"}}) == (
        beside_some if beside_some is REFUSED else {"paid": beside_some}
    )


def test_a_mappings_keys_are_its_own(any_way):
    written = {"reason": "a", "Reason": "b", "N/A": "N/A"}
    assert read(any_way(dict[str, str]), {"answer": written}) == written


def test_a_key_is_checked_inside_a_choice(any_way):
    class Cat(BaseModel):
        kind: Literal["cat"]
        is_indoor: bool = False

    class Dog(BaseModel):
        kind: Literal["dog"]

    cat = {"kind": "cat", "is_indoor": True}
    for kind in (Cat | Dog, Annotated[Cat | Dog, Field(discriminator="kind")]):
        assert read_deep(any_way, kind, '{"kind": "Cat", "isIndoor": "yes"}') == cat
        assert read_deep(any_way, kind, '{"kind": "cat", "indoors": true}') is REFUSED


def test_aliases_and_the_apps_own_names_are_known():
    class Paid(BaseModel):
        currency: str = Field("USD", alias="ccy")
        city: str = Field("", validation_alias=AliasPath("place", 0))
        total: int = 0

        @model_validator(mode="before")
        @classmethod
        def old_name(cls, data):
            return {"total": data["sum"], **data} if "sum" in data else data

    found = decide(Paid, {"currency": "EUR", "place": ["Ulm"], "sum": 5}).value
    assert (found.currency, found.city, found.total) == ("EUR", "Ulm", 5)
    assert read(Paid, {"ccy": "EUR", "amount": 5}) is REFUSED


def test_a_word_for_nothing_brings_in_no_default(any_way):
    kind = create_model("Paid", currency=(str, "USD"), state=(str | None, "unknown"), note=(str, ""))
    found = read(any_way(kind), {"currency": "N/A", "state": "unknown", "note": "N/A"})
    assert found == {"currency": "N/A", "state": "unknown", "note": ""}


@pytest.mark.parametrize(
    ("one", "other"),
    [("ＡＢＣ１２３", "ABC123"), ("青葉商事（株）", "青葉商事(株)"), ("青葉。", "青葉"), ("ｶﾞｽ", "ガス")],
)
def test_east_asian_width_is_no_dispute(any_way, one, other):
    outcome = decide(any_way(Invoice), {"vendor": one}, {"vendor": other}, {"vendor": "x"})
    assert outcome.to_dict()["value"]["vendor"] in (one, other)


def test_a_wide_quotation_mark_cannot_forge_a_key():
    assert decide(list[str], ["a", "b"], ["a＂,＂b"], ["c"]).reason == "split"


@pytest.mark.parametrize("kind", [holding(float), holding(float).model_json_schema()])
def test_whole_objects_in_two_units_do_not_agree(kind):
    def outcome(*amounts):
        return decide(kind, *({"rows": [{"it": amount}]} for amount in amounts))

    assert outcome("5 mg", "5 g", 6).reason == "split"
    assert outcome("$100", "€100", "£100").reason == "split"
    assert outcome("$100", "100 dollars", "€100").support == 2
    assert decide(list[float], '["5 mg"]', '["5 g"]', "[6]").reason == "split"


def test_a_stored_value_loads_as_it_was():
    assert reader_for(holding(str | None)).load('{"rows": [{"it": "N/A", "old": 1}]}').rows[0].it == "N/A"
    assert Fields({"properties": {"it": {"format": "date"}}}).reader().load('{"it": "soon"}') == {"it": "soon"}


TOOL = {
    "type": "object",
    "properties": {
        "path": {"type": ["string", "null"]},
        "mode": {"enum": ["read_only", "write"]},
        "size": {"type": "number"},
        "dry_run": {"type": "boolean", "default": False},
    },
}


def test_a_tools_strings_are_never_rewritten():
    assert Schema(TOOL).read({"path": "null", "size": "3", "dryRun": True}) == {
        "path": "null",
        "size": 3,
        "dry_run": True,
    }


@pytest.mark.parametrize("others", [{}, {"additionalProperties": True}])
@pytest.mark.parametrize(
    "arguments", [{"dry": True}, {"mode": "Read Only"}, {"size": "5 GB"}, {"path": 5}, {"arguments": {"size": 1}}]
)
def test_a_tools_arguments_are_not_guessed_at(others, arguments):
    with pytest.raises(Unreadable):
        Schema(TOOL | others).read(arguments)
