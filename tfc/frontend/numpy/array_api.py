"""How a library that is written for the Python array API standard finds tfc, and learns what it has."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

import numpy as np

from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.dtypes import isdtype
from tfc.ir.errors import ArgumentError
from tfc.ir.types import DTYPES, INT64, MAX_RANK
from tfc.runtime.device import CPU, Device, devices, find_device

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


@numpy_function
def array_namespace(api_version: str | None) -> ModuleType:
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
