"""The targets that tests run on. One without a device is skipped, unless `TFC_REQUIRE_TARGETS` names it."""

import os

import pytest

from tfc.runtime.device import CPU, survey


def needs(target):
    """The mark of a test that runs on `target`."""
    found, reason = survey(target)
    is_required = target in os.environ.get("TFC_REQUIRE_TARGETS", "").split(",")
    return pytest.mark.skipif(not found and not is_required, reason=f"no {target} device: {reason}")


def for_each_compiled(names_by_way):
    """Runs a test for each name under each `(target, dynamic)`."""
    cases = [pytest.param(*way, name, marks=needs(way[0])) for way, names in names_by_way.items() for name in names]
    return pytest.mark.parametrize(("target", "dynamic", "name"), cases)


TARGETS = [pytest.param(target, marks=needs(target)) for target in ("cpu", "vulkan", "cuda")]
GPU_TARGETS = TARGETS[1:]
# Every kind of kernel that this machine can run: each instruction set of its CPU has its own tiles.
BACK_ENDS = [pytest.param({"arch": arch}, id=arch) for arch in CPU.archs] + [
    pytest.param({"target": target}, id=target, marks=needs(target)) for target in ("vulkan", "cuda")
]
