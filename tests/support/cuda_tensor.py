"""Another library on a CUDA device: arrays in memory from the driver, and both sides of DLPack, as PyTorch has them.

It shares no code with tfc. The layouts follow `dlpack.h`.
"""

import contextlib
import ctypes
import functools
import struct
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p, py_object

import numpy as np

CUDA = 2
READ_ONLY, IS_COPIED = 1, 2
KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
# data, device type and number, ndim, dtype's code, bits and lanes, shape, strides, byte offset
TENSOR = struct.Struct("=QiiiBBHQQQ")
# major, minor, manager, deleter, flags. Without a version, the manager and the deleter follow the tensor.
VERSIONED = struct.Struct("=IIQQQ")
NAMES = {True: b"dltensor_versioned", False: b"dltensor"}
USED_NAMES = {True: b"used_dltensor_versioned", False: b"used_dltensor"}
DELETER = ctypes.CFUNCTYPE(None, c_void_p)


def python_api(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


new_capsule = python_api("PyCapsule_New", py_object, c_void_p, c_char_p, DELETER)
name_of = python_api("PyCapsule_GetName", c_char_p, c_void_p)
pointer_of = python_api("PyCapsule_GetPointer", c_void_p, c_void_p, c_char_p)
rename = python_api("PyCapsule_SetName", c_int, py_object, c_char_p)


@functools.cache
def driver():
    library = ctypes.CDLL("libcuda.so.1")
    assert library.cuInit(0) == 0
    return library


def call(name, *arguments):
    assert getattr(driver(), name)(*arguments) == 0, name


def current_context():
    call("cuCtxGetCurrent", byref(context := c_void_p()))
    return context.value


@contextlib.contextmanager
def on_device(index):
    call("cuDevicePrimaryCtxRetain", byref(context := c_void_p()), index)
    call("cuCtxPushCurrent_v2", context)
    try:
        yield
    finally:
        call("cuCtxSynchronize")
        call("cuCtxPopCurrent_v2", byref(c_void_p()))


# What each capsule that is out keeps alive, by the address of its contents.
lent = {}


@DELETER
def give_back(address):
    del lent[address]


@DELETER
def drop_unless_used(capsule):
    if (name := name_of(capsule)) in NAMES.values():
        give_back(pointer_of(capsule, name))


class Tensor:
    """Its memory is never freed. `offset` bytes lie before it, and its axes are in `order`."""

    def __init__(self, data, device=0, offset=0, order="C"):
        data = np.asarray(data, order=order)
        self.dtype, self.shape, self.ndim, self.device = data.dtype, data.shape, data.ndim, device
        self.order, self.offset, self.streams = order, offset, []
        with on_device(device):
            call("cuMemAlloc_v2", byref(start := c_uint64()), c_size_t(data.nbytes + offset + 1))
        self.address = start.value + offset
        self.write(data)

    def write(self, data):
        data = np.asarray(np.broadcast_to(data, self.shape), self.dtype, order=self.order)
        with on_device(self.device):
            call("cuMemcpyHtoD_v2", c_uint64(self.address), c_void_p(data.ctypes.data), c_size_t(data.nbytes))

    def read(self):
        data = np.empty(self.shape, self.dtype, self.order)
        with on_device(self.device):
            call("cuMemcpyDtoH_v2", c_void_p(data.ctypes.data), c_uint64(self.address), c_size_t(data.nbytes))
        return data

    @property
    def is_lent(self):
        return any(owner is self for owner, *_ in lent.values())

    def __dlpack_device__(self):
        return CUDA, self.device

    def __dlpack__(self, *, stream=None, max_version=None):
        self.streams.append(stream)
        is_versioned, layout = max_version is not None, np.empty(self.shape, bool, self.order)
        shape, strides = np.array([*self.shape, 0]), np.array([*layout.strides, 0])
        code = next(code for code, kind in KINDS.items() if kind == self.dtype.kind)
        tensor = TENSOR.pack(
            *(self.address - self.offset, CUDA, self.device, self.ndim, code, 8 * self.dtype.itemsize, 1),
            *(shape.ctypes.data, strides.ctypes.data, self.offset),
        )
        deleter = ctypes.cast(give_back, c_void_p).value
        packed = (
            VERSIONED.pack(1, 0, 0, deleter, 0) + tensor if is_versioned else tensor + struct.pack("QQ", 0, deleter)
        )
        contents = ctypes.create_string_buffer(packed)
        lent[ctypes.addressof(contents)] = self, contents, shape, strides
        return new_capsule(contents, NAMES[is_versioned], drop_unless_used)


class Borrowed(Tensor):
    """What a consumer makes of `x`. It holds the memory until `let_go`."""

    def __init__(self, x, **options):
        capsule = x.__dlpack__(**{"stream": 1, "max_version": (1, 0)} | options)
        is_versioned = name_of(id(capsule)) == NAMES[True]
        self._contents = at = pointer_of(id(capsule), NAMES[is_versioned])
        rename(capsule, USED_NAMES[is_versioned])
        if is_versioned:
            major, _, _, self._deleter, self.flags = VERSIONED.unpack(ctypes.string_at(at, VERSIONED.size))
            assert major == 1
            at += VERSIONED.size
        else:
            self._deleter, self.flags = c_uint64.from_address(at + TENSOR.size + 8).value, None
        data, kind, self.device, self.ndim, code, bits, lanes, shape, strides, offset = TENSOR.unpack(
            ctypes.string_at(at, TENSOR.size)
        )
        assert ((kind, self.device), lanes) == (x.__dlpack_device__(), 1)
        self.address, self.offset, self.order, self.streams = data + offset, 0, "C", []
        self.dtype = np.dtype(f"{KINDS[code]}{bits // 8}")
        self.shape = tuple((ctypes.c_int64 * self.ndim).from_address(shape)) if self.ndim else ()
        if strides and 0 not in self.shape:
            assert tuple((ctypes.c_int64 * self.ndim).from_address(strides)) == np.empty(self.shape, bool).strides

    def let_go(self):
        DELETER(self._deleter)(self._contents)
