"""`AdContext`: derivatives of lazy graphs and programs, under one set of rules and one cache."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array, TracedTensor, Variable
from tfc.frontend.core.bind import lazy_operand
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.dispatch import add_members
from tfc.frontend.core.lru import CacheLimits, CacheStats
from tfc.frontend.core.nodes import Output, Tape
from tfc.frontend.core.rule_sets import DEFAULT_RULES, RuleSet, using
from tfc.frontend.core.trace import LAZY
from tfc.frontend.graphs.frozen import Program, derived_program
from tfc.frontend.graphs.lazy import as_leaf
from tfc.frontend.graphs.subgraph import Subgraph
from tfc.frontend.graphs.tape import new_variable
from tfc.frontend.graphs.transform_cache import TransformCache
from tfc.frontend.tracing.staging import call_staged
from tfc.frontend.transforms.tangents import as_seed
from tfc.ir import dims, ops
from tfc.ir.errors import ActivityArityError, ArgumentError, DTypeError, InactiveError, NonScalarGradError
from tfc.ir.types import Axes, is_inexact


class AdContext:
    """It owns a copy of `rules`, which is a `RuleSet` or several, and a cache of transformed programs."""

    def __init__(
        self, rules: RuleSet | Iterable[RuleSet] | None = None, max_entries: int = 256, max_bytes: int = 256 << 20
    ) -> None:
        sets = () if rules is None else rules if isinstance(rules, Iterable) else [rules]
        self._cache = TransformCache(RuleSet(*sets), CacheLimits(max_entries, max_bytes))
        self._tape = Tape(self)

    @property
    def rules(self) -> RuleSet:
        return self._cache.rules

    @contextmanager
    def activate(self) -> Iterator[AdContext]:
        """Inside, this context takes the place of the default one, for `tfc.grad` and `tfc.jit` too."""
        token = _current.set(self)
        try:
            with using(self.rules):
                yield self
        finally:
            _current.reset(token)

    def variable(self, data: Any, dtype: Any = None) -> Variable:
        """A leaf of the eager tape."""
        return new_variable(self._tape, data, dtype)

    def grad(self, y: Any, x: TracedTensor) -> TracedTensor:
        """The gradient of the scalar `y` for the leaf `x`. A complex `y` is seeded with 1."""
        return _required(self.grad_optional(y, x), x)

    def jvp(self, y: Any, x: TracedTensor, tangent: Any) -> TracedTensor:
        return _required(self.jvp_optional(y, x, tangent), x)

    def vjp(self, y: Any, x: TracedTensor, cotangent: Any) -> TracedTensor:
        return _required(self.vjp_optional(y, x, cotangent), x)

    def grad_optional(self, y: Any, x: TracedTensor) -> TracedTensor | None:
        """As `grad`, with None if `y` does not vary with `x`."""
        if (y := as_array(y)).ndim:
            raise NonScalarGradError(f"grad needs one number, and this is {y._type}", "Sum it, or use vjp.")
        return self.vjp_optional(y, x, 1)

    def jvp_optional(self, y: Any, x: TracedTensor, tangent: Any) -> TracedTensor | None:
        return self.jvp_many(y, [(x, tangent)])

    def vjp_optional(self, y: Any, x: TracedTensor, cotangent: Any) -> TracedTensor | None:
        return self.vjp_many(y, [x], cotangent)[0]

    def jvp_many(self, y: Any, wrt_tangents: Iterable[tuple[TracedTensor, Any]]) -> TracedTensor | None:
        """The derivative along the tangents of several leaves at once, or None if `y` varies with none."""
        pairs = list(wrt_tangents)
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
            raise DTypeError("jvp_many takes pairs", "Write jvp_many(y, [(x, tangent), ...]).")
        leaves = [as_leaf(x, "wrt") for x, _ in pairs]
        if len(set(leaves)) < len(leaves):
            raise ArgumentError("jvp_many was given one leaf twice", "Add its tangents together.")
        seeds = {leaf: as_seed("tangent", t, x._type) for leaf, (x, t) in zip(leaves, pairs) if is_inexact(x.dtype)}
        parts = [self._derive(as_array(y), group, ops.jvp, seeds) for group in _in_groups(leaves)]
        terms = [term for part in parts for term in part.values()]
        return sum(terms[1:], terms[0]) if terms else None

    def vjp_many(self, y: Any, wrts: Iterable[TracedTensor], cotangent: Any) -> list[TracedTensor | None]:
        """The cotangent of each leaf, from one graph, or None where `y` does not vary with it."""
        y, leaves = as_array(y), [as_leaf(x, "wrt") for x in wrts]
        seeds = {None: as_seed("cotangent", cotangent, y._type)} if is_inexact(y.dtype) else {}
        parts = [self._derive(y, group, ops.vjp, seeds) for group in _in_groups(leaves)]
        return list(map(ChainMap(*parts).get, leaves))

    def _derive(self, y: Array, wrt: list[Output], request: ops.Op, seeds: Mapping[Any, Array]) -> dict[Any, Any]:
        """`seeds` and the results that are active are by leaf, with None for `y`."""
        graph = Subgraph([lazy_operand(y)], wrt)
        derivative = self._cache.derive(graph.key(), graph.function, request, tuple(range(len(wrt))), (0,))
        if derivative.function is None:
            return {}
        ends: list[list[Any]] = [[wrt[i] for i in derivative.wrt], [None]]
        seeded, results = ends if request is ops.jvp else ends[::-1]
        inputs = [Array(x) if isinstance(x, np.ndarray) else TracedTensor(None, x, LAZY) for x in graph.inputs]
        original = {str(symbol): dims.symbol(name) for name, symbol in graph.names.items()}
        return dict(zip(results, call_staged(derivative.function, inputs + [seeds[x] for x in seeded], original)))

    def jvp_program(self, program: Program, active_inputs: Sequence[bool]) -> Program:
        """From the inputs, and a tangent of each active one, to the tangent of each output."""
        return derived_program(program, self._cache, _active("inputs", active_inputs, program), None)

    def vjp_program(self, program: Program, active_inputs: Sequence[bool], active_outputs: Sequence[bool]) -> Program:
        """From the inputs, and a cotangent of each active output, to the cotangent of each input."""
        inputs, outputs = _active("inputs", active_inputs, program), _active("outputs", active_outputs, program)
        return derived_program(program, self._cache, inputs, outputs)

    def cache_stats(self) -> CacheStats:
        return self._cache.stats()

    @property
    def cache_limits(self) -> CacheLimits:
        return self._cache.limits

    def set_cache_limits(
        self, limits: CacheLimits | None = None, *, max_entries: int | None = None, max_bytes: int | None = None
    ) -> None:
        """`limits` is what `cache_limits` gave. A limit that is left out stays. Entries beyond them go at once."""
        if limits is None:
            limits = self.cache_limits
        elif not isinstance(limits, CacheLimits):
            hint = "Pass what cache_limits gave, or name the limit: max_entries= or max_bytes=."
            raise DTypeError(f"the limits of a cache cannot be a {type(limits).__name__}", hint)
        given = {"max_entries": max_entries, "max_bytes": max_bytes}
        self._cache.set_limits(limits._replace(**{k: v for k, v in given.items() if v is not None}))

    def clear_caches(self) -> None:
        """Drop every entry, and start the counts again."""
        self._cache.clear()


def _in_groups(leaves: list[Output]) -> list[list[Output]]:
    """A graph ends at a checkpoint only for that one's own derivative. The others must pass through it."""
    distinct = dict.fromkeys(leaves)
    groups = [[x for x in distinct if x.node.op is None], *([x] for x in distinct if x.node.op is not None)]
    return [group for group in groups if group]


