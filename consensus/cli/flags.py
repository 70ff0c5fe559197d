"""The flags that describe a council. They fill in the same data as a config file, and win over it."""

import dataclasses
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import typer

from consensus.adapters.config.file import parse_config, read_config, shared_settings
from consensus.adapters.config.format import ANSWER_KEYS, DEFAULT_SEATS, CouncilConfig, merged
from consensus.cli.terminal import warn
from consensus.council.council import Council
from consensus.council.roster import MAX_SEATS
from consensus.keywords import PLAIN_FLAGS, plain_type
from consensus.plugins.options import as_flag
from consensus.protocols.fields.parts import TREATMENTS


def flag(panel: str, help: str, *names: str, metavar: str | None = None, **more: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False, **more)


_seat, _answer, _vote, _limit = (functools.partial(flag, name) for name in ("Seats", "Answer", "Voting", "Limits"))
_guard = functools.partial(flag, "Guard")

Concurrency = Annotated[int, typer.Option(min=1, max=10_000, help="How many to work on at once.")]

_SEAT_KEYS = ("system", "temperature", "top_p", "max_tokens", "input_price", "output_price", "structured")
_ANSWER_OPTIONS = ("step", "fields", "rank", "top", "both_ways")
ANSWER_FLAGS = (
    *("options", "yes_no", "number", "integer", "range", "string", "text", "schema"),
    *("agree_on", "treat", *_ANSWER_OPTIONS),
)
VETO_FLAGS = ("veto", "veto_on", "veto_silent")

_NUMBER = r"-?\d+(?:\.\d+)?"  # -2.5
_UP_TO = r"(?:,|:|\.\.|-)"
_RANGE = re.compile(rf"\s*({_NUMBER})\s*{_UP_TO}\s*({_NUMBER})\s*")  # 0,50 or -1..1

Flags = TypeVar("Flags")


