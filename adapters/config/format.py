"""The config format, which the command line's flags also fill in, and the council that it describes."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    create_model,
    model_validator,
)

from consensus.adapters.config.schemas import inline_schema, read_function, read_schema
from consensus.adapters.config.seats import AnyCase, SeatConfig, agents_of
from consensus.adapters.config.sharing import SharedSettings
from consensus.agent import Agent
from consensus.answers.kinds import Choice, Estimate
from consensus.council.chat.chat import ByTool, ChatKeywords
from consensus.council.council import Council
from consensus.council.guard.guard import Guard
from consensus.council.planning import Agents
from consensus.council.roster import numbered, seat_agents
from consensus.keywords import PLAIN_FLAGS, plain_type
from consensus.machine.budget import Budget
from consensus.machine.plugin import Plugin
from consensus.machine.rules import Quorum
from consensus.machine.settings import Settings
from consensus.plugins.options import Choices
from consensus.plugins.registry import KINDS, selectable
from consensus.protocol import Protocol
from consensus.protocols.fields import Fields
from consensus.protocols.ranking import Ranking
from consensus.protocols.text.protocol import Text
from consensus.protocols.tools import Chat
from consensus.rules.calibrated import Calibrated, Profile
from consensus.veto import Veto

FORMAT_VERSION = 1
DEFAULT_SEATS = 5

C = TypeVar("C", bound=Council[Any])

ANSWER_KEYS = ("options", "answer", "range", "schema", "inline_schema")
_ANSWERS: dict[str, Any] = {
    "bool": bool,
    "number": float,
    "integer": int,
    "string": str,
    "text": Text(),
    "choice": Choice(),
}
_GUARD_SETTINGS = inspect.signature(Guard).parameters.keys()
_FIELDS_NEED_A_SCHEMA = "--fields and --treat are for an object. Give its type as the only answer, with --schema FILE."


def _by_path(table: Any) -> Any:
    """TOML makes tables of a dotted name that is not in quotes."""
    if not isinstance(table, dict):
        return table
    paths: dict[str, Any] = {}
    for name, value in table.items():
        inner = _by_path(value) if isinstance(value, dict) else {"": value}
        paths |= {f"{name}.{rest}" if rest else name: treatment for rest, treatment in inner.items()}
    return paths


Names = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


def _as_veto_table(given: Any) -> Any:
    return {"seats": given} if isinstance(given, str | list) else given


def merged(shared: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """A council's `own` settings, or its flags, over the `shared` ones. Tables merge key by key, at every depth."""
    data = _merged_tables(shared, own)
    veto = _as_veto_table(shared.get("veto"))
    if isinstance(veto, dict) and isinstance(own.get("veto"), dict):
        data["veto"] = veto | own["veto"]  # Its `on` is one answer, even if that is an object.
    return data


