"""StableHLO's general ops, in terms of those that have kernels.

A gather becomes a `Take` and a scatter a `Put`. Both address their operand by one flat offset for each
window, which ordinary fused ops compute from the indices, clamped or marked as dropped. So no kernel knows
dimension numbers, and none can leave its buffer.
"""

from __future__ import annotations

from collections.abc import Container, Sequence

import numpy as np

from tfc.codegen.graph import nodes
from tfc.codegen.graph.nodes import Node, Source
from tfc.ir import dims
from tfc.ir.dims import Dim, Shape, estimate
from tfc.ir.ops.indexing import Addressing
from tfc.ir.types import BOOL, INT64, Axes, TensorType, inverse_permutation, other_axes, replace_at

# The offset of a window that does not fit. It stays negative whatever place in the window is added.
_DROPPED = nodes.Constant(np.array(-(1 << 62)))


def expand_dot(dot: nodes.Dot, type: TensorType, x: Node, y: Node) -> Node:
    """The sum of a broadcast product, which fuses with its neighbours."""
    shape = type.shape + tuple(x.type.shape[axis] for axis in dot.x_summed)
    summed = tuple(range(type.rank, len(shape)))
    factors, next_free = [], len(dot.x_batch)
    for operand, batch, paired in ((x, dot.x_batch, dot.x_summed), (y, dot.y_batch, dot.y_summed)):
        free = other_axes(operand.type.rank, batch + paired)
        targets = (*range(len(batch)), *range(next_free, next_free + len(free)), *summed)
        factors.append(_spread(operand, shape, tuple(targets[i] for i in inverse_permutation(batch + free + paired))))
        next_free += len(free)
    product = _apply("mul", *factors)
    return Node(nodes.Reduce(summed, "add"), type, [product]) if summed else product


def _apply(name: str, *operands: Node) -> Node:
    type = operands[-1].type
    return Node(nodes.Elementwise(name), type.with_dtype(BOOL) if name == "eq" else type, list(operands))


def _spread(x: Node, shape: Shape, axes: Axes = ()) -> Node:
    return Node(nodes.Broadcast(axes), x.type.with_shape(shape), [x])


def _filled(value: Dim | nodes.Generator, shape: Shape) -> Node:
    op = value if isinstance(value, nodes.Generator) else nodes.Size((value,))
    return _spread(Node(op, TensorType(INT64, ())), shape)


def _counting(axis: int, stride: Dim | nodes.Stride, shape: Shape) -> Node:
    return _apply("mul", Node(nodes.Iota(axis), TensorType(INT64, shape)), _filled(stride, shape))


def _component(indices: Node, axis: int, component: int, shape: Shape) -> Node:
    if axis == (rank := indices.type.rank):
        return indices
    parts = indices.operands if isinstance(indices.op, nodes.Concatenate) and indices.op.axis == axis else []
    # With symbolic sizes each part brings strides of its own, more than one kernel can take.
    if parts and indices.type.is_static and all(part.type.shape[axis] == 1 for part in parts):
        part = parts[component]  # So the vectors are never stored.
    else:
        window = nodes.Slice(replace_at((0,) * rank, axis, component), (1,) * rank)
        part = Node(window, indices.type.with_shape(replace_at(indices.type.shape, axis, 1)), [indices])
    return Node(nodes.Reshape(), indices.type.with_shape(shape), [part])


def _window_offsets(
    addressing: Addressing,
    operand: Shape,
    strides: Sequence[Dim | nodes.Stride],
    indices: Node,
    windows: Shape,
    drops: bool,
) -> Node:
    positions = addressing.position_axes(indices.type.rank)
    shape = tuple(indices.type.shape[axis] for axis in positions)
    total, conditions = _filled(0, shape), []
    for axis, partner in zip(addressing.operand_batch, addressing.indices_batch):
        total = _apply("add", total, _counting(positions.index(partner), strides[axis], shape))
    lasts = addressing.last_starts(operand, addressing.slice_sizes(len(operand), windows))
    for component, (axis, last) in enumerate(zip(addressing.start_axes, lasts)):
        start = _component(indices, addressing.vector_axis, component, shape)
        clamped = _apply("maximum", _apply("minimum", start, _filled(last, shape)), _filled(0, shape))
        total = _apply("add", total, _apply("mul", clamped, _filled(strides[axis], shape)))
        conditions.append(_apply("eq", start, clamped))
    if drops:
        conditions.append(_apply("eq", _filled(dims.minimum(dims.product(operand), 1), shape), _filled(1, shape)))
        for fits in conditions:
            total = _apply("select", fits, total, _filled(_DROPPED, shape))
    return total


def expand_gather(addressing: Addressing, type: TensorType, x: Node, indices: Node, inputs: Container[Node]) -> Node:
    """`inputs` are the graph's arguments and captures. A view is not copied for the sake of a small part of it."""
    base, size = x.base, estimate(x.type.size)
    if estimate(type.size) >= size or (base not in inputs and estimate(base.type.size) > size):
        base = x
    source = Source(x, base, base in inputs)
    strides = [nodes.Stride(source, axis) for axis in range(x.type.rank)]
    offsets = _window_offsets(addressing, x.type.shape, strides, indices, type.shape, drops=False)
    return Node(nodes.Take(source, addressing), type, [base, offsets])


def expand_scatter(addressing: Addressing, combiner: str, x: Node, indices: Node, updates: Node, sorts: bool) -> Node:
    """The updates get the positions as their first axes. With `sorts`, several windows are sorted by destination."""
    dense = [dims.product(x.type.shape[axis + 1 :]) for axis in range(x.type.rank)]
    offsets = _window_offsets(addressing, x.type.shape, dense, indices, updates.type.shape, drops=True)
    order = addressing.positions_first(updates.type.rank)
    shape = tuple(updates.type.shape[axis] for axis in order)
    operands = [offsets, Node(nodes.Transpose(order), updates.type.with_shape(shape), [updates])]
    strides = tuple(dense[axis] for axis in addressing.spanned_axes(x.type.rank))
    may_overlap = not set(addressing.start_axes) <= set(addressing.dropped_axes)
    if is_sorted := sorts and offsets.type.size != 1:
        places = _spread(offsets, shape, tuple(range(offsets.type.rank)))
        for axis, stride in enumerate(strides, offsets.type.rank):
            places = _apply("add", places, _counting(axis, stride, shape))
        flat = [Node(nodes.Reshape(), each.type.with_shape([each.type.size]), [each]) for each in (places, operands[1])]
        operands = [Node(nodes.Sort(0), each.type, [flat[0], each]) for each in flat]
    return Node(nodes.Put(strides, combiner, may_overlap, is_sorted), x.type, [x, *operands])
