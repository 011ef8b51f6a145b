"""The targets that tests run on. One without a device is skipped, unless `TFC_REQUIRE_TARGETS` names it."""

import os

import pytest

from tfc.runtime.device import CPU, survey


def needs(target):
    """The mark of a test that runs on `target`."""
    found, reason = survey(target)
    is_required = target in os.environ.get("TFC_REQUIRE_TARGETS", "").split(",")
    return pytest.mark.skipif(not found and not is_required, reason=f"no {target} device: {reason}")


TARGETS = [pytest.param(target, marks=needs(target)) for target in ("cpu", "vulkan", "cuda")]
GPU_TARGETS = TARGETS[1:]
# Every kind of kernel that this machine can run: each instruction set of its CPU has its own tiles.
BACK_ENDS = [pytest.param({"arch": arch}, id=arch) for arch in CPU.archs] + [
    pytest.param({"target": target}, id=target, marks=needs(target)) for target in ("vulkan", "cuda")
]
