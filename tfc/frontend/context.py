"""`AdContext`: derivatives of lazy graphs and programs, under one set of rules and one cache."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from tfc.frontend.array import Array, TracedTensor, Variable
from tfc.frontend.bind import lazy_operand
from tfc.frontend.conversion import as_array
from tfc.frontend.dispatch import numpy_function
from tfc.frontend.frozen import Program, derived_program
from tfc.frontend.lazy import leaf_node
from tfc.frontend.lru import CacheLimits, CacheStats
from tfc.frontend.recording import Node, Output, Tape
from tfc.frontend.rule_sets import DEFAULT_RULES, RuleSet, using
from tfc.frontend.staging import call_staged
from tfc.frontend.subgraph import Subgraph
from tfc.frontend.tangents import as_seed, zeros_of
from tfc.frontend.tape import new_variable
from tfc.frontend.trace import LAZY
from tfc.frontend.transform_cache import TransformCache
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
        nodes = [leaf_node(x, "wrt") for x, _ in pairs]
        if len(set(nodes)) < len(nodes):
            raise ArgumentError("jvp_many was given one leaf twice", "Add its tangents together.")
        seeds = {i: as_seed("tangent", t, x._type) for i, (x, t) in enumerate(pairs) if is_inexact(x.dtype)}
        results = self._derive(as_array(y), nodes, ops.jvp, lambda wrt: [seeds[i] for i in wrt])
        return results.get(0)

    def vjp_many(self, y: Any, wrts: Iterable[TracedTensor], cotangent: Any) -> list[TracedTensor | None]:
        """The cotangent of each leaf, from one graph, or None where `y` does not vary with it."""
        y, nodes = as_array(y), [leaf_node(x, "wrt") for x in wrts]
        seeds = [as_seed("cotangent", cotangent, y._type)] if is_inexact(y.dtype) else []
        distinct = {node: i for i, node in enumerate(dict.fromkeys(nodes))}
        results = self._derive(y, list(distinct), ops.vjp, lambda _: seeds)
        return [results.get(distinct[node]) for node in nodes]

    def _derive(
        self, y: Array, wrt: list[Node], request: ops.Op, seeds: Callable[[Axes], list[Array]]
    ) -> dict[int, Any]:
        """The results that are active, by position."""
        if not wrt:
            return {}
        graph = Subgraph([lazy_operand(y)], wrt)
        derivative = self._cache.derive(graph.key(), graph.function, request, tuple(range(len(wrt))), (0,))
        if derivative.function is None:
            return {}
        original = {str(symbol): dims.symbol(name) for name, symbol in graph.names.items()}
        results = call_staged(derivative.function, [*map(_as_tensor, graph.inputs), *seeds(derivative.wrt)], original)
        return dict(zip(derivative.of if request is ops.jvp else derivative.wrt, results))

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

    def set_cache_limits(self, *, max_entries: int | None = None, max_bytes: int | None = None) -> None:
        """A limit that is left out stays. Entries beyond the new limits go at once."""
        given = {"max_entries": max_entries, "max_bytes": max_bytes}
        self._cache.set_limits(self.cache_limits._replace(**{k: v for k, v in given.items() if v is not None}))

    def clear_caches(self) -> None:
        """Drop every entry, and start the counts again."""
        self._cache.clear()


def _as_tensor(input: Node | np.ndarray) -> Array:
    if isinstance(input, np.ndarray):
        return Array(input)
    return TracedTensor(None, Output(input, 0, input.types[0]), LAZY) if input.op is None else zeros_of(input.types[0])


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
    numpy_function(_in_default_context(_name), f"graph.{_name}")
