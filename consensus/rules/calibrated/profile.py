"""A profile: saving and loading it, and checking that it fits a council."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Final, Self

from pydantic import ValidationError

from consensus.answers.described import kind_of
from consensus.answers.objects import StructuredReader
from consensus.charter import Charter
from consensus.errors import check_version
from consensus.fingerprint import changes
from consensus.output import write_file
from consensus.paths import user_path
from consensus.rules.calibrated.findings import Findings
from consensus.rules.calibrated.kinds import NOT_TAUGHT, OF_SCORES, Kind, kind_taught

FORMAT_VERSION: Final = 3
MAX_FILE_BYTES = 5_000_000


class Profile(Findings):
    """The result of `council.calibrate`."""

    def __repr__(self) -> str:
        return f"<Profile of {len(self.seats)} seats from {self.examples:,} examples: weights {self.weights}>"

    def __str__(self) -> str:
        return repr(self)

    def summary(self, *, tolerate: int = 0) -> str:
        """Whether the council beats its best seat, in words."""
        from consensus.rules.calibrated.report import summary

        return summary(self, tolerate)

    def save_report(self, path: str | os.PathLike[str], *, tolerate: int = 0) -> None:
        """Write the report, as one self-contained HTML page."""
        from consensus.rules.calibrated.report import page

        page(self, tolerate).save(user_path(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        write_file(path, as_json(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        cure = "Make it again with `consensus calibrate` or council.calibrate."
        try:
            with user_path(path).open("rb") as file:
                data = json.loads(file.read(MAX_FILE_BYTES))
        except OSError as error:
            raise ValueError(f"The profile {path} cannot be read: {error.strerror}. Check the path.") from None
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is not a profile, since it is not valid JSON: {error}. {cure}") from None
        check_version(path, data, FORMAT_VERSION)
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            problem = f"{place} {first['msg'].removeprefix('Value error, ')}".strip()
            raise ValueError(f"{path} is not a profile, or is damaged ({problem}). {cure}") from None

    def check_roster(self, seats: Sequence[str]) -> None:
        unknown = [seat for seat in seats if seat not in self.seats]
        absent = [seat for seat in self.seats if seat not in seats]
        differences = []
        if unknown:
            differences.append(f"has no weight for {unknown[:10]}")
        if absent:
            differences.append(f"expects {absent[:10]}")
        if differences:
            raise ValueError(
                f"The profile is for another roster: it {', and '.join(differences)}. "
                "Seat the same agents under the same names, or calibrate this council."
            )

    def check_answer(self, plan: Charter) -> None:
        kinds = answer_kinds(plan)
        if self.answer not in kinds:
            raise ValueError(
                f"The profile is for another answer type: {self.answer}, and this council's is {kinds[0]}. "
                "Use the same answer type, or calibrate this council."
            )

    def check_fingerprint(self, plan: Charter) -> None:
        stored = self.fingerprint.model_dump(exclude_none=True) if self.fingerprint else None
        if changed := changes(stored, plan.fingerprint):
            raise ValueError(
                f"The profile was made before a change of {'; '.join(changed)}. Its weights no longer hold. "
                "Seat the same agents under the same names, or calibrate this council."
            )


def as_json(profile: Profile) -> bytes:
    return profile.model_dump_json(indent=1, exclude_defaults=True).encode() + b"\n"


def answer_kind(plan: Charter) -> str:
    """What a profile is tied to besides its seats. The labels of a choice are no part of it."""
    return answer_kinds(plan)[0]


def answer_kinds(plan: Charter) -> list[str]:
    """A journal cannot tell a JSON Schema for one plain value from that type itself, so both names serve."""
    described = {"enum": []} if plan.reader is None else plan.reader.describe()
    kind = kind_taught(plan.protocol.name, described, is_estimate=plan.settings.estimate)
    if kind is None:
        raise ValueError(NOT_TAUGHT)
    if kind is Kind.RANKING:
        described = {"ranking": [], "texts": None}
    agree_on = plan.keywords["agree_on"]
    setup = {"answer": described, "agree_on": "a function" if callable(agree_on) else agree_on}
    return [answer_in(setup, kind, is_schema=isinstance(plan.reader, StructuredReader)), answer_in(setup, kind)]


def answer_in(setup: Mapping[str, Any], kind: Kind | None, *, is_schema: bool = False) -> str:
    """As a profile names it."""
    name = kind_of(setup, is_schema=is_schema)
    return OF_SCORES + name if kind is Kind.SCORES else name
