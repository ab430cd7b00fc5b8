"""What takes one call."""

import functools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import floats, numbers
from ._session import Source, load, open_session
from .errors import InvalidError


def devices() -> list[dict[str, Any]]:
    """Each device's names and limits, at the index that `device=` takes. One that does not open has only an `error`."""
    return list(json.loads(_native.devices()))


@functools.lru_cache(maxsize=2)
def built_in(**options: object) -> _native.Session:
    return open_session(_native.Model.upscaler(), options)


def upscale(
    picture: Any,
    model: Source | None = None,
    *,
    range: Sequence[float] | None = None,
    output_range: Sequence[float] | None = None,
    bgr: bool = False,
    **options: Any,
) -> NDArray[Any]:
    """Enlarges HxW or HxWxC twofold, or runs it through any network for pictures.

    uint8 and uint16 come back as they are, and floats from 0 to 1 as float32. `range` and `output_range` are the
    network's black and white, where its types or a trial leave doubt. The other options are those of `Session`.
    """
    for given in (range, output_range):
        if given is not None and not (len(given) == 2 and np.isfinite(given).all() and given[0] != given[1]):
            raise InvalidError(f"a range is two different numbers, for black and white, not {given}")
    if model is None and (range is not None or output_range is not None or bgr):
        raise InvalidError("range, output_range and bgr are not for the built-in model")
    pixels = numbers(picture)
    if pixels.ndim not in (2, 3):
        raise InvalidError(f"a picture is HxW or HxWxC, not {pixels.shape}")
    if pixels.dtype.kind != "f" and pixels.dtype.name not in ("uint8", "uint16"):
        raise InvalidError(f"it is not clear what is white in {pixels.dtype}; give uint8, uint16 or floats")
    pixels = floats(pixels) if pixels.dtype.kind == "f" else np.require(pixels, pixels.dtype.name, ["C", "A"])
    network = None if model is None else load(model).for_pictures(range, output_range, bgr)
    session = built_in(**options) if network is None else open_session(network, options)
    result = session.apply(np.atleast_3d(pixels))
    return result[:, :, 0] if pixels.ndim == 2 and result.shape[2] == 1 else result


def conv(
    x: Any,
    weights: Any,
    bias: Any = None,
    *,
    stride: int | Sequence[int] = 1,
    dilation: int | Sequence[int] = 1,
    pads: int | Sequence[int] | None = None,
    groups: int = 1,
    relu: bool = False,
    **options: object,
) -> NDArray[np.float32]:
    """One layer on NCHW, with OIHW weights. `pads` are top, left, bottom and right; by default they keep the size."""

    def sides(what: str, value: int | Sequence[int], count: int) -> list[int]:
        given = np.ravel(value)
        if given.size not in (1, 2, count) or given.min() < 0:
            raise InvalidError(f"{what} must be up to {count} numbers that are not negative, not {value}")
        return list(np.resize(given, count).tolist())

    sliding = sides("stride", stride, 2), sides("dilation", dilation, 2), None if pads is None else sides("pads", pads, 4)
    layer = _native.Model.conv(floats(weights), None if bias is None else floats(bias), *sliding, groups, relu)
    return open_session(layer, options).run([floats(x)])[0]
