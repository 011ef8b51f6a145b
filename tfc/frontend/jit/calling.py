"""The one way into compiled code, for jitted functions and for those of artefacts.

A call is checked once, and prepared. Later calls whose arguments look the same find it by one key.
"""

from __future__ import annotations

import functools
import itertools
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import PYTHON_NUMBERS
from tfc.frontend.core.rule_sets import active_rules
from tfc.frontend.core.static import static_key
from tfc.frontend.core.trace import current_trace
from tfc.frontend.driver.arguments import as_argument
from tfc.frontend.environment.watch import Watch
from tfc.frontend.jit.parameters import Arrangement, Call, FlatCall, Parameters
from tfc.frontend.mutation.memory import STALE
from tfc.frontend.mutation.results import keep_mutable
from tfc.frontend.tracing.changes import Changes, laid_out_like, part_at
from tfc.ir.types import DTYPE_NAMES, TensorType
from tfc.runtime.device import CPU
from tfc.runtime.executable import BoundCall

_MAX_REMEMBERED = 1024
_NUMBERS = frozenset({*PYTHON_NUMBERS, bool, *(dtype.type for dtype in DTYPE_NAMES)})
_new_object, _new_tuple = object.__new__, tuple.__new__

# From the leaves of a call and its traced arguments, to its result.
Runner = Callable[[Sequence[Any], Sequence[Any]], Any]


@dataclass
class Outcome:
    """What becomes of the flat results of a compiled function."""

    structure: pytrees.Structure
    without_axes: list[int]
    # What it does to its arguments, and where the new values are among the results.
    changes: Changes
    changed_at: list[int]
    # What it has read from outside.
    watch: Watch | None

    def finish(self, results: list[Array], arguments: Callable[[], dict[str, Any]]) -> Any:
        """Change the caller's arguments, and nest the rest."""
        if self.changes:
            self.changes.apply(arguments(), [results[i] for i in self.changed_at], self.watch)
        return self.structure.unflatten(keep_mutable(results, self.without_axes)[: self.structure.num_leaves])


class PreparedCall:
    def __init__(
        self,
        bound: BoundCall,
        outcome: Outcome,
        arguments: dict[str, Any],
        leaves: Sequence[Any],
        arrays: list[Array],
        constants: Sequence[Array] = (),
    ) -> None:
        """From the first call: its traced `arguments` by name, their `leaves`, and those as `arrays`."""
        self.bound, self._device, self._outcome, self._names = bound, bound.device, outcome, list(arguments)
        self._run = bound.__call__
        self._wrap: Callable[[Any], Array] = functools.partial(Array, device=bound.device)
        if bound.device is CPU:
            self._wrap = _result_on_cpu
            bound.expect_more_calls([x._type for x in (*arrays, *constants)])
        self._constants = [x._for_call_on(bound.device) for x in constants]
        as_is = (type(a) is np.ndarray and a.dtype == x.dtype and bound.device is CPU for a, x in zip(leaves, arrays))
        self._converted = [(i, x.dtype) for i, (x, is_kept) in enumerate(zip(arrays, as_is)) if not is_kept]
        self._is_plain, watch = not outcome.changes and not outcome.without_axes, outcome.watch
        self._gives_one_array = outcome.structure.is_leaf() and self._is_plain
        self._outside = [array for _, array in watch.arrays] if watch else []
        self._targets = self._numpy_targets(arguments, leaves)
        self.is_current = watch.holds if watch and not watch.is_spent else lambda: watch is None

    def _numpy_targets(self, arguments: dict[str, Any], leaves: Sequence[Any]) -> dict[int, int]:
        """If it only writes to NumPy's arrays, by the position of each among the leaves, that of its new value."""
        outcome, changes, positions = self._outcome, self._outcome.changes, {id(x): i for i, x in enumerate(leaves)}
        if (
            changes.refilled
            or changes.outside
            or changes.stored
            or any(i < outcome.structure.num_leaves for i in outcome.without_axes)
            or any(isinstance(x, Array) for x in (*leaves, *self._outside))
        ):
            return {}
        written, counts = [part_at(arguments, each.path) for each in changes.written], Counter(map(id, leaves))
        if any(counts[id(x)] != 1 for x in written):
            return {}
        targets, converted = dict(zip((positions[id(x)] for x in written), outcome.changed_at)), dict(self._converted)
        inputs, outputs = self.bound.interface.inputs, self.bound.interface.outputs
        is_same = all(i not in converted and inputs[i] == outputs[result] for i, result in targets.items())
        return targets if is_same else {}

    def __call__(self, leaves: Sequence[Any], values: Sequence[Any]) -> Any:
        device = self._device
        data: list[Any] = [*leaves, *self._constants]
        for i, dtype in self._converted:
            if device is CPU and type(leaf := data[i]) is Array and leaf._type.dtype == dtype:
                data[i] = leaf._host
            else:
                data[i] = as_argument(data[i], dtype)._for_call_on(device)
        outputs = self._run(data)
        if self._gives_one_array:
            return self._wrap(outputs[0])
        results = map(self._wrap, outputs)
        if self._is_plain:
            return self._outcome.structure.unflatten(results)
        if self._targets and self._are_apart(data[: len(leaves)]):
            for position, output in self._targets.items():
                data[position][...] = outputs[output]
            return self._outcome.structure.unflatten(itertools.islice(results, self._outcome.structure.num_leaves))
        del data  # It would count as another holder of what is written.
        return self._outcome.finish(list(results), functools.partial(_by_name, self._names, values))

    def _are_apart(self, leaves: list[np.ndarray]) -> bool:
        """Whether the arrays to be written are writable, and all are apart since each owns its memory."""
        arrays = leaves + self._outside
        return (
            all(leaves[position].flags.writeable for position in self._targets)
            and all(array.flags.owndata for array in arrays)
            and len(set(map(id, arrays))) == len(arrays)
        )


