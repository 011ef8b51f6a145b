"""The targets that tests run on. One without a device is skipped, unless `TFC_REQUIRE_TARGETS` names it."""

import os
import zlib

import pytest

from tfc.runtime.device import CPU, survey


def needs(target):
    """The mark of a test that runs on `target`."""
    found, reason = survey(target)
    is_required = target in os.environ.get("TFC_REQUIRE_TARGETS", "").split(",")
    return pytest.mark.skipif(not found and not is_required, reason=f"no {target} device: {reason}")


def for_each_compiled(names, ways, size=6):
    """Runs a test for each name under each `(target, dynamic)`. The names in `together` are to share one compile.

    They are few, so that the workers share the compiles evenly, and a quick run can take some of them.
    """
    groups = [tuple(names)[start : start + size] for start in range(0, len(names), size)]
    cases = []
    for target, dynamic in ways:
        for together in groups:
            marks = [
                needs(target),
                pytest.mark.xdist_group(f"{target}-{dynamic}-{zlib.crc32(repr(together).encode())}"),
            ]
            cases += [
                pytest.param(target, dynamic, together, name, id=f"{target}-{dynamic}-{name}", marks=marks)
                for name in together
            ]
    return pytest.mark.parametrize(("target", "dynamic", "together", "name"), cases)


TARGETS = [pytest.param(target, marks=needs(target)) for target in ("cpu", "vulkan", "cuda")]
GPU_TARGETS = TARGETS[1:]
# Every kind of kernel that this machine can run: each instruction set of its CPU has its own tiles.
BACK_ENDS = [pytest.param({"arch": arch}, id=arch) for arch in CPU.archs] + [
    pytest.param({"target": target}, id=target, marks=needs(target)) for target in ("vulkan", "cuda")
]
