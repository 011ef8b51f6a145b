"""What code is compiled for: a kind of device, and an architecture of that kind."""

from __future__ import annotations

from dataclasses import dataclass

from tfc.ir.errors import DeviceError


@dataclass(frozen=True)
class Target:
    kind: str
    arch: str
    flags: tuple[str, ...]
    has_fma: bool = True
    # The 32-bit parameters of one launch.
    max_words: int = 64
    # The bytes of one buffer, where a driver reads past its limit without an error. 0 is no limit.
    max_buffer_bytes: int = 0
    vector_bytes: int = 0
    vector_registers: int = 0
    # What a CPU worker may use for packed blocks: less than the smallest L2 cache of such processors.
    block_bytes: int = 0
    # The rows of the widest float64 instruction of its tensor cores, or 0 if there is none.
    core_rows: int = 0

    @property
    def family(self) -> str:
        """Of a CPU: "x86" or "aarch64"."""
        return self.arch.partition("-")[0]


def _cpu(arch: str, triple: str, cpu: str, vector_bytes: int, vector_registers: int, has_fma: bool = True) -> Target:
    flags = (
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        f"--iree-llvmcpu-target-triple={triple}-unknown-unknown-eabi-elf",
        f"--iree-llvmcpu-target-cpu={cpu}",
        "--iree-llvmcpu-debug-symbols=false",
    )
    block = (480 if vector_bytes == 64 else 192) << 10
    return Target(
        "cpu", arch, flags, has_fma, vector_bytes=vector_bytes, vector_registers=vector_registers, block_bytes=block
    )


# IREE has no name for sm_90, but takes its description. Only the arch and the version of PTX matter to tfc's kernels.
_SM_90 = (
    '#hal.device.target<"cuda", [#hal.executable.target<"cuda", "cuda-nvptx-fb", {iree_codegen.target_info ='
    ' #iree_gpu.target<arch = "sm_90", features = "+ptx78", wgp = <compute = fp64|fp32|fp16|int64|int32|int16|int8,'
    " storage = b64|b32|b16|b8, subgroup = shuffle, subgroup_size_choices = [32],"
    " max_workgroup_sizes = [1024, 1024, 64], max_thread_count_per_workgroup = 1024,"
    " max_workgroup_memory_bytes = 49152, max_workgroup_counts = [2147483647, 65535, 65535]>>}>]> : !hal.device"
)


def _cuda(arch: str) -> Target:
    """The PTX of an older GPU runs on a newer one."""
    if (capability := int(arch.strip("sm_a"))) >= 90:
        return Target("cuda", arch, (f"--iree-hal-target-device={_SM_90}",), core_rows=16)
    flags = ("--iree-hal-target-device=cuda", f"--iree-cuda-target={'sm_80' if capability == 87 else arch}")
    return Target("cuda", arch, flags, core_rows=8 if capability >= 80 else 0)


def _vulkan(arch: str) -> Target:
    # IREE's name for a GPU picks its own kernels, and the dtypes that it lets through. tfc's kernels use no
    # feature of any one GPU, so all take the name that has every dtype, and the runtime checks the device.
    flags: tuple[str, ...] = (
        "--iree-hal-target-device=vulkan",
        "--iree-vulkan-target=llvmpipe",
        "--iree-hal-link-executables=false",
    )
    # lavapipe's memory is the host's, so results can be read where they are.
    flags += (f"--iree-hal-external-resources-mappable={str(arch == 'llvmpipe').lower()}",)
    # The least that Vulkan allows is also what Mesa's drivers for these report.
    limit = 1 << 27 if arch in ("llvmpipe", "adreno", "any") else (1 << 31) - 1
    # Vulkan promises 128 bytes of parameters, and lets a driver split a fused multiply-add.
    return Target("vulkan", arch, flags, has_fma=False, max_words=32, max_buffer_bytes=limit)


_VULKAN_ARCHS = (
    *("any", "llvmpipe", "nvidia", "pascal", "turing", "ampere", "ada", "amd", "rdna1", "rdna2", "rdna3", "rdna4"),
    *("intel", "arc", "adreno", "valhall"),
)
_CUDA_ARCHS = tuple(f"sm_{n}" for n in (70, 75, 80, 86, 87, 89, 90, "90a", 100, 103, 120, 121))

_ALL = (
    _cpu("x86-64-v2", "x86_64", "x86-64-v2", 16, 16, has_fma=False),
    _cpu("x86-64-v3", "x86_64", "x86-64-v3", 32, 16),
    _cpu("x86-64-v4", "x86_64", "x86-64-v4", 64, 32),
    _cpu("aarch64", "aarch64", "generic", 16, 32),
    *map(_vulkan, _VULKAN_ARCHS),
    *map(_cuda, _CUDA_ARCHS),
)
KINDS = tuple(dict.fromkeys(target.kind for target in _ALL))


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise DeviceError(f"there is no target {kind!r}", f"The targets are {', '.join(KINDS)}.")


def find_target(kind: str, arch: str) -> Target:
    check_kind(kind)
    archs = {target.arch: target for target in _ALL if target.kind == kind}
    if arch not in archs:
        raise DeviceError(f"the target {kind} has no arch {arch!r}", f"Its archs are host, {', '.join(archs)}.")
    return archs[arch]


def cuda_target_for(capability: int) -> Target:
    """The best for a GPU of that compute capability, such as 86."""
    suitable = [arch for arch in _CUDA_ARCHS if arch[3:].isdigit() and int(arch[3:]) <= capability]
    if not suitable:
        raise DeviceError(f"this GPU is sm_{capability}, and the oldest that tfc compiles for is {_CUDA_ARCHS[0]}")
    return find_target("cuda", suitable[-1])
