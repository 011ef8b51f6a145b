"""A call of a jitted function in a derivative that is taken on values. It runs compiled, and is one op there."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array, Tracer, Variable, on_host
from tfc.frontend.core.bind import bind_many
from tfc.frontend.driver.arguments import as_argument
from tfc.frontend.jit.prepared import Reusable
from tfc.frontend.jit.specializations import Specialization
from tfc.ir import ops
from tfc.ir.types import TensorType


class RecordedCall(Reusable):
    def __init__(self, made: Specialization, names: list[str], arrays: list[Array]) -> None:
        """`names` are those of the traced arguments, and `arrays` their leaves in the first call."""
        self._made, self._names, self._dtypes = made, names, [x.dtype for x in arrays]
        self.is_current = made.is_current

    def run(self, leaves: Sequence[Any], values: Sequence[Any]) -> Any:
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
        del operands  # They would count as other holders of what is written.
        return made.finish(recorded, lambda: dict(zip(self._names, values)))


def _as_operand(leaf: Any, dtype: np.dtype) -> Array:
    if type(leaf) in (Tracer, Variable) and not leaf._is_weak:
        return leaf
    x = as_argument(leaf, dtype)
    return x if x._trace else on_host(np.array(x._data), x._device)  # The caller may change its own.
