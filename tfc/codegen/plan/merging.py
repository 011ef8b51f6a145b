"""Gives nests over the same loops one kernel, so that what they share passes through memory once."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from tfc.codegen.plan.nest import Lines, Load, Nest, renumbered, step_key
from tfc.ir import dims
from tfc.ir.dims import Shape


class Limits(NamedTuple):
    stores: int
    buffers: int
    cost: int


# Larger kernels repeat less often in an unrolled program, and each distinct one has to be compiled. They pay only where
# the arrays may be large.
MODEST, GENEROUS = Limits(3, 6, 200), Limits(6, 12, 400)
# Each may take two of the 32 words of parameters that Vulkan allows.
_MAX_SIZES = 12


def merged(first: Nest, second: Nest, limits: Limits) -> Nest | None:
    """The nest that does both, if that is safe and they have a buffer in common."""
    first, second = map(_without_unit_loops, (first, second))
    if not _may_merge(first, second):
        return None
    steps, places, shares = list(first.steps), list[int](), False
    known = {step_key(step): i for i, step in enumerate(steps)}
    known |= {
        step_key(Load(store.buffer, store.address)): store.values[0] for store in first.stores if not store.combiner
    }
    for step in second.steps:
        step = renumbered(step, places)
        if isinstance(step, Load) and step_key(unguarded := step._replace(guard=None)) in known:
            step = unguarded  # Nothing uses its value where the guard fails.
        if (key := step_key(step)) not in known:
            steps.append(step)
        shares |= key in known and isinstance(step, Load)
        places.append(known.get(key, len(steps) - 1))
    stores = [store for store in first.stores if store.buffer not in second.outputs]
    stores += [store._replace(values=tuple(places[i] for i in store.values)) for store in second.stores]
    stores.sort(key=lambda store: bool(store.combiner))
    nest = replace(first, steps=steps, stores=stores, serial=first.serial or second.serial, lines=_lines(first, second))
    return nest if shares and _is_within(nest, limits) else None


def continued(first: Nest, second: Nest) -> Nest | None:
    """The reduction `first` with `second` as its sequel, if that goes over its results and reads each where it is."""
    if not first.last.combiner or first.is_recurrence or first.is_scatter or first.sequel or second.last.combiner:
        return None
    loops, own = ([loop for loop in nest.parallel if nest.sizes[loop] != 1] for nest in (first, second))
    if [first.sizes[loop] for loop in loops] != [second.sizes[loop] for loop in own]:
        return None
    partners, rank = dict(zip(loops, own)), len(first.sizes)

    def moved(strides: Shape) -> Shape:
        return tuple(strides[partners[loop]] if loop in partners else 0 for loop in range(rank))

    sequel, result = second.with_loops(first.sizes, first.serial, moved), first.last
    address = result.address._replace(
        strides=tuple(result.address.strides[loop] if loop in loops else 0 for loop in range(rank))
    )
    reads = {load for load in sequel.loads if load.buffer is result.buffer}
    if reads != {Load(result.buffer, address)} or not {*first.inputs, *first.outputs}.isdisjoint(second.outputs):
        return None
    nest = replace(first, stores=[result._replace(address=address)], sequel=sequel, lines=_lines(first, second))
    return nest if _count_sizes(nest) <= _MAX_SIZES and len(nest.inputs + nest.outputs) <= GENEROUS.buffers else None


def _lines(first: Nest, second: Nest) -> Lines:
    return first.lines + second.lines + Lines([second.where])


def _without_unit_loops(nest: Nest) -> Nest:
    kept = [loop for loop, size in enumerate(nest.sizes) if size != 1 or loop in nest.serial]
    if len(kept) == len(nest.sizes):
        return nest
    sizes, serial = tuple(nest.sizes[loop] for loop in kept), tuple(map(kept.index, nest.serial))
    return nest.with_loops(sizes, serial, lambda strides: tuple(strides[loop] for loop in kept))


def _count_sizes(nest: Nest) -> int:
    sizes = {*nest.sizes, *(size for offset, strides in nest.addresses for size in (offset, *strides))} - {0, 1}
    return len(sizes.union(map(dims.symbol, dims.symbols(sizes))))


def _is_within(nest: Nest, limits: Limits) -> bool:
    return (
        len(nest.stores) <= limits.stores
        and len(nest.inputs + nest.outputs) <= limits.buffers
        and nest.cost <= limits.cost
        and _count_sizes(nest) <= _MAX_SIZES
    )


def _may_merge(*pair: Nest) -> bool:
    """Each element that one of them writes, the other must touch only in the same iteration."""
    kinds = {(nest.last.combiner, nest.dtype, nest.serial) for nest in pair if nest.last.combiner}
    if pair[0].sizes != pair[1].sizes or len(kinds) > 1:
        return False
    for nest, other in (pair, pair[::-1]):
        if nest.is_scatter or nest.is_recurrence:
            return False
        for store in nest.stores:
            uses = [load.address if load.shift is None else None for load in other.loads if load.buffer is store.buffer]
            uses += [each.address for each in other.stores if each.buffer is store.buffer]
            if uses and (store.combiner or set(uses) != {store.address}):
                return False
    return len({store.address.strides for nest in pair for store in nest.stores if not store.combiner}) <= 1
