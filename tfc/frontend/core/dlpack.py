"""Exchanging memory with other libraries through DLPack, around the layouts that they get wrong."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from tfc.ir.errors import SharingError


def is_pending(x: Any) -> bool:
    """PyTorch conjugates and negates lazily, and would export `z.conj().imag` without its sign."""
    return hasattr(x, "resolve_neg") and (x.is_conj() or x.is_neg())


def imported(x: Any) -> np.ndarray:
    """A view of the memory of `x`, unless that memory does not hold its values."""
    return np.from_dlpack(x.resolve_conj().resolve_neg() if is_pending(x) else x)


def exported(data: np.ndarray, **options: Any) -> Any:
    """The capsule for `__dlpack__`."""
    is_legacy = (options.get("max_version") or (0,)) < (1,)
    # PyTorch aborts the process on a negative stride, and JAX, which speaks the legacy protocol, refuses gaps.
    if not (_is_dense(data) if is_legacy else min(data.strides, default=0) >= 0):
        if options.get("copy") is False:
            raise SharingError("a reversed or strided tfc.Array is exported only as a copy", "Leave out copy=False.")
        data = data.copy()
    elif is_legacy and not data.flags.writeable:
        data = _marked_writable(data)  # That protocol has no flag for read-only memory, so NumPy would refuse.
    return data.__dlpack__(**options)


def _is_dense(data: np.ndarray) -> bool:
    return data.transpose(np.argsort(data.strides)).flags.f_contiguous and min(data.strides, default=0) >= 0


def _marked_writable(data: np.ndarray) -> np.ndarray:
    interface = {**data.__array_interface__, "data": (data.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=data))
