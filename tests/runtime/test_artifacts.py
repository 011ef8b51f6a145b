"""Artefacts for each target: what they carry, who can run them, and how they are refused."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.targets import needs

import tfc

MODEL = """
import tfc

@tfc.jit(signature=("f64[d]", "f64[n, d]"))
def peak(weights, rows):
    return tfc.max(rows @ weights)
"""
WEIGHTS, ROWS = np.array([1.0, 10.0]), np.array([[1.0, 2.0], [3.0, 4.0]])
RUNNABLE = [pytest.param(target, marks=needs(target)) for target in ("cpu", "vulkan", "cuda")]

RELEASED = Path(__file__).parents[1] / "support" / "released"
needs_x86 = pytest.mark.skipif("x86-64-v2" not in tfc.devices("cpu")[0].archs, reason="the artefact holds x86-64 code")


def run(*arguments, cwd, program=(sys.executable, "-m", "tfc"), **environment):
    return subprocess.run(
        [*program, *arguments], cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )


def succeed(*arguments, **options):
    result = run(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("artifacts")
    (path / "model.py").write_text(MODEL)
    np.savez(path / "inputs.npz", weights=WEIGHTS, rows=ROWS)
    for target in ("cpu", "vulkan", "cuda"):
        succeed("compile", "model.py", "--target", target, "--grad", "0", "-o", f"{target}.vmfb", cwd=path)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("target", RUNNABLE)
def test_load_and_run(folder, target):
    value, gradient = tfc.load(folder / f"{target}.vmfb").peak_value_and_grad(rows=ROWS, weights=WEIGHTS)
    assert (float(value), gradient.tolist(), gradient.device.target) == (43, [3, 4], target)
    assert succeed("run", f"{target}.vmfb", "inputs.npz", cwd=folder).strip() == "43."


@pytest.mark.slow
@pytest.mark.parametrize("target", RUNNABLE)
def test_iree_run_module_runs_it_and_its_guards(folder, target):
    program = [Path(sys.executable).with_name("iree-run-module"), f"--module={target}.vmfb", "--function=peak"]
    program += [f"--device={'local-task' if target == 'cpu' else target}", "--input=2xf64=1 10"]
    assert "f64=43" in succeed("--input=2x2xf64=1 2 3 4", cwd=folder, program=program)
    assert "break the signature" in run("--input=1x3xf64=1", cwd=folder, program=program).stderr


@pytest.mark.slow
@pytest.mark.parametrize("target", ["cpu", "vulkan", "cuda"])
def test_inspect(folder, target):
    report = succeed("inspect", f"{target}.vmfb", cwd=folder)
    for line in ("format: 2", f"target: {target}", "host functions: none", "ShapeError unless 1 <= n"):
        assert line in report
    assert "peak_value_and_grad(weights: f64[d], rows: f64[n, d]) -> (f64[], f64[d])" in report


WITHOUT_GPUS = {"VK_ICD_FILENAMES": "none.json", "VK_DRIVER_FILES": "none.json", "CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.slow
def test_devices_says_why_a_target_is_not_usable(folder):
    lines = succeed("devices", cwd=folder, **WITHOUT_GPUS).splitlines()
    assert lines[0].startswith("cpu: ")
    assert [line.partition(": not usable: ")[0] for line in lines[1::2]] == ["vulkan", "cuda"]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["vulkan", "cuda"])
def test_compiling_needs_no_gpu_and_running_says_so(folder, target):
    succeed("compile", "model.py", "--target", target, "-o", f"blind-{target}.vmfb", cwd=folder, **WITHOUT_GPUS)
    result = run("run", f"blind-{target}.vmfb", "inputs.npz", cwd=folder, **WITHOUT_GPUS)
    assert result.returncode == 1
    assert result.stderr.startswith(f"tfc.DeviceError: there is no usable {target} device")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "arch"), [("cpu", "aarch64"), ("cpu", "x86-64-v2"), ("vulkan", "valhall"), ("cuda", "sm_90")]
)
def test_named_archs(folder, target, arch):
    succeed("compile", "model.py", "--target", target, "--arch", arch, "-o", f"{arch}.vmfb", cwd=folder)
    assert f"arch: {arch}" in succeed("inspect", f"{arch}.vmfb", cwd=folder)


@pytest.mark.slow
def test_emit_device_code(folder):
    assert ".target sm_80" in succeed("compile", "model.py", "--target", "cuda", "--emit", "ptx", cwd=folder)
    succeed("compile", "model.py", "--target", "vulkan", "--emit", "spirv", cwd=folder)
    assert np.fromfile(folder / "model.spv", "<u4")[0] == 0x07230203
    assert "Add --target cuda" in run("compile", "model.py", "--emit", "ptx", cwd=folder).stderr


@pytest.mark.slow
def test_every_cut_and_every_flipped_byte_is_refused(folder, tmp_path):
    whole, damaged = (folder / "cpu.vmfb").read_bytes(), tmp_path / "damaged.vmfb"
    for position in [*range(0, len(whole), 97), *range(len(whole) - 150, len(whole))]:
        for data in (whole[:position], whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :]):
            damaged.write_bytes(data)
            with pytest.raises(tfc.ArtifactError, match=r"cut short|corrupted"):
                tfc.load(damaged)


@pytest.mark.slow
def test_a_newer_format_is_refused(folder, tmp_path):
    whole = (folder / "cpu.vmfb").read_bytes()
    body = whole[:-46].replace(b'{"format": 2,', b'{"format": 3,')
    (tmp_path / "newer.vmfb").write_bytes(body + hashlib.sha256(body).digest() + whole[-14:])
    with pytest.raises(tfc.ArtifactError, match=r"(?s)format 3.*Upgrade"):
        tfc.load(tmp_path / "newer.vmfb")


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("format_1", marks=needs_x86),
        *(pytest.param(f"format_1_{gpu}", marks=needs(gpu)) for gpu in ("vulkan", "cuda")),
    ],
)
def test_an_artefact_of_the_first_release_runs(name):
    model = tfc.load(RELEASED / f"{name}.vmfb")
    value, gradient = model.loss_value_and_grad([2.0, -3.0, 5.0], [2, 1, 2, 0])
    assert (float(value), gradient.tolist()) == (54, [4, 0, 20])
    with pytest.raises(tfc.IndexingError, match="index 7 is out of range"):
        model.loss([1.0], [7])


@needs_x86
def test_an_artefact_of_format_2_runs():
    state, vel = {"pos": np.array([1.0, 2.0]), "t": 0.5}, np.array([4.0, 8.0])
    assert tfc.load(RELEASED / "format_2.vmfb").step(state, vel) == 9
    assert (state["pos"].tolist(), state["t"], vel.tolist()) == ([1, 8], 1.5, [3, 6])
