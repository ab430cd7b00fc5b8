"""Train one set of weights of the built-in 2x luma model and write it as ONNX. README.md here has the commands."""

import argparse
import io
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import skimage.data
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from PIL import Image, ImageDraw
from torch import nn

SEED = 1
WIDTH, HIDDEN_LAYERS = 24, 5
PATCH, BATCH = 32, 16  # the patch's side is in input pixels
JPEG_COPIES = 8
SCIKIT_PICTURES = ["brick.png", "grass.png", "gravel.png", "coins.png", "ihc.png", "text.png"]
WALLPAPERS = [
    "aitzgorri_by_Aitzol_Berasategi.jpg",
    "friends_by_Aitzol_Berasategi.jpg",
    "life_by_Aitzol_Berasategi.jpg",
    "picosdeeuropa_by_Aitzol_Berasategi.jpg",
    "Picture_0B_by_freespace.jpg",
    "Picture_1A_by_freespace.jpg",
    "seeding_by_Clements_Engelhardt.jpg",
    "Wine_by_Jakkub_Mede.jpg",
]

Plane = NDArray[np.float32]


class Upscaler(nn.Module):
    """Predicts what each of four output pixels adds to the input pixel under it."""

    def __init__(self) -> None:
        super().__init__()
        widths = [1, *[WIDTH] * (HIDDEN_LAYERS + 1), 4]
        self.convs = nn.ModuleList(nn.Conv2d(i, o, 3, padding=1) for i, o in pairwise(widths))
        self.slopes = nn.ModuleList(nn.PReLU(WIDTH, 0.5) for _ in range(HIDDEN_LAYERS + 1))

    def forward(self, luma: torch.Tensor) -> torch.Tensor:
        features = luma - 0.5
        for conv, slope in zip(self.convs, self.slopes):
            features = slope(conv(features))
        return nn.functional.pixel_shuffle(self.convs[-1](features) + luma, 2)


def shrunk(picture: Image.Image, longest: int) -> Image.Image:
    """Shrinking a photograph removes its JPEG blocks and lens blur, which the model should not learn."""
    small = picture.copy()
    small.thumbnail((longest, longest), Image.Resampling.LANCZOS, reducing_gap=None)
    return small


def scattered_shapes(rng: np.random.Generator) -> Image.Image:
    """Overlapping discs, boxes and lines: the hard edges that landscapes lack."""
    side = 2048
    canvas = Image.new("L", (side, side), 128)
    draw = ImageDraw.Draw(canvas)
    for _ in range(1500):
        x, y = (float(v) for v in rng.uniform(0, side, 2))
        w, h = (float(v) for v in np.exp(rng.uniform(np.log(8), np.log(300), 2)))
        grey, kind = int(rng.integers(256)), rng.integers(3)
        if kind == 0:
            draw.ellipse((x - w, y - h, x + w, y + h), fill=grey)
        elif kind == 1:
            draw.regular_polygon((x, y, w), 4, int(rng.integers(90)), fill=grey)
        else:
            draw.line((x - w, y - h, x + h, y + w), fill=grey, width=int(rng.integers(2, 14)))
    return shrunk(canvas, 512)


def compressed(large: Image.Image, qualities: list[int], rng: np.random.Generator) -> tuple[Plane, Plane]:
    """The picture is turned and shifted first, so that each copy has its blocks in other places."""
    left, top = (int(v) for v in rng.integers(16, size=2))
    turned = large.rotate(90 * int(rng.integers(4)), expand=True)
    shifted = turned.crop((left, top, turned.width, turned.height))
    return halved(shifted, int(rng.integers(qualities[0], qualities[1] + 1)))


