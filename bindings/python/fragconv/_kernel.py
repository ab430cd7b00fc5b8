"""A fragment shader of the user's own."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import floats, numbers

# Ctrl-C is noticed after at most so many draws.
DRAWS_A_CALL = 64


class Kernel:
    """GLSL that runs once for each pixel. Each `uniform sampler2D` is an input, and each `out` an output."""

    def __init__(self, source: str, *, device: int | None = None, profile: str | None = None) -> None:
        self._kernel = _native.Kernel(source, device, profile)

    def set_input(self, name: str, values: Any) -> None:
        """HxW, or CxHxW with up to four channels."""
        self._kernel.set_input(name, floats(values))

    def set_uniform(self, name: str, values: Any) -> None:
        self._kernel.set_uniform(name, numbers(values).astype(np.float64).ravel().tolist())

    def set_size(self, width: int, height: int) -> None:
        """The size of the outputs, where it is not that of the first input."""
        self._kernel.set_size(width, height)

    def feed_back(self, output: str, input: str) -> None:
        """Each draw reads as `input` what the one before wrote to `output`."""
        self._kernel.feed_back(output, input)

    def run(self, iterations: int = 1) -> None:
        for done in range(0, max(iterations, 1), DRAWS_A_CALL):
            self._kernel.run(min(iterations - done, DRAWS_A_CALL))

    def read(self, name: str) -> NDArray[np.float32]:
        return self._kernel.read(name)
