"""A call of compiled code whose arguments have been checked, and what becomes of its results."""

from __future__ import annotations

import functools
import itertools
import operator
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import PYTHON_NUMBERS
from tfc.frontend.driver.arguments import as_argument
from tfc.frontend.environment.watch import Watch
from tfc.frontend.mutation.results import keep_mutable
from tfc.frontend.tracing.changes import Changes, part_at
from tfc.ir.types import DTYPE_NAMES, TensorType
from tfc.runtime.device import CPU, Device
from tfc.runtime.executable import BoundCall

NUMBERS = frozenset({*PYTHON_NUMBERS, bool, *(dtype.type for dtype in DTYPE_NAMES)})
_new_object, _host_of = object.__new__, operator.attrgetter("_host")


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


class Reusable(ABC):
    """It serves the later calls whose arguments look as those of the first did, while it `is_current`."""

    is_current: Callable[[], bool]

    @abstractmethod
    def run(self, leaves: Sequence[Any], values: Sequence[Any]) -> Any: ...


class PreparedCall(Reusable):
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
        self.bound, self._outcome, self._names = bound, outcome, list(arguments)
        self._invoke = bound.__call__
        self._wrap: Callable[[Any, Any], Array] = _result_on_cpu
        if bound.device is not CPU or not all(type.is_static for type in bound.result_types):
            self._wrap = lambda data, _: Array(data, device=bound.device)
        bound.expect_more_calls([x._type for x in (*arrays, *constants)])
        self._constants = [x._for_call_on(bound.device) for x in constants]
        as_is = (type(a) is np.ndarray and a.dtype == x.dtype and bound.device is CPU for a, x in zip(leaves, arrays))
        self._converters = [
            (i, _converter(leaves[i], arrays[i].dtype, bound.device)) for i, is_kept in enumerate(as_is) if not is_kept
        ]
        self._is_plain, watch = not outcome.changes and not outcome.without_axes, outcome.watch
        self._gives_one_array = outcome.structure.is_leaf() and self._is_plain
        is_tuple = outcome.structure == pytrees.flatten((0,) * outcome.structure.num_leaves)[1]
        self._nest: Callable[[Any], Any] = tuple if is_tuple else outcome.structure.unflatten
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
        targets, converted = dict(zip((positions[id(x)] for x in written), outcome.changed_at)), dict(self._converters)
        inputs, outputs = self.bound.interface.inputs, self.bound.interface.outputs
        is_same = all(i not in converted and inputs[i] == outputs[result] for i, result in targets.items())
        return targets if is_same else {}

    def run(self, leaves: Sequence[Any], values: Sequence[Any]) -> Any:
        data: Any = leaves
        if self._constants or self._converters:
            data = [*leaves, *self._constants]
            for i, convert in self._converters:
                data[i] = convert(data[i])
        outputs = self._invoke(data)
        if self._gives_one_array:
            return self._wrap(outputs[0], self.bound.result_types[0])
        results = map(self._wrap, outputs, self.bound.result_types)
        if self._is_plain:
            return self._nest(results)
        if self._targets and self._are_apart(list(data[: len(leaves)])):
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


def _converter(leaf: Any, dtype: np.dtype, device: Device) -> Callable[[Any], Any]:
    """From a leaf with the look of this one, to its data."""

    def general(leaf: Any) -> Any:
        return as_argument(leaf, dtype)._for_call_on(device)

    def number(leaf: Any) -> Any:
        try:
            return np.array(leaf, dtype)
        except OverflowError:
            return general(leaf)  # For its error.

    if device is not CPU:
        return general
    if isinstance(leaf, Array):
        return _host_of if leaf.dtype == dtype and leaf._trace is None else general
    is_wide = type(leaf) in NUMBERS and (dtype == np.dtype(type(leaf)) or (type(leaf) is int and dtype == np.float64))
    return number if is_wide else general


def _result_on_cpu(data: np.ndarray, type: TensorType) -> Array:
    """As `Array(data, device=CPU)` outside a trace, in a quarter of the time."""
    x = _new_object(Array)
    x._host, x._type = data, type
    x._device, x._is_weak = CPU, False
    x._resident = x._value = x._trace = x._place = x._strides = None
    x._born = 0
    return x
