"""Without a GPU: the whole op table compiles for CUDA, and NVIDIA's `ptxas` assembles the PTX in the artefacts."""

import importlib.metadata
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from support import gpu_bundle
from support.control_programs import branches, growing
from support.op_cases.batches import DERIVATIVES_SAMPLE, STATIC_SAMPLE, SYMBOLIC_SAMPLE
from support.sampling import ALL_DTYPES

import tfc
from tfc.frontend.driver.compilation import resolve_target
from tfc.frontend.jit.export import export


def find_ptxas():
    try:
        files = importlib.metadata.files("nvidia-cuda-nvcc-cu12")
    except importlib.metadata.PackageNotFoundError:
        return shutil.which("ptxas")
    return next(file.locate() for file in files if file.stem == "ptxas")


PTXAS = find_ptxas()
# The symbolic batches hold every row. The others mostly repeat their kernels.
BATCHES = gpu_bundle.BATCHES if ALL_DTYPES else [*SYMBOLIC_SAMPLE, *STATIC_SAMPLE[::2], *DERIVATIVES_SAMPLE[1::4]]
needs_ptxas = pytest.mark.skipif(not PTXAS and "CI" not in os.environ, reason="NVIDIA has no ptxas for this platform")


def assemble(ptx, arch, folder):
    (folder / "kernels.ptx").write_bytes(ptx)
    run = subprocess.run(
        [PTXAS, "-v", f"--gpu-name={arch}", "kernels.ptx"], cwd=folder, capture_output=True, timeout=300
    )
    assert run.returncode == 0, run.stderr.decode()
    return run.stderr.decode()


@pytest.mark.sampled(17)
@needs_ptxas
@pytest.mark.parametrize("batch", BATCHES, ids=lambda batch: batch.name)
def test_batch_assembles(batch, tmp_path):
    (ptx,) = re.findall(rb"\.version \d[^\0]*", gpu_bundle.artifact_of(batch, "cuda"))
    for arch in ("sm_80", "sm_90") if ALL_DTYPES else ("sm_80",):
        assemble(ptx, arch, tmp_path)
    # What would make results differ from those that are tested on the other targets.
    assert not re.findall(rb"\S*\.(?:ftz|approx|full)\S*|\b(?:add|sub|mul)\.f(?:32|64)\b", ptx)


@pytest.mark.slow
@needs_ptxas
def test_loops_and_branches_assemble(tmp_path):
    f = tfc.jit(tfc.grad(lambda x: growing(tfc, x) + branches(tfc, x)), signature=("f64[n]",))
    (ptx,) = re.findall(rb"\.version \d[^\0]*", export({"f": f}, resolve_target("cuda")).binary()[0])
    assemble(ptx, "sm_80", tmp_path)


@pytest.mark.sampled(2)
@needs_ptxas
@pytest.mark.parametrize("arch", ["sm_70", "sm_75", "sm_86", "sm_89", "sm_90", "sm_120"])
def test_other_archs_assemble(arch, tmp_path):
    f = tfc.jit(lambda z: np.exp(z @ z.conj().T).sum(0), signature=("c128[n, m]",))
    assemble(export({"f": f}, resolve_target("cuda", arch)).device_code(), arch, tmp_path)


CONTRACTIONS = {
    "ab,bc->ac": ("[a, b]", "[b, c]"),
    "ab,cb->ca": ("[6, b]", "[c, b]"),
    "abc,cxb->xa": ("[6, b, c]", "[c, x, b]"),
    "abcd,dxby->yaxc": ("[a, b, c, d]", "[d, x, b, y]"),
    "abcdefg,gxeycz->zyxfdba": ("[a, b, c, d, e, f, g]", "[g, x, e, y, c, z]"),
    "zabcd,dxbzy->yazxc": ("[3, 4, 5, 6, 7]", "[7, 8, 5, 3, 9]"),
    "zabcd,dxbzy->zyaxc": ("[3, 2, 5, 3, 7]", "[7, 8, 5, 3, 9]"),
}


@pytest.mark.sampled(3)
@needs_ptxas
@pytest.mark.parametrize(
    ("dtype", "arch"),
    [("c128", "sm_90"), ("f64", "sm_90"), ("c128", "sm_80"), ("f64", "sm_80"), ("c64", "sm_90"), ("f32", "sm_90")],
)
def test_contractions_spill_no_register(dtype, arch, tmp_path):
    signature = tuple(tuple(dtype + shape for shape in shapes) for shapes in CONTRACTIONS.values())
    f = tfc.jit(lambda *pairs: [np.einsum(s, *pair) for s, pair in zip(CONTRACTIONS, pairs)], signature=signature)
    ptx = export({"f": f}, resolve_target("cuda", arch)).device_code()
    assert (b"mma.sync" in ptx) == (dtype in ("f64", "c128"))
    spills = re.findall(r"(\d+) bytes spill", assemble(ptx, "sm_90", tmp_path))
    assert len(spills) >= 2 * len(CONTRACTIONS) and set(spills) == {"0"}
