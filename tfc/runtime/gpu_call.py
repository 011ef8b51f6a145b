"""One call of a compiled function on a GPU: its uploads, its run, and a guess at which results will be read."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tfc.ir.interface import MAX_MIRRORED, MIRROR_FUNCTION, MIRRORED_FUNCTION, THRIFT_FUNCTION
from tfc.runtime.gpu import STATUS_ERRORS, GpuQueue, Resident, is_out_of_memory, mapped_bytes, packed, status_error
from tfc.runtime.vm import element_type, iree

# Beside a longer copy, one more wait costs little.
_MAX_GUESSED_BYTES = 1 << 20


def _is_worth_fetching(result: Resident) -> bool:
    return result.fetched is None and result.nbytes <= _MAX_GUESSED_BYTES


class Readings:
    """The results of a function that the host has read since its last call. Those of the next come in one transfer."""

    def __init__(self) -> None:
        self._positions: set[int] = set()

    def take(self) -> set[int]:
        positions, self._positions = self._positions, set()
        return positions

    def follow(self, results: list[Resident], expected: set[int]) -> None:
        likely = [weakref.ref(results[i]) for i in sorted(expected) if _is_worth_fetching(results[i])]
        for position, result in enumerate(results):
            result.on_download = partial(self._note, position, likely)

    def _note(self, position: int, likely: list[weakref.ref[Resident]]) -> list[Resident]:
        self._positions.add(position)
        others = [result for each in likely if (result := each()) is not None and result.on_download]
        likely.clear()
        return others


class GpuCall:
    """Its failures are IREE's own, for the caller to translate, unless the device is lost."""

    def __init__(
        self, queue: GpuQueue, module: Any, context: Any, dtypes: Sequence[np.dtype], readings: Readings
    ) -> None:
        self._queue, self._context, self._dtypes, self._readings = queue, context, dtypes, readings
        self._mirror, self._mirrored = map(module.lookup_function, (MIRROR_FUNCTION, MIRRORED_FUNCTION))
        self._thrift = module.lookup_function(THRIFT_FUNCTION)

    def __call__(self, function: Any, arrays: Sequence[Resident | np.ndarray]) -> list[Resident]:
        queue, inputs = self._queue, iree().VmVariantList(len(arrays))
        arguments = [array if isinstance(array, Resident) else queue.upload(array) for array in arrays]
        for argument in arguments:
            inputs.push_ref(argument.view)
        expected = self._readings.take()
        run = partial(self._run, function, arguments, inputs)
        results = queue.attempt(None, partial(self._with_mirror, run, expected) if expected and self._mirror else run)
        self._readings.follow(results, expected)
        return results

    def _with_mirror(self, run: Callable[[], list[Resident]], expected: set[int]) -> list[Resident]:
        """The `expected` results reach the host within the function's last wait, where its code can do that."""
        try:
            runtime, staging = iree(), self._queue.allocate_staging(_MAX_GUESSED_BYTES)
        except STATUS_ERRORS:  # It only saves a wait.
            return run()
        request, nothing, answer = map(runtime.VmVariantList, (2, 0, 1))
        request.push_ref(runtime.HalBufferView(staging, [_MAX_GUESSED_BYTES], element_type(np.dtype(np.uint8))))
        request.push_int(sum(1 << position for position in expected if position < MAX_MIRRORED))
        self._context.invoke(self._mirror, request, nothing)
        try:
            results = run()
        finally:
            self._context.invoke(self._mirrored, nothing, answer)
        mask, staged = answer.get_variant(0), mapped_bytes(staging)
        copied = [result for position, result in enumerate(results) if mask >> position & 1]
        for result, at in zip(copied, packed([result.nbytes for result in copied])):
            result.fetched = staged[at : at + result.nbytes].view(result.dtype).reshape(result.shape).copy()
        return results

    def _run(self, function: Any, arguments: list[Resident], inputs: Any) -> list[Resident]:
        queue, outputs, view_type = self._queue, iree().VmVariantList(len(self._dtypes)), iree().HalBufferView
        try:
            queue.before_reading(arguments)
        except STATUS_ERRORS as error:
            raise status_error("take an array", str(error)) from None
        try:
            with queue.waiting():
                self._context.invoke(function, inputs, outputs)
        except STATUS_ERRORS as error:
            if self._thrift and is_out_of_memory(str(error)):  # For the next attempt.
                self._context.invoke(self._thrift, iree().VmVariantList(0), iree().VmVariantList(0))
            raise
        queue.let_go_of_sources()
        return [queue.result(outputs.get_as_object(i, view_type), dtype) for i, dtype in enumerate(self._dtypes)]
