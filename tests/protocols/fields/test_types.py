"""The types that apps really have. Each is decided to the value that it validates to."""

import dataclasses
import json
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal, NotRequired
from uuid import UUID, uuid4

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    RootModel,
    TypeAdapter,
    field_validator,
)
from typing_extensions import TypedDict

from consensus import Fields
from consensus.faults import check
from support.seats import council


class Colour(Enum):
    RED = "red"
    LOUD_RED = "RED"


class Address(BaseModel):
    street: str
    city: str | None = None


class Tree(BaseModel):
    name: str
    children: list["Tree"] = []


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: int


@dataclasses.dataclass
class Point:
    x: int
    labels: list[str] = dataclasses.field(default_factory=list)


class Movie(TypedDict):
    title: str
    year: NotRequired[int]


class Everything(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    due: date = Field(alias="dueDate")
    amount: Decimal = Field(validation_alias=AliasChoices("sum", "amount"))
    cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)]
    words: Annotated[list[str], BeforeValidator(lambda text: text.split(",") if isinstance(text, str) else text)]
    colour: Colour
    site: HttpUrl
    home: Address | None
    work: Address | None = None
    pets: list[Cat | Dog]
    pair: tuple[int, str]
    sizes: tuple[int, ...]
    kinds: frozenset[str]
    counts: dict[int, float]
    anything: Any
    end: int

    @field_validator("end")
    @classmethod
    def after_the_amount(cls, end, info):
        assert end > info.data["amount"]
        return end


EVERYTHING = {
    **{"dueDate": "2026-01-05", "sum": "12.50", "cents": 3, "words": "a,b", "colour": "red", "site": "http://a.test"},
    **{"home": {"street": " Elm "}, "pets": [{"kind": "dog", "tricks": 1}], "pair": [1, "a"], "sizes": [3, 3]},
    **{"kinds": ["x"], "counts": {"1": 2.5}, "anything": {"a": [1, None]}, "end": 99},
}


def decide(kind, *replies, treat=None):
    return council(*replies, answer=Fields(kind, treat), rounds=1, wait_for_all=True).decide_sync("?")


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        (Everything, EVERYTHING),
        (Tree, {"name": "a", "children": [{"name": "b", "children": [{"name": "c"}]}, {"name": "d"}]}),
        (Point, {"x": 1}),
        (Movie, {"title": "Up"}),
        (list[Point], [{"x": 0}, {"x": 0}]),
        (set[Literal["a", "b"]], ["b"]),
        (list[int], []),
        (list[list[str]], [["a", "b"], ["c"]]),
        (dict[str, Address], {"a.b": {"street": "x"}, "": {"street": "y"}}),
        (RootModel[list[bool]], [False, True]),
    ],
)
def test_a_type_keeps_its_meaning(kind, data):
    text = json.dumps(data)
    outcome = decide(kind, text, f"```json\n{text}\n```", {"answer": data, "reason": "r"})
    assert outcome.faults == ()
    assert outcome.value == TypeAdapter(kind).validate_json(text)


def test_values_are_compared_as_their_type_has_them():
    other = {"amount": 12.5, "due": "2026-01-05", "words": ["b", "a"], "site": "http://A.test/"}
    written = {name: item for name, item in EVERYTHING.items() if name not in ("sum", "dueDate")} | other
    outcome = decide(Everything, EVERYTHING, written, treat={"amount": "median", "due": "exact"})
    assert (outcome.value.amount, outcome.value.cents) == (Decimal("12.5"), 300)


def test_labels_are_compared_exactly():
    assert list(decide(Everything, EVERYTHING, EVERYTHING | {"colour": "RED"}).disputed) == ["colour"]


def test_a_seat_may_return_instances():
    tree = Tree(name="a", children=[Tree(name="b")])
    assert decide(Tree, tree, {"name": "a", "children": tree.children}).value == tree
    assert decide(list[Point], [Point(1)], [{"x": 1}]).value == [Point(1)]


@pytest.mark.parametrize("bad", ["NaN", "1e999", '"Infinity"', '"\\ud800"', "[[1]]", "9" * 500, '{"a": 1e-999}'])
@pytest.mark.parametrize("treatment", ["loose", "median", "exact"])
@pytest.mark.parametrize("kind", [float, int, Decimal])
def test_no_number_of_a_liar_breaks_the_merge(bad, treatment, kind):
    replies = [f'{{"n": {n}, "other": {at}}}' for at, n in enumerate((1, 1, 1, bad, bad))]
    assert float(decide(dict[str, kind], *replies, treat={"n": treatment}).partial["n"]) == 1


def test_a_part_that_only_liars_wrote_is_left_out():
    invented = [EVERYTHING | {"work": work} for work in ({"street": "x"}, {"street": "", "city": "y"}, {"street": "z"})]
    assert decide(Everything, EVERYTHING, EVERYTHING, *invented).value.work is None
    assert decide(Everything, EVERYTHING, EVERYTHING, EVERYTHING, *invented[:2]).value.work is None


def test_a_generated_default_is_not_voted_on():
    class Ticket(BaseModel):
        id: UUID = Field(default_factory=uuid4)
        title: str

    assert decide(Ticket, {"title": "a"}, {"title": "a"}).value.title == "a"


def test_a_required_field_that_no_seat_found_is_reported():
    outcome = decide(Dog, *[{"kind": "dog", "tricks": None}] * 3)
    assert outcome.reason == "invalid"
    assert "tricks: Field required" in outcome.explain()


def test_a_schema_with_references_and_open_objects():
    row = {"allOf": [{"properties": {"n": {"type": ["integer", "null"]}}}, {"type": "object", "required": ["n"]}]}
    rows = {"anyOf": [{"type": "array", "items": {"$ref": "#/definitions/row"}}, {"type": "null"}]}
    schema = {"properties": {"rows": rows}, "definitions": {"row": row}}
    replies = [{"rows": [{"n": n, "x": "a"}], "more": more} for n, more in ((1, "a"), ("2", "a"), (3, "b"))]
    assert decide(schema, *replies, treat={"rows.*.n": "median"}).value == {"rows": [{"n": 2, "x": "a"}], "more": "a"}


@pytest.mark.parametrize(
    "answer",
    [Fields(Tree, {"name": "free"}), Fields(list[Point], {"*.x": "median"}), Fields(Address, {"street": len})],
)
@pytest.mark.parametrize("prompts", [False, True])
def test_an_apps_own_council_can_be_checked(answer, prompts):
    coverage = check(council(*"abcde", answer=answer), runs=25, prompts=prompts)
    assert all(coverage.tested[guarantee] for guarantee in ("F1", "F3", "F4"))
    assert coverage.seen["rule fields"] >= 3


def test_an_object_of_nulls_is_nothing_in_a_spelling_that_fits():
    class Person(BaseModel):
        home: Address
        work: Address | None

    nulls = {"street": None, "city": None}
    assert decide(Person, *[{"home": nulls, "work": nulls}] * 3).value == Person(home=Address(street=""), work=None)
