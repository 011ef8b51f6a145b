"""Batching rules of branches and loops. No element ever meets the errors or the NaN of a path that it does not take."""

from __future__ import annotations

import itertools

from tfc.ir import dims, ops
from tfc.ir.builder import build, inline
from tfc.ir.constants import REARRANGING
from tfc.ir.module import Function, Operation, Value, full
from tfc.ir.ops.control import Loop, shapes_of
from tfc.ir.ops.indexing import GATHER_NAMES, SCATTER_NAMES, Addressing
from tfc.ir.symbols import all_bound_symbols, used_in
from tfc.ir.types import INT64, Axes
from tfc.passes.batching.driver import BATCH_RULES, Batch, RaggedError, swap_first_axes
from tfc.passes.flow import Flow, deciders, passed_on, positions_in
from tfc.passes.regions import picked, run_one, types_of

# These cannot fail, and a derivative through them stays zero on the side of a select that is not chosen.
_HARMLESS = (*REARRANGING, ops.constant, ops.size, ops.iota, ops.reduce_sum, ops.concatenate, ops.pad, ops.zero_map)


def _reached(batch: Batch, operation: Operation, operands: list[Value]) -> set[Value]:
    return Flow([operation]).forward(picked(operation.operands, batch.mapped(operation.operands, operands)))


def _branches(batch: Batch, operation: Operation, operands: list[Value]) -> list[Value]:
    reached = _reached(batch, operation, operands)
    if not reached.isdisjoint(deciders(operation)):
        return _divergent_branches(batch, operation, operands)
    mapped = batch.mapped(passed_on(operation, operation.operands), passed_on(operation, operands))
    lifting = positions_in(operation.results, reached)
    bodies = tuple(batch.body(body, mapped, lifting) for body in operation.bodies)
    shapes = shapes_of(batch.types(types_of(operation.results), lifting))
    return operation.op(*operands, bodies=bodies, shapes=shapes, binds=operation.attributes["binds"])


def _divergent_branches(batch: Batch, operation: Operation, operands: list[Value]) -> list[Value]:
    if operation.attributes["binds"]:
        raise RaggedError
    (index, *given), bodies = operands, operation.bodies
    index = ops.minimum(ops.maximum(index, index.like(0)), index.like(len(bodies) - 1))
    results = [full(result.type.stacked(batch.size), 0) for result in operation.results]
    for number, body in enumerate(bodies):
        is_taken = ops.eq(index, index.like(number))
        if all(inner.op.is_elementwise or inner.op in _HARMLESS for inner in body.operations()):
            masks = (ops.broadcast(is_taken, shape=x.type.shape, axes=(0,)) for x in results)
            results = list(map(ops.select, masks, batch.run(body, given), results))
        else:
            results = _on_chosen_rows(batch, body, is_taken, given, results)
    return results


def _on_chosen_rows(
    batch: Batch, body: Function, is_taken: Value, given: list[Value], results: list[Value]
) -> list[Value]:
    """Gather the rows that take `body`, run it on them alone, and scatter what it gives into `results`."""
    taken = used_in(body).union(all_bound_symbols(body), dims.symbols([batch.size]))
    count = dims.symbol(next(name for i in itertools.count(1) if (name := f"chosen_{i}") not in taken))
    mapped, operands = batch.mapped(body.arguments, given), [is_taken, *given, *results]

    def run(arguments: list[Value]) -> list[Value]:
        chosen, inputs, outputs = arguments[0], arguments[1 : 1 + len(given)], arguments[1 + len(given) :]
        ones = ops.convert(chosen, dtype=INT64)
        ops.bind_size(ops.reduce_sum(ones, axes=(0,)), name=count, bound=batch.size)
        ranks = ops.recurrence(ones.like(1), ones, axis=0, backward=False) * ones - 1
        rows = _put_rows(full(ones.type.with_shape([count]), 0), ranks, ops.iota(length=batch.size))
        inputs = [_take_rows(x, rows) if i in mapped else x for i, x in enumerate(inputs)]
        return [_put_rows(old, rows, new) for old, new in zip(outputs, Batch(count).run(body, inputs))]

    bodies = [build(types_of(operands), each) for each in (lambda arguments: arguments[1 + len(given) :], run)]
    has_rows = ops.convert(ops.reduce_max(is_taken, axes=(0,)), dtype=INT64)
    return run_one(ops.switch, [has_rows, *operands], bodies, types_of(results))


