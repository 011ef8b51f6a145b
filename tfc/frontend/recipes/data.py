"""The part of a recipe that computes: the entries of a journal, less all that is constant or unused."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.journal import Computed, Converted, Journal
from tfc.frontend.core.nodes import type_of
from tfc.frontend.recipes.source import Source, require
from tfc.ir import ops
from tfc.ir.direct import direct_call

_MAX_ENTRIES = 64
_MAX_CONSTANT_BYTES = 1 << 12
_NEVER_WARNING = (ops.reshape, ops.transpose, ops.slice, ops.broadcast, ops.concatenate, ops.select)
# NumPy broadcasts their operands itself. They round correctly, so whichever of its loops it picks gives the same bits.
_BROADCASTING = (ops.add, ops.sub, ops.mul, ops.div, ops.eq, ops.ne, ops.lt, ops.le, ops.select, ops.and_, ops.or_)


class DataWriter:
    """Each array is computed where its name is first asked for."""

    def __init__(self, source: Source, journal: Journal, operands: dict[str, Any]) -> None:
        """`operands` are the stand-ins, by their names in the recipe."""
        self._source, self._runner, self._constant_bytes = source, "", 0
        self._names = {id(x._host): f"{name}._host" for name, x in operands.items() if isinstance(x, Array)}
        self._foreign = {id(x): name for name, x in operands.items() if not isinstance(x, Array)}
        # Those that depend on an operand. Any other array is a constant.
        self._entries: dict[int, Computed | Converted] = {}
        checks, unused = [], set(self._foreign)
        for entry in journal.entries:
            if isinstance(entry, Converted):
                varies = id(entry.source) in self._foreign
                unused.discard(id(entry.source))
            else:
                varies = any(id(x) in self._names or id(x) in self._entries for x in entry.operands)
            if varies and entry.result is None:
                checks.append(entry)
            elif varies:
                self._entries[id(entry.result)] = entry
        # An operand that was never converted has been used in some other way.
        require(not unused and len(self._entries) <= _MAX_ENTRIES)
        for check in checks:
            assert isinstance(check, Computed)
            source.line(f"{self._callable(check)}({', '.join(map(self._operand, check.operands))})")

    def name(self, data: np.ndarray) -> str:
        """For data that outlives the call. A constant is a new object each time, since identity tells values apart."""
        if id(data) not in self._names and id(data) not in self._entries:
            self._names[id(data)] = self._source.assign(f"{self._constant(data)}.view()")
        return self._operand(data)

    def _operand(self, data: np.ndarray) -> str:
        if id(data) not in self._names:
            if (entry := self._entries.get(id(data))) is None:
                return self._constant(data)
            expression = self._conversion(entry) if isinstance(entry, Converted) else self._op(entry, data)
            self._names[id(data)] = self._source.assign(expression)
        return self._names[id(data)]

    def _constant(self, data: np.ndarray) -> str:
        owner: Any = data
        while getattr(owner, "base", None) is not None:
            owner = owner.base
        self._constant_bytes += memoryview(owner).nbytes
        require(self._constant_bytes <= _MAX_CONSTANT_BYTES)
        return self._source.constant(data)

    def _quietly(self, function: str, *arguments: str) -> str:
        self._runner = self._runner or self._source.assign("quiet_context()")
        return f"{self._runner}.run({', '.join([function, *arguments])})"

    def _conversion(self, entry: Converted) -> str:
        name, dtype = self._foreign[id(entry.source)], entry.result.dtype
        if type(entry.source) not in (float, complex):
            return f"array({name}, order='C')"
        require(dtype.kind in "fc")
        is_exact = dtype == np.dtype(type(entry.source))
        return f"array({name})" if is_exact else self._quietly("array", name, self._source.constant(dtype))

    def _callable(self, entry: Computed) -> str:
        return self._source.constant(direct_call(entry.op, list(map(type_of, entry.operands)), entry.attributes))

    def _op(self, entry: Computed, result: np.ndarray) -> str:
        operands = entry.operands
        if entry.op in _BROADCASTING:
            narrow = list(map(self._before_broadcast, operands))
            operands = narrow if np.broadcast_shapes(*(x.shape for x in narrow)) == result.shape else operands
        names, function = list(map(self._operand, operands)), self._callable(entry)
        call = f"{function}({', '.join(names)})" if entry.op in _NEVER_WARNING else self._quietly(function, *names)
        return call if result.ndim else f"asarray({call})"

    def _before_broadcast(self, data: np.ndarray) -> np.ndarray:
        entry = self._entries.get(id(data))
        if isinstance(entry, Computed) and entry.op is ops.broadcast:
            axes = entry.attributes["axes"]
            return entry.operands[0] if axes == tuple(range(data.ndim - len(axes), data.ndim)) else data
        is_constant_fill = entry is None and id(data) not in self._names and data.size and not any(data.strides)
        return data[(0,) * data.ndim + (...,)] if is_constant_fill else data
