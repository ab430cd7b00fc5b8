"""The pictures that the built-in models learn from: photographs, and drawn facades, shapes and pages."""

import string
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFont

Rng = np.random.Generator

# How the names begin. Screenshots of games and web pages are left out, since Unsplash's licence cannot cover what they show.
CLIC = """
0369d2 1cba10 2397c7 268445 50d131 86127f a2a946 c9510e e0d8e2 ff32ad 097cb4 0c49a5 100a02 100f17 11f2b0 14ab4a
28d24b 2a2420 2c1f84 604308 7e4996 8bb119 9466a9 a10ae8 aed95e afe367 b51d5f c80999 d1a9be d79d46 ddcd24
"""
KODAK_HELD_OUT = {3, 15, 19, 23}
WALLPAPERS = ["aitzgorri", "friends", "life", "picosdeeuropa", "Picture_0B", "Picture_1A", "seeding", "Wine"]
SIDE = 384
DRAWN = 3 * SIDE


def between(rng: Rng, low: float, high: float) -> float:
    """Each octave is as likely as the next."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def grey(rng: Rng) -> int:
    return int(rng.integers(256))


def shrunk(picture: Image.Image, across: float, down: float, soft: bool = False) -> Image.Image:
    size = (int(picture.width * across), int(picture.height * down))
    return picture.resize(size, Image.Resampling.BILINEAR if soft else Image.Resampling.LANCZOS)


def photographs(corpus: Path, wallpapers: Path) -> Iterator[Image.Image]:
    """Each at several sizes, as sharp and as soft as real ones are. Squeezing and turning give edges at more angles."""
    kodak = [corpus / f"kodak/{number}.png" for number in range(1, 25) if number not in KODAK_HELD_OUT]
    clic = [path for path in sorted(corpus.glob("clic2025/*/*.png")) if path.name[:6] in CLIC.split()]
    for path in [*kodak, *clic, *(next(wallpapers.glob(f"{name}_by_*")) for name in WALLPAPERS)]:
        photograph = Image.open(path).convert("L")
        most = min(1, 1300 / max(photograph.size))
        whole = min(1, 2048 / max(photograph.size))
        yield shrunk(photograph, whole, whole)
        for x, y, soft in ((0.8, 0.8, False), (0.7, 0.7, True), (0.5, 0.5, False), (0.4, 0.4, True), (0.8, 0.45, True)):
            yield shrunk(photograph, most * x, most * y, soft)
        side = min(photograph.size)
        left, top = (photograph.width - side * 0.8) / 2, (photograph.height - side * 0.8) / 2
        turned = photograph.rotate(17, Image.Resampling.BICUBIC).crop((left, top, left + side * 0.8, top + side * 0.8))
        yield shrunk(turned, most * 0.7, most * 0.7)


def wall(rng: Rng) -> Image.Image:
    """Rows of like windows, bricks or slats, seen at a slant."""
    side = 2 * DRAWN
    canvas = Image.new("L", (side, side), grey(rng))
    draw = ImageDraw.Draw(canvas)
    width, height = int(between(rng, 14, 200)), int(between(rng, 14, 200))
    if rng.random() < 0.35:
        width, height = int(between(rng, 200, side)), int(between(rng, 11, 60))
    stagger = width // 2 * int(rng.random() < 0.2)
    for _ in range(rng.integers(1, 5)):
        left, top, tone, spread = rng.integers(width), rng.integers(height), grey(rng), between(rng, 1, 40)
        wide, tall = (length * rng.choice([1, rng.uniform(0.5, 0.95), between(rng, 0.04, 0.4)]) for length in (width, height))
        for row, y in enumerate(range(top - height, side, height)):
            for x in range(left - width - stagger * (row % 2), side, width):
                draw.rectangle((x, y, x + wide, y + tall), fill=int(np.clip(rng.normal(tone, spread), 0, 255)))
    angle = rng.choice([rng.normal(0, 0.05), rng.uniform(0, np.pi)]) + rng.integers(2) * np.pi / 2
    turn = np.array([[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
    slant = np.array([[1, rng.normal(0, 0.3), 0], [0, 1, 0], [*rng.uniform(-0.4, 0.4, 2) / DRAWN, 1]])
    to_middle, from_middle = (np.array([[1, 0, by], [0, 1, by], [0, 0, 1]]) for by in (side / 2, -DRAWN / 2))
    view = to_middle @ slant @ turn @ from_middle
    terms = list((view / view[2, 2]).flat)[:8]
    return canvas.transform((DRAWN, DRAWN), Image.Transform.PERSPECTIVE, terms, Image.Resampling.BILINEAR)


def shapes(rng: Rng) -> Image.Image:
    """Overlapping discs, boxes and lines, some with an outline as in a cartoon."""
    canvas = Image.new("L", (DRAWN, DRAWN), grey(rng))
    draw, outlined = ImageDraw.Draw(canvas), rng.random() < 0.5
    for _ in range(int(between(rng, 60, 500))):
        (x, y), w, h = rng.uniform(0, DRAWN, 2), between(rng, 8, 300), between(rng, 8, 300)
        ink, pen, kind = grey(rng) // 4 if outlined else None, int(between(rng, 2, 14)), rng.integers(4)
        if kind == 0:
            draw.ellipse((x - w, y - h, x + w, y + h), grey(rng), ink, pen)
        elif kind == 1:
            draw.regular_polygon((x, y, w), 4, int(rng.integers(90)), grey(rng))
        elif kind == 2:
            draw.arc((x - w, y - h, x + w, y + h), rng.uniform(0, 360), rng.uniform(0, 360), ink or grey(rng), pen)
        else:
            draw.line((x - w, y - h, x + rng.normal(0, h), y + rng.normal(0, w)), ink or grey(rng), pen)
    return canvas


def scene(rng: Rng, photograph: Image.Image) -> Image.Image:
    """Two walls that meet, or shapes, with a photograph's light and dirt on them."""
    if rng.random() < 0.25:
        canvas = shapes(rng)
    else:
        part = Image.new("1", (DRAWN, DRAWN))
        ImageDraw.Draw(part).regular_polygon((*rng.uniform(0, DRAWN, 2), DRAWN * 0.6), 4, int(rng.integers(90)), 1)
        canvas = Image.composite(wall(rng), wall(rng), part)
    filters = [Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.HAMMING]
    small, dirt = canvas.resize((SIDE, SIDE), filters[rng.integers(3)]), photograph.resize((SIDE, SIDE))
    return Image.blend(small, ImageChops.multiply(small, dirt) if rng.random() < 0.5 else dirt, rng.uniform(0, 0.6))


