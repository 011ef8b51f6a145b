"""The one way into compiled code, for jitted functions and for those of artefacts.

A call is checked once, and prepared. Later calls whose arguments look the same find it by one key.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from numpy import ndarray

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array, Tracer, Variable
from tfc.frontend.core.rule_sets import active_rules
from tfc.frontend.core.static import static_key
from tfc.frontend.core.trace import current_trace
from tfc.frontend.jit.integers import is_integer
from tfc.frontend.jit.parameters import Arrangement, Call, FlatCall, Parameters
from tfc.frontend.jit.prepared import NUMBERS, Reusable
from tfc.frontend.mutation.memory import STALE
from tfc.frontend.tracing.changes import laid_out_like

_MAX_REMEMBERED = 1024

# From the leaves of a call and its traced arguments, to its result.
Runner = Callable[[Sequence[Any], Sequence[Any]], Any]


def _look(leaf: Any) -> Any:
    """All that a prepared call relies on. None for anything else: a container, a foreign array or one without data."""
    kind = type(leaf)
    if kind is ndarray:
        return leaf.dtype, leaf.shape, leaf.strides
    if (kind is Array or kind is STALE[Array]) and leaf._trace is None:
        return leaf._type, leaf._is_weak, leaf._device, leaf._strides
    if (kind is Tracer or kind is Variable) and leaf._host is not None:
        # The rules of a variable are those of its tape.
        return leaf._type, leaf._is_weak, leaf._device, leaf._strides, leaf._trace if kind is Variable else kind
    return kind if kind in NUMBERS else None


def _remember(table: dict[Hashable, Any], key: Hashable, value: Any) -> Any:
    if len(table) >= _MAX_REMEMBERED:
        table.clear()
    if key is not None:
        table[key] = value
    return value


def _key(
    arrangement: Arrangement,
    static: Any,
    structure: pytrees.Structure | None,
    leaves: Sequence[Any],
    by_value: Sequence[int],
) -> Hashable:
    """None if a leaf has no look, or the call is traced in place."""
    if (trace := current_trace()) is not None and trace.is_staged:
        return None
    parts: list[Any] = [arrangement, active_rules(), trace is None]
    for leaf in leaves:
        if (look := _look(leaf)) is None:
            return None
        parts.append(look)
    if by_value:
        parts += ((i, leaves[i]) for i in by_value if i < len(leaves) and is_integer(leaves[i]))
    if static or structure is not None:
        keys = None if structure is None else pytrees.exact_keys(structure)
        return tuple(parts), static_key(static) if static else None, structure, keys
    return tuple(parts)


class CompiledFunction(ABC):
    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self._arrangements: dict[Hashable, Arrangement] = {}
        self._calls: dict[Hashable, Any] = {}
        # The positions of the leaves whose values some trace has relied on.
        self._by_value: tuple[int, ...] = ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if (arrangement := self._arrangements.get(form := (len(args), *kwargs) if kwargs else len(args))) is None:
            arrangement = _remember(self._arrangements, form, self.parameters.arrange(len(args), list(kwargs)))
        values: Sequence[Any] = (*args, *kwargs.values()) if kwargs else args
        static: Any = None
        if not arrangement.is_plain:
            values, static = self.parameters.sort(arrangement, args, kwargs)
        leaves, structure = values, None
        if (key := _key(arrangement, static, None, leaves, self._by_value)) is None:
            leaves, structure = pytrees.flatten_known(list(values))
            key = _key(arrangement, static, structure, leaves, self._by_value)
        prepared = self._calls.get(key)
        if prepared is not None and prepared.is_current():
            return prepared.run(leaves, values)
        call = Call(dict(zip(arrangement.traced, values)), static or {}).with_generators_static()
        run, leaves = self._find(arrangement, call, structure is None)
        return run(leaves, values)

    def _find(self, arrangement: Arrangement, call: Call, is_flat: bool) -> tuple[Runner, list[Any]]:
        """Checks the arguments, and converts the leaves that have no look."""
        flat = self._flatten(call)
        structure = None if is_flat else flat.structure
        if current_trace() is not None or any(x._trace for x in flat.arrays):
            if not isinstance(recorded := self._on_traced(flat), Reusable):
                return recorded, flat.leaves
            _remember(self._calls, _key(arrangement, call.static, structure, flat.leaves, self._by_value), recorded)
            return recorded.run, flat.arrays
        pairs = zip(flat.leaves, flat.arrays)
        leaves = [laid_out_like(x._snapshot(), leaf) if _look(leaf) is None else leaf for leaf, x in pairs]
        key = _key(arrangement, call.static, structure, leaves, self._by_value)
        if (prepared := self._calls.get(key)) is None or not prepared.is_current():
            prepared = self._prepare(flat, leaves)
            key = _key(arrangement, call.static, structure, leaves, self._by_value)
        return _remember(self._calls, key, prepared).run if isinstance(prepared, Reusable) else prepared, leaves

    @abstractmethod
    def _flatten(self, call: Call) -> FlatCall:
        """If the leaves are not those of the arguments as they were given, in order, neither is the structure."""

    @abstractmethod
    def _prepare(self, flat: FlatCall, leaves: list[Any]) -> Runner | Reusable: ...

    @abstractmethod
    def _on_traced(self, flat: FlatCall) -> Runner | Reusable:
        """For a call in a trace, or on arrays of a graph or a tape."""
