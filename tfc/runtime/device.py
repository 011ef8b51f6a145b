"""The devices of this machine, and whether one can run a given module."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from tfc.ir.errors import DeviceError
from tfc.ir.locks import new_lock
from tfc.runtime import cuda_driver, vulkan
from tfc.runtime.cpu import supported_archs
from tfc.runtime.cuda import CudaQueue
from tfc.runtime.gpu import GpuQueue
from tfc.runtime.vm import hal_driver

GPU_TARGETS = ("vulkan", "cuda")

HINTS = {
    "vulkan": "Install a Vulkan driver. Without a GPU, Mesa's runs on the CPU: apt-get install mesa-vulkan-drivers.",
    "cuda": "CUDA needs an NVIDIA GPU and its driver.",
}
_TYPE_NAMES = {"f64": "float64", "f16": "float16", "i64": "int64", "i16": "int16", "i8": "int8 and bool"}
_opening = new_lock()


class Requirements(NamedTuple):
    """What a compiled module needs of a device."""

    target: str
    arch: str
    scalar_types: Sequence[str] = ()
    # What it imports beyond IREE's runtime. `iree-run-module` can run a module that imports nothing.
    host_functions: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Device:
    """A place where arrays live and code runs. `str` gives its name: "cpu", "vulkan:0" or "cuda:0"."""

    target: str
    index: int = 0
    description: str = ""
    # The archs whose code it runs, the best last. None for CUDA, whose driver compiles PTX for the GPU at hand.
    archs: tuple[str, ...] | None = None
    missing_types: frozenset[str] = frozenset()
    driver_id: int = 0
    # Of a CUDA device, such as 90 for sm_90.
    capability: int = 0

    def __str__(self) -> str:
        return "cpu" if self.target == "cpu" else f"{self.target}:{self.index}"

    def __repr__(self) -> str:
        return f"<Device {self}: {self.description}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return find_device, (str(self),)

    def gpu_queue(self) -> GpuQueue:
        with _opening:
            return _open(self)

    def check(self, needs: Requirements) -> None:
        if self.archs is not None and needs.arch not in self.archs:
            raise DeviceError(
                f"the code was compiled for {needs.arch}, which {self} ({self.description}) does not run",
                f"Compile it with one of these archs: {', '.join(self.archs) or 'none'}.",
            )
        if lacking := [_TYPE_NAMES[type] for type in needs.scalar_types if type in self.missing_types]:
            raise DeviceError(
                f"{self} ({self.description}) has no {' or '.join(lacking)}, which the function computes with",
                "tfc never lowers a precision. Use other dtypes, or another target.",
            )


@cache
def _open(device: Device) -> GpuQueue:
    if device.target == "cuda":
        return CudaQueue(device.index, device.driver_id)
    return vulkan.VulkanQueue(device.index, device.driver_id, is_lavapipe="llvmpipe" in (device.archs or ()))


CPU = Device("cpu", description=platform.machine(), archs=tuple(supported_archs()))


def survey(target: str) -> tuple[list[Device], str]:
    """The usable devices of a target, and why there are none, if so. Each device is one object for good."""
    with _opening:
        return ([CPU], "") if target == "cpu" else _survey_gpus(target)


@cache
def _survey_gpus(target: str) -> tuple[list[Device], str]:
    try:
        if target == "cuda":
            cuda_driver.library()
        driver, found = hal_driver(target), list[Device]()
        for index, info in enumerate(driver.query_available_devices()):
            name, number = info["name"], info["device_id"]
            if target == "vulkan":
                found.append(Device(target, index, name, *vulkan.describe(driver.dump_device_info(number)), number))
            else:
                capability = cuda_driver.Driver().capability_of(index)
                found.append(Device(target, index, name, driver_id=number, capability=capability))
    except (RuntimeError, ValueError, OSError) as error:
        # IREE's status starts with its own source line and a code.
        return [], str(error).split("; ", 1)[-1].splitlines()[0]
    return found, "" if found else "its driver finds no device"


def devices(target: str | None = None) -> list[Device]:
    """The usable devices, the CPU first: all of them, or those of one target, which must have one."""
    if target is None:
        return [device for each in ("cpu", *GPU_TARGETS) for device in survey(each)[0]]
    if target not in ("cpu", *GPU_TARGETS):
        raise DeviceError(f"there is no target {target!r}", f"The targets are cpu, {', '.join(GPU_TARGETS)}.")
    found, reason = survey(target)
    if not found:
        raise DeviceError(f"there is no usable {target} device: {reason}", HINTS[target])
    return list(found)


def find_device(name: Device | str) -> Device:
    """A device as it is, or by a name such as "vulkan" or "cuda:1"."""
    if isinstance(name, Device):
        return name
    target, _, index = str(name).partition(":")
    candidates = devices(target)
    for device in candidates:
        if index in ("", str(device.index)):
            return device
    raise DeviceError(f"there is no device {name}", f"The {target} devices are {', '.join(map(str, candidates))}.")
