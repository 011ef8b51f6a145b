"""How a library that is written for the Python array API standard finds tfc, and learns what it has."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

import numpy as np

from tfc.frontend.core import dlpack, gpu_dlpack
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import borrow
from tfc.frontend.core.dtypes import isdtype
from tfc.frontend.functions.creation import asarray
from tfc.frontend.mutation.exports import sharing
from tfc.frontend.numpy.public import PUBLIC
from tfc.ir.errors import ArgumentError, DTypeError, SharingError
from tfc.ir.types import DTYPES, INT64, MAX_RANK
from tfc.runtime.device import CPU, Device, devices, find_device

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Array:
    """An array that shares the memory of `x`, so that a change of either shows in both.

    One on a GPU is copied there, unless `copy` is False.
    """
    if not hasattr(x, "__dlpack__"):
        raise DTypeError(f"a {type(x).__name__} does not support DLPack", "Use tfc.asarray.")
    if copy or isinstance(x, Array):
        return PUBLIC["asarray"](x, device=device, copy=copy)
    if gpu := gpu_dlpack.gpu_of(x):
        if copy is None:
            return PUBLIC["asarray"](x, device=device)
        if find_device(device or gpu) is not gpu:
            raise SharingError(f"this {type(x).__name__} leaves {gpu} only as a copy", "Leave out copy=False.")
        return sharing(Array(gpu_dlpack.imported(x, gpu, copy=False), device=gpu))
    # A view, so that a new shape for `x` is not a new shape for the result.
    shared = asarray(Array(borrow(x).view()), device=device)
    is_converted = dlpack.is_pending(x) or (isinstance(x, np.ndarray) and not x.dtype.isnative)
    if copy is False and (is_converted or shared.device.target != "cpu"):
        raise SharingError(f"this {type(x).__name__} needs a copy to become a tfc.Array", "Leave out copy=False.")
    return sharing(shared) if shared.device.target == "cpu" else shared


def array_namespace(x: Array, /, *, api_version: str | None = None) -> ModuleType:
    if api_version not in (None, *VERSIONS):
        raise ArgumentError(f"tfc has no array API version {api_version!r}", f"It has {', '.join(VERSIONS)}.")
    return sys.modules["tfc"]


class NamespaceInfo:
    """The standard's inspection functions. Every device stores every dtype."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Device:
        return CPU

    def devices(self) -> tuple[Device, ...]:
        return tuple(devices())

    def default_dtypes(self, *, device: Any = None) -> dict[str, np.dtype]:
        find_device(device or CPU)
        real, complex = np.dtype("f8"), np.dtype("c16")
        return {"real floating": real, "complex floating": complex, "integral": INT64, "indexing": INT64}

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, np.dtype]:
        """Those that the standard names, which leaves out float16."""
        find_device(device or CPU)
        standard = (dtype for dtype in DTYPES.values() if dtype != np.float16)
        return {dtype.name: dtype for dtype in standard if kind is None or isdtype(dtype, kind)}
