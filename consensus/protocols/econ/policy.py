"""A trained controller in numpy: what executors observe, how they then sample, and the folder that stores it."""

import json
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError, field_validator

from consensus.errors import check_version
from consensus.machine.seeds import mix
from consensus.output import replacing, write_file
from consensus.paths import PathName, user_path
from consensus.protocols.econ.sampling import TEMPERATURES, TOP_PS

Array = NDArray[np.float64]
Embedder = Callable[[str], Sequence[float]]

FORMAT_VERSION = 1
MANIFEST, WEIGHTS = "manifest.json", "weights.npz"
MAX_WEIGHT_BYTES = 1 << 30
HASHED_FEATURES = 32
MAX_HASHED_CHARS = 100_000
# The pass, the last action's two parts, and whether the last answer was valid and matched the commitment.
OWN_FEATURES = 5
_UNFINISHED = b'{"unfinished": "These weights were being replaced. Run the same command again."}\n'


def hashed(text: str) -> Array:
    """A bag of words of unit length, the same on every machine."""
    features = np.zeros(HASHED_FEATURES)
    for word in re.findall(r"\w+", text[:MAX_HASHED_CHARS].casefold()):
        place, sign = divmod(zlib.crc32(word.encode()), 2)
        features[place % HASHED_FEATURES] += 2 * sign - 1
    return features / (np.linalg.norm(features) or 1.0)


class Manifest(BaseModel, extra="forbid", frozen=True):
    version: Literal[1] = 1
    executors: int = Field(ge=1)
    width: int = Field(32, ge=1)
    features: int = Field(HASHED_FEATURES, ge=1)
    embedder: bool = False
    temperature: tuple[float, float] = (0.2, 1.2)

    @field_validator("temperature")
    @classmethod
    def _within_limits(cls, span: tuple[float, float]) -> tuple[float, float]:
        if not TEMPERATURES[0] <= span[0] < span[1] <= TEMPERATURES[1]:
            raise ValueError("the range must rise, from {} at least to {} at most".format(*TEMPERATURES))
        return span

    @property
    def observed(self) -> int:
        return 2 * self.features + OWN_FEATURES

    def shapes(self) -> dict[str, tuple[int, ...]]:
        width = self.width
        layers = {"embed": (self.observed, width), "head": (width, 2)}
        layers |= dict.fromkeys(("from_input", "from_belief"), (width, 3 * width))
        return {
            f"{layer}.{part}": (self.executors, rows, outputs)
            for layer, (inputs, outputs) in layers.items()
            for part, rows in (("weight", inputs), ("bias", 1))
        }


