"""A kernel as data, and one launch of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from typing import Any

from tfc.codegen.plan.layouts import Buffer, Stored
from tfc.codegen.plan.nest import Lines, Nest
from tfc.ir.dims import Dim, DimExpr, product, symbol
from tfc.ir.source import SourceLine
from tfc.ir.types import TensorType

# The host defines these sizes as addresses: of the table of routines, and of the module's seat in the pool of threads.
LAPACK_TABLE, POOL_SEAT = symbol("address of LAPACK"), symbol("address of the seat")


def symbols_in(data: Any) -> frozenset[str]:
    """Those of every size in a part of a plan, but for the lengths of its buffers."""
    if isinstance(data, DimExpr):
        return data.symbols
    if is_dataclass(data) and not isinstance(data, Buffer):
        data = [getattr(data, each.name) for each in fields(data)]
    return frozenset[str]().union(*map(symbols_in, data if isinstance(data, tuple | list) else ()))


@dataclass(eq=False)
class Kernel(ABC):
    """A back end has one subclass for each of its algorithms. The fields hold all that was decided."""

    @cached_property
    def symbols(self) -> frozenset[str]:
        return symbols_in(self)

    def identity(self, buffers: list[Buffer]) -> Hashable:
        """Equal for kernels that have one source, on these buffers of a launch."""
        return self

    @abstractmethod
    def describe(self) -> str:
        """What it does and how, in one line of the printed plan."""

    @abstractmethod
    def write(self, code: Any) -> Any:
        """Fill the back end's empty function, and finish it. Only the last stage calls this."""


@dataclass(eq=False)
class NestKernel(Kernel):
    nest: Nest
    # The serial loops are cut into this many parts, which run side by side.
    chunks: Dim

    @property
    def chunk_stride(self) -> Dim:
        """From the results of one chunk to those of the next."""
        return 0 if self.chunks == 1 else self.nest.iterations(self.nest.parallel)

    def describe_loops(self) -> str:
        nest, parts = self.nest, []
        for kind, loops in (("parallel", nest.parallel), ("serial", nest.serial)):
            parts += [f"{kind} ({', '.join(f'i{loop} < {nest.sizes[loop]}' for loop in loops)})"] * bool(loops)
        return "  ".join(parts or ["once"]) + f" in {self.chunks} chunks" * (self.chunks != 1)


@dataclass(eq=False)
class SortKernel(Kernel):
    type: TensorType
    axis: int
    keys: Stored
    # Without them, it gives the positions that the keys came from.
    values: Stored | None

    @property
    def inputs(self) -> list[Buffer]:
        return list(dict.fromkeys(operand.buffer for operand in (self.keys, self.values) if operand))

    @property
    def length(self) -> Dim:
        return self.type.shape[self.axis]

    @property
    def stride(self) -> Dim:
        return product(self.type.shape[self.axis + 1 :])

    def describe(self) -> str:
        return f"sort {self.type} along axis {self.axis}"


@dataclass(eq=False)
class Launch:
    """An output that has been written before is updated in place."""

    kernel: Kernel
    inputs: list[Buffer]
    outputs: list[Buffer]
    workgroups: Dim
    # Cycles that workgroups can share, and those that only tell when to pause: of LAPACK or a short loop.
    work: Dim = 0
    other_work: Dim = 0
    where: SourceLine | None = None
    # It does the work of the launch before it, at sizes that suit it better. Only one of them has workgroups.
    is_alternative: bool = False
    # Values for the symbols that are the kernel's own.
    arguments: Mapping[str, Dim] = field(default_factory=dict)
    # What else is computed in it, beside the op at `where`.
    lines: Lines = field(default_factory=Lines)

    @property
    def buffers(self) -> list[Buffer]:
        return self.inputs + self.outputs

    @property
    def symbols(self) -> frozenset[str]:
        sizes = [self.workgroups, self.work, self.other_work, *(buffer.size for buffer in self.buffers)]
        return self.kernel.symbols | symbols_in(sizes)


def costs(launches: Iterable[Launch], overhead: int) -> list[Dim]:
    """The terms of the fuel that the launches spend. One polynomial of them all could pass the limit on its terms."""
    each = Counter(launch.work + launch.other_work + overhead for launch in launches if not launch.is_alternative)
    return [cost * count for cost, count in each.items()]
