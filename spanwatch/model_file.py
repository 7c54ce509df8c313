"""A model on disk: one safetensors file of arrays, with a JSON header. Nothing is pickled."""

from __future__ import annotations

import hashlib
import json
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, Field

from spanwatch.errors import SpanwatchError
from spanwatch.files import StrPath
from spanwatch.recipes import Recipe

MODEL_VERSION = 1
MAX_MODEL_BYTES = 1 << 30
SHIPPED = Path(__file__).parent / "models"


class Header(BaseModel):
    version: int = MODEL_VERSION
    recipe: Recipe
    second_opinion: Recipe | None = None  # of a handcrafted SVM that judges crowns as well
    classes: list[str]
    threshold: float = Field(ge=0, le=1)
    description: str = ""
    training: dict[str, Any] = {}


@dataclass(frozen=True, eq=False)
class Model:
    """Arrays are named `part.array`, such as `svm.centres`."""

    header: Header
    arrays: dict[str, np.ndarray]

    def part(self, name: str) -> dict[str, np.ndarray]:
        """One part's arrays, without the prefix, in at least single precision."""
        prefix = f"{name}."
        return {
            key.removeprefix(prefix): array.astype(np.float32)
            for key, array in self.arrays.items()
            if key.startswith(prefix)
        }

    def updated(self, arrays: dict[str, np.ndarray] | None = None, **header: Any) -> Model:
        return Model(self.header.model_copy(update=header), self.arrays | (arrays or {}))

    @cached_property
    def content(self) -> bytes:
        arrays = {name: np.ascontiguousarray(array) for name, array in self.arrays.items()}
        header = self.header.model_dump(mode="json") | {"checksum": _checksum(arrays)}
        return safetensors.numpy.save(arrays, {"spanwatch": json.dumps(header)})

    @cached_property
    def hash(self) -> str:
        """The start of the file's SHA-256."""
        return hashlib.sha256(self.content).hexdigest()[:16]


def named(part: str, arrays: dict[str, Any]) -> dict[str, np.ndarray]:
    """Arrays under the names by which `Model.part` finds them."""
    return {f"{part}.{key}": np.atleast_1d(np.asarray(a, np.float32)) for key, a in arrays.items()}


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in SHIPPED.glob("*.safetensors")}


def model_path(name: StrPath) -> Path:
    """The file of a shipped model by name, or the path given."""
    shipped = shipped_models()
    path = shipped.get(str(name), Path(name))
    if not path.is_file():
        raise SpanwatchError(
            f"There is no model {name}; give a model file or one of: {', '.join(sorted(shipped))}."
        )
    return path


def read_model(name: StrPath) -> Model:
    path = model_path(name)
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise SpanwatchError(f"{path} is over the 1 GB limit for a model; check the file name.")
    return parse_model(path.read_bytes(), path)


def parse_model(content: bytes, name: StrPath) -> Model:
    try:
        arrays = safetensors.numpy.load(content)
        # The library reads metadata only from a file. It follows its own length, as JSON.
        layout = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        header = json.loads(layout["__metadata__"]["spanwatch"])
        if header["version"] > MODEL_VERSION:
            raise SpanwatchError(f"{name} comes from a newer spanwatch; upgrade to use it.")
        model = Model(Header.model_validate(header), arrays)
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError):
        raise damaged(name) from None
    is_finite = all(np.isfinite(array).all() for array in arrays.values())
    if not is_finite or header.get("checksum") != _checksum(arrays):
        raise damaged(name)
    vars(model)["content"] = content  # so that the hash is this very file's
    return model


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    """Spoilt weights would otherwise load, and give wrong findings without a word."""
    return zlib.crc32(b"".join(arrays[name].tobytes() for name in sorted(arrays)))


def damaged(name: StrPath) -> SpanwatchError:
    return SpanwatchError(f"{name} is damaged or not a spanwatch model; copy or train it again.")
