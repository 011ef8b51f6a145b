"""Values that were computed, element by element, from `x[mask]`. They can be computed in the places of `x` as well.

So `y[mask] = f(x[mask])` is a `where`, and `f(x[mask]).sum()` a sum with zeros. Nothing is then moved together.
"""

from __future__ import annotations

from tfc.frontend.core.array import Array, Tracer
from tfc.frontend.core.bind import bind, identity_of
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.trace import Trace, current_trace
from tfc.frontend.functions.elementwise import where
from tfc.ir import ops
from tfc.ir.module import Value

_MAX_OPS, _MAX_DEPTH = 64, 6
_PLAIN = (ops.broadcast, ops.constant)


def note_selection(result: Array, x: Array, mask: Array) -> None:
    """`result` is `x[mask]`, for a mask of the shape of `x`."""
    if (trace := current_trace()) is not None and result._trace is trace and result._data is None:
        trace.selected[result._value] = x._snapshot(), mask._snapshot()


def unmasked(values: Array) -> tuple[Array, Array] | None:
    """An array that has `values` where a mask holds, and that mask."""
    trace = current_trace()
    if trace is None or not trace.selected or values._trace is not trace or values.ndim != 1:
        return None
    found, masks = [values._value], list[Array]()
    for value in found:
        if value in trace.selected:
            masks.append(trace.selected[value][1])
        elif len(found) > _MAX_OPS or (producer := value.producer) is None:
            return None
        elif producer.op.is_elementwise:
            found += (operand for operand in producer.operands if operand not in found)
        elif producer.op is not ops.broadcast or producer.operands[0].type.rank:
            return None
    if not masks or not all(is_same_mask(masks[0], other) for other in masks[1:]):
        return None
    return _in_place(values._value, masks[0], trace, {}), masks[0]


def is_same_mask(a: Array, b: Array) -> bool:
    """People write the condition twice, as in `x[x > 0] = 1 / x[x > 0]`."""
    is_alike = type(a._value) is Value and type(b._value) is Value and _is_same(a._value, b._value, _MAX_DEPTH)
    return is_alike or identity_of(a) == identity_of(b)


def _is_same(a: Value, b: Value, depth: int) -> bool:
    if a == b or not depth or (one := a.producer) is None or (other := b.producer) is None:
        return a == b
    if one.op is not other.op or a.type != b.type or not (one.op.is_elementwise or one.op in _PLAIN):
        return False
    operands = (_is_same(x, y, depth - 1) for x, y in zip(one.operands, other.operands))
    return all(one.handle.attributes[key] == other.handle.attributes[key] for key in one.attributes) and all(operands)


def _in_place(value: Value, mask: Array, trace: Trace, done: dict[Value, Array]) -> Array:
    if value not in done:
        producer = value.producer
        assert producer is not None
        if value in trace.selected:  # The others get a value at which most functions are tame.
            done[value] = where(mask, trace.selected[value][0], value.type.dtype.type(1))
        elif producer.op is ops.broadcast:
            done[value] = stretch(Tracer(None, producer.operands[0], trace), mask._type.shape)
        else:
            operands = (_in_place(operand, mask, trace, done) for operand in producer.operands)
            done[value] = bind(producer.op, *operands, **producer.attributes)
    return done[value]
