"""fragconv as an `onnx.backend`, for ONNX's own test runner. It needs the `onnx` package."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import ModelProto
from onnx.backend.base import BackendRep, namedtupledict

from ._session import Session
from .errors import InvalidError, UnsupportedError

__all__ = ["Prepared", "is_compatible", "prepare", "run_model", "supports_device"]


class Prepared(BackendRep):
    def __init__(self, session: Session) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The inputs are by name, in order, or one array."""
        if not isinstance(inputs, Mapping):
            given, names = [inputs] if isinstance(inputs, np.ndarray) else inputs, [it.name for it in self.session.get_inputs()]
            if len(given) != len(names):
                raise InvalidError(f"the model's inputs are {names}, but {len(given)} were given")
            inputs = dict(zip(names, given, strict=True))
        outputs = namedtupledict("Outputs", [output.name for output in self.session.get_outputs()])
        return outputs(*self.session.run(None, inputs))


def supports_device(device: str) -> bool:
    """ONNX knows only CPU and CUDA. The first means that arrays lie in main memory, wherever they are computed."""
    return device == "CPU"


def prepare(model: ModelProto, device: str = "CPU", **options: Any) -> Prepared:
    """The options are those of `Session`, apart from the runner's own tolerances."""
    if not supports_device(device):
        raise UnsupportedError(f"fragconv takes arrays in main memory, and not on {device}")
    options = {name: value for name, value in options.items() if name not in ("rtol", "atol")}
    return Prepared(Session(model.SerializeToString(), **options))


def is_compatible(model: ModelProto, device: str = "CPU", **options: Any) -> bool:
    try:
        prepare(model, device, engine="cpu")
    except UnsupportedError:
        return False
    return True


def run_model(model: ModelProto, inputs: Any, device: str = "CPU", **options: Any) -> tuple[Any, ...]:
    return prepare(model, device, **options).run(inputs)