def _required(derivative: TracedTensor | None, x: TracedTensor) -> TracedTensor:
    if derivative is None:
        hint = "The forms that end in _optional give None for such a leaf."
        raise InactiveError(f"the output does not vary with this leaf, a {x._type}", hint)
    return derivative


def _active(side: str, mask: Sequence[bool], program: Program) -> Axes:
    if not isinstance(program, Program):
        raise DTypeError(f"a {type(program).__name__} is not a Program", "Make one with tfc.freeze.")
    if not isinstance(mask, Sequence | np.ndarray) or not all(isinstance(flag, bool | np.bool_) for flag in mask):
        raise DTypeError(f"active_{side} is {mask!r}", "Give True or False for each.")
    count = len(program.input_types if side == "inputs" else program.output_types)
    if len(mask) != count:
        raise ActivityArityError(f"active_{side} has {len(mask)} entries, and the program has {count} {side}")
    return tuple(i for i, flag in enumerate(mask) if flag)


_DEFAULT = AdContext()
_DEFAULT._cache.rules = DEFAULT_RULES
_current = ContextVar("current_context", default=_DEFAULT)


def default_context() -> AdContext:
    """The context of the calls that name none: the process's own, or the one that is activated."""
    return _current.get()


def variable(data: Any, dtype: Any = None) -> Variable:
    """A leaf of the eager tape. What is computed from it is recorded, so that `backward()` can fill its `grad`."""
    return default_context().variable(data, dtype)


def _in_default_context(name: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: getattr(default_context(), name)(*args, **kwargs)


for _name in ("grad", "jvp", "vjp", "grad_optional", "jvp_optional", "vjp_optional"):
    add_members(TracedTensor, **{_name: _in_default_context(_name)})
