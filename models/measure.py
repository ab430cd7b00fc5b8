"""Luma PSNR of `fragconv upscale` at 2x on Set5 and Urban100, as papers measure it. Needs numpy and Pillow."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

BORDER = 2


def luma(picture: Image.Image) -> NDArray[np.float64]:
    """BT.601, in studio range."""
    rgb = np.asarray(picture.convert("RGB"), np.float64)[BORDER:-BORDER, BORDER:-BORDER]
    return np.asarray(16 + rgb @ np.array([65.481, 128.553, 24.966]) / 255, np.float64)


def psnr(picture: Image.Image, truth: Image.Image) -> float:
    return float(10 * np.log10(255**2 / np.mean((luma(picture) - luma(truth)) ** 2)))


def measure(files: list[Path], command: list[str]) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        small.mkdir()
        plain = []
        for file in files:
            truth = Image.open(file)
            halved = truth.resize((truth.width // 2, truth.height // 2), Image.Resampling.BICUBIC)
            halved.save(small / file.name, compress_level=1)
            plain.append(psnr(halved.resize(truth.size, Image.Resampling.BICUBIC), truth))
        subprocess.run([*command, small, "-o", large], check=True)
        ours = [psnr(Image.open(large / file.name), Image.open(file)) for file in files]
    least = min(np.subtract(ours, plain))
    return f"{np.mean(ours):.2f} dB on {len(files)} pictures; bicubic has {np.mean(plain):.2f}, and the least gain is {least:+.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments, such as --fast, go to `upscale`.")
    parser.add_argument("sets", type=Path, help="a checkout of jbhuang0604/SelfExSR")
    parser.add_argument("--fragconv", default="target/release/fragconv")
    args, others = parser.parse_known_args()
    for name in ("Set5", "Urban100"):
        files = sorted(args.sets.glob(f"data/{name}/image_SRF_4/*_HR.png"))
        if not files:
            parser.error(f"{args.sets} has no data/{name}/image_SRF_4")
        print(f"{name}: {measure(files, [args.fragconv, 'upscale', '-q', *others])}", flush=True)


if __name__ == "__main__":
    main()
