"""`cond`, `switch` and `checkpoint`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import as_written
from tfc.frontend.core.bind import bind_many
from tfc.frontend.core.conversion import as_array, cast, result_type, weakened
from tfc.frontend.core.trace import Trace, current_scope, guard
from tfc.frontend.environment.watch import Watch
from tfc.frontend.functions.elementwise import minimum
from tfc.frontend.mutation.memory import Memory
from tfc.frontend.mutation.passthrough import Passthrough, keep_apart
from tfc.frontend.mutation.results import arrays_without_axes, keep_mutable
from tfc.frontend.tracing.bodies import without_effects
from tfc.frontend.tracing.calls import Arguments, TracedCall, call_with, named
from tfc.frontend.tracing.changes import claim_outside, laid_out_like, parts_of
from tfc.frontend.tracing.function import TracedFunction, name_of, placeholder
from tfc.frontend.tracing.operands import BodyInputs, Operands
from tfc.frontend.tracing.staging import bind_staged, is_staged, share_captures, stated_shapes, unnamed
from tfc.frontend.transforms.derivatives import transformed
from tfc.frontend.transforms.tangents import as_primal
from tfc.ir import dims, ops
from tfc.ir.builder import inline
from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError, DTypeError, EffectError, ShapeError
from tfc.ir.module import Function, Value
from tfc.ir.ops.control import shapes_of
from tfc.ir.relations import equal
from tfc.ir.symbols import Symbols, bound_in
from tfc.ir.types import BOOL, INT64, TensorType
from tfc.passes.regions import fitted

_HINT = "All branches must return the same nesting, dtypes and shapes."


class _Outcome(NamedTuple):
    """What a branch returned, and the symbols that it bound on the way."""

    leaves: list[Array]
    structure: pytrees.Structure
    # The positions of the leaves that are arrays without axes, and of those that are operands, with the caller's.
    without_axes: list[int]
    passed_on: dict[int, Array]
    memories: dict[int, Memory]
    local: Symbols = frozenset()


def _outcome(branch: Callable[..., Any], inputs: BodyInputs, operands: Operands, is_traced: bool) -> _Outcome:
    passed = Passthrough(inputs.leaves, operands.leaves)
    results, nesting = pytrees.flatten(as_written(branch)(*inputs.values))
    memories = passed.memories_behind(results) if is_traced else {}
    leaves = list(map(as_primal, results))
    return _Outcome(leaves, nesting, arrays_without_axes(results), passed.among(results), memories)


def scalar_of(what: str, x: Any, kinds: str) -> Array:
    array = as_array(x)
    if array.ndim:
        raise ShapeError(f"{what} is {array._type}, not a scalar", "Reduce it, or use tfc.where or tfc.vmap.")
    if array.dtype.kind not in kinds:
        wanted = {"b": "a boolean", "iuf": "a real number"}.get(kinds, "an integer")
        raise DTypeError(f"{what} is {array._type}, not {wanted}")
    return array


def cond(pred: Any, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *operands: Any) -> Any:
    """`true_fun(*operands) if pred else false_fun(*operands)`. Compiled code runs only that branch."""
    return switch(cast(scalar_of("the predicate of cond", pred, "biufc"), BOOL), [false_fun, true_fun], *operands)


def switch(index: Any, branches: Sequence[Callable[..., Any]], *operands: Any) -> Any:
    """`branches[index](*operands)`, with `index` clamped to their range."""
    if not (branches := list(branches)) or not all(map(callable, branches)):
        raise ArgumentError("the branches must be one function or more", "Write lambda x: ... for each.")
    index = scalar_of("the index of switch", index, "biu")
    index = cast(minimum(index, len(branches)) if index.dtype == np.uint64 else index, INT64)
    inputs = Operands({f"operand {i}": operand for i, operand in enumerate(operands)})
    given = list(map(as_primal, inputs.leaves))
    if not is_staged([index, *given]):
        return _take_branch(branches, min(max(int(index), 0), len(branches) - 1), inputs, given)
    traces = [without_effects("a branch", branch, partial(_Branch, branch, inputs, given)) for branch in branches]
    # Each gives every value that any of them changes. Where it does not change one, that is an operand.
    changed: list[Any] = list(dict.fromkeys(key for branch in traces for key in branch.changes))
    before = [key.contents if isinstance(key, Memory) else given[key.leaf] for key in changed]
    outcomes = [branch.outcome_with(changed, before) for branch in traces]
    (types, binds), (captured, functions) = _agreed(outcomes), share_captures(traces)
    completed = (branch.completed(function, changed, before) for branch, function in zip(traces, functions))
    agreeing = tuple(returning(function, types, binds) for function in completed)
    attributes = {"bodies": agreeing, "shapes": shapes_of(types), "binds": tuple(binds)}
    results = bind_staged(ops.switch, [index, *captured, *given, *before], attributes, traces)
    result, values = _nested(results, outcomes)
    inputs.apply(dict(zip(changed, values)), branches)
    return result


def _take_branch(branches: list[Callable[..., Any]], index: int, operands: Operands, given: list[Array]) -> Any:
    own = [
        leaf if isinstance(leaf, Array) else laid_out_like(x._snapshot(), leaf)
        for leaf, x in zip(operands.leaves, given)
    ]
    inputs = operands.for_body(own)
    taken, changes = _outcome(branches[index], inputs, operands, False), inputs.changes()
    outcomes, watch = [], Watch(branches)
    for branch in branches:
        # This is only to compare their types. A branch may fail on the values that it closes over, or need values.
        with suppress(IndexError, ValueError, ArithmeticError, TypeError, EffectError):
            outcomes.append(_Branch(branch, Operands(operands.tree), given).outcome)
    watch.restore()
    types, _ = _agreed([taken, *outcomes]) if len(outcomes) < len(branches) else _agreed(outcomes)
    operands.apply({key: as_primal(value) for key, value in changes.items()}, branches)
    return _nested([cast(x, type.dtype) for x, type in zip(taken.leaves, types)], [taken, *outcomes])[0]


class _Branch(TracedFunction):
    """Its results are those of the function, and then the values of its `changes`."""

    def __init__(self, function: Callable[..., Any], operands: Operands, given: list[Array]) -> None:
        trace = Trace(name_of(function), is_staged=True)
        arguments = [placeholder(trace, x._type, is_weak=x._is_weak) for x in given]
        inputs = operands.for_body(list(map(laid_out_like, arguments, operands.leaves)))

        def run() -> list[Array]:
            self.outcome = _outcome(function, inputs, operands, True)
            changes = inputs.changes() | {memory: memory.contents for memory in claim_outside()}
            self.changes = {key: as_primal(value) for key, value in changes.items()}
            return [*self.outcome.leaves, *self.changes.values()]

        super().__init__(trace, run)
        self.outcome = self.outcome._replace(local=bound_in(self.function))

    def outcome_with(self, changed: list[Any], before: list[Array]) -> _Outcome:
        values = [self.changes.get(key, old) for key, old in zip(changed, before)]
        return self.outcome._replace(leaves=self.outcome.leaves + values)

    def completed(self, function: Function, changed: list[Any], before: list[Array]) -> Function:
        """`function`, which also takes the values `before`, and gives one for each of `changed`."""
        count, own = len(function.input_types), len(self.outcome.leaves)

        def call(arguments: list[Value]) -> list[Value]:
            results = inline(function, arguments[:count])
            values = dict(zip(changed, arguments[count:])) | dict(zip(self.changes, results[own:]))
            return results[:own] + [values[key] for key in changed]

        return unnamed(function.input_types + [x._type for x in before], call) if changed else function


def _nested(results: list[Array], outcomes: Sequence[_Outcome]) -> tuple[Any, list[Array]]:
    """The result, and the values after its leaves. Where every branch gives a Python number, it promotes as one."""
    weak = (all(x._is_weak for x in alternatives) for alternatives in zip(*(outcome.leaves for outcome in outcomes)))
    leaves, structure = list(map(weakened, results, weak)), outcomes[0].structure
    keep_mutable(leaves, [i for i in outcomes[0].without_axes if all(i in each.without_axes for each in outcomes)])
    for i in range(structure.num_leaves):
        operand = outcomes[0].passed_on.get(i)
        if operand is not None and all(each.passed_on.get(i) is operand for each in outcomes):
            leaves[i] = operand
        else:
            keep_apart(leaves[i], (each.memories[i] for each in outcomes if i in each.memories))
    return structure.unflatten(leaves[: structure.num_leaves]), leaves[structure.num_leaves :]


def _agreed(outcomes: Sequence[_Outcome]) -> tuple[list[TensorType], list[Dim]]:
    """The types of the results, and the new symbols in them: a size that a branch finds from data may be any."""
    if len({outcome.structure for outcome in outcomes}) > 1:
        found = " and ".join(dict.fromkeys(pytrees.sketch(outcome.structure) for outcome in outcomes))
        raise ShapeError(f"the branches return {found}", _HINT)
    local, types, symbols = Symbols().union(*(outcome.local for outcome in outcomes)), [], dict[tuple[Dim, ...], Dim]()
    for alternatives in zip(*(outcome.leaves for outcome in outcomes)):
        message = f"the branches return {' and '.join(dict.fromkeys(str(x._type) for x in alternatives))}"
        dtype = result_type(*alternatives)
        if any(x.dtype != dtype and not x._is_weak for x in alternatives):
            raise DTypeError(message, _HINT)
        if len({x.ndim for x in alternatives}) > 1:
            raise ShapeError(message, _HINT)
        shape = []
        for sizes in zip(*(x._type.shape for x in alternatives)):
            if not local & dims.symbols(sizes):
                for size in sizes:
                    guard(equal(size, sizes[0]), message, _HINT)
            elif sizes not in symbols:
                symbols[sizes] = current_scope().new_symbol()
            shape.append(symbols.get(sizes, sizes[0]))
        types.append(TensorType(dtype, tuple(shape)))
    return types, list(symbols.values())


def returning(function: Function, types: list[TensorType], binds: list[Dim]) -> Function:
    def call(arguments: list[Value]) -> list[Value]:
        results = [ops.convert(x, dtype=type.dtype) for x, type in zip(inline(function, arguments), types)]
        own = [
            t.with_shape(a if b in binds else b for a, b in zip(x.type.shape, t.shape)) for x, t in zip(results, types)
        ]
        return fitted(results, own)

    return unnamed(function.input_types, call)


def checkpoint(fun: Callable[..., Any], *, static_argnums: int | Sequence[int] = ()) -> Callable[..., Any]:
    """`fun`, keeping nothing but its arguments for the backward pass, which computes the rest again.

    Python's values stay what they are, so `static_argnums` is needed for nothing, and is here for JAX's code.
    """
    return transformed(_checkpointed, fun)


def _checkpointed(fun: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    arguments, returned, memories = named(args, kwargs), dict[int, Array](), dict[int, Memory]()

    def run(given: Arguments) -> Any:
        passed = Passthrough(*([x for _, x, _ in parts_of(tree)] for tree in (given, arguments)))
        result = call_with(fun, given, len(args))
        returned.update(passed.among(leaves := pytrees.flatten(result)[0]))
        memories.update(passed.memories_behind(leaves))
        return result

    call = TracedCall(fun, arguments, run)
    body = call.traced
    shapes, binds = stated_shapes(body.function)

    attributes = {"bodies": (body.function,), "shapes": shapes, "binds": binds}
    with call.committing() as changed:
        results = bind_many(ops.checkpoint, body.captured, attributes, body.computed, body.uses_symbols)
        result, changed[:] = body.nest(results)
    leaves, structure = pytrees.flatten(result)
    for i in memories.keys() - returned.keys():
        keep_apart(leaves[i], [memories[i]])
    return structure.unflatten(returned.get(i, x) for i, x in enumerate(leaves))
