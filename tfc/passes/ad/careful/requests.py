"""Answers one request, in the form that is asked for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tfc.ir import dims, ops
from tfc.ir.builder import build, copy_function, inline, inside_out, rewrite, substituted
from tfc.ir.constants import constant_of, is_zero
from tfc.ir.module import Function, Operation, Value, full
from tfc.ir.ops.factorizations import leading_triplets, lu, lu_solve, partial_svd, svd
from tfc.ir.symbols import all_bound_symbols, bound_in
from tfc.ir.types import Axes, TensorType
from tfc.passes.ad.careful import Form
from tfc.passes.ad.careful.arrays import true
from tfc.passes.ad.careful.thresholds import with_sides_kept
from tfc.passes.ad.linearize import linearize
from tfc.passes.ad.masking import Seeds, mask_all, mask_unchosen
from tfc.passes.ad.transpose import transpose
from tfc.passes.dce import eliminate_dead_ops
from tfc.passes.debugging.observers import is_observed, without_observers
from tfc.passes.flow import dependents
from tfc.passes.regions import has_any_of, picked


class Request(NamedTuple):
    op: ops.Op
    callee: Function
    wrt: Axes
    of: Axes

    @property
    def seeds(self) -> int:
        return len(self.wrt if self.op is ops.jvp else self.of)

    @property
    def point(self) -> Axes:
        """The operands with which the derivative varies."""
        return () if self.op is ops.linear_transpose else self.wrt

    def by_rules(self, callee: Function, with_values: bool) -> Function:
        if not callee.name:  # The rules would take it for a region.
            callee = copy_function(callee, self.callee.module)
        if self.op is ops.linear_transpose:
            return transpose(callee, self.wrt, self.of)
        derivative = linearize(callee, self.wrt, self.of, with_values)
        if self.op is ops.jvp:
            return derivative
        inputs, results = range(len(derivative.input_types)), range(len(derivative.output_types))
        tangents, values = inputs[len(callee.input_types) :], len(results) - len(self.of)
        return transpose(derivative, tuple(tangents), tuple(results[values:]), tuple(results[:values]))


def answer(request: Request, operands: list[Value], form: Form, with_values: bool) -> list[Value]:
    """The derivatives. With `with_values`, the results of the callee may come before them."""
    callee, first_seed = request.callee, len(operands) - request.seeds
    positions = tuple(range(first_seed, len(operands)))
    seeds = Seeds(positions, tuple(i for i in positions if _may_hold_zeros(operands[i])), request.point)
    is_nested, found = callee.holds(ops.derivative), bound_in(callee)
    has_found_sizes = any(has_any_of(type, found) for type in callee.output_types)
    with_values &= form is Form.QUICK or (form is Form.BOTH and not is_nested and not has_found_sizes)
    quick = request.by_rules(_opened(request, Form.QUICK) if is_nested else callee, with_values)
    if form is not Form.BOTH and is_observed(quick):  # A backward rule prints, and another form would print again.
        return answer(request, operands, Form.BOTH, with_values=False)
    # What an inner derivative has lost track of is lost to this one too.
    may_be_nan = is_nested or quick.holds(ops.needs_numbers)
    may_be_nan |= mask_unchosen(quick, seeds)
    if form is not Form.QUICK:
        eliminate_dead_ops(quick)
    needs_masks = form.follows_every_zero and may_be_nan
    if needs_masks or (form is not Form.QUICK and quick.holds(ops.needs_gaps)):
        if has_found_sizes and request.point:
            ops.call(*operands[:first_seed], callee=callee)  # For the sizes of the results.
        bodies = (_careful(request, seeds, quick, needs_masks), quick)[: 1 + (form is Form.BOTH)]
        values, is_forward = len(request.of) if request.point else 0, request.op is ops.jvp and not is_nested
        options = {"wrt": request.point, "seeds": request.seeds, "values": values, "is_forward": is_forward}
        results = ops.derivative(*operands, bodies=bodies, **options)
    else:
        results = ops.call(*operands, callee=quick)
    count = len(callee.output_types) * with_values if may_be_nan and not needs_masks else len(results)
    # A zero must still be seen as one, if the derivative is transposed.
    pairs = list(zip(results, quick.results))[count:]
    return results[:count] + [x if is_zero(made) else ops.needs_numbers(x) for x, made in pairs]


def drop_nan_checks(function: Function) -> None:
    """Users' rules come in the quick form, and the derivative that applies them answers for them."""
    if function.holds(ops.needs_numbers):
        rewrite(function, lambda operation, operands: operands if operation.op is ops.needs_numbers else None)


