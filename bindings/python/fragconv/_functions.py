"""What takes one call."""

import functools
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import floats, numbers
from ._session import Source, load, with_defaults
from .errors import InvalidError


def devices() -> list[dict[str, Any]]:
    """Each device's names and limits, at the index that `device=` takes. One that does not open has only an `error`."""
    return list(json.loads(_native.devices()))


def named(model: Source) -> tuple[str, _native.Model] | None:
    if isinstance(model, str) and model == "built-in":
        return None
    return os.fspath(model) if isinstance(model, (str, os.PathLike)) else "the model", load(model)


@functools.lru_cache(maxsize=2)
def built_in(choices: tuple[tuple[str, object], ...], **options: object) -> _native.Pipeline:
    return _native.Pipeline([], dict(choices), with_defaults(options))


def upscale(
    picture: Any,
    model: Source | Sequence[Source] | None = None,
    *,
    scale: float | None = None,
    width: int | None = None,
    height: int | None = None,
    denoise: str | None = None,
    fast: bool = False,
    inputs: Mapping[str, float] | None = None,
    range: Sequence[float] | None = None,
    output_range: Sequence[float] | None = None,
    bgr: bool = False,
    **options: Any,
) -> NDArray[Any]:
    """Enlarges HxW or HxWxC, or runs it through any networks for pictures, as `fragconv upscale` does.

    uint8 and uint16 come back as they are, and floats from 0 to 1 as float32. In a list of models, "built-in" is the
    built-in one. The named options are the command's, with `inputs` for `--set`; the others are those of `Session`.
    """
    for given in (range, output_range):
        if given is not None and not (len(given) == 2 and np.isfinite(given).all() and given[0] != given[1]):
            raise InvalidError(f"a range is two different numbers, for black and white, not {given}")
    sizes = [size for size in (scale, width, height) if size is not None]
    if len(sizes) > 1 or not all(0 < size < 2**32 for size in sizes):
        raise InvalidError(f"give one of scale, width and height, as a number above 0, not {sizes}")
    pixels = numbers(picture)
    if pixels.ndim not in (2, 3):
        raise InvalidError(f"a picture is HxW or HxWxC, not {pixels.shape}")
    if pixels.dtype.kind != "f" and pixels.dtype.name not in ("uint8", "uint16"):
        raise InvalidError(f"it is not clear what is white in {pixels.dtype}; give uint8, uint16 or floats")
    pixels = floats(pixels) if pixels.dtype.kind == "f" else np.require(pixels, pixels.dtype.name, ["C", "A"])
    choices = {
        "scale": scale, "width": width, "height": height, "denoise": None if denoise == "auto" else denoise, "bgr": bgr,
        "range": None if range is None else tuple(range),
        "output_range": None if output_range is None else tuple(output_range),
        "inputs": tuple((inputs or {}).items()), "fast": bool(fast),
    }
    if model is None:
        pipeline = built_in(tuple(choices.items()), **options)
    else:
        models: Any = model if isinstance(model, (list, tuple)) else [model]
        pipeline = _native.Pipeline([named(each) for each in models], choices, with_defaults(options))
    result = pipeline.apply(np.atleast_3d(pixels))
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
    return _native.Session(layer, with_defaults(options)).run([floats(x)])[0]
