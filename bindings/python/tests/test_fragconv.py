"""The installed package, used as people would."""

import inspect
import logging
import os
import re
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx.backend.test
import onnx.parser
import pytest
from PIL import Image

import fragconv
import fragconv.backend
from fragconv import errors

ROOT = Path(__file__).parents[3]
UPSCALER = ROOT / "models/fragconv-x2.onnx"
RANDOM = np.random.default_rng(0)


def model(text):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> model {text}').SerializeToString()


DOUBLE = model("(float[H, W] x) => (float[H, W] y) { y = Add(x, x) }")


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def test_the_examples_in_the_docs_run(tmp_path):
    (tmp_path / "model.onnx").write_bytes(UPSCALER.read_bytes())
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert len(examples) >= 3
    subprocess.run([sys.executable, "-c", "\n".join(examples)], cwd=tmp_path, check=True)


def test_the_command_is_installed(tmp_path):
    command = Path(sys.executable).with_name("fragconv")
    subprocess.run([command, "upscale", ROOT / "fixtures/cat.png", "-o", tmp_path / "large.png"], check=True)
    assert (tmp_path / "large.png").read_bytes()[16:24] == (800).to_bytes(4, "big") + (576).to_bytes(4, "big")


def test_upscale_takes_the_options_of_the_command_and_gives_its_pixels(tmp_path):
    picture = np.asarray(Image.open(ROOT / "fixtures/cat.png").convert("RGB"))[80:100, 120:150]
    Image.fromarray(picture).save(tmp_path / "in.png")
    network = ROOT / "fixtures/picture-networks/strength-and-map-x1.onnx"
    for options, flags in [
        ({"scale": 1.5, "denoise": "strong"}, "--scale 1.5 --denoise strong"),
        ({"fast": True}, "--fast"),
        (
            {"model": [network, "built-in"], "height": 33, "inputs": {"strength": 0.9, "lift": 0.1}, "range": (-1, 1)},
            f"--model {network} --model built-in --height 33 --set strength=0.9 --set lift=0.1 --range -1..1",
        ),
    ]:
        command = [Path(sys.executable).with_name("fragconv"), "upscale", "in.png", "-o", "out.png", *flags.split()]
        subprocess.run(command, check=True, cwd=tmp_path)
        np.testing.assert_array_equal(fragconv.upscale(picture, **options), Image.open(tmp_path / "out.png"))


def test_ports_and_outputs_have_the_declared_types():
    text = "(int64[2, N] x) => (bool[2, N] less, int64[2, N] y, float16[2, N] half) {"
    session = fragconv.Session(model(text + "y = Add(x, x) less = Less(x, y) half = Cast<to = 10>(x) }"))
    assert [(it.name, it.shape, it.type) for it in session.get_inputs()] == [("x", [2, None], "tensor(int64)")]
    less, y, half = session.run(None, {"x": [[-1], [3000]]})
    assert (less.tolist(), y.tolist(), half.tolist()) == ([[False], [True]], [[-2], [6000]], [[-1], [3000]])
    assert [less.dtype, y.dtype, half.dtype] == [it.dtype for it in session.get_outputs()] == [bool, "i8", "f2"]
    assert [it.dtype for it in session.run(["half", "less"], {"x": [[0], [0]]})] == ["f2", bool]
    for large in (2**24 + 1, 2**30):
        with pytest.raises(errors.TooLargeError):
            session.run(None, {"x": [[0], [large]]})


def test_any_array_will_do_and_a_plain_one_is_not_copied():
    session, x = fragconv.Session(DOUBLE), np.arange(24).reshape(4, 6)
    frozen = x.astype("f4")
    frozen.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + frozen.tobytes(), "f4", offset=1).reshape(4, 6)
    for given in (x, x.astype("u1"), x.astype(">f8"), x > 9, frozen, frozen.T, frozen[::-1, ::2], unaligned, x.tolist()):
        np.testing.assert_array_equal(session.run(None, {"x": given})[0], 2 * np.asarray(given, "f4"))
    large = np.ones((500, 500), "f4")
    assert fragconv._arrays.floats(large) is large
    tracemalloc.start()
    session.run(None, {"x": large})
    assert tracemalloc.get_traced_memory()[1] < large.nbytes / 10
    tracemalloc.stop()


