"""Recorded replies of real models, and seats that give them again. A file's kind is told by its shape."""

import gzip
import json
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from io import BufferedIOBase
from itertools import islice
from pathlib import Path
from string import ascii_uppercase
from typing import Any, Self, TypeVar

from pydantic import BaseModel, Field, NonNegativeFloat, RootModel, TypeAdapter, ValidationError, model_validator

from consensus.agent import Agent, Request
from consensus.answers.kinds import Choice
from consensus.paths import user_path

SUFFIXES = (".jsonl.gz", ".jsonl")
PRICES = "prices.json"
PAGES = "pages"
MAX_LINE_BYTES = 20_000_000
FEWEST_QUESTIONS = 10
CHARS_PER_TOKEN = 4
PROMPT_TOKENS = 100

Price = tuple[NonNegativeFloat, NonNegativeFloat]  # Dollars for a million tokens sent, and for a million written.
_PRICES = TypeAdapter(dict[str, dict[str, Price]])

ALONE = "alone: "  # Begins the name of a method that has one seat.
SWAPPED = "/swapped"
_OUTPUTS_BY_NUMBER = {"1": "Output (a)", "2": "Output (b)"}
_OTHER_LETTER = {"(a)": "(b)", "(b)": "(a)"}
_LETTER = re.compile("|".join(map(re.escape, _OTHER_LETTER)))


class _Reply(BaseModel):
    agent: str | int
    text: str | None = None
    source_answer: str | None = None
    swapped: bool | None = None
    calls: list[dict[str, Any]] | None = None


class _Wanted(BaseModel):
    name: str
    allowed: dict[str, Any]


_WANTED_CALLS = TypeAdapter(list[_Wanted])


class NamedLine(BaseModel):
    id: str | int


M = TypeVar("M", bound=BaseModel)
L = TypeVar("L", bound=NamedLine)


class _Line(NamedLine):
    question: str | None = None
    gold: str | int | dict[str, Any] | list[Any]
    json_schema: dict[str, Any] | None = Field(None, alias="schema")
    tools: list[dict[str, Any]] | None = None
    options: list[str] | None = Field(None, max_length=len(ascii_uppercase))
    replies: list[_Reply] = Field(min_length=1)

    @model_validator(mode="after")
    def _wants_calls(self) -> Self:
        if self.tools is not None:
            _WANTED_CALLS.validate_python(self.gold)
        return self


@dataclass(frozen=True)
class Recorded:
    id: str
    question: str
    gold: str
    options: list[str] | None
    replies: Mapping[str, str]
    schema: Mapping[str, Any] | None = None  # With it, `gold` is an object as JSON text.
    tools: list[dict[str, Any]] | None = None  # With them, `gold` is the wanted calls as JSON text.
    longer: str | None = None  # The option of a pair that has the longer text.

    def arguments(self, more_replies: Mapping[str, str] = {}) -> dict[str, Any]:
        """For `decide`. The replies travel as its context."""
        context = {**self.replies, **more_replies}
        return {"question": self.question, "id": self.id, "options": self.options, "context": context}

    def dollars(self, seat: str, price: Price) -> float:
        sent = len(self.question) / CHARS_PER_TOKEN
        written = len(self.replies.get(seat, "")) / CHARS_PER_TOKEN
        return ((sent + PROMPT_TOKENS) * price[0] + written * price[1]) / 1e6


@dataclass(frozen=True)
class Recording:
    questions: list[Recorded]  # In the order of a hash of their ids.
    seats: list[str]
    answer: Any
    samples: bool  # Whether the seats are numbered samples of one model.

    @property
    def has_objects(self) -> bool:
        return self.questions[0].schema is not None

    @property
    def has_calls(self) -> bool:
        return self.questions[0].tools is not None

    @property
    def judges(self) -> list[str]:
        """The seats that were also recorded with the two options in the other order."""
        return [seat for seat in self.seats if seat + SWAPPED in self.seats]


async def _recite(request: Request) -> str:
    return str(request.context.get(request.seat, ""))


def reciters(seats: list[str]) -> dict[str, Agent]:
    return dict.fromkeys(seats, _recite)


def prices_beside(path: Path) -> dict[str, Price]:
    """A recording's entry in the prices.json beside it, if there is one."""
    file = path.with_name(PRICES)
    if not file.is_file():
        return {}
    try:
        return _PRICES.validate_json(file.read_text("utf-8-sig")).get(_set_name(path), {})
    except ValueError:
        raise ValueError(f'{file} must be JSON like {{"set": {{"seat": [input price, output price]}}}}.') from None


