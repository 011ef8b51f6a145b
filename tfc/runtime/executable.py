"""A compiled module, and the calling of its functions on NumPy arrays."""

from __future__ import annotations

import re
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfc.ir import dims
from tfc.ir.errors import AllocationError, ArtifactError, DeviceError, Error, LimitError
from tfc.ir.interface import FAILURE_PREFIX, MAX_AXIS_SIZE, REFLECTION_KEY, Interface
from tfc.ir.signature import match_arguments
from tfc.ir.types import TensorType
from tfc.runtime.device import Device, cpu_device, element_type, has_lost_workers, instance, iree

# Cycles of work from which sharing it repays waking the worker threads.
_THREADED_WORK = 400_000


class Executable:
    def __init__(self, binary: bytes) -> None:
        try:
            self.module = iree().VmModule.copy_buffer(instance(), binary)
        except (ValueError, RuntimeError) as error:
            raise ArtifactError(f"this is not a module that IREE can load: {error}", "Compile it again.") from None
        self._contexts: dict[Device, Any] = {}
        # A VM context is not safe to share, so calls from several threads take turns.
        self.lock = threading.Lock()
        self.functions: dict[str, EntryPoint] = {}
        for name in self.module.function_names:
            function = self.module.lookup_function(name)
            if function is not None and REFLECTION_KEY in function.reflection:
                self.functions[name] = EntryPoint(
                    self, function, Interface.from_json(function.reflection[REFLECTION_KEY])
                )

    def context(self, device: Device) -> Any:
        if device not in self._contexts:
            self._contexts[device] = iree().VmContext(instance(), [device.hal_module, self.module])
        return self._contexts[device]


class EntryPoint:
    def __init__(self, executable: Executable, function: Any, interface: Interface) -> None:
        self.executable = executable
        self.function = function
        self.interface = interface

    def bind(self, types: Sequence[TensorType], names: Sequence[str]) -> BoundCall:
        """Check arguments of these types against the signature, once for any number of calls."""
        for name, type in zip(names, types):
            if any(isinstance(size, int) and size > MAX_AXIS_SIZE for size in type.shape):
                raise LimitError(f"argument {name} is {type}, and an axis holds at most {MAX_AXIS_SIZE} elements")
        return BoundCall(self, match_arguments(names, self.interface.inputs, types))


class BoundCall:
    def __init__(self, entry: EntryPoint, sizes: dict[str, dims.Dim]) -> None:
        self._entry = entry
        self._sizes = sizes
        interface = entry.interface
        self._is_large = dims.is_nonnegative(dims.substitute(interface.work, sizes) - _THREADED_WORK)
        self._device = cpu_device(self._is_large)
        self._device.expect_new_sizes()
        self._element_types = [element_type(type.dtype) for type in interface.inputs]
        self._result_dtypes = list(enumerate(type.dtype for type in interface.outputs))
        self._new_list = iree().VmVariantList

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The arrays have native byte order. Only one that is not contiguous or not aligned is copied."""
        entry = self._entry
        device = cpu_device(False) if has_lost_workers() else self._device
        arrays = [x if (flags := x.flags).c_contiguous and flags.aligned else x.copy() for x in arrays]
        inputs, outputs = self._new_list(len(arrays)), self._new_list(len(self._result_dtypes))
        for array, element in zip(arrays, self._element_types):
            inputs.push_ref(device.borrow(array, element))
        try:
            with entry.executable.lock:
                entry.executable.context(device).invoke(entry.function, inputs, outputs)
        except (RuntimeError, ValueError, IndexError) as error:
            raise self._translated(str(error)) from None
        return [device.read(outputs, position, dtype) for position, dtype in self._result_dtypes]

    def _translated(self, status: str) -> Error:
        if failed := re.search(rf"{FAILURE_PREFIX}(\d+)", status):
            return self._entry.interface.failures[int(failed[1])].exception(self._sizes)
        if "RESOURCE_EXHAUSTED" in status:
            return AllocationError(f"there is not enough memory: {status}", "Use smaller arrays.")
        return DeviceError(f"the compiled module failed: {status}")
