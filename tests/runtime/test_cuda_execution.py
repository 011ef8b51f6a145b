"""Batches of the op table on CUDA, from artefacts. `test_op_table.py` runs them all through `jit`."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import gpu_bundle
from support.op_cases.batches import DERIVATIVES, STATIC, SYMBOLIC
from support.targets import needs


@pytest.mark.sampled(2)
@needs("cuda")
@pytest.mark.parametrize("batch", [STATIC[0], SYMBOLIC[-1], DERIVATIVES[-1]], ids=lambda batch: batch.name)
def test_batch(batch, tmp_path):
    gpu_bundle.write(batch, "cuda", tmp_path)
    gpu_bundle.check(batch, tmp_path, runs=2)


@pytest.mark.slow
@needs("vulkan")
def test_a_bundle_is_checked_without_the_compiler(tmp_path):
    """On Vulkan, so that this route is tested where there is no CUDA."""
    gpu_bundle.write(DERIVATIVES[-1], "vulkan", tmp_path)
    script = (
        "import sys, pathlib; sys.modules['iree.compiler'] = None; from support import gpu_bundle;"
        "gpu_bundle.check(gpu_bundle.BATCHES[-1], pathlib.Path(sys.argv[1]))"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[1], check=True, timeout=300)
