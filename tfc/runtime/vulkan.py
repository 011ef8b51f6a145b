"""What tfc must know of a Vulkan device: its vendor, its scalar types, and the habits of its driver."""

from __future__ import annotations

import ctypes
import ctypes.util
import os
import re
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Kernels use no feature of one generation, so the archs of a vendor, its own name first, all run on its GPUs.
VENDOR_ARCHS = {
    0x10005: ("llvmpipe",),
    0x10DE: ("nvidia", "pascal", "turing", "ampere", "ada"),
    0x1002: ("amd", "rdna1", "rdna2", "rdna3", "rdna4"),
    0x8086: ("intel", "arc"),
    0x5143: ("adreno",),
    0x13B5: ("valhall",),
}

# Positions in VkPhysicalDeviceFeatures, and of the name in VkPhysicalDeviceProperties.
_CORE_FEATURES = {"shaderFloat64": 39, "shaderInt64": 40, "shaderInt16": 41}
_NAME_OFFSET = 20
_FEATURES_OF_TYPE = {
    "f64": {"shaderFloat64"},
    "i64": {"shaderInt64"},
    "f16": {"shaderFloat16", "storageBuffer16BitAccess"},
    "i16": {"shaderInt16", "storageBuffer16BitAccess"},
    "i8": {"shaderInt8", "storageBuffer8BitAccess"},
}


def describe(report: str) -> tuple[tuple[str, ...], frozenset[str]]:
    """From IREE's report on a device: the archs that it runs, the best last, and the scalar types that it lacks."""
    fields = dict(re.findall(r"^(\w+): (.*)$", report, re.MULTILINE))
    features = {*re.findall(r"(\w+)=yes", fields["features"]), *_core_features(fields["name"])}
    archs = ("any", *reversed(VENDOR_ARCHS.get(int(fields["vendor_id"], 16), ())))
    return archs, frozenset(type for type, needed in _FEATURES_OF_TYPE.items() if not needed <= features)


def _core_features(device_name: str) -> list[str]:
    """IREE does not report these, and would run a float64 shader on a device that has no float64."""
    loader = ctypes.CDLL(ctypes.util.find_library("vulkan") or ctypes.util.find_library("vulkan-1") or "libvulkan.so.1")
    instance, count = ctypes.c_void_p(), ctypes.c_uint32(64)
    empty_create_info = ctypes.create_string_buffer(struct.pack("i", 1), 64)
    if loader.vkCreateInstance(empty_create_info, None, ctypes.byref(instance)) != 0:
        return []
    try:
        handles = (ctypes.c_void_p * count.value)()
        loader.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles)
        for handle in map(ctypes.c_void_p, handles[: count.value]):
            properties, features = ctypes.create_string_buffer(4096), (ctypes.c_uint32 * 64)()
            loader.vkGetPhysicalDeviceProperties(handle, properties)
            if properties.raw[_NAME_OFFSET:].partition(b"\0")[0].decode(errors="replace") == device_name:
                loader.vkGetPhysicalDeviceFeatures(handle, features)
                return [name for name, position in _CORE_FEATURES.items() if features[position]]
        return []
    finally:
        loader.vkDestroyInstance(instance, None)


def _threads() -> set[Path]:
    return set(Path("/proc/self/task").glob("*"))


def _is_running(thread: Path) -> bool:
    return (thread / "stat").read_text().rpartition(")")[2].split()[0] == "R"


class Spinners:
    """The threads that spin once a lavapipe device is open. They have the lowest priority, except during a call.

    IREE waits for either of two semaphores, which lavapipe does in a busy loop. That takes a core for each of
    IREE's queues. They also report that work is done, so a call must not starve them, nor they its shader compiles.
    """

    def __init__(self) -> None:
        self._threads: list[int] = []

    @contextmanager
    def finding(self) -> Iterator[None]:
        """Around the opening of the device."""
        before = _threads()
        yield
        spinning = _threads() - before
        with suppress(OSError):
            for _ in range(5):
                time.sleep(0.01)
                spinning = set(filter(_is_running, spinning))
            self._threads = [int(thread.name) for thread in spinning]
        self._set_niceness(19)

    def _set_niceness(self, niceness: int) -> None:
        with suppress(OSError):  # Not every user may raise a priority again. It only costs speed.
            for thread in self._threads:
                os.setpriority(os.PRIO_PROCESS, thread, niceness)

    def __enter__(self) -> None:
        if self._threads:
            self._set_niceness(min(os.nice(0) + 10, 19))

    def __exit__(self, *exception: object) -> None:
        self._set_niceness(19)
