"""Moves each nest of a block up to an earlier one that it can share a kernel with, and drops what is no longer read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from tfc.codegen.graph.graph import Binding
from tfc.codegen.plan.backend import Backend
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.merging import GENEROUS, MODEST, continued, merged
from tfc.codegen.plan.nest import Nest
from tfc.codegen.plan.phases import Growth, Loop, Read, Statement
from tfc.ir import dims
from tfc.ir.interface import Failure

Statements = list[Nest | Statement]

# In statements: how far a nest moves, and from how many on a block counts as an unrolled loop.
_REACH, _UNROLLED = 12, 200
# Static arrays of fewer elements stay in the cache between kernels.
_LARGE = 1 << 13


def with_fewer_passes(statements: Sequence[Nest | Statement], wanted: Iterable[Buffer], backend: Backend) -> Statements:
    def is_large(nest: Nest) -> bool:
        count = dims.product(nest.sizes)
        return len(statements) < _UNROLLED and (not isinstance(count, int) or count >= _LARGE)

    def merge(first: Nest, second: Nest) -> Nest | None:
        nest = merged(first, second, GENEROUS if is_large(second) else MODEST)
        return nest if nest and backend.gains_from(nest, (first, second)) else None

    def reach(nest: Nest) -> int:
        return _REACH if is_large(nest) else 1

    def can_wait(nest: Nest) -> bool:
        """A nest has one kind of reduction. One that only reads an array saves the least by taking that place."""
        return is_large(nest) and bool(nest.serial) and len(nest.steps) == 1

    fewer = _joined(statements, merge, lambda nest: 0 if can_wait(nest) else reach(nest))
    fewer = _joined(fewer, merge, lambda nest: reach(nest) if can_wait(nest) else 0)
    fewer = _without_dead_stores(fewer, set(wanted))
    return _joined(fewer, continued, lambda _: 1) if backend.continues_reductions else fewer


def _joined(
    statements: Iterable[Nest | Statement], join: Callable[[Nest, Nest], Nest | None], reach: Callable[[Nest], int]
) -> Statements:
    fewer: Statements = []
    for each in statements:
        if not isinstance(each, Nest):
            fewer.append(each)
            continue
        for position in _places_for(each, fewer, reach(each)):
            if isinstance(earlier := fewer[position], Nest) and (nest := join(earlier, each)):
                fewer[position] = nest
                break
        else:
            fewer.append(each)
    return fewer


def _places_for(nest: Nest, before: Statements, reach: int) -> Iterator[int]:
    """From the last back, up to the first statement that it must follow."""
    for position in range(len(before) - 1, max(len(before) - reach, 0) - 1, -1):
        yield position
        other = before[position]
        if isinstance(other, Nest | Launch):
            if not set(other.outputs).isdisjoint(nest.inputs + nest.outputs) or set(other.inputs) & set(nest.outputs):
                return
        elif not isinstance(other, Read) or isinstance(other.action, Binding) or set(other.scalars) & set(nest.outputs):
            return


def _buffers_of(statement: Nest | Statement) -> set[Buffer]:
    match statement:
        case Nest() | Launch():
            return {*statement.inputs, *statement.outputs}
        case Read(_, scalars):
            return set(scalars)
        case Growth():
            return set(statement)
        case Failure():
            return set()
    phases = [phase for block in statement.blocks for phase in block.walk()]
    found = {buffer for phase in phases for buffer in phase.buffers + phase.scalars}
    controls = [statement, *(phase.then for phase in phases if phase.then)]
    return found.union(*([*x.passed, *x.results, *(x.fresh if isinstance(x, Loop) else ())] for x in controls))


def _without_dead_stores(statements: Statements, wanted: set[Buffer]) -> Statements:
    """Those into a buffer that no other statement knows, since its readers have moved into the nest."""
    if all(not isinstance(each, Nest) or len(each.stores) == 1 for each in statements):
        return statements
    users = Counter(buffer for each in statements for buffer in _buffers_of(each))

    def pruned(nest: Nest) -> Nest:
        own = {buffer for buffer in nest.outputs if users[buffer] == 1} - wanted - {load.buffer for load in nest.loads}
        stores = [store for store in nest.stores if store.combiner or store.buffer not in own]
        return replace(nest, stores=stores) if 0 < len(stores) < len(nest.stores) else nest

    return [pruned(each) if isinstance(each, Nest) else each for each in statements]