def _may_hold_zeros(seed: Value) -> bool:
    return (known := constant_of(seed)) is None or not known.all()


def _careful(request: Request, seeds: Seeds, quick: Function, needs_masks: bool) -> Function:
    callee = _opened(request, Form.CAREFUL)
    if request.point:
        callee = _with_own_sizes(callee, f"again{len(request.callee.module.functions)}")
    full_results = without_observers(request.by_rules(callee, with_values=bool(request.point)))
    count, results = len(callee.output_types), range(len(full_results.output_types))
    wanted = [*request.of, *results[count:]] if request.point else results
    derivative = build(quick.input_types, lambda xs: picked(inline(full_results, xs), wanted))
    eliminate_dead_ops(derivative)
    (mask_all if needs_masks else mask_unchosen)(derivative, seeds)
    return derivative


def _opened(request: Request, form: Form) -> Function:
    """The callee, with the derivatives inside it as plain ops in this form. One limit then serves them all."""
    callee = request.callee

    def visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        op, attributes = operation.op, operation.attributes
        if op is ops.derivative:
            return _inlined(operation, operands, form, lambda i: operation.operands[i] not in moved)
        # Outside `jit`, factors were noted as constants. They must follow their matrix when it moves.
        if op is leading_triplets and form is Form.CAREFUL:
            return op(operands[0], *svd(ops.stop_gradient(operands[0])), *operands[4:6], **attributes)
        if op is lu_solve and form is Form.CAREFUL:
            return [op(operands[0], *lu(ops.stop_gradient(operands[0]))[:2], operands[3], **attributes)]
        return None

    copy = build(callee.input_types, lambda xs: inline(callee, xs))
    if form is Form.CAREFUL:
        if copy.holds(partial_svd):
            rewrite(copy, _with_every_triplet)
        copy = with_sides_kept(copy)
    moved = set(picked(copy.arguments, request.point))
    opened = build(callee.input_types, lambda xs: inline(copy, xs, inside_out(visit)))
    if opened.holds(ops.may_be_nonzero):
        varied = dependents(opened, request.wrt)

        def forget(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
            is_varied = operation.op is ops.may_be_nonzero and operation.operands[0] in varied
            return [true(operands[0].type)] if is_varied else None

        rewrite(opened, forget)
    return opened


def _with_every_triplet(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
    """The probes of a limit need them all."""
    if operation.op is not partial_svd:
        return None
    (u, s, vh), (known, rest) = svd(operands[0]), (x.type for x in operation.results[3:])
    return [u, s, vh, ops.broadcast(ops.size(value=s.type.shape[-1]), shape=known.shape, axes=()), full(rest, 0)]


def _inlined(operation: Operation, operands: list[Value], form: Form, is_still: Callable[[int], bool]) -> list[Value]:
    attributes, (careful, *quick) = operation.attributes, operation.bodies
    if form is Form.QUICK and quick:
        return inline(quick[0], operands)
    moved = [ops.nudged(x) if i in attributes["wrt"] and is_still(i) else x for i, x in enumerate(operands)]
    derivatives = inline(careful, moved)[attributes["values"] :]
    count = len(operation.results) - len(derivatives)
    return (inline(quick[0], operands)[:count] if count else []) + derivatives


def _with_own_sizes(callee: Function, suffix: str) -> Function:
    """Beside the point it may find other sizes. Its results are cut or padded to those that were found at the point."""
    renamed = substituted(callee, {name: dims.symbol(f"{name}_{suffix}") for name in all_bound_symbols(callee)})
    return build(callee.input_types, lambda xs: list(map(_resized, inline(renamed, xs), callee.output_types)))


def _resized(x: Value, type: TensorType) -> Value:
    if x.type == type:
        return x
    window = {"starts": (0,) * type.rank, "strides": (1,) * type.rank}
    common = ops.slice(x, sizes=tuple(map(dims.minimum, x.type.shape, type.shape)), **window)
    return ops.pad(common, full(type.with_shape(()), 0), shape=type.shape, **window)
