"""A compiled module, and the calling of its functions on NumPy arrays."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from tfc.ir import dims
from tfc.ir.errors import ArtifactError, CarefulFormNeeded, DeviceError, Error, LimitError
from tfc.ir.interface import (
    FAILURE_PREFIX,
    MAX_AXIS_SIZE,
    MAX_SHOWN,
    REFLECTION_KEY,
    SHOWN_FUNCTION,
    Interface,
)
from tfc.ir.lapack import LIBRARY
from tfc.ir.locks import in_forked_child, new_lock
from tfc.ir.ops.custom import HostFunction
from tfc.ir.shortcut import Offer
from tfc.ir.signature import match_arguments
from tfc.ir.types import TensorType
from tfc.runtime.callbacks import Callbacks
from tfc.runtime.cpu import CpuQueue, cpu_queue
from tfc.runtime.cuda_driver import DriverError
from tfc.runtime.device import Device, Requirements, find_device
from tfc.runtime.fuel import fuel_module
from tfc.runtime.gpu import STATUS_ERRORS, GpuQueue, device_errors, status_error
from tfc.runtime.gpu_call import GpuCall, Readings
from tfc.runtime.host_calls import HostCalls
from tfc.runtime.library import lapack_module
from tfc.runtime.pool import PoolSeat
from tfc.runtime.shortcut import Shortcut, suits_a_shortcut
from tfc.runtime.vm import Queue, instance, iree

_MAX_SLOT_BYTES = 1 << 14
_OFFERED = int(Offer.FUNCTION)
_forks = 0


@in_forked_child
def _count_fork() -> None:
    """Every call looks at the count, which is cheaper than asking for the process's id."""
    global _forks
    _forks += 1


def _dense(array: Any) -> Any:
    return array if (flags := array.flags).c_contiguous and flags.aligned else array.copy()


def _are_small(types: Sequence[TensorType]) -> bool:
    sizes = (dims.estimate(type.size) * type.dtype.itemsize for type in types)
    return all(type.is_static for type in types) and sum(sizes) <= _MAX_SLOT_BYTES


class _Context:
    """The state of a module on one queue."""

    def __init__(self, executable: Executable, queue: Queue) -> None:
        self.callbacks, self.is_running = Callbacks(), False
        lapack = [lapack_module()] if LIBRARY in executable.requirements.host_functions else []
        fuel = fuel_module(self.callbacks, queue.tidy if isinstance(queue, GpuQueue) else None)
        seat = PoolSeat(*queue.pool) if isinstance(queue, CpuQueue) else PoolSeat(0, 1)
        self.offer = seat.offer
        imported = [*lapack, fuel, seat.module, *executable.host.modules(queue, self.callbacks)]
        load = partial(iree().VmContext, instance(), [queue.hal_module, *imported, executable.module])
        if isinstance(queue, GpuQueue):
            self.handle = queue.attempt("load the module", load)
            queue.release_with(self, self.handle)
        else:
            with device_errors("load the module"):
                self.handle = load()
            seat.watch(self, self.handle)


class Executable:
    def __init__(self, binary: bytes, requirements: Requirements, bodies: Mapping[str, HostFunction] = {}) -> None:
        self.requirements = requirements
        try:
            self.module = iree().VmModule.copy_buffer(instance(), binary)
        except (ValueError, RuntimeError) as error:
            raise ArtifactError(f"this is not a module that IREE can load: {error}", "Compile it again.") from None
        self._contexts: dict[Queue, _Context] = {}
        # A VM context is not safe to share, so calls from several threads take turns.
        self.lock = new_lock(reentrant=True)
        self.functions: dict[str, EntryPoint] = {}
        for name in self.module.function_names:
            function = self.module.lookup_function(name)
            if function is not None and REFLECTION_KEY in function.reflection:
                self.functions[name] = EntryPoint(
                    self, function, Interface.from_json(function.reflection[REFLECTION_KEY])
                )
        self.host = HostCalls([call for entry in self.functions.values() for call in entry.interface.calls], bodies)

    def context(self, queue: Queue) -> _Context:
        with self.lock:
            if queue not in self._contexts:
                self._contexts[queue] = _Context(self, queue)
            return self._contexts[queue]

    def with_own_contexts(self) -> Executable:
        twin = copy.copy(self)
        twin._contexts = {}
        return twin

    def choose_device(self, found: Collection[Device]) -> Device:
        """Where a call runs, if its arguments are on the devices `found`. Those on the host are copied there."""
        target = self.requirements.target
        if len(found) > 1 or any(device.target not in (target, "cpu") for device in found):
            places = " and ".join(sorted(map(str, found)))
            raise DeviceError(
                f"the function is compiled for {target}, and its arguments are on {places}",
                f'Move them with x.to_device("{target}").',
            )
        device = next((device for device in found if device.target == target), None) or find_device(target)
        device.check(self.requirements)
        return device


