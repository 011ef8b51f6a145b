"""`vmap`. It traces the function for one element and makes a request: a pass batches it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.patterns import Layout, containers
from tfc.frontend.core.sizes import as_dim, as_shape
from tfc.frontend.functions.manipulation import moveaxis
from tfc.frontend.mutation.layouts import UNKNOWN
from tfc.frontend.tracing.bodies import without_effects
from tfc.frontend.tracing.calls import call_with, named
from tfc.frontend.tracing.function import TracedFunction, name_of
from tfc.frontend.tracing.operands import Operands, strides_for_part
from tfc.frontend.tracing.staging import bind_staged, stage, unnamed
from tfc.frontend.transforms.derivatives import transformed
from tfc.ir import ops
from tfc.ir.builder import current_builder, replay_into
from tfc.ir.errors import ArgumentError, AxisError, EffectError
from tfc.ir.module import Value, full
from tfc.passes.dce import eliminate_dead_sizes
from tfc.passes.debugging.observers import without_observers
from tfc.passes.flow import dependents
from tfc.passes.pipeline import flattened


def vmap(fun: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0, *, axis_size: Any = None) -> Callable[..., Any]:
    """`fun`, mapped over an axis of its arguments.

    `in_axes` is an axis, None for an argument that is not mapped, or a pytree of those with an entry for each
    positional argument. Keyword arguments are mapped over axis 0. `out_axes` places the axis in the results.
    """
    return transformed(_mapped, fun, tuple(in_axes) if isinstance(in_axes, list) else in_axes, out_axes, axis_size)


def _axis_for_each_leaf(what: str, axes: Any, tree: Any) -> list[int | None]:
    entries, nesting = pytrees.flatten(axes, none_is_leaf=True)
    if stray := [axis for axis in entries if axis is not None and not isinstance(axis, int | np.integer)]:
        raise ArgumentError(f"{what} holds {stray[0]!r}", "Give integers, and None for what is not mapped.")
    try:
        parts = nesting.flatten_up_to(tree)
    except ValueError:
        found = pytrees.sketch(pytrees.flatten(tree)[1])
        raise ArgumentError(f"{what} is {axes!r}, which does not fit values nested as {found}") from None
    structures = [pytrees.flatten(part)[1] for part in parts]
    mapped = (structure for axis, structure in zip(entries, structures) if axis is not None)
    if any(node.type is Layout for structure in mapped for _, node in containers(structure)):
        hint = f"Give it None in {what}, or loop over its items."
        raise ArgumentError("an ArrayList has no axis to map over or to stack along", hint)
    return [axis for axis, structure in zip(entries, structures) for _ in range(structure.num_leaves)]


def _batch_first(leaf: Any, axis: int) -> Array:
    x = as_array(leaf)._snapshot()
    if not -x.ndim <= axis < x.ndim:
        raise AxisError(f"vmap cannot map over axis {axis} of {x._type}", "Give None in in_axes for that argument.")
    return moveaxis(x, axis, 0) if axis else x


def _mapped(fun: Callable[..., Any], in_axes: Any, out_axes: Any, axis_size: Any, /, *args: Any, **kwargs: Any) -> Any:
    inputs = Operands(named(args, kwargs))
    leaves = inputs.leaves
    axes = _axis_for_each_leaf("in_axes", in_axes, args) + _axis_for_each_leaf("in_axes", 0, kwargs)
    batches = {i: _batch_first(leaves[i], axis) for i, axis in enumerate(axes) if axis is not None}
    sizes = [*([] if axis_size is None else as_shape(as_dim(axis_size))), *(x._type.shape[0] for x in batches.values())]
    if not sizes:
        raise ArgumentError("vmap has no argument to map over", "Give an axis in in_axes, or give axis_size.")
    message = f"vmap needs one size for the mapped axes, and was given {', '.join(map(str, sizes))}"
    operands = [conform(x, (sizes[0], *x._type.shape[1:]), message) for x in batches.values()]

    changed: list[Any] = []

    def one(rows: list[Array]) -> tuple[Any, list[Any]]:
        replaced = dict(zip(batches, rows))
        given = inputs.for_body([replaced.get(i, leaf) for i, leaf in enumerate(leaves)])
        result, changes = call_with(fun, given.tree, len(args)), given.changes()
        changed[:] = changes
        if shared := [key.leaf for key in changed if key.leaf not in batches]:
            raise EffectError(
                f"vmap cannot replace {inputs.name_of(shared[0])}, which all elements share", "Map over it."
            )
        return result, list(changes.values())

    types = [x._type.with_shape(x._type.shape[1:]) for x in operands]
    strides = [
        (UNKNOWN if axes[i] else strides_for_part(leaves[i])) if t.rank else None for i, t in zip(batches, types)
    ]
    unmapped = (leaf for i, leaf in enumerate(leaves) if i not in batches)
    body = without_effects(
        "the function of vmap", fun, partial(stage, name_of(fun), one, types, (), strides), *unmapped
    )
    eliminate_dead_sizes(body.function)  # One that differs between elements would have them taken one by one.
    attributes = {"callee": body.function, "mapped": tuple(range(len(operands))), "size": sizes[0]}
    result, values = body.structure.unflatten(bind_staged(ops.vmap, operands + body.captured, attributes, [body]))
    (results, nesting), placed = pytrees.flatten(result), _axis_for_each_leaf("out_axes", out_axes, result)
    common = _unmapped_results(body, len(operands), placed) if None in placed else iter(())
    results = [next(common) if axis is None else moveaxis(x, 0, axis) for x, axis in zip(results, placed)]
    inputs.apply({key: moveaxis(x, 0, axes[key.leaf]) for key, x in zip(changed, values)}, fun)
    return nesting.unflatten(results)


def _unmapped_results(body: TracedFunction, count: int, axes: list[int | None]) -> Iterator[Array]:
    """They are computed on their own, since the batch may be empty."""
    function = without_observers(flattened(body.function))
    mapped, wanted = dependents(function, tuple(range(count))), [x for x, a in zip(function.results, axes) if a is None]
    if stray := [result for result in wanted if result in mapped]:
        raise ArgumentError(f"out_axes is None for a {stray[0].type} that depends on a mapped argument")

    def run(arguments: list[Value]) -> list[Value]:
        values = dict(zip(function.arguments[count:], arguments))
        for operation in function.operations():
            # A loop may give results of both kinds.
            if mapped.isdisjoint(operation.operands) or not mapped.issuperset(operation.results):
                values |= {x: full(x.type, 0) for x in operation.operands if x in mapped}
                replay_into(values, current_builder(), [operation])
        return [values[result] for result in wanted]

    return iter(bind_staged(ops.call, body.captured, {"callee": unnamed(function.input_types[count:], run)}, [body]))
