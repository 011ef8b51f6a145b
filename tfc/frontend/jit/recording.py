"""A call of a jitted function in a derivative that is taken on values. It runs compiled, and is one op there."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.array import Array, Tracer, Variable, on_host
from tfc.frontend.core.bind import bind_many, value_in
from tfc.frontend.core.journal import current_journal
from tfc.frontend.core.nodes import is_recording
from tfc.frontend.core.trace import current_trace
from tfc.frontend.driver.arguments import as_argument
from tfc.frontend.driver.program import Runner
from tfc.frontend.jit.prepared import Reusable
from tfc.frontend.jit.specializations import Specialization
from tfc.ir import ops
from tfc.ir.source import user_line
from tfc.ir.structure import attributes_key
from tfc.ir.symbols import bound_in
from tfc.ir.types import TensorType
from tfc.runtime.device import Device


class RecordedCall(Reusable):
    def __init__(self, made: Specialization, names: list[str], arrays: list[Array]) -> None:
        """`names` are those of the traced arguments, and `arrays` their leaves in the first call."""
        self._made, self._names, self._dtypes = made, names, [x.dtype for x in arrays]
        self.is_current = made.is_current
        self._is_fixed = not made.captured and not bound_in(made.program.function)
        self._usual: _Usual | None = None

    def run(self, leaves: Sequence[Any], values: Sequence[Any]) -> Any:
        usual, trace = self._usual, current_trace()
        recorded = usual.record(leaves, self._dtypes, trace) if usual and trace is not None else None
        return self._made.finish(recorded or self._record(leaves), lambda: dict(zip(self._names, values)))

    def _record(self, leaves: Sequence[Any]) -> list[Array]:
        made, operands = self._made, list(map(_as_operand, leaves, self._dtypes))
        operands += made.captured
        results = made.program.run([x._known("an argument") for x in operands])
        types: list[TensorType] = []
        sizes: tuple[int, ...] = ()
        for array in results:
            types.append(tuple.__new__(TensorType, (array.dtype, array.shape)))
            sizes += array.shape
        attributes = {"target": made.program, "sizes": sizes}
        recorded = bind_many(ops.call_compiled, operands, attributes, lambda _: results, types=types)
        if self._is_fixed and self._usual is None and recorded and all(type(x) is Tracer for x in recorded):
            runner = made.program.runner([x._type for x in operands])
            key = attributes_key(ops.call_compiled, attributes)
            self._usual = _Usual(runner, attributes, key, types, recorded[0]._device)
        return recorded


class _Usual(NamedTuple):
    """What `bind_many` found for a call whose results are all tracers, with sizes that follow from the arguments."""

    run: Runner
    attributes: dict[str, Any]
    key: Hashable
    types: list[TensorType]
    device: Device | None

    def record(self, leaves: Sequence[Any], dtypes: list[np.dtype], trace: Any) -> list[Array] | None:
        if not is_recording.get() or current_journal() is not None:
            return None
        arrays, numbers = [], []
        for x in map(_as_operand, leaves, dtypes):
            if x._trace is not None and x._trace is not trace:
                return None
            arrays.append(x._host)
            value: Any = x._value or value_in(trace, x, may_embed=False)
            numbers.append(value.number)
        results = self.run(arrays)
        noted = trace.builder.add(ops.call_compiled, tuple(numbers), self.attributes, self.key, self.types, user_line())
        return [Tracer(array, value, trace, False, self.device) for array, value in zip(results, noted)]


def _as_operand(leaf: Any, dtype: np.dtype) -> Array:
    if type(leaf) in (Tracer, Variable) and not leaf._is_weak:
        return leaf
    x = as_argument(leaf, dtype)
    return x if x._trace else on_host(np.array(x._data), x._device)  # The caller may change its own.