def _rows_of(x: Value) -> Addressing:
    return Addressing(tuple(range(1, x.type.rank)), (0,), (0,), 1, (), ())


def _take_rows(x: Value, rows: Value) -> Value:
    return ops.gather(x, rows, **_rows_of(x).named(GATHER_NAMES), slice_sizes=(1, *x.type.shape[1:]))


def _put_rows(x: Value, rows: Value, new: Value) -> Value:
    return ops.scatter(x, rows, new, **_rows_of(x).named(SCATTER_NAMES), combine="set")


def _loop(batch: Batch, operation: Operation, operands: list[Value]) -> list[Value]:
    loop, reached = Loop(**operation.attributes), _reached(batch, operation, operands)
    if not reached.isdisjoint(deciders(operation)):
        return _divergent_loop(batch, operation, operands)
    mapped, lifting = positions_in(loop.body.arguments, reached), positions_in(operation.results, reached)
    start, arguments, results = loop.fixed + loop.carried, loop.body.arguments, loop.body.results
    if any(start <= i < start + len(loop.tabled) for i in mapped):
        raise RaggedError
    # The steps stay the first axis of what is taken or given in pieces, and so do the rows of a run.
    taken, given = tuple(i for i in mapped if i >= start), tuple(i for i in lifting if i >= loop.carried)
    runs_in = tuple(i for i in taken if arguments[i].type.rank == operation.operands[i].type.rank)
    runs_out = tuple(i for i in given if results[i].type.rank == operation.results[i].type.rank)
    types = batch.types(loop.body.input_types, mapped)
    types = [t.with_shape((t.shape[1], t.shape[0], *t.shape[2:])) if i in runs_in else t for i, t in enumerate(types)]
    body = build(types, lambda xs: _swapped(batch.run(loop.body, _swapped(xs, runs_in), lifting), runs_out))
    shapes = [
        (*s[: i in given], batch.size, *s[i in given :]) if i in lifting else s for i, s in enumerate(loop.shapes)
    ]
    batched = loop._replace(bodies=(body, *(batch.body(c, mapped, ()) for c in loop.bodies[1:])), shapes=tuple(shapes))
    return _swapped(batched.emit(_swapped(batch.lifted(operation.operands, operands, mapped), taken)), given)


def _swapped(values: list[Value], positions: Axes) -> list[Value]:
    return [swap_first_axes(x) if i in positions else x for i, x in enumerate(values)]


def _divergent_loop(batch: Batch, operation: Operation, operands: list[Value]) -> list[Value]:
    """It runs while any element does. The others keep their values."""
    loop = Loop(**operation.attributes)
    if loop.binds or loop.varying or len(operation.results) > loop.carried:
        raise RaggedError
    (step, condition), types = loop.bodies, loop.body.input_types

    def step_if_running(arguments: list[Value]) -> list[Value]:
        index = ops.convert(inline(condition, arguments)[0], dtype=INT64)
        rest = build(types, lambda xs: xs[loop.fixed :])
        return run_one(ops.switch, [index, *arguments], [rest, step], step.output_types)

    operands = batch.lifted(operation.operands, operands, range(loop.fixed, len(operands)))
    body = batch.body(build(types, step_if_running), batch.mapped(operation.operands, operands))
    any_runs = build(body.input_types, lambda xs: [ops.reduce_max(batch.run(condition, xs)[0], axes=(0,))])
    return loop._replace(bodies=(body, any_runs), shapes=shapes_of(body.output_types)).emit(operands)


BATCH_RULES.update({ops.switch: _branches, ops.checkpoint: _branches, ops.scan: _loop, ops.while_: _loop})
