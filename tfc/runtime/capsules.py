"""Reads and writes DLPack's capsules for memory that is not the host's."""

from __future__ import annotations

import ctypes
import math
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p, py_object
from typing import Any, NamedTuple

import numpy as np

from tfc.ir.errors import DTypeError
from tfc.ir.types import DTYPE_NAMES

# DLPack's types of device.
HOST, CUDA, VULKAN = 1, 2, 7
VERSION = (1, 0)

_LEGACY, _VERSIONED = b"dltensor", b"dltensor_versioned"
_IS_COPIED = 2
_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_DTYPES = {(_CODES[dtype.kind], 8 * dtype.itemsize, 1): dtype for dtype in DTYPE_NAMES}

_name_of = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
_new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))


class _Tensor(ctypes.Structure):
    _fields_ = (
        *(("data", c_uint64), ("device_type", c_int32), ("device_id", c_int32), ("ndim", c_int32)),
        *(("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)),
        *(("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64)),
    )


class _Legacy(ctypes.Structure):
    _fields_ = (("tensor", _Tensor), ("manager", c_void_p), ("deleter", c_void_p))


class _Versioned(ctypes.Structure):
    _fields_ = (
        *(("major", c_uint32), ("minor", c_uint32), ("manager", c_void_p), ("deleter", c_void_p)),
        *(("flags", c_uint64), ("tensor", _Tensor)),
    )


def _contents(capsule: Any) -> Any:
    name = _name_of(capsule)
    if name not in (_LEGACY, _VERSIONED):
        raise DTypeError(f"this is no unused DLPack capsule: its name is {name!r}")
    managed = (_Legacy if name == _LEGACY else _Versioned).from_address(_pointer_of(capsule, name))
    if name == _VERSIONED and managed.major != VERSION[0]:
        raise DTypeError(f"this array has version {managed.major} of DLPack, and tfc reads version {VERSION[0]}")
    return managed


def address_in(capsule: Any) -> int:
    tensor = _contents(capsule).tensor
    return tensor.data + tensor.byte_offset


class Foreign(NamedTuple):
    """Another library's array. Its capsule is never marked as used, so dropping that gives the memory back."""

    capsule: Any
    device: tuple[int, int]
    address: int
    dtype: np.dtype
    shape: tuple[int, ...]
    is_row_major: bool


def opened(capsule: Any) -> Foreign:
    tensor = _contents(capsule).tensor
    if (dtype := _DTYPES.get((tensor.code, tensor.bits, tensor.lanes))) is None:
        kind = f"code {tensor.code}, {tensor.bits} bits and {tensor.lanes} lanes"
        raise DTypeError(f"tfc has no dtype for DLPack's {kind}", "Convert the array first.")
    shape = tuple(tensor.shape[axis] for axis in range(tensor.ndim))
    is_row_major = (
        not tensor.strides
        or 0 in shape
        or all(size == 1 or tensor.strides[axis] == math.prod(shape[axis + 1 :]) for axis, size in enumerate(shape))
    )
    return Foreign(capsule, (tensor.device_type, tensor.device_id), address_in(capsule), dtype, shape, is_row_major)


class Loan:
    """Row-major memory of a device that a consumer holds. This object lives until the consumer lets go."""

    def __init__(self, address: int, dtype: np.dtype, shape: tuple[int, ...], is_copy: bool) -> None:
        self.__array_interface__ = {"version": 3, "data": (address, not is_copy), "typestr": dtype.str, "shape": shape}
        self._is_copy = is_copy

    def capsule(self, device: tuple[int, int], is_versioned: bool) -> Any:
        """NumPy makes it, and never reads the memory. Its deleter is safe on any thread, and after Python's exit."""
        capsule = np.asarray(self).__dlpack__(max_version=VERSION if is_versioned else None)
        managed = _contents(capsule)
        managed.tensor.device_type, managed.tensor.device_id = device
        if is_versioned and self._is_copy:
            managed.flags |= _IS_COPIED
        return capsule


# IREE reads the deleter of a tensor when it drops the buffer, at a time of its own. So these are reused, never freed.
_spare: list[_Legacy] = []


def import_bytes(device: Any, address: int, size: int) -> Any:
    """A buffer of IREE's `device` over this memory, which the caller keeps alive."""
    try:
        managed = _spare.pop()
    except IndexError:
        ctypes.pythonapi.Py_IncRef(py_object(managed := _Legacy()))
    managed.tensor = _Tensor(address, CUDA, 0, 1, _CODES["u"], 8, 1, (c_int64 * 1)(size))
    buffer = device.from_dlpack_capsule(_new_capsule(ctypes.addressof(managed), _LEGACY, None)).get_buffer()
    _spare.append(managed)
    return buffer
