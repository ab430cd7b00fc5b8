"""Batches of small patches, halved and damaged, with the true ones."""

import io
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pictures import Rng, between
from PIL import Image

PATCH, BLOCK, GRID = 48, 8, 16  # in input pixels
CUT = PATCH + BLOCK  # with room to shift JPEG's grid
SHARES = {"photo": 0.81, "scene": 0.16, "page": 0.03}

Plane = NDArray[np.uint8]


class Damage(NamedTuple):
    """What one level of `--denoise` learns to undo. Noise is in grey levels."""

    qualities: tuple[int, int]
    noise: tuple[float, float]
    # Shares of the patches. The rest are clean.
    only_noise: float
    both: float
    only_compressed: float
    webp: float  # of those that are compressed. It stands in for video, whose codecs also smooth their blocks' edges


LEVELS = {
    "none": Damage((0, 0), (0, 0), 0, 0, 0, 0),
    "light": Damage((82, 96), (0.7, 3), 0.2, 0.1, 0.67, 0.16),
    "medium": Damage((63, 83), (1.5, 8), 0.03, 0.15, 0.82, 0.08),
    "strong": Damage((22, 64), (2, 14), 0.02, 0.12, 0.86, 0.06),
    "grain": Damage((70, 96), (1.8, 22), 0.7, 0.3, 0, 0.1),
}


def damaged(small: Plane, damage: Damage, rng: Rng) -> Plane:
    draw = rng.random()
    if draw < damage.only_noise + damage.both:
        small = (small + rng.normal(0, between(rng, *damage.noise), small.shape)).round().clip(0, 255).astype(np.uint8)
    if not 0 <= draw - damage.only_noise < damage.both + damage.only_compressed:
        return small
    file, kind = io.BytesIO(), "WEBP" if rng.random() < damage.webp else "JPEG"
    # Its pixels do not show its quality, so whichever level it gets must cope with a low one.
    qualities = (20, damage.qualities[1]) if kind == "WEBP" else damage.qualities
    Image.fromarray(small).save(file, kind, quality=int(rng.integers(*qualities)), method=0)
    return np.asarray(Image.open(file).convert("L"))


class Pair(NamedTuple):
    small: Plane
    large: Plane
    # Bicubic's error around each place where a patch can start, on a grid of GRID.
    errors: NDArray[np.float32]


def halved(picture: Image.Image, boxed: bool) -> Pair:
    large = picture.crop((0, 0, picture.width // 2 * 2, picture.height // 2 * 2))
    small = large.resize((large.width // 2, large.height // 2), Image.Resampling.BOX if boxed else Image.Resampling.BICUBIC)
    lost = np.asarray(small.resize(large.size, Image.Resampling.BICUBIC), np.float32) - np.asarray(large)
    rows, columns = (max(0, (side - CUT) // GRID) for side in (small.height, small.width))
    squares = np.asarray(Image.fromarray(lost**2).reduce(2 * GRID))
    return Pair(np.asarray(small), np.asarray(large), np.sqrt(squares[1 : rows + 1, 1 : columns + 1]))


def pairs_of(pictures: dict[str, list[Image.Image]]) -> dict[str, list[Pair]]:
    # A screen's pixel is the mean of what it covers, which is sharper than a shrunk photograph's.
    return {
        kind: [halved(picture, kind == "page" and index % 4 > 0) for index, picture in enumerate(group)]
        for kind, group in pictures.items()
    }


class Patches:
    def __init__(self, pairs: dict[str, list[Pair]], level: str, rng: Rng) -> None:
        self.damage, self.rng = LEVELS[level], rng
        self.places = [(pair, GRID * y, GRID * x) for kind in SHARES for pair in pairs[kind] for y, x in np.ndindex(pair.errors.shape)]
        chances = []
        for kind, share in SHARES.items():
            # There is little to learn where bicubic is right already, unless noise is to be taken out there.
            errors = np.concatenate([pair.errors.ravel() for pair in pairs[kind]])
            worth = np.minimum(errors, 12) ** (0.8 if level == "none" else 0.5)
            chances.append(share * worth / worth.sum())
        self.bounds = np.cumsum(np.concatenate(chances), dtype=np.float64)

    def one(self) -> tuple[Plane, Plane]:
        rng = self.rng
        pair, top, left = self.places[np.searchsorted(self.bounds, rng.random() * self.bounds[-1])]
        down, across, y, x, turns, mirror, invert = rng.integers([GRID, GRID, BLOCK, BLOCK, 4, 2, 4])
        cuts = []
        for scale, plane in enumerate((pair.small, pair.large), 1):
            cut = np.rot90(plane[(top + down) * scale :, (left + across) * scale :][: CUT * scale, : CUT * scale], turns)
            cut = cut[::-1] if mirror else cut
            cuts.append(cut if invert else 255 - cut)
        small = damaged(cuts[0], self.damage, rng)
        return small[y:, x:][:PATCH, :PATCH], cuts[1][2 * y :, 2 * x :][: 2 * PATCH, : 2 * PATCH]

    def batch(self, count: int) -> list[NDArray[np.float32]]:
        return [np.stack(side)[:, None] / np.float32(255) for side in zip(*(self.one() for _ in range(count)))]
