"""Exchanging arrays on a GPU through DLPack.

A value of tfc's never changes, and many arrays may hold it. PyTorch has no read-only tensors. So in both directions an
array is copied, on the device, unless `copy=False` asks for its memory or it is only read for one call.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.core import dlpack
from tfc.ir.errors import DTypeError, Error, SharingError
from tfc.runtime import capsules
from tfc.runtime.cuda import CudaQueue
from tfc.runtime.device import Device, find_device
from tfc.runtime.gpu import Resident

_DEVICE_TYPES = {"cpu": capsules.HOST, "cuda": capsules.CUDA, "vulkan": capsules.VULKAN}


def dlpack_device(device: Device) -> tuple[int, int]:
    return _DEVICE_TYPES[device.target], device.index


def gpu_of(x: Any) -> Device | None:
    """The CUDA device of another library's array, if it is on one."""
    if isinstance(x, np.ndarray) or not hasattr(x, "__dlpack_device__"):
        return None
    try:
        kind, index = x.__dlpack_device__()
    except (BufferError, ValueError):  # It is refused when it is read.
        return None
    return find_device(f"cuda:{index}") if kind == capsules.CUDA else None


def _opened(x: Any, queue: CudaQueue) -> capsules.Foreign:
    try:
        with queue.entered():  # PyTorch exports only from the current device.
            try:
                capsule = x.__dlpack__(stream=queue.stream, max_version=capsules.VERSION)
            except TypeError:
                capsule = x.__dlpack__(stream=queue.stream)
    except Error:
        raise
    except (BufferError, RuntimeError) as error:
        raise DTypeError(f"cannot read this {type(x).__name__}: {error}") from None
    if (foreign := capsules.opened(capsule)).device != queue.dlpack_device:
        raise DTypeError(f"this {type(x).__name__} names the device {queue.dlpack_device}, and is on {foreign.device}")
    return foreign


def _needs_copy(x: Any) -> SharingError:
    hint = "Leave out copy=False. Memory on a GPU is shared if it is row-major and aligned to 16 bytes."
    return SharingError(f"this {type(x).__name__} needs a copy to become a tfc.Array", hint)


def imported(x: Any, device: Device, copy: bool | None) -> Resident:
    """With `copy=None` it shares the memory of `x` if it can."""
    queue = device.gpu_queue()
    assert isinstance(queue, CudaQueue)
    queue.check_usable()
    if dlpack.is_pending(x):
        if copy is False:
            raise _needs_copy(x)
        x = x.resolve_conj().resolve_neg()
    if not (foreign := _opened(x, queue)).is_row_major:
        if copy is False:
            raise _needs_copy(x)
        # Its own library reorders it on the device: by PyTorch's method, or by CuPy's.
        if reorder := getattr(x, "contiguous", None) or getattr(x, "copy", None):
            foreign = _opened(reorder(), queue)
        if not foreign.is_row_major:
            raise DTypeError(f"this {type(x).__name__} is on a GPU and is not row-major", "Make it contiguous first.")
    resident = queue.adopt(foreign, may_share=not copy)
    if copy is False and resident.owner is None and resident.nbytes:
        raise _needs_copy(x)
    return resident


def copy_of(array: Resident) -> Resident:
    assert isinstance(array.queue, CudaQueue)
    return array.queue.copy(array)


def goes_to_host(device: Device, stream: Any, dl_device: Any, copy: bool | None) -> bool:
    """Raises unless an array on this GPU can be exported so."""
    wanted = dlpack_device(device) if dl_device is None else tuple(map(int, dl_device))
    if wanted == (capsules.HOST, 0):
        if copy is False:
            raise SharingError(f"an array on {device} reaches the host only as a copy", "Leave out copy=False.")
        return True
    if wanted != dlpack_device(device):
        raise SharingError(f"an array on {device} is not exported to the DLPack device {wanted}", "Call to_device.")
    if device.target != "cuda":
        hint = 'Ask for a copy on the host, as in np.from_dlpack(x, device="cpu"), or call x.to_device("cpu").'
        raise SharingError(f"IREE does not export the memory of {device}", hint)
    if stream is not None and (not isinstance(stream, int) or stream == 0 or stream < -1):
        raise SharingError(f"{stream!r} is not a CUDA stream", "Pass None, -1, 1, 2 or the address of a stream.")
    return False


def exported(array: Any, max_version: Any, copy: bool | None) -> Any:
    """The capsule of a `Resident`, for `__dlpack__`."""
    is_versioned = (max_version or (0,))[0] >= 1
    if copy is False and not is_versioned:
        message = "memory on a GPU is shared as read-only, which DLPack cannot say before its version 1"
        raise SharingError(message, "Leave out copy=False.")
    return array.queue.lend(array, is_copy=copy is not False, is_versioned=is_versioned)
