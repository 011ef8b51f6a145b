"""A jitted function that is called without values is traced in place. Its signature is still checked."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.trace import guard
from tfc.frontend.environment.watch import Watch
from tfc.frontend.jit.parameters import FlatCall
from tfc.frontend.mutation.passthrough import Passthrough
from tfc.frontend.mutation.results import arrays_without_axes, as_new, keep_mutable
from tfc.frontend.mutation.views import resized
from tfc.frontend.tracing.changes import TrackedArguments, laid_out_like, require_unshared
from tfc.ir.signature import Spec, check_form, describe_mismatch, solve
from tfc.runtime.device import CPU


def call_in_place(function: Callable[..., Any], flat: FlatCall, arguments: dict[str, Any], names: list[str]) -> Any:
    """The function gets the caller's own arrays where it can, so that views among them stay views."""
    arrays, own = list(flat.arrays), list[int]()
    for i, (x, leaf) in enumerate(zip(flat.arrays, flat.leaves)):
        if isinstance(leaf, Array) and leaf._type == x._type and leaf.device is CPU and not leaf._is_weak:
            arrays[i] = leaf
        elif not x._is_weak:
            arrays[i] = laid_out_like(x._snapshot() if x._trace else as_array(x._data), leaf)
            own.append(i)
    arrays = _with_declared_sizes(arrays, flat.specs, names)
    given = dict(zip(arguments, flat.structure.unflatten(arrays)))
    tracked = TrackedArguments(given, [arrays[i] for i in own])
    has_containers = any(pytrees.children(x) is not None for x in arguments.values())
    watch, before = Watch(function, reads_arrays=False) if has_containers else None, Passthrough(arrays, flat.leaves)
    leaves, structure = pytrees.flatten(flat.call.invoke(function, list(given.values())))
    require_unshared(arguments, given, watch.changed_places() if watch else ())
    (changes, values), returned = tracked.collect(), before.changed_among(leaves)
    results = keep_mutable([as_new(as_array(leaf)) for leaf in leaves], arrays_without_axes(leaves))
    if changes:
        tracked.undo()
        changes.apply(arguments, values, Watch(function))
    return structure.unflatten(returned.get(i, x) for i, x in enumerate(results))


def _with_declared_sizes(arrays: list[Array], specs: list[Spec | None], names: list[str]) -> list[Array]:
    declared = {i: arrays[i]._type.with_shape(spec.shape) for i, spec in enumerate(specs) if spec}
    for name, spec, x in zip(names, specs, arrays):
        if spec:
            check_form(name, spec, x._type)
    actual = [arrays[i]._type for i in declared]
    sizes, conditions = solve([type.shape for type in declared.values()], [type.shape for type in actual])
    for condition in conditions:
        guard(condition, *describe_mismatch([names[i] for i in declared], list(declared.values()), actual))
    return [resized(x, declared[i].substitute(sizes).shape) if i in declared else x for i, x in enumerate(arrays)]
