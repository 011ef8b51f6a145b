"""Builds the ops that read or write a `Place` straight in its base."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

from tfc.ir import dims, ops
from tfc.ir.dims import Dim, Shape
from tfc.ir.module import Value, full
from tfc.ir.ops.indexing import GATHER_NAMES, SCATTER_NAMES, Addressing
from tfc.ir.types import INT64, Axes, TensorType, inverse_permutation, replace_at
from tfc.passes.windows.place import Move, Place, Span

_COMBINING = {"add": ops.add, "multiply": ops.mul, "min": ops.minimum, "max": ops.maximum}


class Write(NamedTuple):
    place: Place
    values: Value
    combine: str


def _reshaped(x: Value, shape: Shape) -> Value:
    return x if x.type.shape == shape else ops.reshape(x, shape=shape)


def transposed(x: Value, permutation: Axes) -> Value:
    return x if list(permutation) == sorted(permutation) else ops.transpose(x, permutation=permutation)


def _spread(x: Value, shape: Shape) -> Value:
    """`x` has this shape already, or is a scalar."""
    return x if x.type.shape == shape else ops.broadcast(x, shape=shape, axes=())


def _filled(size: Dim, shape: Shape) -> Value:
    return full(TensorType(INT64, shape), size) if isinstance(size, int) else _spread(ops.size(value=size), shape)


def component_of(indices: Value, vector_axis: int, component: int) -> Value:
    """One number from each index vector."""
    shape, rank = indices.type.shape, indices.type.rank
    if vector_axis == rank:
        return indices
    starts, sizes = replace_at((0,) * rank, vector_axis, component), replace_at(shape, vector_axis, 1)
    part = ops.slice(indices, starts=starts, sizes=sizes, strides=(1,) * rank)
    return _reshaped(part, shape[:vector_axis] + shape[vector_axis + 1 :])


def _start(move: Move, positions: Shape) -> Value:
    return _spread(component_of(move.indices, move.vector_axis, move.component), positions)


def _lowest(span: Span, positions: Shape) -> Value:
    """With each move clamped, as a gather does it."""
    terms = [] if span.moves and span.low == 0 else [_filled(span.low, positions)]
    for move in span.moves:
        start = ops.maximum(ops.minimum(_start(move, positions), _filled(move.last, positions)), _filled(0, positions))
        terms.append(start if move.factor == 1 else start * _filled(move.factor, positions))
    return reduce(ops.add, terms)


def _fits(place: Place) -> Value:
    """For each window of a place that moves, whether a scatter would write it."""
    shape, conditions = place.positions, []
    for move in place.moves:
        start = _start(move, shape)
        conditions += [ops.le(start.like(0), start), ops.le(start, _filled(move.last, shape))]
    return reduce(ops.and_, conditions)


def _vectors(place: Place, drops: bool) -> tuple[Value, Addressing]:
    """The windows have the positions first, and no axis of size 1."""
    shape, spans, lead = place.positions, place.spans, len(place.positions)
    axes = tuple(axis for axis, span in enumerate(spans) if span.moves or span.low != 0 or span.size == 1)
    first, *rest = (_lowest(spans[axis], shape) for axis in axes)
    first = ops.select(_fits(place), first, first.like(-1)) if drops else first
    vectors = ops.concatenate(*(_reshaped(x, (*shape, 1)) for x in (first, *rest)), axis=lead) if rest else first
    dropped = tuple(axis for axis in axes if spans[axis].size == 1)
    return vectors, Addressing(tuple(range(lead, lead + len(place.order))), dropped, axes, lead, (), ())


def _hull(x: Value, place: Place, vectors: Value, addressing: Addressing) -> Value:
    """The windows, with their gaps."""
    extents = tuple(span.extent for span in place.spans)
    return ops.gather(x, vectors, **addressing.named(GATHER_NAMES), slice_sizes=extents)


def _long_spans(place: Place) -> list[Span]:
    return [span for span in place.spans if span.size != 1]


def _in_hull(place: Place) -> dict[str, Shape]:
    return {"starts": (0,) * len(place.order), "strides": tuple(span.step for span in _long_spans(place))}


def _in_base(place: Place) -> dict[str, Shape]:
    return {"starts": tuple(span.low for span in place.spans), "strides": tuple(span.step for span in place.spans)}


def _turned(x: Value, place: Place) -> Value:
    axes = tuple(i for i, span in enumerate(_long_spans(place), len(place.positions)) if span.backward)
    return ops.reverse(x, axes=axes) if axes else x


def _to_view(place: Place) -> Axes:
    lead = len(place.positions)
    return (*range(lead), *(lead + sorted(place.order).index(axis) for axis in place.order))


def _as_view(x: Value, place: Place) -> Value:
    """From the order of the base to that of the view."""
    x = _turned(_reshaped(x, (*place.positions, *(span.size for span in _long_spans(place)))), place)
    return _reshaped(transposed(x, _to_view(place)), place.positions + place.shape)


def _as_in_base(x: Value, place: Place) -> Value:
    """From the order of the view to that of the base, without its axes of size 1."""
    x = _reshaped(x, (*place.positions, *(size for size in place.shape if size != 1)))
    return _turned(transposed(x, inverse_permutation(_to_view(place))), place)


def read(place: Place) -> Value:
    if not place.moves:
        return _as_view(ops.slice(place.base, sizes=place.sizes, **_in_base(place)), place)
    part = _hull(place.base, place, *_vectors(place, drops=False))
    if place.has_gaps:
        part = ops.slice(part, sizes=tuple(span.size for span in _long_spans(place)), **_in_hull(place))
    for limit, span in zip(place.base.type.shape, place.spans):
        for last in (move.last for move in span.moves if move.last + 1 != limit):
            if not dims.is_nonnegative(last):  # A gather from an empty view gives zeros, whatever its base holds.
                has_elements = ops.le(_filled(0, ()), _filled(last, ()))
                part = ops.select(_spread(has_elements, part.type.shape), part, part.like(0))
    return _as_view(part, place)


def written(x: Value, write: Write) -> Value:
    """`x`, which stands for the base, after `write`."""
    (place, _, combine), values = write, _as_in_base(write.values, write.place)
    if not place.moves:
        return ops.update_slice(x, _reshaped(values, place.sizes), **_in_base(place))
    vectors, addressing = _vectors(place, drops=True)
    if place.has_gaps:
        hull = _hull(x, place, vectors, addressing)
        if combine != "set":
            values = _COMBINING[combine](ops.slice(hull, sizes=values.type.shape, **_in_hull(place)), values)
        values, combine = ops.update_slice(hull, values, **_in_hull(place)), "set"
    return ops.scatter(x, vectors, values, **addressing.named(SCATTER_NAMES), combine=combine)
