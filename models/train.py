"""Train one set of weights of the built-in 2x luma models and write it as ONNX. README.md here has the commands."""

import argparse
import pickle
import time
import zlib
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pictures
import torch
from onnx import helper, numpy_helper
from patches import LEVELS, Pair, Patches, pairs_of
from soap import Soap
from torch import nn

SEED = 1
BATCH = 12
WARM_UP_STEPS = 100
WEIGHT_DECAY = 0.01
# Training goes better around zero. In the files, the first bias subtracts this.
CENTRE = 0.5

Pairs = dict[str, list[Pair]]


class PRelu(torch.autograd.Function):
    """PyTorch's own has a backward pass without SIMD, which takes a quarter of a step's time."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, slope: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(x, slope)
        return torch.prelu(x, slope)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        (x, slope), (gradient,) = ctx.saved_tensors, gradients
        above = torch.ops.aten.threshold_backward(gradient, x, 0)
        below = gradient - above
        return above.addcmul_(below, slope[:, None, None]), below.mul_(x).sum(0).sum((1, 2))


class Upscaler(nn.Module):
    """Predicts what each of four output pixels adds to the input pixel under it."""

    def __init__(self, fast: bool) -> None:
        super().__init__()
        width, layers = (8, 5) if fast else (16, 12)
        # The first layer sees the picture's edge repeated, and the others zeros.
        later = (nn.Conv2d(width, outputs, 3, padding=1) for outputs in [*[width] * (layers - 1), 4])
        self.convs = nn.ModuleList([nn.Conv2d(1, width, 5, padding=2, padding_mode="replicate"), *later])
        self.slopes = nn.ModuleList(nn.PReLU(width, 0.8) for _ in range(layers))
        # Hidden layers start near the identity, so that a narrow chain loses nothing on the way.
        for name, values in self.convs.state_dict().items():
            values *= 0.0 if name.endswith("bias") else 0.5
            if values.shape[:2] == (width, width):
                values[:, :, 1, 1] += torch.eye(width)

    def forward(self, luma: torch.Tensor) -> torch.Tensor:
        features = luma - CENTRE
        for conv, slope in zip(self.convs, self.slopes):
            features = PRelu.apply(conv(features), slope.weight)
        return nn.functional.pixel_shuffle(self.convs[-1](features) + luma, 2)


def load(model: Upscaler, path: Path) -> None:
    """Undoes `export`."""
    tensors = onnx.load(path).graph.initializer
    stored = {tensor.name.removesuffix(".half"): torch.tensor(numpy_helper.to_array(tensor)) for tensor in tensors}
    state = {f"slopes.{i}.weight": stored[f"prelu{i}.slope"].flatten() for i in range(len(model.slopes))}
    for i in range(len(model.convs)):
        state |= {f"convs.{i}.{part}": stored[f"conv{i}.{part}"] for part in ("weight", "bias")}
    state["convs.0.bias"] += CENTRE * state["convs.0.weight"].sum((1, 2, 3))
    model.load_state_dict(state)


def taught(pairs: Pairs, weights: Path) -> Pairs:
    """Most of a true picture's detail cannot be guessed, and is only noise in the gradients. A teacher's has none of that."""
    teacher = Upscaler(fast=False)
    load(teacher, weights)
    teacher.to(memory_format=torch.channels_last).requires_grad_(False)

    def enlarged(pair: Pair) -> Pair:
        large = teacher(torch.tensor(pair.small)[None, None] / 255)[0, 0]
        return pair._replace(large=(large * 255).round().clamp(0, 255).byte().numpy())

    return {kind: [enlarged(pair) for pair in group] for kind, group in pairs.items()}


def kept(path: Path, make: Callable[[], Pairs]) -> Pairs:
    if not path.exists():
        path.write_bytes(pickle.dumps(make()))
    pairs: Pairs = pickle.loads(path.read_bytes())
    return pairs


def backpropagate(model: Upscaler, inputs: torch.Tensor, targets: torch.Tensor) -> float:
    # Each patch's own root-mean-square error, so that rough textures do not drown out clean edges.
    loss = ((model(inputs) - targets).square().mean((1, 2, 3)) + 1e-6).sqrt().mean()
    loss.backward()
    return float(loss.item())


def train(model: Upscaler, patches: Patches, args: argparse.Namespace) -> None:
    model.to(memory_format=torch.channels_last)  # quicker on a CPU
    optimizers = [Soap(parameter) for parameter in model.parameters()]
    began, running = time.monotonic(), 0.0
    for step in count(1):
        left = 1 - max(step / args.steps, (time.monotonic() - began) / 60 / args.minutes)
        if left <= 0:
            print(f"{step} steps, {time.process_time() / 60:.1f} minutes of CPU time")
            return
        running += backpropagate(model, *map(torch.from_numpy, patches.batch(BATCH)))
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        rate = args.rate * min(step / WARM_UP_STEPS, left)
        for optimizer in optimizers:
            # Biases see no change of basis, and would make the whole picture's brightness jitter.
            calm = 1 if optimizer.parameter.dim() > 1 else 0.3
            optimizer.step(rate * calm)
        for conv in model.convs[1:]:
            conv.get_parameter("weight").data.mul_(1 - rate * WEIGHT_DECAY)
        if step % 500 == 0:
            print(f"step {step}: error {running / 500 * 255:.3f} grey levels, {time.process_time():.0f} s", flush=True)
            running = 0.0
            export(model, args.output)


def export(model: Upscaler, path: Path) -> None:
    state = model.state_dict()
    state["convs.0.bias"] = state["convs.0.bias"] - CENTRE * state["convs.0.weight"].sum((1, 2, 3))
    reach = state["convs.0.weight"].shape[-1] // 2
    weights = [numpy_helper.from_array(np.array([0, 0, reach, reach] * 2, np.int64), "margins")]
    nodes = [helper.make_node("Pad", ["luma", "margins"], ["padded"], name="pad", mode="edge")]

    def stored(name: str, values: torch.Tensor) -> str:
        if values.numel() < 1000:
            weights.append(numpy_helper.from_array(values.numpy(), name))
        else:  # in half the bytes, since every program that uses fragconv carries them
            weights.append(numpy_helper.from_array(values.half().numpy(), f"{name}.half"))
            nodes.insert(0, helper.make_node("Cast", [f"{name}.half"], [name], to=onnx.TensorProto.FLOAT))
        return name

    def append(op: str, name: str, *operands: str, **attributes: Any) -> None:
        nodes.append(helper.make_node(op, [nodes[-1].output[0], *operands], [name], name=name, **attributes))

    for i in range(len(model.convs)):
        parameters = [stored(f"conv{i}.{part}", state[f"convs.{i}.{part}"]) for part in ("weight", "bias")]
        side = state[f"convs.{i}.weight"].shape[-1]
        append("Conv", f"conv{i}", *parameters, kernel_shape=[side] * 2, pads=[int(i > 0)] * 4)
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
    parser.add_argument("corpus", type=Path, help="a checkout of imazen/codec-corpus; prepared pictures are kept there")
    parser.add_argument("--system", type=Path, default=Path("/usr/share"), help="holds backgrounds/ and fonts/")
    parser.add_argument("--fast", action="store_true")
    parser.add_argument("--denoise", choices=LEVELS, default="none")
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--minutes", type=float, default=np.inf, help="hurry the schedule so that it ends by then")
    parser.add_argument("--rate", type=float, default=2e-3, help="the highest learning rate")
    parser.add_argument("--start", type=Path, help="weights to go on from")
    parser.add_argument("--teacher", type=Path, help="learn what these weights make of the clean pictures")
    parser.add_argument("-o", "--output", type=Path, required=True, help="also written every 500 steps")
    args = parser.parse_args()
    torch.manual_seed(SEED)
    torch.set_num_threads(1)  # the order of sums, and so the result, would otherwise depend on the core count
    torch.set_flush_denormal(True)
    pairs = kept(args.corpus / "pairs.pickle", lambda: pairs_of(pictures.gather(args.corpus, args.system, np.random.default_rng(SEED))))
    if args.teacher:
        pairs = kept(args.corpus / f"{zlib.crc32(args.teacher.read_bytes()):08x}.pickle", lambda: taught(pairs, args.teacher))
    patches = Patches(pairs, args.denoise, np.random.default_rng(SEED))
    model = Upscaler(args.fast)
    if args.start:
        load(model, args.start)
    train(model, patches, args)
    export(model, args.output)


if __name__ == "__main__":
    main()
