"""What tfc must know of a Vulkan device: its vendor, its scalar types, the habits of its driver, and its queue."""

from __future__ import annotations

import ctypes
import ctypes.util
import os
import re
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from tfc.runtime import capsules
from tfc.runtime.gpu import GpuQueue, Upload, mapped_bytes, packed
from tfc.runtime.vm import iree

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


class VulkanQueue(GpuQueue):
    """It has no cache of tfc's: IREE cuts its buffers from slabs of 64 MiB, which it keeps until they are trimmed."""

    def __init__(self, index: int, device_id: int, is_lavapipe: bool) -> None:
        self.dlpack_device = capsules.VULKAN, index
        self._spinners = Spinners()
        with self._spinners.finding() if is_lavapipe else nullcontext():
            super().__init__("vulkan", device_id)
        memory, usage = iree().MemoryType, iree().BufferUsage
        self._cached = int(memory.HOST_VISIBLE) | int(memory.HOST_COHERENT) | int(memory.HOST_CACHED)
        self._mapping = int(usage.MAPPING_SCOPED)
        # Where the device's memory is the host's, a transfer needs no command.
        unified = self._on_device[0] | self._cached, self._on_device[1] | self._mapping
        if self._can_allocate(*unified):
            self._on_device = unified

    def waiting(self) -> Spinners:
        return self._spinners

    def _is_mapped(self, buffer: Any) -> bool:
        return bool(buffer.allowed_usage() & self._mapping) and buffer.memory_type() & self._cached == self._cached

    def _send(self, uploads: list[Upload]) -> None:
        staged = []
        for data, target in uploads:
            if self._is_mapped(buffer := target.view.get_buffer()):
                mapped_bytes(buffer)[: data.size] = data
            else:
                staged.append((data, buffer))
        if staged:
            *starts, end = packed([data.size for data, _ in staged])
            staging = self.allocate_staging(end)
            for (data, _), at in zip(staged, starts):
                mapped_bytes(staging)[at : at + data.size] = data
            self._copy_and_wait([(staging, buffer, at, 0, data.size) for (data, buffer), at in zip(staged, starts)])

    def _fetch(self, wanted: list[tuple[Any, np.ndarray]]) -> None:
        for buffer, data in wanted:
            if self._is_mapped(buffer):
                data[:] = mapped_bytes(buffer)[: data.size]
        super()._fetch([(buffer, data) for buffer, data in wanted if not self._is_mapped(buffer)])
