"""A trained model: its file, and running its networks with numpy alone."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from emulator.support.archive import Array, archive_bytes, described, read_archive
from emulator.support.data import Data
from emulator.support.errors import InputError, excerpt

MODEL_FORMAT = 1
_MOST_BYTES = 256 << 20
_TABLES = ("made_for", "settings", "trained")

Activation = Callable[[Array], Array]


def relu(values: Array) -> Array:
    result: Array = np.maximum(values, 0)
    return result


def softmax(scores: Array) -> Array:
    """Along the last axis. A score of minus infinity gets no weight."""
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    result: Array = weights / weights.sum(axis=-1, keepdims=True)
    return result


@dataclass
class Dense:
    """Linear layers, with an activation after all but the last."""

    layers: list[tuple[Array, Array]]
    """Each layer's weight, as outputs × inputs, and bias."""
    activation: Activation = relu

    def __call__(self, values: Array) -> Array:
        for weight, bias in self.layers[:-1]:
            values = self.activation(values @ weight.T + bias)
        weight, bias = self.layers[-1]
        result: Array = values @ weight.T + bias
        return result


@dataclass
class Model:
    made_for: Data
    """What it fits: its policy or environment, and whatever else fixes its inputs and outputs."""
    arrays: dict[str, Array]
    settings: Data = field(default_factory=dict)
    """Whatever else running it takes."""
    trained: Data = field(default_factory=dict)
    """How it was trained. The trainer fills this in."""
    source: str = "the model"
    """Starts an error message."""

    def to_bytes(self) -> bytes:
        header = {table: getattr(self, table) for table in _TABLES}
        return archive_bytes("model", MODEL_FORMAT, header, self.arrays)

    @classmethod
    def load(cls, path: str | Path, **wanted: object) -> "Model":
        """Read a model, and refuse it unless its `made_for` has the `wanted` values."""
        header, arrays = read_archive(Path(path), "model", MODEL_FORMAT, _MOST_BYTES)
        for table in _TABLES:
            if not isinstance(header.get(table), dict):
                raise InputError(f"{path}: the model is damaged: model.json lacks {table}")
        model = cls(header["made_for"], arrays, header["settings"], header["trained"], str(path))
        model.require(**wanted)
        for name, array in arrays.items():
            if not np.isfinite(array).all():
                raise model.error(f"the model is damaged: {excerpt(name)} is not all finite")
        return model

    def require(self, **wanted: object) -> None:
        if unmet := {k: value for k, value in wanted.items() if self.made_for.get(k) != value}:
            raise self.error(f"this needs a model for {described(unmet)}")

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.source}: {cause}; it was made for {described(self.made_for)}")

    def array(self, name: str, shape: Sequence[int | None]) -> Array:
        """An array of this shape, in which None stands for any length."""
        if name not in self.arrays:
            raise self.error(f"the model has no array {excerpt(name)}")
        found = self.arrays[name].shape
        if len(found) != len(shape) or any(
            wanted not in (None, length) for wanted, length in zip(shape, found, strict=True)
        ):
            needed = ", ".join("any" if length is None else str(length) for length in shape)
            raise self.error(f"the array {excerpt(name)} has shape {found}, not ({needed})")
        return self.arrays[name]

    def dense(
        self, name: str, inputs: int, outputs: int | None, activation: Activation = relu
    ) -> Dense:
        """The layers `NAME.0`, `NAME.2` and so on, as torch names those of a `Sequential`."""
        pattern = re.compile(rf"{re.escape(name)}\.(\d{{1,4}})\.weight")
        numbers = sorted(int(found[1]) for key in self.arrays if (found := pattern.fullmatch(key)))
        if not numbers:
            raise self.error(f"the model has no network {excerpt(name)}")
        layers = []
        for number in numbers:
            width = outputs if number == numbers[-1] else None
            weight = self.array(f"{name}.{number}.weight", (width, inputs))
            inputs = len(weight)
            layers.append((weight, self.array(f"{name}.{number}.bias", (inputs,))))
        return Dense(layers, activation)
