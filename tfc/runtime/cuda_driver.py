"""The few functions of NVIDIA's driver that tfc calls itself, beside IREE."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import cache
from typing import Any

from tfc.runtime.library_alias import load_as

_NOT_READY, _NOT_SUPPORTED = 600, 801
# The attributes of a device that hold the two parts of its compute capability.
_CAPABILITY = 75, 76
# The versions of CUDA whose signatures these are. The first is also IREE's.
_BASE, _CONTEXT_EVENTS = 11030, 12050
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "cuGetErrorName": (_BASE, c_int, c_void_p),
    "cuDeviceGet": (_BASE, c_void_p, c_int),
    "cuDeviceGetAttribute": (_BASE, c_void_p, c_int, c_int),
    "cuDeviceTotalMem": (_BASE, c_void_p, c_int),
    "cuDevicePrimaryCtxRetain": (_BASE, c_void_p, c_int),
    "cuCtxGetCurrent": (_BASE, c_void_p),
    "cuCtxSetCurrent": (_BASE, c_void_p),
    "cuCtxSynchronize": (_BASE,),
    "cuStreamCreate": (_BASE, c_void_p, c_uint),
    "cuStreamQuery": (_BASE, c_void_p),
    "cuStreamSynchronize": (_BASE, c_void_p),
    "cuEventCreate": (_BASE, c_void_p, c_uint),
    "cuEventRecord": (_BASE, c_void_p, c_void_p),
    "cuMemcpyAsync": (_BASE, c_uint64, c_uint64, c_size_t, c_void_p),
    "cuMemcpyHtoDAsync": (_BASE, c_uint64, c_void_p, c_size_t, c_void_p),
    "cuCtxRecordEvent": (_CONTEXT_EVENTS, c_void_p, c_void_p),
    "cuCtxWaitEvent": (_CONTEXT_EVENTS, c_void_p, c_void_p),
}


class DriverError(RuntimeError):
    """Its text names the function and the error, as a status of IREE's does."""


@cache
def library() -> ctypes.CDLL:
    """The one that IREE will open. It knows only `libcuda.so`, a link that many containers lack."""
    if os.name == "nt":
        return ctypes.CDLL("nvcuda.dll")
    try:
        return ctypes.CDLL("libcuda.so")
    except OSError:
        return load_as("libcuda.so", "libcuda.so.1")


class Driver:
    def __init__(self) -> None:
        find = library().cuGetProcAddress
        find.argtypes = c_char_p, c_void_p, c_int, c_uint64
        self._functions: dict[str, Callable[..., int]] = {}
        for name, (version, *parameters) in _FUNCTIONS.items():
            if find(name.encode(), byref(address := c_void_p()), version, 0) == 0 and address.value:
                self._functions[name] = ctypes.CFUNCTYPE(c_int, *parameters)(address.value)

    def _status(self, name: str, *arguments: Any) -> int:
        return self._functions[name](*arguments) if name in self._functions else _NOT_SUPPORTED

    def _succeeds(self, name: str, arguments: tuple[Any, ...], tolerated: int = 0) -> bool:
        if (status := self._status(name, *arguments)) not in (0, tolerated):
            self._status("cuGetErrorName", status, byref(text := c_char_p()))
            raise DriverError(f"{text.value.decode() if text.value else f'error {status}'} in {name}")
        return status == 0

    def call(self, name: str, *arguments: Any) -> None:
        self._succeeds(name, arguments)

    def call_if_known(self, name: str, *arguments: Any) -> bool:
        """False if the driver is too old to have it."""
        return self._succeeds(name, arguments, _NOT_SUPPORTED)

    def get(self, kind: Any, name: str, *arguments: Any) -> Any:
        """What the function writes through its first parameter."""
        self._succeeds(name, (byref(result := kind()), *arguments))
        return result.value

    def capability_of(self, index: int) -> int:
        device = self.get(c_int, "cuDeviceGet", index)
        major, minor = (self.get(c_int, "cuDeviceGetAttribute", part, device) for part in _CAPABILITY)
        return 10 * major + minor

    def is_idle(self, stream: int) -> bool:
        return self._succeeds("cuStreamQuery", (stream,), _NOT_READY)
