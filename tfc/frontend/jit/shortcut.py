"""The fast way through a call of a jitted function on the CPU, for arguments like those of an earlier call."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import PYTHON_NUMBERS
from tfc.frontend.driver.arguments import as_argument
from tfc.frontend.jit.specializations import Specialization
from tfc.frontend.mutation.memory import STALE
from tfc.ir.types import TensorType
from tfc.runtime.device import CPU
from tfc.runtime.executable import BoundCall

_new_object, _new_tuple = object.__new__, tuple.__new__


class Shortcut:
    """A call that has been checked before, for leaves that are alike in all that `likeness` gives."""

    def __init__(
        self,
        bound: BoundCall,
        leaves: list[Any],
        arrays: list[Array],
        made: Specialization,
        names: list[str],
        structure: Any,
    ) -> None:
        bound.expect_more_calls([x._type for x in arrays + made.captured])
        self._run, self._nest = bound.__call__, made.structure.unflatten
        self._constants = [x._for_call_on(CPU) for x in made.captured]
        self._converted = [(i, x.dtype) for i, x in enumerate(arrays) if type(leaves[i]) is not np.ndarray]
        self._made, self._names, self._is_plain = made, names, not made.changes and not made.without_axes
        self._gives_one_array = made.structure.is_leaf() and self._is_plain
        self._outside = [array for _, array in made.watch.arrays]
        self._targets = _numpy_targets(made, leaves, names, structure)
        self.keys, self.is_current = pytrees.exact_keys(structure), made.watch.holds

    def run(self, leaves: Sequence[Any], args: tuple[Any, ...]) -> Any:
        data: list[Any] = [*leaves, *self._constants]
        for i, dtype in self._converted:
            data[i] = data[i]._host if isinstance(data[i], Array) else as_argument(data[i], dtype)._host
        outputs = self._run(data)
        if self._gives_one_array:
            return _result_on_cpu(outputs[0])
        results = map(_result_on_cpu, outputs)
        if self._is_plain:
            return self._nest(results)
        if self._targets and self._are_apart(data[: len(leaves)]):
            for position, output in self._targets:
                data[position][...] = outputs[output]
            return self._nest(itertools.islice(results, self._made.structure.num_leaves))
        del data  # It would count as another holder of what is written.
        return self._made.finish(list(results), partial(_by_name, self._names, args))

    def _are_apart(self, leaves: list[np.ndarray]) -> bool:
        """Whether the arrays to be written are writable, and all are apart since each owns its memory."""
        arrays = leaves + self._outside
        return (
            all(leaves[position].flags.writeable for position, _ in self._targets)
            and all(array.flags.owndata for array in arrays)
            and len(set(map(id, arrays))) == len(arrays)
        )

    @staticmethod
    def fits(leaves: Sequence[Any], arrays: Sequence[Array]) -> bool:
        """Whether `arrays` are the leaves as they are, with nothing to convert but numbers."""
        return len(leaves) == len(arrays) and all(
            type(leaf) in (*PYTHON_NUMBERS, bool)
            or (type(leaf) in (np.ndarray, Array) and leaf.dtype == x.dtype and not x._trace)
            for leaf, x in zip(leaves, arrays)
        )


def _by_name(names: list[str], args: tuple[Any, ...]) -> dict[str, Any]:
    return dict(zip(names, args))


def _numpy_targets(made: Specialization, leaves: list[Any], names: list[str], structure: Any) -> list[tuple[int, int]]:
    """If the call only writes to NumPy's arrays, the position of each among the leaves, and that of its new value."""
    changes, outputs = made.changes, made.program.function.output_types
    others = [*leaves, *(array for _, array in made.watch.arrays)]
    if (
        not changes.written
        or changes.refilled
        or changes.outside
        or changes.stored
        or any(i < made.structure.num_leaves for i in made.without_axes)
        or any(isinstance(x, Array) for x in others)
    ):
        return []
    paths = [(names[first], *rest) for first, *rest in structure.paths()]
    targets = [(paths.index(each.path), output) for each, output in zip(changes.written, made.changed_at)]
    return targets if all(made.types[position] == outputs[output] for position, output in targets) else []


def likeness(leaf: Any) -> Any:
    kind = type(leaf)
    if kind is np.ndarray:
        return leaf.dtype, leaf.shape, leaf.strides
    if kind is Array or kind is STALE[Array]:
        return leaf._type, leaf._is_weak, leaf._device, leaf._trace, leaf._host is None, leaf._strides
    return kind


def _result_on_cpu(data: np.ndarray) -> Array:
    """As `Array(data, device=CPU)`, in a third of the time."""
    x = _new_object(Array)
    x._host, x._device, x._is_weak = data, CPU, False
    x._type = _new_tuple(TensorType, (data.dtype, data.shape))
    x._resident = x._value = x._trace = x._place = x._strides = None
    x._born = 0
    return x
