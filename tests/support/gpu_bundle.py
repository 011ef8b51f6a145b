"""The op table as artefacts, which are written where the compiler is and can be checked without it."""

import itertools

import numpy as np

import tfc
from support.op_cases.batches import DERIVATIVES, STATIC, SYMBOLIC
from tfc.frontend.driver.compilation import resolve_target
from tfc.frontend.jit.export import export
from tfc.runtime.seal import seal

BATCHES = [*STATIC, *SYMBOLIC, *DERIVATIVES]


def artifact_of(batch, target, arch=None):
    function = tfc.jit(batch.function, signature=batch.signature)
    return seal(*export({"batch": function}, resolve_target(target, arch)).binary())


def write(batch, target, folder, arch=None):
    """Expected derivatives come from the passes, which need the compiler's bindings. So they are stored."""
    (folder / f"{batch.name}.vmfb").write_bytes(artifact_of(batch, target, arch))
    derivatives = [item for item in batch.items if item.is_derivative]
    np.savez(
        folder / f"{batch.name}.npz",
        *(x for sizes in batch.sizes for item in derivatives for x in item.expected(sizes)),
    )


def check(batch, folder, runs=1):
    """The first run must give the expected values, and each later one the same bits."""
    function = tfc.load(folder / f"{batch.name}.vmfb").batch
    with np.load(folder / f"{batch.name}.npz") as stored:
        derivatives = iter(stored.values())
        for sizes in batch.sizes:
            inputs = batch.inputs(sizes)
            first = [list(map(np.array, found)) for found in function(inputs)]
            for item, found in zip(batch.items, first, strict=True):
                expected = list(itertools.islice(derivatives, len(found))) if item.is_derivative else None
                item.check(found, sizes, expected)
            for _ in range(1, runs):
                for item, found, again in zip(batch.items, first, function(inputs), strict=True):
                    assert _bits(again) == _bits(found), f"{item.case} in {item.dtype} at {sizes} varies between runs"
        assert next(derivatives, None) is None


def _bits(arrays):
    return [np.asarray(x).tobytes() for x in arrays]
