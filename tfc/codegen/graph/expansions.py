"""Rewrites of the graph, from StableHLO's general ops to those that have kernels.

A gather becomes a `take` and a scatter a `put`. Both address their operand by one flat offset for each
window, which ordinary fused ops compute from the indices, clamped or marked as dropped. So no kernel knows
dimension numbers, and none can leave its buffer.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from tfc.codegen.graph.nodes import Node
from tfc.codegen.plan.fusion import strip_views
from tfc.codegen.plan.layouts import Affine, Buffer, Stored, dense_layout
from tfc.codegen.plan.nest import fuse
from tfc.ir import dims
from tfc.ir.dims import Dim, Shape, estimate
from tfc.ir.ops.indexing import Addressing
from tfc.ir.types import BOOL, INT64, Axes, TensorType, inverse_permutation, other_axes, replace_at

# The offset of a window that does not fit. It stays negative whatever place in the window is added.
DROPPED = -(1 << 62)


def expand_dot(dot: Node) -> None:
    """Turn a contraction into the sum of a broadcast product, which fuses with its neighbours."""
    (x, y), axes, rank = dot.operands, dot.params, dot.type.rank
    shape = dot.type.shape + tuple(x.type.shape[axis] for axis in axes["x_summed"])
    summed = tuple(range(rank, len(shape)))
    factors, next_free = [], len(axes["x_batch"])
    for operand, batch, paired in ((x, axes["x_batch"], axes["x_summed"]), (y, axes["y_batch"], axes["y_summed"])):
        free = other_axes(operand.type.rank, batch + paired)
        targets = (*range(len(batch)), *range(next_free, next_free + len(free)), *summed)
        placed = tuple(targets[i] for i in inverse_permutation(batch + free + paired))
        factors.append(Node("broadcast", dot.type.with_shape(shape), [operand], {"axes": placed}))
        next_free += len(free)
    product = Node("mul", dot.type.with_shape(shape), factors)
    dot.op, dot.operands, dot.params = (
        ("reduce", [product], {"axes": summed, "combiner": "add"}) if summed else ("mul", factors, {})
    )


def _apply(op: str, *operands: Node) -> Node:
    return Node(op, operands[-1].type.with_dtype(BOOL) if op == "eq" else operands[-1].type, list(operands))


def _spread(x: Node, shape: Shape, axes: Axes = ()) -> Node:
    return Node("broadcast", x.type.with_shape(shape), [x], {"axes": axes})


def _filled(size: Dim, shape: Shape) -> Node:
    scalar = TensorType(INT64, ())
    if size == DROPPED:
        return _spread(Node("constant", scalar, [], {"value": np.array(size)}), shape)
    return _spread(Node("size", scalar, [], {"sizes": (size,)}), shape)


def _counting(axis: int, stride: Dim, shape: Shape) -> Node:
    return _apply("mul", Node("iota", TensorType(INT64, shape), [], {"axis": axis}), _filled(stride, shape))


def _component(indices: Node, axis: int, component: int, shape: Shape) -> Node:
    if axis == (rank := indices.type.rank):
        return indices
    parts = indices.operands if indices.op == "concatenate" and indices.params["axis"] == axis else []
    # With symbolic sizes each part brings strides of its own, more than one kernel can take.
    if parts and indices.type.is_static and all(part.type.shape[axis] == 1 for part in parts):
        part = parts[component]  # So the vectors are never stored.
    else:
        window = {"starts": replace_at((0,) * rank, axis, component), "strides": (1,) * rank}
        part = Node("slice", indices.type.with_shape(replace_at(indices.type.shape, axis, 1)), [indices], window)
    return Node("reshape", indices.type.with_shape(shape), [part])


def _window_offsets(
    addressing: Addressing, operand: Shape, strides: Shape, indices: Node, windows: Shape, drops: bool
) -> Node:
    vector_axis, rank = addressing.vector_axis, indices.type.rank
    positions = addressing.position_axes(rank)
    shape = tuple(indices.type.shape[axis] for axis in positions)
    total, conditions = _filled(0, shape), []
    for axis, partner in zip(addressing.operand_batch, addressing.indices_batch):
        total = _apply("add", total, _counting(positions.index(partner), strides[axis], shape))
    lasts = addressing.last_starts(operand, addressing.slice_sizes(len(operand), windows))
    for component, (axis, last) in enumerate(zip(addressing.start_axes, lasts)):
        start = _component(indices, vector_axis, component, shape)
        clamped = _apply("maximum", _apply("minimum", start, _filled(last, shape)), _filled(0, shape))
        total = _apply("add", total, _apply("mul", clamped, _filled(strides[axis], shape)))
        conditions.append(_apply("eq", start, clamped))
    if drops:
        conditions.append(_apply("eq", _filled(dims.minimum(dims.product(operand), 1), shape), _filled(1, shape)))
        for fits in conditions:
            total = _apply("select", fits, total, _filled(DROPPED, shape))
    return total


def _window_strides(addressing: Addressing, strides: Shape) -> Shape:
    return tuple(strides[axis] for axis in addressing.spanned_axes(len(strides)))


def _source_of(gather: Node, given: Mapping[Node, Stored]) -> tuple[Node, Affine]:
    """What to read, and where the operand lies in that. A view is not copied for the sake of a small part of it."""
    x = gather.operands[0]
    base, size = strip_views(x), estimate(x.type.size)
    if estimate(gather.type.size) >= size or (base not in given and estimate(base.type.size) > size):
        base = x
    layout = given[base].layout._replace(offset=0) if base in given else dense_layout(base.type.shape)
    return base, fuse([x], {base: Stored(Buffer(x.type.dtype, 0), layout)}).steps[0].address


def expand_gather(gather: Node, given: Mapping[Node, Stored]) -> None:
    """A source that is `given` is read as it lies. Any other is row-major."""
    (x, indices), addressing, shape = gather.operands, gather.params["addressing"], gather.type.shape
    source, (start, strides) = _source_of(gather, given)
    within = dict(zip(addressing.window_axes, _window_strides(addressing, strides)))
    offsets = _window_offsets(addressing, x.type.shape, strides, indices, shape, drops=False)
    gather.op, gather.operands = "take", [source, offsets]
    gather.params = {
        "window": Affine(start, tuple(within.get(axis, 0) for axis in range(len(shape)))),
        "window_axes": tuple(within),
        "has_elements": dims.minimum(x.type.size, 1),
    }


def expand_scatter(scatter: Node, by_sorting: bool) -> None:
    """The updates get the positions as their first axes. For a GPU, several windows are sorted by destination."""
    (x, indices, updates), addressing = scatter.operands, scatter.params["addressing"]
    dense = dense_layout(x.type.shape).strides
    offsets = _window_offsets(addressing, x.type.shape, dense, indices, updates.type.shape, drops=True)
    order, strides = addressing.positions_first(updates.type.rank), _window_strides(addressing, dense)
    shape = tuple(updates.type.shape[axis] for axis in order)
    updates = Node("transpose", updates.type.with_shape(shape), [updates], {"permutation": order})
    may_overlap = not set(addressing.start_axes) <= set(addressing.dropped_axes)
    scatter.op, scatter.operands = "put", [x, offsets, updates]
    scatter.params |= {"strides": strides, "may_overlap": may_overlap}
    if by_sorting and offsets.type.size != 1:
        places = _spread(offsets, shape, tuple(range(offsets.type.rank)))
        for axis, stride in enumerate(strides, offsets.type.rank):
            places = _apply("add", places, _counting(axis, stride, shape))
        flat = [Node("reshape", each.type.with_shape([each.type.size]), [each]) for each in (places, updates)]
        scatter.op = "put_sorted"
        scatter.operands = [x, *(Node("sort", each.type, [flat[0], each], {"axis": 0}) for each in flat)]