class EntryPoint:
    def __init__(self, executable: Executable, function: Any, interface: Interface) -> None:
        self.executable = executable
        self.function = function
        self.interface = interface
        # Gives the same function, with its derivatives in the form that a failure asks for.
        self.after: Callable[[CarefulFormNeeded], EntryPoint] | None = None
        self.readings = Readings()

    def bind(self, types: Sequence[TensorType], names: Sequence[str], devices: Collection[Device] = ()) -> BoundCall:
        """Check arguments of these types against the signature, once for any number of calls."""
        for name, type in zip(names, types):
            if any(isinstance(size, int) and size > MAX_AXIS_SIZE for size in type.shape):
                raise LimitError(f"argument {name} is {type}, and an axis holds at most {MAX_AXIS_SIZE} elements")
        sizes = match_arguments(names, self.interface.inputs, types)
        return BoundCall(self, sizes, self.executable.choose_device(devices))


# Memory that IREE knows, for the argument at each position.
Slots = list[tuple[int, np.ndarray]]


@dataclass(frozen=True, slots=True)
class _Link:
    """A function on one queue. It is replaced whole, since other threads may be using it."""

    queue: Queue
    context: _Context
    # On a GPU it takes the arrays and gives the results. On the CPU it is IREE's own, with no Python in between.
    invoke: Callable[..., Any]
    slots: Slots
    slot_views: Any
    # IREE's list of results, if they are so small that it may hold them until the next call.
    outputs: Any
    forks: int
    shortcut: Shortcut | None = None


