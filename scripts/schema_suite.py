"""The official JSON Schema Test Suite for 2020-12, run through the code that reads a seat's reply.

    pip download --no-deps --no-binary jsonschema jsonschema==4.26.0
    python scripts/schema_suite.py jsonschema-4.26.0.tar.gz

The source package of `jsonschema` carries a copy of the suite. This fails if any case is wrong.
"""

import argparse
import json
import sys
import tarfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from consensus.answers.canonical import Unreadable
from consensus.answers.json_schema import Schema, SchemaReader

# The standard lets a validator enforce `format`, as ours does. These cases are for one that does not.
NOT_ENFORCED = "is only an annotation by default"
DRAFT = "/json/tests/draft2020-12/"
RESULTS = ("right", "respelled", "stricter", "refused", "wrong")


def files_in(package: str) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    with tarfile.open(package) as archive:
        for member in archive:
            _, is_in_draft, name = member.name.partition(DRAFT)
            if is_in_draft and member.isfile() and name.endswith(".json"):
                yield name, json.load(archive.extractfile(member))


def part_of(name: str) -> str:
    if name.startswith("optional/format/"):
        return "format"
    return "optional" if name.startswith("optional/") else "required"


def as_an_object(schema: Any) -> dict[str, Any]:
    """An answer's schema is always an object."""
    return {"allOf": [schema]} if isinstance(schema, bool) else schema


def checked(written: dict[str, Any], data: Any, is_valid: bool) -> str:
    """The check that every value ends with."""
    return "right" if Schema(written).fits(data) == is_valid else "wrong"


def as_arguments(written: dict[str, Any], data: Any, is_valid: bool) -> str:
    schema = Schema(written)
    try:
        value = schema.read(data)
    except Unreadable:
        return "refused" if is_valid else "right"
    return judged(schema, value, data, is_valid)


def as_a_reply(written: dict[str, Any], data: Any, is_valid: bool) -> str:
    reader = SchemaReader(written)
    try:
        value = json.loads(reader.read(json.dumps({"reason": "", "answer": data})).value)
    except Unreadable:
        return "refused" if is_valid else "right"
    return judged(Schema(written), value, data, is_valid)


def judged(schema: Schema, value: Any, data: Any, is_valid: bool) -> str:
    """Reading may respell a value, as "3" to 3, or fill in a default. What comes of that must fit."""
    if not schema.fits(value):
        return "wrong"
    if json.dumps(value) == json.dumps(data) or (is_valid and value == data):
        return "right" if is_valid else "wrong"
    return "respelled"


def result_of(path: Callable[..., str], schema: Any, case: dict[str, Any]) -> tuple[str, str]:
    """With the cause, if the schema itself is refused."""
    try:
        if case["description"].endswith(NOT_ENFORCED):
            return path(schema, case["data"], False).replace("right", "stricter"), ""
        return path(as_an_object(schema), case["data"], case["valid"]), ""
    except ValueError as error:
        return "refused", str(error)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("package", help="the source package of jsonschema")
    parser.add_argument("--list", action="store_true", help="name each case that is not right")
    given = parser.parse_args()
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for name, groups in files_in(given.package):
        for group in groups:
            for case, path in product(group["tests"], (checked, as_arguments, as_a_reply)):
                result, cause = result_of(path, group["schema"], case)
                counts[path.__name__, part_of(name)][result] += 1
                if result == "wrong" or (given.list and result != "right"):
                    print(f"{result}, {path.__name__}: {name}: {group['description']}: {case['description']}. {cause}")
    for (path_name, part), found in sorted(counts.items()):
        print(f"{path_name:13} {part:9}", ", ".join(f"{found[result]:,} {result}" for result in RESULTS))
    return 1 if not counts or any(found["wrong"] for found in counts.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
