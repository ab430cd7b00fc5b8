"""Export models, and compare what `fragconv run` and onnxruntime make of them. Exports are kept for the next call."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

FOLDER = Path("target/wide-models")
BOTH = ["script", "dynamo"]
# The other forms are made from the first. Each exporter is listed where it can export the model.
FORMS = {
    "resnet18": [*BOTH, "optimised", "qdq", "qoperator", "dynamic"],
    "mobilenetv3": BOTH,
    "vit-tiny": [*BOTH, "opset23", "optimised", "dynamic"],
    "edgenext": BOTH,
    "swin": BOTH,
    "raft": BOTH,
    "warp": BOTH,
    "recogniser": BOTH,
    "faster-rcnn": ["script"],
    "dinov2": BOTH,
    "detr": BOTH,
    "vit": BOTH,
}
QUANTISED = {"qdq", "qoperator", "dynamic"}


def export(name: str, form: str, path: Path) -> None:
    import torch
    from zoo import MODELS

    torch.manual_seed(1)
    module, inputs = MODELS[name]()
    opset = {"script": 20 if name == "warp" else 17, "opset23": 23}.get(form)
    torch.onnx.export(module.eval(), inputs, path, dynamo=form != "script", opset_version=opset, verbose=False)
    np.savez(path.with_name("inputs.npz"), *(value.numpy() for value in inputs))


def open_session(path: Path, level: Any, saved: Path | None = None) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, str(saved or "")
    return onnxruntime.InferenceSession(path, options)


def inputs_of(path: Path, session: Any) -> dict[str, Any]:
    arrays = np.load(path.with_name("inputs.npz")).values()
    return {port.name: array for port, array in zip(session.get_inputs(), arrays, strict=True)}


def convert(source: Path, form: str, path: Path) -> None:
    from onnxruntime import quantization

    level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    session = open_session(source, level, path if form == "optimised" else None)
    samples = iter([inputs_of(source, session)])
    reader = argparse.Namespace(get_next=lambda: next(samples, None))
    if form == "dynamic":
        quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QUInt8)
    elif form != "optimised":
        layout = quantization.QuantFormat.QDQ if form == "qdq" else quantization.QuantFormat.QOperator
        # With 7-bit weights, onnxruntime's own sums do not saturate on any processor.
        settings = {"activation_type": quantization.QuantType.QUInt8, "per_channel": True, "reduce_range": True}
        quantization.quantize_static(source, path, reader, quant_format=layout, **settings)


def made(name: str, form: str) -> Path:
    path = FOLDER / name / f"{form}.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() and form in [*BOTH, "opset23"]:
        export(name, form, path)
    elif not path.exists():
        convert(made(name, "script"), form, path)
    return path


def step_of(path: Path, want: Any) -> float:
    """The last quantisation step of a model's output: its scale, or else a 255th of its range."""
    graph = onnx.load(path).graph
    last = next(node for node in graph.node if graph.output[0].name in node.output)
    scales = [tensor for tensor in graph.initializer if last.op_type == "DequantizeLinear" and tensor.name == last.input[1]]
    return float(onnx.numpy_helper.to_array(scales[0]) if scales else np.ptp(want) / 255)


def own_spread(path: Path) -> float:
    """How many steps onnxruntime's results move when it optimises, or when its inputs move by their last bits."""
    levels = onnxruntime.GraphOptimizationLevel
    sessions = [open_session(path, level) for level in (levels.ORT_DISABLE_ALL, levels.ORT_ENABLE_ALL)]
    inputs, random = inputs_of(path, sessions[0]), np.random.default_rng(1)
    expected = sessions[0].run(None, inputs)
    moved = [
        {name: array + np.spacing(array) * random.integers(-4, 5, array.shape, np.int8) for name, array in inputs.items()}
        for _ in range(15)
    ]
    results = [session.run(None, given) for session in sessions for given in [inputs, *moved]]
    steps = [step_of(path, want) for want in expected]
    return max(
        float(np.abs(got - want).max() / step)
        for result in results
        for got, want, step in zip(result, expected, steps, strict=True)
    )


def errors(path: Path, flags: list[str]) -> Iterator[float]:
    """For each output, its largest error: in steps if it is quantised, and else as a share of its largest value."""
    session = open_session(path, onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL)
    inputs = inputs_of(path, session)
    expected = session.run(None, inputs)
    command = [os.environ["FRAGCONV"], "run", "--quiet", str(path), *flags]
    for index, array in enumerate(inputs.values()):
        np.save(path.with_name(f"input_{index}.npy"), array)
        command += ["-i", str(path.with_name(f"input_{index}.npy"))]
    results = [path.with_name(f"result_{index}.npy") for index in range(len(expected))]
    subprocess.run(command + [word for result in results for word in ("-o", str(result))], check=True)
    for result, want in zip(results, expected, strict=True):
        got = np.load(result)
        if got.shape != want.shape:
            raise ValueError(f"the shape is {got.shape}, not {want.shape}")
        yield float(np.abs(got - want).max() / (step_of(path, want) if path.stem in QUANTISED else np.abs(want).max()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="MODEL[/FORM]", help=f"of {FORMS}; default: all")
    parser.add_argument("--engine", default="fragment")
    arguments, failed = parser.parse_args(), 0
    for case in arguments.cases or FORMS:
        name, _, chosen = case.partition("/")
        for form in [chosen] if chosen else FORMS[name]:
            try:
                error = float(np.max(list(errors(made(name, form), ["--engine", arguments.engine]))))
                passed, verdict = error <= 1e-3, f"off by {error:.2g} of the largest value"
                if form in QUANTISED:
                    spread = own_spread(made(name, form))
                    passed = error <= spread + 1e-3
                    verdict = f"off by {error:.2g} steps, and onnxruntime from itself by {spread:.2g}"
            except (RuntimeError, ValueError, subprocess.CalledProcessError) as cause:
                passed, verdict = False, str(cause)[:300]
            failed += not passed
            print(f"{'ok' if passed else 'FAILED'} {name}/{form}: {verdict}", flush=True)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