@dataclass(kw_only=True)
class SeatFlags:
    config: Annotated[str | None, _seat("A TOML file that describes the council.", metavar="FILE")] = None
    council_name: Annotated[str | None, _seat("Which of the file's councils.", "--council", metavar="NAME")] = None
    model: Annotated[
        list[str] | None, _seat("A seat's model, or PROVIDER:NAME. Repeat it for each seat.", metavar="NAME")
    ] = None
    base_url: Annotated[list[str] | None, _seat("The server: one for all, or one per model.", metavar="URL")] = None
    api_key_env: Annotated[
        list[str] | None, _seat("The variable that holds the key: one per URL, or per model.", metavar="NAME")
    ] = None
    seats: Annotated[int | None, _seat("Deal this many seats among the models.", min=1, max=MAX_SEATS)] = None
    local_model: Annotated[str | None, _seat("Another model to run in process.", metavar="NAME")] = None
    system: Annotated[str | None, _seat("A system prompt.")] = None
    temperature: Annotated[float | None, _seat("Sampling temperature.")] = None
    top_p: Annotated[float | None, _seat("Nucleus sampling.")] = None
    max_tokens: Annotated[int | None, _seat("The cap on one reply.")] = None
    input_price: Annotated[float | None, _seat("Dollars per million prompt tokens.")] = None
    output_price: Annotated[float | None, _seat("Dollars per million reply tokens.")] = None
    structured: Annotated[str | None, _seat("json_schema, json_object or off.", metavar="MODE")] = None
    endpoint_concurrency: Annotated[int | None, _seat("Calls in flight per server (64).")] = None

    def data(self) -> dict[str, Any]:
        if self.council_name and not self.config:
            raise ValueError("--council picks a council from a file. Name the file with --config.")
        data = read_config(self.config, self.council_name) if self.config else {}
        if not data.get("seats"):
            data["seats"] = self._flagged_seats()
        elif self.model or self.base_url or self.api_key_env or self.seats or self.local_model:
            raise ValueError(
                f"{self.config} names the seats. Change them there, and leave out the flags that name any."
            )
        shared = self.given(_SEAT_KEYS)
        if self.endpoint_concurrency is not None:
            shared["concurrency"] = self.endpoint_concurrency
        if isinstance(data["seats"], list):
            data["seats"] = [seat | shared if isinstance(seat, dict) else seat for seat in data["seats"]]
        return data

    def parsed(self) -> CouncilConfig:
        data = self.data()
        config = parse_config(data, self.config or "The flags")
        if not self.config:
            return config
        written = read_config(self.config, self.council_name)
        changed = [key for key, value in data.items() if value != written.get(key)]
        typed = [key for key in data if getattr(self, key, None) is not None]  # Even if the file says the same.
        return config.sharing(shared_settings(self.config, self.council_name, {*changed, *typed}))

    def council(self, **overrides: Any) -> Council[Any]:
        config = self.parsed()
        council = config.council(**overrides)
        warn_of_embedded_model(config)
        return council

    def given(self, keys: Iterable[str]) -> dict[str, Any]:
        """Those of `keys` whose flags were given."""
        return {key: value for key in keys if (value := getattr(self, key)) is not None}

    def warn_of_unused(self, why: str, names: Iterable[str]) -> None:
        """They are not refused, since a script may well give the same flags to every command."""
        if unused := [as_flag(name) for name, value in self.given(names).items() if value is not False]:
            warn(f"{why}, so it goes without {', '.join(unused)}.")

    def _flagged_seats(self) -> list[dict[str, Any]]:
        models, urls, keys = self.model or [], self.base_url or [], self.api_key_env or []
        if not models:
            if urls or keys:
                raise ValueError("Name the server's model with --model NAME, once for each seat.")
            return [{"local": True, "model": self.local_model, "count": self.seats or DEFAULT_SEATS}]
        if self.local_model:
            raise ValueError("--local-model and --model cannot be combined. To mix them, use --config.")
        if len(urls) not in (0, 1, len(models)):
            raise ValueError(f"Give --base-url once, or once for each of the {len(models)} models.")
        # One key for several servers would send it to servers that it is not meant for.
        if len(keys) not in (0, len(models)) and not (len(keys) == 1 and len(set(urls)) <= 1):
            raise ValueError("Give --api-key-env once for each model ('' for none), or once if they share a server.")
        total = self.seats or len(models)
        if total < len(models):
            raise ValueError(f"--seats {total} is too few for {len(models)} models. Leave it out for one seat each.")
        return [
            {
                "model": model,
                "base_url": urls[place % len(urls)] if urls else None,
                "api_key_env": keys[place % len(keys)] if keys else None,
                "count": len(range(place, total, len(models))),
            }
            for place, model in enumerate(models)
        ]


def warn_of_embedded_model(config: CouncilConfig) -> None:
    if embedded := next((seat for seat in config.seats if seat.local and seat.model is None), None):
        warn(
            f"Using {embedded.label()} in this process: a small model for trying things out, downloaded once "
            "(0.7 GB). For real decisions, pass --base-url and --model."
        )


@dataclass(kw_only=True)
class PluginFlags:
    """A command that takes these also takes a flag for each option of each rule and protocol."""

    rule: str | None = None
    protocol: str | None = None
    plugin_options: dict[str, Any] = dataclasses.field(default_factory=dict)  # By config key.

    reserved = CouncilConfig.own_keys


