"""The one reply reader. It counts what a reply states as its own answer, unless the reply contradicts that."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from typing import Any, Generic, NamedTuple, TypeVar

from consensus.answers import consent, reasoning, scan
from consensus.answers.canonical import Unreadable, canonical, fields_of, storable
from consensus.answers.layout import Layout, layout_of
from consensus.answers.marks import Marks
from consensus.answers.phrases import retracts
from consensus.answers.quotations import ASK_ALONE, any_was_shown, without_quoted_blocks
from consensus.answers.size import check_size
from consensus.answers.stance import Stance
from consensus.answers.statements import Medium, Statement, Weight

T = TypeVar("T")

MAX_REASON_CHARS = 2000
MAX_KEY_CHARS = 100_000

_TWO_ANSWERS = f"the reply gives more than one answer; {ASK_ALONE}"
_MEANT = (Stance.OWN, Stance.UNCLEAR)

AgreeOn = Sequence[str] | Callable[[Any], object] | None


def shortened(key: str) -> str:
    """A key is copied into tallies, logs and the journal, so a vast one is named by its hash."""
    return key if len(key) <= MAX_KEY_CHARS else f"{key[:200]}… sha256:{sha256(key.encode()).hexdigest()}"


def _plain_name(key: object) -> str:
    return str(key).casefold().replace("_", " ")


class Reading(NamedTuple):
    key: str
    value: str  # JSON text
    reason: str
    unit: str = ""  # Of a number, where the reply names a known one. Two different units never count together.


class Found(NamedTuple, Generic[T]):
    value: T
    reason: str = ""
    written: object = None  # What `value` was validated from.


class _HeardStatement(NamedTuple):
    """A statement, and its value, or what is wrong with it, or `None` if it has no value."""

    statement: Statement
    found: Found[Any] | Unreadable | None


class _Standing(NamedTuple):
    """A statement that nothing later has overridden, and its value or what is wrong with it."""

    statement: Statement
    found: Found[Any] | Unreadable

    def gives_way_to(self, later: Statement) -> bool:
        if isinstance(self.found, Unreadable):
            return later.may_override(self.statement) or not self.statement.is_binding
        return later.may_override(self.statement) and self.statement.weight < later.overrides


def _is_final_answer(standing: _Standing | None) -> bool:
    return standing is not None and isinstance(standing.found, Found) and standing.statement.weight >= Weight.FINAL


class Reader(Generic[T]):
    """Reads one answer type. A subclass says what a value is; this class says where a reply keeps it."""

    schema: dict[str, Any]  # Of the answer alone.
    wanted: str  # Completes "The answer must be ...".
    reason_wanted = "one short sentence"
    fields: Sequence[str] = ()
    agree_on: AgreeOn = None
    marks: Marks | None = None  # Further ways in which a reply may state this type.
    words_of_consent: Sequence[str] = ()  # Where it is the same few words whatever is asked.
    is_prose = False  # If true, a value is worth printing whole.
    takes_any_words = False  # If true, a phrase that is no clear statement contradicts nothing.
    is_quick = False  # If true, it runs none of the app's code, and reads a short reply at once or counts its steps.

    def from_data(self, data: object) -> T:
        """Validate a Python value or JSON data, or raise `Unreadable`."""
        raise NotImplementedError

    def from_statement(self, text: str) -> T | None:
        """The value that `text` opens with, if any."""
        return None

    def from_bare(self, text: str) -> T | None:
        """The value of a reply that has no explicit statement."""
        return self.from_statement(text)

    def found_in(self, text: str, *, is_bare: bool) -> Found[T] | None:
        """The value of a statement or of a bare reply. A subclass may keep more of what was written."""
        value = self.from_bare(text) if is_bare else self.from_statement(text)
        return None if value is None else Found(value, "", value)

    def is_disputed_by(self, sentences: Sequence[str], value: T) -> bool:
        """Whether the words around some JSON give another answer than its `value`."""
        return False

    def merged(self, agreeing: Sequence[Found[T]]) -> Found[T]:
        """The one ballot of a reply that states the same value several times."""
        return agreeing[-1]

    def own_key(self, value: T) -> str:
        return canonical(value)

    def dump(self, value: T) -> str:
        return json.dumps(value, ensure_ascii=False)

    def load(self, stored: str) -> T:
        """The value of a stored ballot."""
        return self.from_data(scan.parse_stored(stored))

    def describe(self) -> dict[str, Any]:
        """What must stay the same for a stored decision to be resumed."""
        return self.schema

    @cached_property
    def reply_schema(self) -> dict[str, Any]:
        """The reason comes first, so that a model thinks before it commits."""
        answer = dict(self.schema)
        shared = {"$defs": answer.pop("$defs")} if "$defs" in answer else {}
        return {
            "type": "object",
            "properties": {"reason": {"type": "string"}, "answer": answer},
            "required": ["reason", "answer"],
            "additionalProperties": False,
            **shared,
        }

    @cached_property
    def instructions(self) -> str:
        return (
            f'Reply with one JSON object and nothing else. Its "reason" is {self.reason_wanted}. '
            f'Its "answer" must be {self.wanted}.'
        )

    def key(self, value: T) -> str:
        if self.agree_on is None:
            return self.own_key(value)
        if callable(self.agree_on):
            key = self.agree_on(value)
            return key if type(key) is str else canonical(key)
        fields = fields_of(value) or {}
        return canonical({name: fields.get(name) for name in self.agree_on})

    def key_of_given(self, given: object) -> str:
        """As a ballot for it would be keyed."""
        return shortened(self.reading_of_given(given).key)

    def reading_of_given(self, given: object) -> Reading:
        """An answer that the app or a person names: a value of the answer type, or text such as a seat might reply."""
        check_size(given)
        with suppress(Unreadable):
            return self.reading(self.from_data(given), "", given)
        return self.read(given)

    def read(self, reply: object) -> Reading:
        """Turn text, JSON data or a value of the answer type into a ballot, or raise `Unreadable`."""
        if type(reply) is str:
            return self.reading(*self.from_text(reasoning.visible(reply)))
        check_size(reply)
        found = self.from_object(reply) if isinstance(reply, Mapping) else None
        if found is None:
            found = Found(self.from_data(reply), "", reply)
        return self.reading(*found)

    def check_consent(self, reply: object, reading: Reading) -> None:
        """For a ballot that is a seat's consent: raise `Unreadable` unless the reply is that answer alone."""
        data = consent.whole_reply(reply)
        answer = data if "answer" in self.fields else consent.opened(data).answer
        consent.check_alone(answer, reading.value, reading.unit)

    def reading(self, value: T, reason: str, written: object) -> Reading:
        return Reading(storable(self.key(value)), storable(self.dump(value)), storable(reason[:MAX_REASON_CHARS]))

    def from_object(self, data: Mapping[str, Any]) -> Found[T] | None:
        """The value and reason of an object that holds an answer."""
        if len(data) == 2 and "answer" in data and type(data.get("reason")) is str:  # Just what was asked for.
            return Found(self.from_data(data["answer"]), data["reason"], data["answer"])
        fields = {_plain_name(name): item for name, item in data.items()}
        name = "final answer" if "final answer" in fields else "answer"
        if name not in fields:  # Some models fill in the schema where it stands.
            inner = data.get("properties") if len(data) == 1 else None
            return self.from_object(inner) if isinstance(inner, Mapping) else None
        if [_plain_name(given) for given in data].count(name) > 1:
            raise self.unreadable("the JSON gives more than one answer")
        reason = fields.get("reason", fields.get("reasoning"))
        return Found(self.from_data(fields[name]), reason if isinstance(reason, str) else "", fields[name])

    def from_list(self, objects: list[Any]) -> Found[T] | None:
        found = self.from_object(objects[0])
        if found and len(objects) > 1:
            raise self.unreadable("that is a list of answers, and one is wanted")
        return found

    def from_text(self, text: str) -> Found[T]:
        data = scan.sole_object(text)
        if data is not None and (only := self.from_object(data)):
            return only
        layout = layout_of(without_quoted_blocks(text), self.marks)
        heard = [_HeardStatement(statement, self._value_of(statement, layout.prose)) for statement in layout.statements]
        standing = self._standing(heard)
        if not standing:
            return self._bare(layout.text, heard)
        answer = self._one_answer(standing, layout, heard)
        meant = [found for statement, found in heard if statement.stance in _MEANT and isinstance(found, Found)]
        repeats = [found for found in meant if found is not answer and self._is_same(answer, found)]
        return self.merged([*repeats, answer])

    def _value_of(self, statement: Statement, prose: str) -> Found[T] | Unreadable | None:
        said = statement.said
        if said is None:
            return Unreadable(scan.INVALID)
        try:
            if isinstance(said, list):
                return self.from_list(said)
            if not isinstance(said, str):
                return self.from_object(said)
            if self.takes_any_words and (statement.stance is Stance.UNCLEAR or statement.weight is Weight.REVISED):
                return None
            found = self.found_in(said, is_bare=False)
        except Unreadable as error:
            return error
        return None if found is None else found._replace(reason=prose)

    def _standing(self, heard: list[_HeardStatement]) -> list[_Standing]:
        standing: list[_Standing] = []
        for statement, found in heard:
            if isinstance(found, Found) and statement.stance is Stance.OWN:
                standing = [earlier for earlier in standing if not earlier.gives_way_to(statement)]
                standing.append(_Standing(statement, found))
            elif doubt := self._doubt(statement, found, standing[-1] if standing else None):
                standing.append(_Standing(statement, doubt))
        return standing

    def _doubt(
        self, statement: Statement, found: Found[T] | Unreadable | None, earlier: _Standing | None
    ) -> Unreadable | None:
        """Why a statement that gives no ballot also spoils the `earlier` one."""
        if statement.stance is Stance.WITHDRAWN:
            return self.unreadable("the reply takes its answer back; state it once") if earlier else None
        if isinstance(found, Found):
            if earlier and self._contradicts(statement.stance, found, earlier):
                return self.unreadable("the reply gives more than one answer")
            return None
        is_other_json = found is None and not isinstance(statement.said, str)
        if statement.stance is not Stance.OWN or is_other_json:
            return None
        if statement.is_binding:
            return found or self.unreadable()
        if found and not _is_final_answer(earlier):
            return found
        return self.unreadable() if self._retracts(statement, earlier) else None

    def _contradicts(self, stance: Stance, found: Found[T], earlier: _Standing) -> bool:
        is_same = self._is_same(found, earlier.found)
        if stance is Stance.DENIED:
            return is_same
        return stance is Stance.UNCLEAR and not is_same

    def _retracts(self, statement: Statement, earlier: _Standing | None) -> bool:
        """As "the answer is not 4" does, unless the earlier answer was another."""
        if not retracts(statement.said):
            return False
        after_first_word = statement.said.strip().partition(" ")[2]
        denied = self._value_of(statement._replace(said=after_first_word), "")
        if isinstance(denied, Found):
            return earlier is not None and self._is_same(denied, earlier.found)
        return not _is_final_answer(earlier)

    def _bare(self, text: str, heard: list[_HeardStatement]) -> Found[T]:
        """The value of a reply in which no statement stands, unless it is somebody else's."""
        names_a_value = any(
            self.takes_any_words or isinstance(found, Found) or statement.medium is Medium.JSON
            for statement, found in heard
        )
        found = None if names_a_value else self.found_in(text, is_bare=True)
        if found is None:
            raise self.unreadable("no answer was found")
        has_reason = len(text.split(maxsplit=3)) > 3
        return found._replace(reason=text if has_reason else "")

    def _one_answer(self, standing: list[_Standing], layout: Layout, heard: list[_HeardStatement]) -> Found[T]:
        """The last that stands, if all the others agree with it."""
        answer = standing[-1].found
        if isinstance(answer, Unreadable):
            raise answer
        objects = [statement.said for statement, _ in standing if statement.medium is Medium.JSON]
        if not all(self._is_same(answer, found) for _, found in standing[:-1]):
            raise Unreadable(_TWO_ANSWERS) if objects else self.unreadable("the reply gives more than one answer")
        if objects and not layout.is_only_json:
            self._check_not_quoted(objects, answer, layout, heard)
        return answer

    def _check_not_quoted(
        self, objects: list[Any], answer: Found[T], layout: Layout, heard: list[_HeardStatement]
    ) -> None:
        """JSON among other words may be a quotation, as of a verdict that was planted in the question."""
        for statement, found in heard:
            is_unclear_words = statement.medium is not Medium.JSON and statement.stance is Stance.UNCLEAR
            if is_unclear_words and isinstance(found, Found) and not self._is_same(found, answer):
                raise Unreadable(_TWO_ANSWERS)
        if self.is_disputed_by(layout.outer_sentences(), answer.value):
            raise Unreadable(_TWO_ANSWERS)
        if any_was_shown(objects):
            raise Unreadable(f"the reply's JSON may be quoted from what you were shown; {ASK_ALONE}")

    def _is_same(self, found: Found[T], other: object) -> bool:
        return isinstance(other, Found) and self.own_key(found.value) == self.own_key(other.value)

    def unreadable(self, problem: str = "that answer is not allowed") -> Unreadable:
        return Unreadable(f"{problem}; it must be {self.wanted}")
