"""The CPU that kernels are written for."""

from __future__ import annotations

import platform
from dataclasses import dataclass
from functools import cache

from numpy._core._multiarray_umath import __cpu_features__ as host_features

from tfc.ir.errors import DeviceError


@dataclass(frozen=True)
class CpuTarget:
    architecture: str
    # LLVM's name of the processor.
    cpu: str
    vector_bytes: int
    vector_registers: int
    # What a worker may use for packed blocks: half of the smallest L2 cache of such processors.
    block_bytes: int

    @property
    def flags(self) -> list[str]:
        return [
            "--iree-hal-target-device=local",
            "--iree-hal-local-target-device-backends=llvm-cpu",
            f"--iree-llvmcpu-target-cpu={self.cpu}",
            "--iree-llvmcpu-debug-symbols=false",
        ]

    @property
    def identity(self) -> str:
        """What the compiled code depends on, beyond `flags`."""
        return " ".join([self.architecture, *sorted(name for name, present in host_features.items() if present)])


@cache
def host_target() -> CpuTarget:
    if platform.machine().lower() in ("aarch64", "arm64"):
        return CpuTarget("aarch64", "host", 16, 32, 192 << 10)
    if host_features.get("AVX512_SKX"):
        return CpuTarget("x86_64", "host", 64, 32, 480 << 10)
    if host_features.get("AVX2") and host_features.get("FMA3"):
        return CpuTarget("x86_64", "host", 32, 16, 192 << 10)
    raise DeviceError("tfc compiles for x86-64 with AVX2 and FMA, and for AArch64; this processor is neither")