@pytest.mark.parametrize("shape", [(9, 12), (9, 12, 1), (9, 12, 3), (9, 12, 4)])
def test_a_picture_keeps_its_type_and_its_axes(shape):
    picture = RANDOM.integers(64, 192, shape, "u1")
    exact = fragconv.upscale(picture / 255, engine="cpu").clip(0, 1)
    assert (exact.shape, exact.dtype) == ((18, 24, *shape[2:]), "f4")
    for given, white in ((picture, 255), (picture.astype("u2") * 257, 65535)):
        result = fragconv.upscale(given)
        assert result.dtype == given.dtype
        np.testing.assert_allclose(result / white, exact, atol=0.003)


def test_conv_and_a_users_picture_model():
    x, weights = RANDOM.random((1, 2, 5, 7)), RANDOM.standard_normal((3, 2, 3, 3))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x[0], [(0, 0), (1, 1), (0, 0)]), (3, 3), (1, 2))
    want = np.maximum(np.einsum("cyxij,ocij->oyx", windows[:, ::2, ::2], weights) + 0.5, 0)
    got = fragconv.conv(x, weights, [0.5] * 3, stride=2, pads=(1, 0), relu=True, engine="classic")
    np.testing.assert_allclose(got[0], want, atol=1e-5)
    np.testing.assert_allclose(fragconv.upscale(x[0, 0], UPSCALER), fragconv.upscale(x[0, 0]), atol=1e-5)


def test_a_picture_model_s_range_is_found_or_asked_for():
    picture = RANDOM.integers(0, 256, (5, 7, 3), np.uint8)
    scaled = "(float[1, 3, H, W] x) => (float[1, 3, H, W] y) <float gain = {%d}> { y = Mul(x, gain) }"
    np.testing.assert_array_equal(fragconv.upscale(picture, model(scaled % 255)), picture)
    with pytest.raises(errors.InvalidError, match="output_range"):
        fragconv.upscale(picture, model(scaled % -700))
    np.testing.assert_array_equal(fragconv.upscale(picture, model(scaled % -700), output_range=(0, -700)), picture)


@pytest.mark.parametrize(("kind", "words", "call"), [
    (errors.IoError, "missing.onnx", lambda: fragconv.Session("missing.onnx")),
    (errors.InvalidError, "ONNX", lambda: fragconv.Session(b"not a model")),
    (errors.InvalidError, "fragment, classic", lambda: fragconv.Session(DOUBLE, "vulkan")),
    (TypeError, "providers", lambda: fragconv.Session(DOUBLE, providers=[])),
    (errors.UnsupportedError, "4.3", lambda: fragconv.Session(DOUBLE, "compute", profile="gl3.0")),
    (errors.InvalidError, r"\['x'\]", lambda: fragconv.Session(DOUBLE).run(None, {"z": [[1]]})),
    (errors.InvalidError, "'z'", lambda: fragconv.Session(DOUBLE).run(["z"], {"x": [[1]]})),
    (errors.InvalidError, "complex", lambda: fragconv.Session(DOUBLE).run(None, {"x": [[1j]]})),
    (errors.InvalidError, "white", lambda: fragconv.upscale([[1, 2]])),
    (errors.InvalidError, "1 to 4 channels", lambda: fragconv.upscale(np.zeros((3, 8, 8)))),
    (errors.CompileError, "nonsense", lambda: fragconv.Kernel("out float y; void main() { y = nonsense; }")),
])
def test_errors_have_kinds_and_name_their_cause(kind, words, call):
    with pytest.raises(kind, match=words):
        call()


def test_the_log_goes_to_logging(caplog):
    with caplog.at_level(logging.DEBUG, "fragconv"):
        fragconv.Session(DOUBLE).run(None, {"x": [[1]]})
    assert any(record.levelname == "DEBUG" and "ran 1 tile" in record.message for record in caplog.records)


def test_a_run_frees_the_gil_and_ctrl_c_ends_it():
    session, small = fragconv.Session(UPSCALER, "classic", tile=32), {"luma": RANDOM.random((8, 8))}
    before = session.run(None, small)
    # A background job starts with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The run would take hours, and the timer's thread needs the GIL.
    signal.alarm(120)
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        session.run(None, {"luma": np.zeros((6000, 6000), "f4")})
    signal.alarm(0)
    np.testing.assert_array_equal(session.run(None, small), before)