def halved(picture: Image.Image, quality: int | None = None) -> tuple[Plane, Plane]:
    large = picture.crop((0, 0, picture.width // 2 * 2, picture.height // 2 * 2))
    small = large.resize((large.width // 2, large.height // 2), Image.Resampling.BICUBIC)
    if quality:
        file = io.BytesIO()
        small.save(file, "JPEG", quality=quality)
        small = Image.open(file)
    return np.asarray(small, np.float32) / np.float32(255), np.asarray(large, np.float32) / np.float32(255)


def training_pairs(wallpapers: Path, jpeg: list[int] | None, rng: np.random.Generator) -> list[tuple[Plane, Plane]]:
    pictures = [Image.open(Path(skimage.data.data_dir, name)).convert("L") for name in SCIKIT_PICTURES]
    for name in WALLPAPERS:
        photograph = Image.open(wallpapers / name).convert("L")
        pictures += [shrunk(photograph, longest) for longest in (500, 750, 1100)]
    pictures += [scattered_shapes(rng) for _ in range(5)]
    if jpeg:
        return [compressed(picture, jpeg, rng) for picture in pictures for _ in range(JPEG_COPIES)]
    return [halved(picture) for picture in pictures]


def batch(pairs: list[tuple[Plane, Plane]], rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """Random patches, turned, mirrored and inverted at random."""
    inputs: list[Plane] = []
    targets: list[Plane] = []
    for _ in range(BATCH):
        small, large = pairs[rng.integers(len(pairs))]
        y, x = (int(rng.integers(side - PATCH + 1)) for side in small.shape)
        turns, mirror, invert = int(rng.integers(4)), rng.random() < 0.5, rng.random() < 0.25
        for plane, scale, patches in ((small, 1, inputs), (large, 2, targets)):
            patch = np.rot90(plane[y * scale : (y + PATCH) * scale, x * scale : (x + PATCH) * scale], turns)
            patch = patch[::-1] if mirror else patch
            patches.append(1 - patch if invert else patch)
    return torch.from_numpy(np.stack(inputs)[:, None]), torch.from_numpy(np.stack(targets)[:, None])


def load(model: Upscaler, path: Path) -> None:
    """Undoes `export`."""
    stored = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in onnx.load(path).graph.initializer}
    state = {f"slopes.{i}.weight": stored[f"prelu{i}.slope"].flatten() for i in range(len(model.slopes))}
    for i in range(len(model.convs)):
        state |= {f"convs.{i}.{part}": stored[f"conv{i}.{part}"] for part in ("weight", "bias")}
    model.load_state_dict(state)


def train(model: Upscaler, pairs: list[tuple[Plane, Plane]], steps: int, rate: float, rng: np.random.Generator) -> None:
    model.to(memory_format=torch.channels_last)  # quicker on a CPU
    optimizer = torch.optim.Adam(model.parameters(), betas=(0.9, 0.99))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, steps, pct_start=0.05, cycle_momentum=False)
    running = 0.0
    for step in range(1, steps + 1):
        inputs, targets = batch(pairs, rng)
        # Each patch's own root-mean-square error, so that rough textures do not drown out clean edges.
        loss = ((model(inputs) - targets).square().mean((1, 2, 3)) + 1e-6).sqrt().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        running += loss.item()
        if step % 1000 == 0:
            print(f"step {step}: error {running / 1000 * 255:.3f} grey levels", flush=True)
            running = 0.0


def export(model: Upscaler, path: Path) -> None:
    weights = [numpy_helper.from_array(np.array(0.5, np.float32), "half")]
    nodes = [helper.make_node("Sub", ["luma", "half"], ["centred"], name="centre")]

    def stored(name: str, values: torch.Tensor) -> str:
        weights.append(numpy_helper.from_array(values.detach().numpy(), name))
        return name

    def append(op: str, name: str, *operands: str, **attributes: Any) -> None:
        nodes.append(helper.make_node(op, [nodes[-1].output[0], *operands], [name], name=name, **attributes))

    state = model.state_dict()
    for i in range(len(model.convs)):
        parameters = [stored(f"conv{i}.{part}", state[f"convs.{i}.{part}"]) for part in ("weight", "bias")]
        append("Conv", f"conv{i}", *parameters, kernel_shape=[3, 3], pads=[1] * 4)
        if i < len(model.slopes):
            append("PRelu", f"prelu{i}", stored(f"prelu{i}.slope", state[f"slopes.{i}.weight"].reshape(-1, 1, 1)))
    append("Add", "residual", "luma")
    append("DepthToSpace", "enlarged", blocksize=2)
    graph = helper.make_graph(
        nodes,
        "fragconv-x2",
        [helper.make_tensor_value_info("luma", onnx.TensorProto.FLOAT, ["batch", 1, "height", "width"])],
        [helper.make_tensor_value_info("enlarged", onnx.TensorProto.FLOAT, ["batch", 1, "height2", "width2"])],
        weights,
    )
    result = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    onnx.checker.check_model(result, full_check=True)
    onnx.save(result, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wallpapers", type=Path, default=Path("/usr/share/backgrounds"))
    parser.add_argument("--steps", type=int, default=25000)
    parser.add_argument("--rate", type=float, default=3e-3, help="the highest learning rate")
    parser.add_argument("--start", type=Path, help="weights to go on from")
    parser.add_argument("--jpeg", type=int, nargs=2, metavar=("LOW", "HIGH"), help="compress inputs at these qualities")
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).with_name("fragconv-x2.onnx"))
    args = parser.parse_args()
    torch.manual_seed(SEED)
    torch.set_num_threads(1)  # the order of sums, and so the result, would otherwise depend on the core count
    rng = np.random.default_rng(SEED)
    pairs = training_pairs(args.wallpapers, args.jpeg, rng)
    model = Upscaler()
    if args.start:
        load(model, args.start)
    train(model, pairs, args.steps, args.rate, rng)
    export(model, args.output)


if __name__ == "__main__":
    main()