def _by_name(names: list[str], values: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(names, values))


def _result_on_cpu(data: np.ndarray) -> Array:
    """As `Array(data, device=CPU)`, in a third of the time."""
    x = _new_object(Array)
    x._host, x._device, x._is_weak = data, CPU, False
    x._type = _new_tuple(TensorType, (data.dtype, data.shape))
    x._resident = x._value = x._trace = x._place = x._strides = None
    x._born = 0
    return x


def _look(leaf: Any) -> Any:
    """All that a prepared call relies on. None for anything else: a container, a foreign array or a traced one."""
    kind = type(leaf)
    if kind is np.ndarray:
        return leaf.dtype, leaf.shape, leaf.strides
    if (kind is Array or kind is STALE[Array]) and leaf._trace is None:
        return leaf._type, leaf._is_weak, leaf._device, leaf._strides
    return kind if kind in _NUMBERS else None


def _remember(table: dict[Hashable, Any], key: Hashable, value: Any) -> Any:
    if len(table) >= _MAX_REMEMBERED:
        table.clear()
    table[key] = value
    return value


def _key(
    arrangement: Arrangement, static: Any, structure: pytrees.Structure | None, looks: tuple[Any, ...]
) -> Hashable:
    keys = None if structure is None else pytrees.exact_keys(structure)
    return arrangement, active_rules(), static_key(static) if static else None, structure, keys, looks


class CompiledFunction(ABC):
    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self._arrangements: dict[Hashable, Arrangement] = {}
        self._calls: dict[Hashable, Any] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if (arrangement := self._arrangements.get(form := (len(args), *kwargs) if kwargs else len(args))) is None:
            arrangement = _remember(self._arrangements, form, self.parameters.arrange(len(args), list(kwargs)))
        values, static = (args, {}) if arrangement.is_plain else self.parameters.sort(arrangement, args, kwargs)
        leaves, looks, structure = values, tuple(map(_look, values)), None
        if None in looks:
            leaves, structure = pytrees.flatten_known(list(values))
            looks = tuple(map(_look, leaves))
        prepared = (
            None if current_trace() or None in looks else self._calls.get(_key(arrangement, static, structure, looks))
        )
        if prepared is None or not prepared.is_current():
            prepared, leaves = self._find(
                arrangement, Call(dict(zip(arrangement.traced, values)), static), structure is None
            )
        return prepared(leaves, values)

    def _find(self, arrangement: Arrangement, call: Call, is_flat: bool) -> tuple[Runner, list[Any]]:
        """Checks the arguments, and converts the leaves that have no look."""
        flat = self._flatten(call)
        if current_trace() is not None or any(x._trace for x in flat.arrays):
            return self._on_traced(flat), flat.leaves
        pairs = zip(flat.leaves, flat.arrays)
        leaves = [laid_out_like(x._snapshot(), leaf) if _look(leaf) is None else leaf for leaf, x in pairs]
        key = _key(arrangement, call.static, None if is_flat else flat.structure, tuple(map(_look, leaves)))
        if (prepared := self._calls.get(key)) is None or not prepared.is_current():
            prepared = self._prepare(flat, leaves)
        return _remember(self._calls, key, prepared) if isinstance(prepared, PreparedCall) else prepared, leaves

    @abstractmethod
    def _flatten(self, call: Call) -> FlatCall:
        """If the leaves are not those of the arguments as they were given, in order, neither is the structure."""

    @abstractmethod
    def _prepare(self, flat: FlatCall, leaves: list[Any]) -> Runner: ...

    @abstractmethod
    def _on_traced(self, flat: FlatCall) -> Runner:
        """For a call in a trace, or on arrays of a graph or a tape."""
