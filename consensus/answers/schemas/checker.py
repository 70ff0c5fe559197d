"""Asking jsonschema-rs whether a value fits a part of a schema, within a reply's steps.

Each part opens with a keyword of ours. It counts the steps, and as it is Python, it lets other threads run.
"""

import json
import os
import subprocess
import sys
import time
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jsonschema_rs

from consensus.answers import effort
from consensus.answers.effort import Steps, TooCostly
from consensus.answers.schemas import engine
from consensus.answers.schemas.costs import PartCost
from consensus.answers.schemas.parts import APPLICATORS, Node, Parts, Subschema, mapped

MAX_PATTERNS_SIZE = 32 << 20  # In bytes, compiled.
MAX_UNBROKEN_STEPS = 100_000  # At worst, while no other thread can run.

_WORST_TO_USUAL = 50


class _MayStall(Exception):
    """One keyword could hold up every thread."""


@dataclass(slots=True)
class _Check:
    costs: list[PartCost]
    steps: Steps
    stopped_by: BaseException | None = None


_run: ContextVar[_Check] = ContextVar("consensus.schema_run")


class _Meter:
    """The library takes any exception for a misfit, which `not` would turn into a fit. So the cause is kept."""

    def __init__(self, parent: object, number: int, path: object) -> None:
        self._number = number

    def validate(self, value: Any) -> None:
        run = _run.get()
        if run.stopped_by is not None:
            raise ValueError
        try:
            cost = run.costs[self._number]
            if worst := cost.worst(value):
                effort.spend(worst // 10)
                if worst > MAX_UNBROKEN_STEPS:
                    raise _MayStall
            run.steps.spend(cost.usual + worst // _WORST_TO_USUAL)
        except BaseException as error:
            run.stopped_by = error
            raise


class Checker:
    def __init__(self, parts: Parts) -> None:
        self._costs: list[PartCost] = []
        self.patterns_size = 0
        for part in parts.all:
            cost = PartCost(part)
            self._costs.append(cost)
            if cost.pattern:
                self.patterns_size += cost.pattern.size
            if self.patterns_size > MAX_PATTERNS_SIZE:
                raise ValueError("The JSON Schema's patterns are too large. Use maxLength in place of long repeats.")
        self._backtracks = any(cost.pattern and cost.pattern.backtracks for cost in self._costs)
        self._parts = parts.all
        backtracks = engine.BACKTRACKS if self._backtracks else 0
        try:
            self._validator = engine.compiled(self._document(), backtracks=backtracks, meter=_Meter)
        except jsonschema_rs.ValidationError as error:
            raise ValueError(f"The JSON Schema is malformed: {error.message[:200]}.") from None

    def _document(self) -> dict[str, Any]:
        """One schema for all: an object fits if what it holds under each part's number fits that part."""
        return {
            "$defs": {str(part.number): _metered(part) for part in self._parts},
            "properties": {str(part.number): _reference(part) for part in self._parts},
        }

    def fits(self, node: Node, value: Any, steps: Steps) -> bool:
        """Raises `TooCostly` if that cannot be found out. `value` is plain JSON data."""
        if isinstance(node, bool):
            return node
        run = _Check(self._costs, steps)
        asked = {str(node.number): value}
        token = _run.set(run)
        try:
            is_valid = self._validator.is_valid(asked)
        finally:
            _run.reset(token)
        if isinstance(run.stopped_by, _MayStall):
            return self._fits_apart(asked, steps)
        if run.stopped_by is not None:
            raise run.stopped_by
        return is_valid

    def _fits_apart(self, asked: dict[str, Any], steps: Steps) -> bool:
        """In a process of its own, which holds up no thread and can be ended."""
        if steps.seconds_apart <= 0 or getattr(sys, "frozen", False):  # A frozen app's executable is not Python.
            raise TooCostly
        began = time.monotonic()
        backtracks = engine.BACKTRACKS_APART if self._backtracks else 0
        try:
            done = subprocess.run(
                [sys.executable, "-P", engine.__file__],
                input=json.dumps([self._document(), backtracks, asked]).encode(),
                env={**os.environ, "PYTHONPATH": str(Path(jsonschema_rs.__file__).parent.parent)},
                capture_output=True,
                timeout=steps.seconds_apart,
                check=True,
            )
        except (subprocess.SubprocessError, OSError):
            raise TooCostly from None
        finally:
            steps.seconds_apart -= time.monotonic() - began
        return done.stdout.strip() == b"True"


def own_assertions(part: Subschema) -> dict[str, Any]:
    """The keywords that hold no schema."""
    ours = ("default", "nullable")
    return {word: item for word, item in part.words.items() if word not in APPLICATORS and word not in ours}


def _reference(node: Node) -> dict[str, str] | bool:
    return node if isinstance(node, bool) else {"$ref": f"#/$defs/{node.number}"}


def _metered(part: Subschema) -> dict[str, Any]:
    body = own_assertions(part) | mapped(part.words, tuple(sorted(APPLICATORS)), _reference)
    if part.words.get("nullable"):
        body = {"anyOf": [{"type": "null"}, body]}
    return {"allOf": [{"meter": part.number}, body]}  # The library goes through `allOf` in order.
