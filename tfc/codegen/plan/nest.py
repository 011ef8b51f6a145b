"""A loop nest: a fused computation, with every read and every write as an affine address."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tfc.codegen.graph.nodes import cost_of
from tfc.codegen.plan.layouts import (
    Affine,
    Buffer,
    dense_layout,
)
from tfc.ir import dims
from tfc.ir.dims import Dim, Shape, estimate
from tfc.ir.source import SourceLine
from tfc.ir.types import BOOL, INT64, Axes

_FAR = 1 << 40

# The user's lines that are fused in one kernel, each with its estimated cost in additions.
Lines = Counter[SourceLine | None]


class Load(NamedTuple):
    buffer: Buffer
    address: Affine
    # The step whose value is added to the address, in a gather.
    shift: int | None = None
    # The step that tells whether the element exists. Where it does not, nothing is read, and the value is 0.
    guard: int | None = None

    @property
    def dtype(self) -> np.dtype:
        return self.buffer.dtype

    @property
    def is_plain(self) -> bool:
        return self.shift is None and self.guard is None


class Position(NamedTuple):
    """The address itself."""

    address: Affine
    dtype: np.dtype = INT64


class Within(NamedTuple):
    """Whether `0 <= address < size`."""

    address: Affine
    size: Dim
    dtype: np.dtype = BOOL


class Literal(NamedTuple):
    value: Any
    dtype: np.dtype


class Apply(NamedTuple):
    op: str
    dtype: np.dtype
    operands: tuple[int, ...]


Addressed = Load | Position | Within
Step = Addressed | Literal | Apply


def step_key(step: Step) -> tuple[object, ...]:
    """A literal goes by its bits, since 0.0 equals -0.0."""
    return type(step), *((step.dtype, np.asarray(step.value).tobytes()) if isinstance(step, Literal) else step)


def operands_of(step: Step) -> Sequence[int]:
    if isinstance(step, Load):
        return [i for i in (step.shift, step.guard) if i is not None]
    return step.operands if isinstance(step, Apply) else ()


def renumbered(step: Step, places: Sequence[int]) -> Step:
    """For a body in which the earlier steps have these `places`."""
    if isinstance(step, Load):
        return Load(step.buffer, step.address, *(None if i is None else places[i] for i in (step.shift, step.guard)))
    return step._replace(operands=tuple(places[i] for i in step.operands)) if isinstance(step, Apply) else step


class Store(NamedTuple):
    """One result of a nest. Without a `combiner`, each iteration stores its one value.

    An elementwise op reduces the value over the serial loops. "forward" and "backward" run `y = a * y + b` along the
    one serial loop. A scatter's values are the offset of a window and an update, and its combiner may be "set".
    """

    buffer: Buffer
    address: Affine
    values: tuple[int, ...]
    combiner: str = ""


@dataclass(frozen=True)
class Body:
    """What one iteration computes. Steps refer to earlier ones by their positions."""

    sizes: Shape
    steps: list[Step]
    lines: Lines = field(default_factory=Counter, kw_only=True)

    @cached_property
    def loads(self) -> list[Load]:
        return [step for step in self.steps if isinstance(step, Load)]

    @cached_property
    def cost(self) -> int:
        """In additions."""
        applied = (step for step in self.steps if isinstance(step, Apply))
        reads = sum(isinstance(step, Load | Within) for step in self.steps)
        return 1 + reads + sum(cost_of(step.op, self.steps[step.operands[0]].dtype) for step in applied)

    @cached_property
    def moved_by(self) -> list[frozenset[int]]:
        """For each step, the loops that its value depends on."""
        found: list[frozenset[int]] = []
        for step in self.steps:
            strides = step.address.strides if isinstance(step, Addressed) else ()
            own = frozenset(loop for loop, stride in enumerate(strides) if stride != 0)
            found.append(own.union(*(found[i] for i in operands_of(step))))
        return found

    @cached_property
    def leader(self) -> Affine | None:
        """The address of the largest input. A gather counts as if its windows lay one after another, far apart."""

        def apparent(load: Load) -> Affine:
            jumping, rank = () if load.shift is None else self.moved_by[load.shift], len(self.sizes)
            strides = (_FAR * (rank - i) if i in jumping else stride for i, stride in enumerate(load.address.strides))
            return Affine(0, tuple(strides))

        return max(map(apparent, self.loads), key=self.footprint, default=None)

    def footprint(self, address: Affine) -> int:
        """About how many different elements `address` reaches."""
        return estimate(dims.product(size for size, stride in zip(self.sizes, address.strides) if stride != 0))


@dataclass(frozen=True)
class Nest(Body):
    """Each iteration evaluates all its steps, then its stores. Those with a combiner come last, and are of one kind."""

    stores: list[Store]
    # The loops that are reduced, or that run in order. In a scatter they count the windows.
    serial: Axes = ()
    is_scatter: bool = False
    where: SourceLine | None = None
    # Of a reduction: a nest that runs once for each result, when that is known. No serial loop moves its addresses.
    sequel: Nest | None = None

    @property
    def with_sequel(self) -> list[Nest]:
        return [self, self.sequel] if self.sequel else [self]

    @property
    def last(self) -> Store:
        return self.stores[-1]

    @property
    def reductions(self) -> list[Store]:
        return [store for store in self.stores if store.combiner]

    @property
    def dtype(self) -> np.dtype:
        """That of the value which the last store is given."""
        return self.steps[self.last.values[-1]].dtype

    @property
    def outputs(self) -> list[Buffer]:
        return list(dict.fromkeys(store.buffer for nest in self.with_sequel for store in nest.stores))

    @property
    def inputs(self) -> list[Buffer]:
        read = dict.fromkeys(load.buffer for nest in self.with_sequel for load in nest.loads)
        return [buffer for buffer in read if buffer not in self.outputs]

    @property
    def addresses(self) -> list[Affine]:
        parts = (each for nest in self.with_sequel for each in (*nest.stores, *nest.steps))
        return [each.address for each in parts if isinstance(each, Store | Addressed)]

    @property
    def parallel(self) -> Axes:
        return tuple(loop for loop in range(len(self.sizes)) if loop not in self.serial)

    def iterations(self, loops: Axes) -> Dim:
        return dims.product(self.sizes[loop] for loop in loops)

    @property
    def work(self) -> Dim:
        return dims.product(self.sizes) * self.cost

    @property
    def is_recurrence(self) -> bool:
        return self.last.combiner in ("forward", "backward")

    @property
    def is_float_product(self) -> bool:
        """Then neighbours must be multiplied first: every other one of 10, 0.1, 10, 0.1, ... would overflow."""
        return self.last.combiner == "mul" and self.dtype.kind in "fc"

    def reads_what_it_overwrites(self) -> bool:
        """Whether the store of one element may change what another element reads."""
        moving, written = [loop for loop, size in enumerate(self.sizes) if size != 1], self.last.address

        def is_safe(read: Affine) -> bool:
            if any(read.strides[loop] != written.strides[loop] for loop in moving):
                return False
            # Both move alike, and a window moves forwards.
            gap = read.offset - written.offset
            span = sum(read.strides[loop] * (self.sizes[loop] - 1) for loop in moving)
            return gap == 0 or dims.is_nonnegative(gap - span - 1) or dims.is_nonnegative(-gap - span - 1)

        return not all(x.shift is None and is_safe(x.address) for x in self.loads if x.buffer is self.last.buffer)

    def in_memory_order(self) -> Nest:
        """Parallel loops in the order of the result, then serial ones in the order of the largest input.

        Loops of size 1 are dropped, and neighbours are merged where every address allows it.
        """
        leader = self.leader or self.last.address
        order = sorted(self.parallel, key=lambda loop: -abs(estimate(self.last.address.strides[loop])))
        order += sorted(self.serial, key=lambda loop: 0 if self.is_scatter else -abs(estimate(leader.strides[loop])))
        addresses, kept, sizes = self.addresses, list[int](), list[Dim]()
        for loop in order:
            size = self.sizes[loop]
            if size == 1 and not (self.is_recurrence and loop in self.serial):
                continue
            alike = kept and (kept[-1] in self.serial) == (loop in self.serial)
            if alike and all(a.strides[kept[-1]] == a.strides[loop] * size for a in addresses):
                kept[-1], sizes[-1] = loop, sizes[-1] * size
            else:
                kept.append(loop)
                sizes.append(size)
        serial = tuple(position for position, loop in enumerate(kept) if loop in self.serial)
        return self.with_loops(tuple(sizes), serial, lambda strides: tuple(strides[loop] for loop in kept))

    def repeated(self, times: Dim) -> Nest:
        """Inside one more loop, which moves nothing."""
        return self.with_loops((times, *self.sizes), (), lambda strides: (0, *strides))

    def with_loops(self, sizes: Shape, serial: Axes, strides: Callable[[Shape], Shape]) -> Nest:
        def moved(each: Any) -> Any:
            return each._replace(address=Affine(each.address.offset, strides(each.address.strides)))

        steps = [moved(step) if isinstance(step, Addressed) else step for step in self.steps]
        stores, sequel = list(map(moved, self.stores)), self.sequel and self.sequel.with_loops(sizes, serial, strides)
        return replace(self, sizes=sizes, steps=steps, stores=stores, serial=serial, sequel=sequel)

    def in_chunks(self, chunks: Dim, dtypes: Sequence[np.dtype]) -> tuple[Nest, Nest]:
        """A reduction in two nests. The first gives, in a row for each chunk, partial results that have `dtypes`."""
        shape = (chunks, *(self.sizes[loop] for loop in self.parallel))
        layout, partial, loads, final = dense_layout(shape), list[Store](), list[Step](), list[Store]()
        strides = dict(zip(self.parallel, layout.strides[1:]))
        row = Affine(0, tuple(strides.get(loop, 0) for loop in range(len(self.sizes))))
        for store in self.reductions:
            buffers = [Buffer(dtype, dims.product(shape)) for dtype in dtypes]
            partial += [store._replace(buffer=buffer, address=row) for buffer in buffers]
            address = Affine(store.address.offset, (0, *(store.address.strides[loop] for loop in self.parallel)))
            final.append(store._replace(address=address, values=tuple(range(len(loads), len(loads) + len(buffers)))))
            loads += [Load(buffer, layout) for buffer in buffers]
        first = replace(self, stores=[store for store in self.stores if not store.combiner] + partial)
        return first, Nest(shape, loads, final, (0,), where=self.where)