class BoundCall:
    def __init__(self, entry: EntryPoint, sizes: dict[str, dims.Dim], device: Device) -> None:
        self._entry, self.interface = entry, entry.interface
        self._sizes = sizes
        self.device = device
        self._others: dict[type, BoundCall] = {}
        self._work = dims.estimate(dims.substitute(entry.interface.work, sizes))
        # A size that depends on data stays a symbol.
        self.result_types = [type.substitute(sizes) for type in entry.interface.outputs]
        self._results: list[Any] = [
            (i, x.dtype, x.shape if x.is_static else None) for i, x in enumerate(self.result_types)
        ]
        self._is_on_gpu = device.target != "cpu"
        self._seeks_shortcut = False
        self._new_list, self._as_view = iree().VmVariantList, iree().HalBufferView.__iree_vm_cast__
        self._connect([]).queue.expect_new_sizes()

    def _connect(self, slots: Slots) -> _Link:
        if self._is_on_gpu:
            queue: Queue = (gpu := self.device.gpu_queue())
            gpu.check_usable()
            context = self._entry.executable.context(queue)
            dtypes, module = [type.dtype for type in self.result_types], self._entry.executable.module
            invoke = GpuCall(gpu, module, context.handle, dtypes, self._entry.readings)
        else:
            context = self._entry.executable.context(queue := cpu_queue(self._work))
            invoke = context.handle.invoke
        views = self._views_of(queue, [slot for _, slot in slots])
        outputs = self._new_list(len(self._results)) if slots and _are_small(self.result_types) else None
        self._link = link = _Link(queue, context, invoke, slots, views, outputs, _forks)
        return link

    def expect_more_calls(self, types: Sequence[TensorType]) -> None:
        """On the CPU, copying small arguments to memory that IREE already knows is faster than showing it theirs."""
        self._seeks_shortcut = not self._is_on_gpu and suits_a_shortcut(self.result_types)
        if _are_small(types) and not self._is_on_gpu and not self._link.slots:
            self._connect([(i, np.empty(tuple(map(dims.estimate, t.shape)), t.dtype)) for i, t in enumerate(types)])

    def _views_of(self, queue: Queue, arrays: Sequence[Any]) -> Any:
        views = self._new_list(len(arrays))
        for array in arrays:
            views.push_ref(queue.argument(array))
        return views

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        """On the CPU, NumPy arrays in and out. On a GPU, arguments may be resident, and results are."""
        entry, link = self._entry, self._link
        if link.forks != _forks:
            link = self._connect(link.slots)
        if link.shortcut is not None:
            if (found := link.shortcut.run(arrays)) is not None:
                return found
            self._link = replace(link, shortcut=None)  # The next call may well fail too, and would run twice.
        context, inputs, outputs = link.context, link.slot_views, link.outputs
        if not link.slots and not self._is_on_gpu:
            inputs = self._views_of(link.queue, arrays := list(map(_dense, arrays)))
        if outputs is None:
            outputs = self._new_list(len(self._results))
        with entry.executable.lock:
            if context.is_running:  # A signal handler calls the function that it has interrupted.
                twin = EntryPoint(entry.executable.with_own_contexts(), entry.function, entry.interface)
                twin.after = entry.after
                return BoundCall(twin, self._sizes, self.device)(arrays)
            try:
                context.is_running = True
                for position, slot in link.slots:
                    slot[...] = arrays[position]
                try:
                    if self._is_on_gpu:
                        return link.invoke(entry.function, arrays)
                    context.offer[_OFFERED] = 0
                    link.invoke(entry.function, inputs, outputs)
                except STATUS_ERRORS as error:
                    raised, context.callbacks.raised = context.callbacks.raised, None
                    failure = self._translated(error, raised, context.handle)
                    if entry.after is None or not isinstance(failure, CarefulFormNeeded):
                        raise failure from None
                else:
                    if self._seeks_shortcut:
                        self._take_offer(link)
                    results = []
                    for i, dtype, shape in self._results:  # In Python 3.11 a comprehension would cost a call.
                        view = self._as_view(outputs.get_as_ref(i))
                        results.append(ndarray(view.shape if shape is None else shape, dtype, view.map()))
                    return results
            finally:
                context.is_running = False
        return self._after(failure)(arrays)

    def _take_offer(self, link: _Link) -> None:
        """A function leaves one at every call, or never."""
        self._seeks_shortcut = Shortcut.can_take(offer := link.context.offer)
        if self._seeks_shortcut:
            self._link = replace(link, shortcut=Shortcut(offer, self.result_types, link.context))

    def _after(self, failure: Any) -> BoundCall:
        if type(failure) not in self._others:
            assert self._entry.after is not None
            self._others[type(failure)] = BoundCall(self._entry.after(failure), self._sizes, self.device)
        return self._others[type(failure)]

    def _translated(self, error: Exception, raised: BaseException | None, context: Any) -> BaseException:
        if raised is not None:
            return raised
        if isinstance(error, DriverError):
            return status_error("run the function", str(error))
        # Anything but IREE's status is tfc's already, or a signal handler raised it as the call returned.
        if isinstance(error, Error) or "Error invoking function" not in (status := str(error)):
            return error
        failed = re.search(rf"{FAILURE_PREFIX}(\d+)", status)
        if failed is None:
            # Ctrl-C can fall in the nanoseconds in which a callback cannot catch it.
            return KeyboardInterrupt() if "KeyboardInterrupt" in status else status_error("run the function", status)
        shown = self._new_list(MAX_SHOWN)
        context.invoke(self._entry.executable.module.lookup_function(SHOWN_FUNCTION), self._new_list(0), shown)
        failure = self._entry.interface.failures[int(failed[1])]
        return failure.exception(self._sizes, [shown.get_variant(i) for i in range(MAX_SHOWN)])
