"""Tracing the bodies of an op without values, and applying that op: in the trace around it, or at once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind_many, identity_of
from tfc.frontend.core.conforming import with_shape
from tfc.frontend.core.lru import BoundedCache, CacheLimits
from tfc.frontend.core.trace import Trace, current_scope, current_trace, guard
from tfc.frontend.driver.program import Program
from tfc.frontend.mutation.layouts import Strides
from tfc.frontend.tracing.function import EagerFunction, TracedFunction, jitted_calls, placeholder
from tfc.ir import dims, ops
from tfc.ir.builder import Builder, inline, substituted
from tfc.ir.dims import Dim, Shape
from tfc.ir.module import Function, Module, Value
from tfc.ir.ops.calls import all_sizes
from tfc.ir.ops.control import shapes_of
from tfc.ir.signature import describe_mismatch, solve
from tfc.ir.structure import function_key
from tfc.ir.symbols import all_bound_symbols, bound_in, used_by
from tfc.ir.types import Shapes, TensorType
from tfc.passes.regions import fitted

_programs = BoundedCache[Program](CacheLimits(256, 1))


def program_for(key: Hashable, make: Callable[[], Program]) -> Program:
    """Functions that no jitted function owns are still compiled once for each structure."""
    return _programs.get(key, make)


def stage(
    name: str,
    run: Callable[[list[Array]], Any],
    types: Sequence[TensorType],
    weak: Sequence[bool] = (),
    strides: Sequence[Strides] = (),
) -> TracedFunction:
    trace = Trace(name, is_staged=True)
    arguments = [placeholder(trace, type, is_weak=i < len(weak) and weak[i]) for i, type in enumerate(types)]
    for x, own in zip(arguments, strides):
        x._strides = own
    return TracedFunction(trace, lambda: run(arguments))


def unnamed(types: Sequence[TensorType], body: Callable[[list[Value]], Sequence[Value]]) -> Function:
    with Builder(Module(), "", types) as builder:
        return builder.finish(body(builder.arguments))


def share_captures(bodies: Sequence[TracedFunction]) -> tuple[list[Array], list[Function]]:
    """What any of the bodies captured, and the bodies as functions that take all of that before their own arguments."""
    captured = {identity_of(x): x for body in bodies for x in body.captured}
    positions = {identity: i for i, identity in enumerate(captured)}

    def reordered(body: TracedFunction) -> Function:
        def call(xs: list[Value]) -> list[Value]:
            return inline(body.function, xs[len(captured) :] + [xs[positions[identity_of(x)]] for x in body.captured])

        return unnamed([x._type for x in captured.values()] + body.own_inputs, call)

    return list(captured.values()), list(map(reordered, bodies))


def stated_shapes(body: Function) -> tuple[Shapes, Shape]:
    """The `shapes` and `binds` of an op that runs `body` once. A new symbol stands for each size bound inside."""
    local, shapes = bound_in(body), shapes_of(body.output_types)
    inner = dict.fromkeys(size for shape in shapes for size in shape if local & dims.symbols([size]))
    names = {size: current_scope().new_symbol() for size in inner}
    return tuple(tuple(names.get(size, size) for size in shape) for shape in shapes), tuple(names.values())


def is_staged(operands: Sequence[Array]) -> bool:
    trace = current_trace()
    return (trace is not None and trace.is_staged) or any(x._data is None for x in operands)


def bind_staged(
    op: ops.Op, operands: Sequence[Array], attributes: dict[str, Any], bodies: Sequence[TracedFunction]
) -> list[Array]:
    if is_staged(operands) or used_by(op, attributes):
        return bind_many(op, operands, attributes, uses_symbols=True)
    arrays = [x._known("an operand") for x in operands]
    function = canonical(unnamed([x._type for x in operands], lambda xs: op(*xs, **attributes)))
    owners = [body.trace.inlined for body in bodies if body.trace.inlined] or jitted_calls(function)
    if owners:  # A jitted function never runs in NumPy.
        target, on_compile = owners[0].target, owners[0].on_compile
        program = program_for((function_key(function), target), lambda: Program(function, target, on_compile))
        results = program.run(arrays)
        return bind_many(
            ops.call_compiled, operands, {"target": program, "sizes": all_sizes(results)}, lambda _: results
        )
    results = EagerFunction(function).run(arrays)
    found = [TensorType(x.dtype, x.shape) for x in results]
    is_traced = any(x._trace for x in operands)
    callee = unnamed(function.input_types, lambda xs: fitted(op(*xs, **attributes), found)) if is_traced else function
    return bind_many(ops.call, operands, {"callee": callee}, lambda _: results)


def canonical(function: Function) -> Function:
    names: dict[str, Dim] = {name: dims.symbol(f"found_{i}") for i, name in enumerate(all_bound_symbols(function), 1)}
    return function if all(name == str(symbol) for name, symbol in names.items()) else substituted(function, names)


def call_staged(function: Function, arrays: Sequence[Array], known: Mapping[str, Dim] = {}) -> list[Array]:
    """A call of a function that has symbols of its own. Those that it binds are new here, unless they are `known`."""
    declared, actual = function.input_types, [x._type for x in arrays]
    # One that shares the caller's symbols need not read them from its inputs, which a size such as `m * n` prevents.
    sizes, conditions = ({}, []) if declared == actual else solve(shapes_of(declared), shapes_of(actual))
    for condition in conditions:
        guard(condition, *describe_mismatch([f"input {i}" for i in range(len(arrays))], declared, actual))
    sizes |= {
        name: known[name] if name in known else current_scope().new_symbol() for name in all_bound_symbols(function)
    }
    callee = function if all(name == str(size) for name, size in sizes.items()) else substituted(function, sizes)
    operands = [with_shape(x, type.shape) for x, type in zip(arrays, callee.input_types)]
    return bind_many(ops.call, operands, {"callee": callee}, uses_symbols=True)
