"""The op table as artefacts with their expected results, for a GPU machine that has no compiler.

PYTHONPATH=tests python -m support.gpu_bundle FOLDER                      # where the compiler is
TFC_CUDA_BUNDLE=FOLDER pytest tests/runtime/test_cuda_execution.py        # where the GPU is
"""

import itertools
import sys
from pathlib import Path

import numpy as np

import tfc
from support.op_cases.batches import DERIVATIVES, STATIC, SYMBOLIC
from tfc.frontend.driver.compilation import resolve_target
from tfc.frontend.jit.export import export
from tfc.runtime.seal import seal

BATCHES = [*STATIC, *SYMBOLIC, *DERIVATIVES]


def artifact_of(batch, target):
    function = tfc.jit(batch.function, signature=batch.signature)
    return seal(*export({"batch": function}, resolve_target(target)).binary())


def write(batch, target, folder):
    """Expected derivatives come from the passes, which need the compiler's bindings. So all results are stored."""
    (folder / f"{batch.name}.vmfb").write_bytes(artifact_of(batch, target))
    np.savez(
        folder / f"{batch.name}.npz", *(x for sizes in batch.sizes for item in batch.expected(sizes) for x in item)
    )


def check(batch, folder):
    function = tfc.load(folder / f"{batch.name}.vmfb").batch
    with np.load(folder / f"{batch.name}.npz") as stored:
        expected = iter(stored.values())
        for sizes in batch.sizes:
            for item, found in zip(batch.items, function(batch.inputs(sizes)), strict=True):
                item.check(found, sizes, list(itertools.islice(expected, len(found))))
        assert next(expected, None) is None


if __name__ == "__main__":
    destination = Path(sys.argv[1])
    destination.mkdir(parents=True, exist_ok=True)
    for each in BATCHES:
        print(each.name, flush=True)
        write(each, "cuda", destination)