def page(rng: Rng, fonts: list[Path]) -> Image.Image:
    """Text, rules and buttons. Boxes lie on even pixels, as on a screen of twice the density."""
    paper = int(rng.choice([255, 255, 240, 30, grey(rng)]))
    canvas = Image.new("L", (SIDE, SIDE), paper)
    draw, y = ImageDraw.Draw(canvas), 0
    letters = list(string.ascii_lowercase * 4 + string.ascii_uppercase + string.digits + ".,:/()-" + " " * 25)
    while y < SIDE:
        size, ink = int(between(rng, 16, 44)), grey(rng) // 3 if paper > 128 else 255 - grey(rng) // 3
        for _ in range(rng.integers(3)):
            left, right = sorted(2 * rng.integers(SIDE // 2, size=2))
            box = (left, y, right + 1, y + 2 * rng.choice([0, size * 3 // 4]) + 1)
            draw.rounded_rectangle(box, rng.choice([0, 0, 8]), (paper * 3 + grey(rng)) // 4, grey(rng), 2 * int(rng.integers(2)))
        draw.text((rng.uniform(0, 9), y + 4), "".join(rng.choice(letters, 60)), ink, ImageFont.truetype(fonts[rng.integers(len(fonts))], size))
        y += size // 4 * 6 + 2
    return canvas


def gather(corpus: Path, system: Path, rng: Rng) -> dict[str, list[Image.Image]]:
    photos = list(photographs(corpus, system / "backgrounds"))
    fonts = [path for name in ("dejavu", "liberation") for path in sorted(system.glob(f"fonts/truetype/{name}/*.ttf"))]
    scenes = [scene(rng, photos[rng.integers(len(photos))]) for _ in range(260)]
    return {"photo": photos, "scene": scenes, "page": [page(rng, fonts) for _ in range(60)]}