def test_threads_share_and_drop_a_session():
    sessions = [fragconv.Session(DOUBLE)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda value: sessions[0].run(None, {"x": [[value]]})[0].item(), range(100))
        assert list(results) == list(range(0, 200, 2))
        threads = len(os.listdir("/proc/self/task"))
        pool.submit(sessions.clear).result()
        assert len(os.listdir("/proc/self/task")) < threads


def test_eight_threads_and_10000_runs_leave_memory_flat():
    sessions, x = [fragconv.Session(DOUBLE) for _ in range(8)], np.ones((32, 32), "f4")
    with ThreadPoolExecutor(8) as pool:

        def after(runs):
            assert all(pool.map(lambda it: all(it.run(None, {"x": x})[0][9, 9] == 2 for _ in range(runs)), sessions))
            return resident_bytes()

        before = after(250)
        # One leaked output a run would be 40 MB.
        assert after(1250) - before < 4e6


@pytest.mark.filterwarnings("ignore:.*fork")
def test_use_after_fork_is_an_error():
    session = fragconv.Session(DOUBLE)
    if (child := os.fork()) == 0:
        signal.alarm(60)
        refused = 0
        for call in (lambda: session.run(None, {"x": [[1]]}), lambda: fragconv.Session(DOUBLE)):
            try:
                call()
            except errors.DriverError as error:
                refused += "fork" in str(error)
        session = None
        os._exit(refused)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
    assert session.run(None, {"x": [[1]]})[0] == 2


def test_timing_is_plain_data():
    start = time.perf_counter()
    timing = fragconv.Session(UPSCALER).time({"luma": np.zeros((16, 16))}, runs=3)
    assert 0 < timing["first_ms"] + sum(timing["runs_ms"]) < (time.perf_counter() - start) * 1e3
    assert timing["median_ms"] == sorted(timing["runs_ms"])[1] and timing["renderer"] == fragconv.devices()[0]["renderer"]
    assert sum(layer["multiply_adds"] for layer in timing["layers"]) == 26_320 * 16 * 16


@pytest.mark.filterwarnings("ignore")
def test_onnx_s_runner_scores_the_backend():
    cases = onnx.backend.test.BackendTest(fragconv.backend).test_cases["OnnxBackendNodeModelTest"]
    names = ["relu", "basic_conv_with_padding", "argmax_keepdims_example", "less", "top_k", "reshape_one_dim"]
    result = unittest.TestResult()
    unittest.TestSuite(cases(f"test_{name}_cpu") for name in names).run(result)
    assert (result.testsRun, result.failures, result.errors, result.skipped) == (len(names), [], [], [])


def test_all_that_was_released_is_there():
    def lines(owner, prefix, names):
        for name in names:
            thing = getattr(owner, name)
            yield f"{prefix}.{name}"
            if inspect.isfunction(thing):
                for index, it in enumerate(inspect.signature(thing).parameters.values()):
                    place = index if it.kind == it.POSITIONAL_OR_KEYWORD else it.kind.name.lower()
                    yield f"{prefix}.{name}({place}: {it.replace(annotation=it.empty)})"
            elif inspect.isclass(thing):
                yield from (f"{prefix}.{name} is {base.__name__}" for base in thing.__bases__)
                yield from lines(thing, f"{prefix}.{name}", [it for it in vars(thing) if it[0] != "_" or it == "__init__"])

    timing = fragconv.Session(DOUBLE).time({"x": [[1]]}, 1)
    current = {
        *lines(fragconv, "fragconv", fragconv.__all__),
        *lines(fragconv.backend, "backend", fragconv.backend.__all__),
        *lines(errors, "errors", [name for name in vars(errors) if name.endswith("Error")]),
        *(f"option {name}" for name in fragconv._session.SETTINGS),
        *(f"timing {key}" for key in [*timing, *timing["layers"][0]]),
    }
    released = ROOT / "fixtures/released/python.txt"
    assert set(released.read_text().splitlines()) <= current
    if "RELEASE" in os.environ:
        released.write_text("".join(f"{line}\n" for line in sorted(current)))