@dataclass(kw_only=True)
class AnswerFlags(PluginFlags, SeatFlags):
    options: Annotated[str | None, _answer("The labels to choose from.", metavar="A,B,...")] = None
    yes_no: Annotated[bool, _answer("Yes or no.", "--yes-no", "--bool")] = False
    number: Annotated[bool, _answer("An exact number.", "--number")] = False
    integer: Annotated[bool, _answer("An exact whole number.", "--integer")] = False
    range: Annotated[str | None, _answer("An estimate, decided by the median.", metavar="LOW,HIGH")] = None
    step: Annotated[str | None, _answer("What an estimate is rounded to.", metavar="NUMBER")] = None
    string: Annotated[bool, _answer("A short string, such as a name.", "--string")] = False
    text: Annotated[bool, _answer("Prose, drafted and then approved by a quorum.", "--text")] = False
    schema: Annotated[str | None, _answer("An object: a JSON Schema file, or module:Class.", metavar="FILE")] = None
    agree_on: Annotated[list[str] | None, _answer("The fields that must match (all).", metavar="A,B,...")] = None
    fields: Annotated[bool | None, _answer("Vote on each field of the object.", "--fields/--no-fields")] = None
    treat: Annotated[
        list[str] | None, _answer(f"A field's treatment: {', '.join(TREATMENTS)}. Repeatable.", metavar="PATH=HOW")
    ] = None
    rank: Annotated[bool | None, _answer("Put the options in order.", "--rank")] = None
    top: Annotated[int | None, _answer("How many places of a ranking are wanted (all).", min=1)] = None
    both_ways: Annotated[
        bool | None, _answer("Also ask for a ranking in the reverse order.", "--both-ways/--no-both-ways")
    ] = None

    def data(self) -> dict[str, Any]:
        data = super().data()
        if answer := self._answer_data():
            data = _with_another_answer(data, answer)
        if self.agree_on is not None:
            data["agree_on"] = comma_list(self.agree_on)
        if self.treat:
            data = merged(data, {"treat": dict(map(_treatment, self.treat))})
        return data | self.given(_ANSWER_OPTIONS)

    def _answer_data(self) -> dict[str, Any]:
        data = self.given(["schema"])
        switches = {
            "bool": self.yes_no,
            "number": self.number,
            "integer": self.integer,
            "string": self.string,
            "text": self.text,
        }
        chosen = [kind for kind, is_on in switches.items() if is_on]
        if len(chosen) > 1:
            raise ValueError("Give only one of --yes-no, --number, --integer, --string and --text.")
        if chosen:
            data["answer"] = chosen[0]
        if self.options is not None:
            data["options"] = comma_list(self.options)
            if len(data["options"]) < 2:
                raise ValueError("--options needs two or more labels with commas between, like --options refund,deny.")
        if self.range is not None:
            bounds = _RANGE.fullmatch(self.range)
            if bounds is None:
                raise ValueError(f"--range {self.range} is not two numbers. Write it like --range 0,50.")
            data["range"] = bounds.groups()
        return data


def _with_another_answer(data: dict[str, Any], answer: dict[str, Any]) -> dict[str, Any]:
    """A file's settings for its own answer go with it, unless they suit the new one too."""
    dropped = {*ANSWER_KEYS, *_ANSWER_OPTIONS, "agree_on", "treat"}
    if "options" in answer:
        dropped -= {"rank", "top", "both_ways"}
    elif "schema" in answer:
        dropped -= {"fields"}
    return {key: value for key, value in data.items() if key not in dropped} | answer


def _with_plain_flags(flags: type[Flags]) -> type[Flags]:
    """Adds a field for each setting that `keywords.py` declares with a plain flag, before the class's own."""
    plain = {}
    for name, declared in PLAIN_FLAGS.items():
        spelling = as_flag(name)
        if plain_type(name) == bool | None:
            spelling += "/" + as_flag(f"no_{name}")
        plain[name] = Annotated[
            plain_type(name), flag(declared.panel, declared.help, spelling, metavar=declared.metavar)
        ]
        setattr(flags, name, None)
    flags.__annotations__ = plain | flags.__annotations__
    return flags


