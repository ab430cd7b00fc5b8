"""A model on a device."""

import json
import os
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import exact_floats, floats
from .errors import InvalidError

Source = str | os.PathLike[str] | bytes
SETTINGS = {"engine": "fragment", "device": None, "profile": None, "precision": "f32", "optimize": "auto", "tile": None}
# ONNX's names and NumPy's, which has no bfloat16.
TYPES = {
    "F16": ("float16", "float16"), "BF16": ("bfloat16", "float32"), "F32": ("float", "float32"),
    "F64": ("double", "float64"), "Bool": ("bool", "bool"),
    **{f"{kind[0].upper()}{bits}": (f"{kind}{bits}",) * 2 for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
}


@dataclass(frozen=True)
class Port:
    """An input or an output, as onnxruntime describes it. A free axis has a length of None."""

    name: str
    shape: list[int | None] | None
    type: str
    dtype: np.dtype[Any]


def load(model: Source) -> _native.Model:
    if isinstance(model, (bytes, bytearray, memoryview)):
        return _native.Model.from_bytes(bytes(model))
    return _native.Model.load(model)


def with_defaults(settings: Mapping[str, object]) -> dict[str, object]:
    if unknown := settings.keys() - SETTINGS.keys():
        raise TypeError(f"there is no option {min(unknown)!r}; there are {', '.join(SETTINGS)}")
    return {**SETTINGS, **settings}


def port(name: str, shape: list[int | None] | None, element: str | None) -> Port:
    in_onnx, in_numpy = TYPES[element or "F32"]
    return Port(name, shape, f"tensor({in_onnx})", np.dtype(in_numpy))


class Session:
    """An ONNX model, from a path or bytes, set up on a device. Any thread may use it; calls take turns.

    The further options are `device`, `profile`, `precision`, `optimize` and `tile`, as on the command line.
    """

    def __init__(self, model: Source, engine: str = "fragment", **options: object) -> None:
        loaded = load(model)
        self._inputs, self._outputs = ([port(*declared) for declared in ports] for ports in loaded.ports())
        self._session = _native.Session(loaded, with_defaults({"engine": engine, **options}))

    def get_inputs(self) -> list[Port]:
        return list(self._inputs)

    def get_outputs(self) -> list[Port]:
        return list(self._outputs)

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> list[NDArray[Any]]:
        """The named outputs, or with None all, each in the type that the model declares."""
        known = [output.name for output in self._outputs]
        if unknown := [name for name in output_names or [] if name not in known]:
            raise InvalidError(f"the model has no output named {unknown[0]!r}; it has {known}")
        results = self._session.run(self._in_order(input_feed))
        indices = map(known.index, output_names) if output_names else range(len(known))
        return [results[index].astype(self._outputs[index].dtype, copy=False) for index in indices]

    def time(self, input_feed: Mapping[str, Any], runs: int = 10) -> dict[str, Any]:
        """Runs once to warm up, `runs` times for the clock, and once more phase by phase. Times are in milliseconds."""
        if runs < 1:
            raise InvalidError(f"timing takes at least one run, not {runs}")
        timing: dict[str, Any] = json.loads(self._session.time(self._in_order(input_feed), runs))
        return {"median_ms": statistics.median(timing["runs_ms"]), **timing}

    def _in_order(self, feed: Mapping[str, Any]) -> list[NDArray[np.float32]]:
        names = [port.name for port in self._inputs]
        if set(feed) != set(names):
            raise InvalidError(f"the model's inputs are {names}, but {list(feed)} were given")
        return [floats(feed[it.name]) if it.dtype.kind == "f" else exact_floats(feed[it.name], it.name) for it in self._inputs]
