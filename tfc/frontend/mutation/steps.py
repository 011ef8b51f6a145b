"""The steps from an array to a view of it. Each is one op, which can be read again, and written back through."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.indexing.keys import At
from tfc.frontend.mutation.layouts import UNKNOWN, Strides, dense
from tfc.ir import ops
from tfc.ir.dims import Shape
from tfc.ir.ops.indexing import SCATTER_NAMES, Addressing
from tfc.ir.types import inverse_permutation

VIEW_OPS = (ops.transpose, ops.reshape, ops.reverse, ops.slice, ops.gather, ops.real, ops.imag, ops.broadcast)


class Indexing(NamedTuple):
    """Integers and slices that NumPy has already taken from an array with values. Eager code does that all the time."""

    key: tuple[Any, ...]

    def read(self, whole: Array) -> Array:
        if whole._trace is None and whole._host is not None:
            return Array(whole._host[self.key], device=whole._device)
        return At(whole, self.key).get()

    def write(self, whole: Array, part: Array) -> Array:
        return At(whole, self.key).set(part)


class Step(NamedTuple):
    op: ops.Op
    attributes: dict[str, Any]
    # The traced position of a gather.
    indices: tuple[Array, ...] = ()

    def read(self, whole: Array) -> Array:
        return bind(self.op, whole, *self.indices, **self.attributes)

    def write(self, whole: Array, part: Array) -> Array:
        """`whole`, with `part` where `read` finds it."""
        attributes = self.attributes
        match self.op:
            case ops.transpose:
                return bind(ops.transpose, part, permutation=inverse_permutation(attributes["permutation"]))
            case ops.reshape:
                return bind(ops.reshape, part, shape=whole._type.shape)
            case ops.reverse:
                return self.read(part)
            case ops.slice:
                return bind(ops.update_slice, whole, part, starts=attributes["starts"], strides=attributes["strides"])
            case ops.gather:
                numbers = Addressing.of(attributes).named(SCATTER_NAMES)
                return bind(ops.scatter, whole, *self.indices, part, **numbers, combine="set")
            case ops.real:
                return bind(ops.complex, part, bind(ops.imag, whole))
        assert self.op is ops.imag, "a broadcast is read-only"
        return bind(ops.complex, bind(ops.real, whole), part)

    def strides_after(self, strides: Strides, shape: Shape) -> Strides:
        """For any step but a reshape."""
        if strides is UNKNOWN:
            return UNKNOWN
        before, attributes = strides or dense(shape), self.attributes
        match self.op:
            case ops.transpose:
                return tuple(before[axis] for axis in attributes["permutation"])
            case ops.reverse:
                return tuple(-stride if axis in attributes["axes"] else stride for axis, stride in enumerate(before))
            case ops.slice:
                return tuple(stride * step for stride, step in zip(before, attributes["strides"]))
            case ops.gather:
                addressing = Addressing.of(attributes)
                if addressing.position_axes(self.indices[0].ndim):
                    return UNKNOWN
                return tuple(before[axis] for axis in addressing.spanned_axes(len(shape)))
            case ops.broadcast:
                sizes = attributes["shape"]
                kept = {axis: s for axis, s, size in zip(attributes["axes"], before, shape) if size == sizes[axis]}
                return tuple(kept.get(axis, 0) for axis in range(len(sizes)))
        return tuple(2 * stride for stride in before)


Steps = tuple[Step | Indexing, ...]