def files_in(folder: str, pages: Path | None = None) -> dict[str, Path]:
    """A folder's recordings, or the one that `folder` names. Neither `pages` nor any other file of pages is one."""
    named = user_path(folder)
    paths = [named] if named.is_file() else sorted(named.glob("*.jsonl*"))
    paths = [path for path in paths if path.name.endswith(SUFFIXES)]
    if not paths:
        raise ValueError(f"{folder} holds no .jsonl or .jsonl.gz file. Name the folder of the recorded replies.")
    if pages is not None:
        paths = [path for path in paths if path.resolve() != pages.resolve()]
    found = {_set_name(path): path for path in paths if not holds_pages(path)}
    if not found:
        raise ValueError(f"{folder} holds only pages. Name the recorded replies with --data, and pages with --pages.")
    return found


def holds_pages(path: Path) -> bool:
    """A recording may be called "pages" too, so the name counts only where the first line does not tell."""
    try:
        line = first_line(path)
    except (ValueError, OSError):
        line = {}  # Whatever reads the file will say what is wrong with it.
    if "replies" in line or "verdicts" in line:
        return False
    return "text" in line or _set_name(path) == PAGES


def _set_name(path: Path) -> str:
    return path.name.partition(".jsonl")[0]


def _opened(path: Path) -> BufferedIOBase:
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


def distinct(path: Path, lines: list[L], most: int | None) -> list[L]:
    """The last line of each id, in the order of a hash of the ids, so that the first few are a fair sample."""
    lines = sorted(lines, key=lambda line: sha256(str(line.id).encode()).digest())
    lines = list(islice({str(line.id): line for line in lines}.values(), most))
    if len(lines) < FEWEST_QUESTIONS:
        raise ValueError(f"{path} gives {len(lines)} questions. A comparison needs at least {FEWEST_QUESTIONS}.")
    return lines


def read_recording(path: Path, most: int | None = None) -> Recording:
    lines = distinct(path, lines_of(path, _Line), most)
    _check_one_kind(path, lines)
    questions = [_recorded(line) for line in lines]
    return Recording(
        questions,
        seats=list(dict.fromkeys(seat for question in questions for seat in question.replies)),
        answer=_answer_type(questions),
        samples=all(isinstance(reply.agent, int) for reply in lines[0].replies),
    )


def _check_one_kind(path: Path, lines: list[_Line]) -> None:
    first = lines[0]
    for line in lines:
        if (line.tools is None) != (first.tools is None):
            raise ValueError(f"{path}, id {line.id}: give every line its tools, or none.")
        needs_schema = first.json_schema is not None or not isinstance(line.gold, str | int)
        has_schema = line.json_schema is not None
        if line.tools is None and has_schema != needs_schema:
            raise ValueError(f"{path}, id {line.id}: give every line a schema and an object as its gold, or none.")


def _answer_type(questions: list[Recorded]) -> Any:
    if questions[0].options:
        return Choice()
    if all(question.gold.removeprefix("-").isdecimal() for question in questions):
        return int
    return str


def first_line(path: Path) -> dict[str, Any]:
    """By which a file's kind is told."""
    lines = lines_of(path, RootModel[dict[str, Any]], most=1)
    return lines[0].root if lines else {}


def lines_of(path: Path, kind: type[M], most: int | None = None) -> list[M]:
    lines: list[M] = []
    number = 0
    try:
        with _opened(path) as file:
            while len(lines) != most and (line := file.readline(MAX_LINE_BYTES)):
                number += 1
                if line.strip():
                    lines.append(kind.model_validate(json.loads(line)))
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{path}, line {number}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    except (ValueError, EOFError, RecursionError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is not whole JSON Lines in UTF-8, near line {number}: {error}.") from None
    return lines


def _recorded(line: _Line) -> Recorded:
    gold = str(line.gold)
    options = list(ascii_uppercase[: len(line.options)]) if line.options else None
    is_a_pair = line.replies[0].swapped is not None
    longer = None
    if is_a_pair:
        gold = _OUTPUTS_BY_NUMBER.get(gold, gold)
        options = list(_OUTPUTS_BY_NUMBER.values())
        lengths = dict(zip(options, map(len, line.options or ()), strict=False))
        longer = max(lengths, key=lengths.__getitem__, default=None)
    if line.json_schema is not None or line.tools is not None:
        gold = json.dumps(line.gold)
    replies = {str(reply.agent): _text(reply) for reply in line.replies}
    question = line.question or str(line.id)
    return Recorded(str(line.id), question, gold, options, replies, line.json_schema, line.tools, longer)


def _text(reply: _Reply) -> str:
    if reply.calls:
        return json.dumps({"tool_calls": reply.calls})
    text = reply.text
    if text is None:
        text = reply.source_answer or ""
    if not reply.swapped:
        return text
    # This judge saw the two outputs in the other order, so its names for them are exchanged back.
    return _LETTER.sub(lambda found: _OTHER_LETTER[found[0]], text)
