"""`TFC_VERIFY`, which the tests set, has `spirv-val` check each kernel that is compiled for Vulkan."""

import shutil

import numpy as np
import pytest

import tfc
from tfc.codegen.toolchain import compiler
from tfc.codegen.toolchain.target import find_target

pytestmark = pytest.mark.skipif(not shutil.which("spirv-val"), reason="spirv-val is not installed")
TARGET = find_target("vulkan", "any")


@pytest.fixture(scope="module")
def text():
    f = tfc.jit(lambda x, mask, half: (x * 1j, ~mask[:2], half[:3] * 2), target="vulkan", arch="any")
    return f.lower(np.ones(5), np.ones(3, bool), np.ones(4, np.float16)).text("iree")


def test_every_kernel_is_validated(text, monkeypatch):
    seen, validate = [], compiler.validate_spirv
    monkeypatch.setattr(compiler, "validate_spirv", lambda kernel: (seen.append(kernel), validate(kernel)))
    module = compiler.compile_module(text, TARGET)
    assert len(seen) == text.count("stream.executable.export") > 0
    assert all(kernel in module for kernel in seen)


def test_the_kernels_of_irees_own_settings_are_refused(text, monkeypatch):
    monkeypatch.setattr(compiler, "_FLAGS", [flag for flag in compiler._FLAGS if "spirv:" not in flag])
    with pytest.raises(tfc.CompileError, match=r"(?s)not valid SPIR-V.*OpEntryPoint interfaces"):
        compiler.compile_module(text, TARGET)