@dataclass(kw_only=True)
@_with_plain_flags
class CouncilFlags(AnswerFlags):
    veto: Annotated[list[str] | None, _vote("Seats whose consent a result needs.", metavar="SEAT,...")] = None
    veto_on: Annotated[list[str] | None, _vote("The answers that need it (all).", metavar="A,B,...")] = None
    veto_silent: Annotated[int | None, _vote("Veto seats that may give no ballot (0).")] = None
    budget_calls: Annotated[int | None, _limit("Most calls.")] = None
    budget_tokens: Annotated[int | None, _limit("Most tokens.")] = None
    budget_dollars: Annotated[float | None, _limit("Most dollars. Needs prices.")] = None

    def data(self) -> dict[str, Any]:
        data = super().data()
        if veto := self._veto_data():
            if self.veto is None and "veto" not in data:
                raise ValueError("--veto-on and --veto-silent are settings of a veto. Name its seats with --veto SEAT.")
            data = merged(data, {"veto": veto})
        for name, amount in self.given(["budget_calls", "budget_tokens", "budget_dollars"]).items():
            data = merged(data, {"budget": {name.removeprefix("budget_"): amount}})
        return data | self.given(["rule", "protocol", *PLAIN_FLAGS]) | self.plugin_options

    def _veto_data(self) -> dict[str, Any]:
        table = self._lists(seats="veto", on="veto_on")
        if self.veto_silent is not None:
            table["silent"] = self.veto_silent
        return table

    def _lists(self, **flags: str) -> dict[str, Any]:
        """By config key. An empty flag, as from a shell's variable that is not set, must not lift a guard."""
        lists = {}
        for key, name in flags.items():
            if (given := getattr(self, name)) is None:
                continue
            lists[key] = comma_list(given)
            if not lists[key]:
                raise ValueError(f"{as_flag(name)} is empty. Give it one or more names, or leave it out.")
        return lists


@dataclass(kw_only=True)
class PolicyFlags(CouncilFlags):
    policy: Annotated[list[str] | None, _guard("The app's rules, which reviewers are shown.", metavar="TEXT")] = None
    blind: Annotated[list[str] | None, _guard("Reviewers that see no tool's result.", metavar="SEAT,...")] = None

    def data(self) -> dict[str, Any]:
        data, flagged = super().data(), self._guard_data()
        return merged(data, {"guard": flagged}) if flagged else data

    def _guard_data(self) -> dict[str, Any]:
        table = self._lists(blind="blind")
        if self.policy is not None:
            table["policy"] = _joined(self.policy, "\n")
            if not table["policy"].strip():
                raise ValueError("--policy is empty. Give it the app's rules, or leave it out.")
        return table


@dataclass(kw_only=True)
class GuardFlags(PolicyFlags):
    lead_seat: Annotated[str | None, _guard("The seat that alone proposes, and has no vote.", metavar="SEAT")] = None
    allow_tools: Annotated[list[str] | None, _guard("Tools that need no review.", metavar="A,B*,...")] = None
    review_tools: Annotated[
        list[str] | None, _guard("With no lead: tools to approve, not match.", metavar="A,B*,...")
    ] = None
    any_order: Annotated[bool | None, _guard("A turn's calls may run in any order.", "--any-order/--no-any-order")] = (
        None
    )

    def data(self) -> dict[str, Any]:
        return super().data() | self.given(("any_order",))

    def _guard_data(self) -> dict[str, Any]:
        table = super()._guard_data() | self._lists(review="review_tools")
        if self.allow_tools is not None:
            table["allow"] = comma_list(self.allow_tools)
        if self.lead_seat is not None:
            table["lead"] = self.lead_seat
        return table


def _treatment(given: str) -> tuple[str, str]:
    path, equals, treatment = given.rpartition("=")
    if not equals:
        raise ValueError(f"--treat {given} must name a field and its treatment, like --treat 'lines.*.sku=key'.")
    return path.strip(), treatment


def comma_list(given: str | list[str]) -> list[str]:
    """A flag that is given twice adds to its list. To keep only the last would drop a part of a guard."""
    return [item.strip() for item in _joined(given, ",").split(",") if item.strip()]


def _joined(given: str | list[str], separator: str) -> str:
    return given if isinstance(given, str) else separator.join(given)