def _merged_tables(shared: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    data = {**shared, **own}
    for key, table in own.items():
        if isinstance(table, dict) and isinstance(shared.get(key), dict):
            data[key] = _merged_tables(shared[key], table)
        elif isinstance(table, dict) and _is_list_of_tables(shared.get(key)):
            raise ValueError(f"[[{key}]] is a list of tables, so one table cannot be merged into it. Write both alike.")
    return data


def _is_list_of_tables(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid")


class BudgetConfig(_Table):
    calls: int | None = None
    tokens: int | None = None
    dollars: float | None = None


class ToolConfig(_Table):
    agree_on: list[str] | str  # The arguments, or a function as module:name.

    def built(self) -> list[str] | Callable[[Any], Any]:
        return read_function(self.agree_on) if isinstance(self.agree_on, str) else self.agree_on


class VetoConfig(_Table):
    seats: Names
    on: Any = None
    silent: int = 0

    def built(self) -> Veto:
        return Veto(self.seats, on=self.on, silent=self.silent)


class GuardConfig(_Table):
    lead: str | None = None  # The name of a seat.
    review: Names = []
    allow: Names = []
    blind: Names = []
    policy: str | None = None


if TYPE_CHECKING:
    _PlainSettings = BaseModel
else:
    _PlainSettings = create_model("PlainSettings", **{name: (plain_type(name), None) for name in PLAIN_FLAGS})


class CouncilConfig(_PlainSettings):
    """Beside these keys, it has each setting that `keywords.py` declares with a plain flag."""

    model_config = ConfigDict(extra="allow")  # The options of rules and protocols.

    version: Literal[1] = 1
    seats: list[SeatConfig] = Field(default_factory=list)
    options: list[str | int | float] | None = None
    answer: Annotated[Literal["bool", "number", "integer", "string", "text", "choice"] | None, AnyCase] = None
    range: tuple[int | float, int | float] | None = None
    step: int | float | None = None
    schema_file: str | None = Field(None, alias="schema")
    inline_schema: str | None = None  # As JSON text, since TOML has no null.
    agree_on: list[str] | None = None
    fields: bool | None = None
    treat: Annotated[dict[str, Annotated[str, AnyCase]], BeforeValidator(_by_path)] = Field(default_factory=dict)
    rank: bool = False
    top: int | None = None
    both_ways: bool | None = None
    tools: dict[str, ToolConfig] = Field(default_factory=dict)
    any_order: bool = False
    veto: Annotated[VetoConfig | None, BeforeValidator(_as_veto_table)] = None
    guard: GuardConfig = GuardConfig()
    rule: str | None = None
    protocol: str | None = None
    budget: BudgetConfig | None = None
    inline_profile: str | None = None
    keep_seats: bool = False  # Agents that are given fill its seats by name, and do not replace the roster.
    fill_in: tuple[Literal["schema", "agree_on"], ...] = ()  # What it needs, and a report could not know.

    _shared: SharedSettings = PrivateAttr(default_factory=SharedSettings)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.top is not None or self.both_ways) and not self.rank:
            raise ValueError("top and both_ways are settings of a ranking. Add --rank, or rank = true")
        return self

    @classmethod
    def own_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    def sharing(self, shared: SharedSettings) -> Self:
        self._shared = shared
        return self

    def settings(self) -> dict[str, Any]:
        """The plain settings that it states."""
        return self.model_dump(include=set(PLAIN_FLAGS), exclude_none=True)

    def choices(self) -> Choices:
        return Choices(self.model_extra or {}, self.own_keys())

    def seat_list(self) -> list[SeatConfig]:
        """With no seat named, the embedded model fills them all."""
        return self.seats or [SeatConfig(local=True, count=DEFAULT_SEATS)]

    def named_seats(self) -> dict[str, SeatConfig]:
        seated = [seat for seat in self.seat_list() for _ in range(seat.count)]
        return dict(zip(numbered([seat.label() for seat in seated]), seated, strict=True))

    def agents(self) -> dict[str, Agent]:
        seats = self.seat_list()
        built = zip(seats, agents_of(seats), strict=True)
        seated = [(seat.label(), agent) for seat, agent in built for _ in range(seat.count)]
        return dict(zip(numbered([name for name, _ in seated]), [agent for _, agent in seated], strict=True))

    def voters(self) -> dict[str, Agent]:
        """Every seat but the lead."""
        return self._seated()[1]

    def _seated(self) -> tuple[Agent | None, dict[str, Agent]]:
        agents, lead = self.agents(), self.guard.lead
        if lead is not None and lead not in agents:
            raise ValueError(f"lead names {lead!r}, which is no seat. Use one of {[*agents][:20]}.")
        if lead is not None and len(agents) == 1:
            raise ValueError("The lead has no vote, and there is no other seat. Add seats that review its calls.")
        return None if lead is None else agents.pop(lead), agents

    @property
    def by_field(self) -> bool:
        return bool(self.treat) if self.fields is None else self.fields

    def choice(self, options: Iterable[object] | None = None) -> Choice | Ranking:
        """Without `options`, each question brings its own."""
        if self.by_field:
            raise ValueError(_FIELDS_NEED_A_SCHEMA)
        labels = None if options is None else list(map(str, options))
        if not self.rank:
            return Choice(labels)
        return Ranking(labels, **self.model_dump(include={"top", "both_ways"}, exclude_none=True))

    def _answer_keys(self) -> list[str]:
        keys = {"options", "answer", "range", "schema_file", "inline_schema"}
        return list(self.model_dump(include=keys, exclude_none=True))

    def answer_type(self) -> Any:
        given = self._answer_keys()
        if self.range is not None and self.answer in ("number", "integer"):
            given.remove("answer")
        if self.by_field and given not in (["schema_file"], ["inline_schema"]):
            raise ValueError(_FIELDS_NEED_A_SCHEMA)
        if self.rank and given in ([], ["options"]):
            return self.choice(self.options)
        if self.rank:
            raise ValueError("--rank puts options in order. Give --options a,b,c or --candidates, and no other answer.")
        if len(given) != 1:
            raise ValueError(
                "Say in one way what kind of answer is wanted: --options a,b, --yes-no, --number, --integer, "
                "--range LOW,HIGH, --string, --text or --schema FILE (in a file: options, answer, range or schema)."
            )
        if self.range is not None:
            return Estimate(*self.range, step=1 if self.step is None and self.answer == "integer" else self.step)
        if self.step is not None:
            raise ValueError("A step needs a range. Add --range LOW,HIGH, or leave the step out.")
        if self.options is not None:
            return self.choice(self.options)
        if self.answer:
            return _ANSWERS[self.answer]
        schema = read_schema(str(self.schema_file)) if self.inline_schema is None else inline_schema(self.inline_schema)
        return Fields(schema, self.treat) if self.by_field else schema

    def _plugins(self, overridden: Collection[str], compared: Collection[type[Plugin]]) -> dict[str, Any]:
        choices = self.choices()
        chosen = {what: choices.chosen(what, getattr(self, what)) for what in KINDS}
        has_inline_profile = self._has_inline_profile()
        if has_inline_profile:
            chosen["rule"] = Calibrated
        set_aside = [kind for what in KINDS if what in overridden for kind in selectable(what)]
        choices.check_used([*chosen.values(), *set_aside, *compared])
        # With the plain vote, the answer type may still bring its own protocol.
        wanted = {what: kind for what, kind in chosen.items() if kind is not Protocol and what not in overridden}
        built = {}
        for what, kind in wanted.items():
            if what == "rule" and has_inline_profile:
                built[what] = Calibrated(self._profile(), **choices.arguments(Calibrated))
            elif kind:
                built[what] = choices.build(kind)
        return built

    def _has_inline_profile(self) -> bool:
        """Another rule wins over it, and so does a profile's file."""
        if self.inline_profile is None or "profile" in self.choices().arguments(Calibrated):
            return False
        return self.choices().chosen("rule", self.rule) in (None, Calibrated)

    def _profile(self) -> Profile:
        try:
            return Profile.model_validate_json(str(self.inline_profile))
        except ValidationError:
            raise ValueError("inline_profile is not a profile, or is damaged. Copy it again, whole.") from None

    def council(self, compared: Collection[type[Plugin]] = (), **overrides: Any) -> Council[Any]:
        """Options may also belong to the rules and protocols that are `compared` with this council."""
        return self.convene(Council, compared, overrides)

    def convene(self, kind: type[C], compared: Collection[type[Plugin]], overrides: dict[str, Any]) -> C:
        return self._shared.built(kind, self._council_keywords(compared, overrides), overrides)

    def _council_keywords(self, compared: Collection[type[Plugin]], overrides: dict[str, Any]) -> dict[str, Any]:
        self._check_filled_in(overrides)
        keywords: dict[str, Any] = {**self.settings(), "agree_on": self.agree_on}
        if "answer" not in overrides:
            keywords["answer"] = self.answer_type()
        keywords |= self._plugins(overrides, compared)
        agents = overrides.get("agents") or self.voters()
        if self.veto is not None:
            keywords["veto"] = self.veto.built()
        if self.budget is not None:
            keywords["budget"] = Budget(**self.budget.model_dump())
        return keywords | overrides | {"agents": agents}

    def _check_filled_in(self, overrides: Collection[str]) -> None:
        if "schema" in self.fill_in and not self._answer_keys() and "answer" not in overrides:
            raise ValueError(
                'The config lacks its answer type. Fill in schema = "module:Class", or give it in Python: '
                "load_council(path, answer=...)."
            )
        if "agree_on" in self.fill_in and self.agree_on is None and "agree_on" not in overrides:
            raise ValueError(
                "The config lacks its function for agree_on. Give it in Python: load_council(path, agree_on=...)."
            )

    def filled_with(self, given: Agents) -> Agents:
        """A file that keeps its seats, or has some to fill in, takes agents by name. Its roster and order hold."""
        if not self.keep_seats and not any(seat.lacking() for seat in self.seats):
            return given
        agents = seat_agents(given)
        seats = {name: seat for name, seat in self.named_seats().items() if name != self.guard.lead}
        others = {name: seat for name, seat in seats.items() if name not in agents}
        agents |= zip(others, agents_of(list(others.values())), strict=True)
        return {name: agents[name] for name in seats}

    def built_guard(self, **overrides: Any) -> Guard:
        """It takes the settings that a guard has. The others are for the file's other jobs."""
        keywords = {name: value for name, value in self.settings().items() if name in _GUARD_SETTINGS}
        keywords |= {"policy": self.guard.policy, "allow": self.guard.allow}
        if self.veto is not None:
            keywords["veto"] = self.veto.seats
        if self.budget is not None:
            keywords["budget"] = Budget(**self.budget.model_dump())
        keywords |= overrides
        if "seats" not in keywords:
            keywords["seats"] = self.voters()
        return Guard(**keywords)

    def voting(self) -> Settings:
        """How its voters' sealed ballots are counted."""
        seats = self.named_seats()
        rule = self._plugins((), ()).get("rule") or Quorum()
        given = self.model_dump(include={"quorum", "tolerate", "staged", "wait_for_all"}, exclude_none=True)
        return Settings.of([seat for seat in seats if seat != self.guard.lead], rule, rounds=1, **given)

    def chat_settings(self) -> list[str]:
        """What is set here that only `chat` reads."""
        is_set = {"[guard]": self.guard != GuardConfig(), "[tools]": bool(self.tools), "any_order": self.any_order}
        return [name for name in is_set if is_set[name]]

    def chat(self, by_tool: ByTool = MappingProxyType({}), **overrides: Any) -> Chat:
        """With no answer type given, what is said is prose. `by_tool` wins over the tools' own `agree_on`."""
        options = {name: overrides.pop(name) for name in ChatKeywords.__annotations__ if name in overrides}
        if not (
            self.options or self.answer or self.range or self.schema_file or self.inline_schema or "answer" in overrides
        ):
            if self.agree_on is not None:
                raise ValueError(
                    "Say whose arguments must match: --agree-on refund.order,refund.amount, or in a config file "
                    'agree_on = ["order", "amount"] under [tools.refund].'
                )
            overrides["answer"] = Text()
        lead, voters = self._seated()
        overrides.setdefault("agents", voters)
        own: dict[str, Any] = {"lead": lead}
        if options.get("lead", lead) is None:  # These serve the file's councils that have no lead.
            own["any_order"] = self.any_order
            own["fields"] = self.treat if self.by_field else False
        options = self.guard.model_dump() | own | options
        matching = {name: tool.built() for name, tool in self.tools.items() if name not in by_tool}
        return Chat(self.council(**overrides), agree_on={**matching, **by_tool}, **options)
