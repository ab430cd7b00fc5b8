"""From whatever people hold their numbers in to what the native module takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InvalidError, TooLargeError

EXACT = 2**24


def numbers(values: Any) -> NDArray[Any]:
    if hasattr(values, "detach"):  # A torch tensor, which NumPy refuses if it has a gradient or is bfloat16.
        values = values.detach().float() if "bfloat16" in str(values.dtype) else values.detach()
    array: NDArray[Any] = np.asarray(values)
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise InvalidError(f"an array of {array.dtype} does not hold real numbers")
    return array


def floats(values: Any) -> NDArray[np.float32]:
    """A contiguous float32 array is returned as it is."""
    return np.require(numbers(values), np.float32, ["C_CONTIGUOUS", "ALIGNED"])


def exact_floats(values: Any, name: str) -> NDArray[np.float32]:
    """The library refuses larger integers, but cannot see the one that rounds down to its limit."""
    array = numbers(values)
    if array.dtype.kind in "iu" and np.any(np.abs(array.astype(np.float64)) == EXACT + 1):
        raise TooLargeError(f"the input {name!r} holds {EXACT + 1}, but integers are exact only up to {EXACT}")
    return floats(array)