@dataclass(frozen=True, eq=False)
class Policy:
    """`record` is always what the script keeps: its strategies, and the passes so far."""

    manifest: Manifest
    weights: Mapping[str, NDArray[Any]]
    embedder: Embedder | None = None
    noise: float = 0.0  # Above 0 only while training.
    seed: int = 0

    @property
    def executors(self) -> int:
        return self.manifest.executors

    @cached_property
    def digest(self) -> str:
        numbers = b"".join(self.weights[name].tobytes() for name in sorted(self.weights))
        return sha256(self.manifest.model_dump_json().encode() + numbers).hexdigest()[:16]

    def features(self, text: str) -> Array:
        return hashed(text) if self.embedder is None else np.asarray(self.embedder(text), float)

    def normalised(self, action: Sequence[float] | None) -> Array:
        low, high = self._bounds()
        return np.full(2, 0.5) if action is None else (np.array(action) - low) / (high - low)

    def observe(self, question: str, record: Mapping[str, Any]) -> Array:
        """(pass, executor, feature), up to the pass that comes next. No label can get in: the record has none."""
        strategies = record["strategies"]
        asked, embedded = self.features(question), {text: self.features(text) for text in set(strategies.values())}

        def own(seat: str, number: int) -> list[float]:
            if number == 0:
                return [1.0, 0.0, 0.0, 0.0, 0.0]
            before = record["passes"][number - 1]
            last = before["executors"][seat]
            valid = last["key"] is not None
            matched = valid and last["key"] == before["commitment"]
            return [1 / (number + 1), *(2 * self.normalised(last["action"]) - 1), valid, matched]

        return np.array(
            [
                [np.concatenate([asked, embedded[text], own(seat, number)]) for seat, text in strategies.items()]
                for number in range(len(record["passes"]) + 1)
            ]
        )

    def act(self, observations: Array) -> Array:
        """The normalised actions after the last of `observations`, as (executor, 2). The twin of `Actors`."""

        def layer(name: str, x: Array) -> Array:
            return np.asarray((x[:, None] @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"])[:, 0])

        belief = np.zeros((self.executors, self.manifest.width))
        with np.errstate(all="ignore"):  # Broken weights give NaN, and the script then sends no action.
            for seen in observations:
                reset, keep, new = np.split(layer("from_input", np.tanh(layer("embed", seen))), 3, -1)
                held_reset, held_keep, held_new = np.split(layer("from_belief", belief), 3, -1)
                candidate = np.tanh(new + _sigmoid(reset + held_reset) * held_new)
                belief = candidate + _sigmoid(keep + held_keep) * (belief - candidate)
            return _sigmoid(layer("head", belief))

    def choose(self, question: str, record: Mapping[str, Any]) -> list[list[float] | None]:
        """Each executor's temperature and top-p for the next pass."""
        actions = self.act(self.observe(question, record))
        random = np.random.default_rng(mix(self.seed, question, len(record["passes"])))
        low, high = self._bounds()
        scaled = low + (high - low) * np.clip(random.normal(actions, self.noise), 0, 1)
        return [action.round(3).tolist() if np.isfinite(action).all() else None for action in scaled]

    def _bounds(self) -> Array:
        return np.array([self.manifest.temperature, TOP_PS]).T

    def save(self, folder: Path, *, made_from: Collection[PathName] = ()) -> None:
        manifest, path = f"{self.manifest.model_dump_json(indent=2)}\n".encode(), folder / MANIFEST
        if path.is_file() and path.read_bytes() != manifest:
            write_file(path, _UNFINISHED)  # Or a kill could leave the new weights with the old manifest.
        with replacing(folder / WEIGHTS, made_from) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **self.weights)
        write_file(path, manifest, made_from)

    @classmethod
    def load(cls, path: PathName, embedder: Embedder | None = None) -> Self:
        """`path` is the folder, or either of its two files."""
        folder = user_path(path)
        folder = folder.parent if folder.name in (MANIFEST, WEIGHTS) else folder
        manifest = _read_manifest(folder / MANIFEST)
        if manifest.embedder != (embedder is not None):
            raise ValueError(
                f"The weights in {folder} were trained with {'an' if manifest.embedder else 'no'} embedder. "
                f"{'Pass the same one as' if manifest.embedder else 'Leave out'} embedder=."
            )
        return cls(manifest, _read_weights(folder / WEIGHTS, manifest), embedder)


def _sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(x / 2)


_CURE = "Name the folder that `consensus train --out` wrote."


def _read_manifest(path: Path) -> Manifest:
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise ValueError(f"{path} cannot be read: {getattr(error, 'strerror', error)}. {_CURE}") from None
    check_version(path, data, FORMAT_VERSION)
    try:
        return Manifest.model_validate(data)
    except ValidationError as error:
        found = error.errors()[0]
        problem = ": ".join([*map(str, found["loc"]), found["msg"]])
        raise ValueError(f"{path} does not describe ECON weights ({problem}). {_CURE}") from None


def _read_weights(path: Path, manifest: Manifest) -> dict[str, NDArray[Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_WEIGHT_BYTES:
                raise ValueError("it unpacks to over 1 GiB")
        with np.load(path, allow_pickle=False) as stored:
            weights = {name: stored[name].astype(np.float32) for name in manifest.shapes()}
    except (OSError, ValueError, KeyError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} cannot be read: {getattr(error, 'strerror', error)}. {_CURE}") from None
    if {name: array.shape for name, array in weights.items()} != manifest.shapes():
        raise ValueError(f"{path} does not have the shapes that its manifest states. Keep the two files together.")
    return weights
