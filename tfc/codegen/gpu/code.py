"""What a GPU kernel can do, whatever the target: find its work, reach memory, and meet the rest of its workgroup."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tfc.codegen.emit.kernel import KernelCode, Source
from tfc.codegen.emit.numbers import Complex, Number, NumberVariable, literal
from tfc.codegen.emit.register import BOOL, I64, U8, Operand, Register, ceildiv
from tfc.codegen.plan.launch import Kernel, Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.types import real_dtype

THREADS = 256
# Those of an H100, which the grids are sized for.
MULTIPROCESSORS = 132
# The workgroups that it runs at once. A launch whose workgroups meet has no more than these.
FULL_GRID = 8 * MULTIPROCESSORS


def launch_on(threads: Dim, kernel: Kernel, inputs: list[Buffer], outputs: list[Buffer], work: Dim) -> Launch:
    return Launch(kernel, inputs, outputs, dims.ceildiv(threads, THREADS), work=work)


def exceeds(size: Dim, bound: Dim) -> Dim:
    """1 or 0. As a factor of its workgroups, it drops a launch that has nothing to do."""
    return dims.minimum(dims.maximum(size - bound, 0), 1)


def unit_of(dtype: np.dtype) -> np.dtype:
    """Complex elements are pairs of reals, and booleans are bytes."""
    return U8 if dtype == BOOL else real_dtype(dtype)


class Plane(NamedTuple):
    """Real numbers in the memory of a workgroup, by an index and a constant that is added to it."""

    load: Callable[[Register, int], Register]
    store: Callable[[Register, int, Register], None]


class SharedArray:
    """Real and imaginary parts lie apart, so that both kinds of number meet the banks alike."""

    def __init__(self, code: GpuCode, dtype: np.dtype, count: int) -> None:
        self._code, self._dtype = code, dtype
        self._planes = [code.plane(unit_of(dtype), count) for _ in range(1 + (dtype.kind == "c"))]

    def __getitem__(self, index: Operand) -> Any:
        return self.load(self._code.integer(index), 0)

    def __setitem__(self, index: Operand, value: Number) -> None:
        self.store(self._code.integer(index), 0, value)

    def load(self, index: Register, further: int) -> Any:
        """A constant that is kept apart becomes a field of the instruction."""
        parts = [plane.load(index, further) for plane in self._planes]
        return Complex(*parts) if parts[1:] else parts[0].astype(self._dtype)

    def store(self, index: Register, further: int, value: Number) -> None:
        for plane, part in zip(self._planes, value if isinstance(value, Complex) else [value]):
            plane.store(index, further, part.astype(unit_of(self._dtype)))


class GpuCode(KernelCode, ABC):
    pipeline: str
    # Whether one workgroup does all the work, whatever the launch asks for.
    is_alone = False
    # The workgroups that should fit a multiprocessor together, if that is not left to the driver.
    resident = 0

    def _index(self, op: str) -> Register:
        return self.define(f"arith.index_castui {self.assign(op)} : index to i64", I64)

    @property
    def thread(self) -> Register:
        """Within its workgroup."""
        return self._index("gpu.thread_id x")

    def _own_number(self) -> Register:
        return self.workgroup(axis=1) * self.workgroup("count") + self.workgroup()

    def own_task(self, count: Register) -> Iterator[Register]:
        """The body runs for each number below `count`, in a launch that has a workgroup for each."""
        with self.when((number := self._own_number()) < count):
            yield number

    def share_of(self, count: Register) -> Iterator[Register]:
        """The same, with any number of workgroups."""
        return self.range(self._own_number(), count, self.workgroup("count") * self.workgroup("count", axis=1))

    def each_thread(self, count: Register) -> Iterator[Register]:
        for task in self.own_task(ceildiv(count, THREADS)):
            with self.when((index := task * THREADS + self.thread) < count):
                yield index

    def together(self, count: Operand) -> Iterator[Register]:
        """The threads of a workgroup take the numbers below `count` in turn."""
        return self.range(self.thread, count, THREADS)

    def load_if(self, condition: Register, buffer: Buffer, index: Register) -> Any:
        """Otherwise 0. A thread goes on while its loads are under way, and stops only where it uses one."""
        value = NumberVariable(literal(self, 0, buffer.dtype))
        with self.when(condition):
            value.value = self.load(buffer, index)
        return value.value

    def finish(self, helpers: Mapping[str, str] = {}) -> Source:
        """The kernel is final: IREE has only to lower it to SPIR-V or PTX."""
        info = f"pipeline = #iree_gpu.{self.pipeline}<BaseLowering> workgroup_size = [{THREADS}, 1, 1]"
        return self.source(f"translation_info = #iree_codegen.translation_info<{info}>")._replace(helpers=helpers)

    @abstractmethod
    def load(self, buffer: Buffer, index: Register) -> Any: ...

    @abstractmethod
    def store(self, buffer: Buffer, index: Register, value: Number) -> None: ...

    @abstractmethod
    def plane(self, dtype: np.dtype, count: int) -> Plane: ...

    @abstractmethod
    def barrier(self) -> None:
        """After it, each thread sees what the others of its workgroup wrote to shared memory before it."""

    def load_foreign(self, buffer: Buffer, index: Register) -> Any:
        """What another workgroup wrote."""
        return self.load(buffer, index)

    def arrives_last(self, meeting: Register, expected: Register) -> Register:
        """Whether the other `expected - 1` workgroups have been here. Then this one sees what they wrote before."""
        raise NotImplementedError
