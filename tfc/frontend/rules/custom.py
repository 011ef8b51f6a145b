"""`custom_jvp` and `custom_vjp`, with JAX's signatures."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import as_written
from tfc.frontend.core.static import KeyedByIdentity, importable_name, static_key
from tfc.frontend.functions.creation import zeros_like
from tfc.frontend.rules.call import CallWithRules
from tfc.frontend.tracing.function import name_of
from tfc.frontend.transforms.derivatives import stop_gradient
from tfc.frontend.transforms.tangents import aligned, as_primal, patterns_among
from tfc.ir.errors import ArgumentError, DTypeError, MissingRuleError, ShapeError

Function = Callable[..., Any]


class _Custom(KeyedByIdentity):
    _call: type[_Call]
    watched = ("fun", "rules")

    def __init__(self, fun: Function, nondiff_argnums: Sequence[int] = ()) -> None:
        if not callable(fun):
            raise DTypeError(f"{type(self).__name__} takes a function, not a {type(fun).__name__}")
        functools.update_wrapper(self, fun, updated=())
        self.fun, self.nondiff_argnums = fun, tuple(nondiff_argnums)
        self.rules: tuple[Function, ...] = ()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(self, self._positional(args, kwargs)).result()

    def __reduce__(self) -> Any:
        return importable_name(self) or (type(self), (self.fun, self.nondiff_argnums), {"rules": self.rules})

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def _positional(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """Rules take every argument by position, those with defaults too."""
        if not inspect.isfunction(inspect.unwrap(self.fun)) and not kwargs:
            return args
        try:
            bound = inspect.signature(self.fun).bind(*args, **kwargs)
        except TypeError as error:
            raise DTypeError(f"the call does not fit {name_of(self.fun)}: {error}") from None
        bound.apply_defaults()
        if bound.kwargs.keys() & kwargs:
            raise ArgumentError(f"the rules of {name_of(self.fun)} cannot take keyword-only arguments")
        return bound.args


class _Call(CallWithRules):
    """The inputs are the leaves of the differentiable arguments, then the arrays among the others."""

    def __init__(self, custom: _Custom, args: tuple[Any, ...]) -> None:
        if not all(-len(args) <= i < len(args) for i in custom.nondiff_argnums):
            raise ArgumentError(f"nondiff_argnums is {custom.nondiff_argnums}, and the call has {len(args)} arguments")
        self._fun, self.written = custom.fun, custom.rules
        self._nondiff = sorted({i % len(args) for i in custom.nondiff_argnums})
        leaves, self._nesting = pytrees.flatten(tuple(x for i, x in enumerate(args) if i not in self._nondiff))
        others, self._other_nesting = pytrees.flatten([args[i] for i in self._nondiff])
        # The caller may change a NumPy array before the rule runs.
        others = [x.copy() if isinstance(x, np.ndarray) else x for x in others]
        self._static = {i: x for i, x in enumerate(others) if not isinstance(x, Array)}
        inputs = [*map(as_primal, leaves), *(stop_gradient(x) for x in others if isinstance(x, Array))]
        key = custom.rules, self._nesting, self._other_nesting, _key_if_any(self._static)
        super().__init__(name_of(custom.fun), key, inputs)

    def _primals(self, inputs: list[Array]) -> tuple[Any, ...]:
        return self._nesting.unflatten(inputs[: self._nesting.num_leaves])

    def _others(self, inputs: list[Array]) -> list[Any]:
        arrays, count = iter(inputs[self._nesting.num_leaves :]), self._other_nesting.num_leaves
        return self._other_nesting.unflatten(
            self._static[i] if i in self._static else next(arrays) for i in range(count)
        )

    def _arguments(self, inputs: list[Array]) -> list[Any]:
        arguments = list(self._primals(inputs))
        for position, value in zip(self._nondiff, self._others(inputs)):
            arguments.insert(position, value)
        return arguments

    def run(self, inputs: list[Array]) -> Any:
        return as_written(self._fun)(*self._arguments(inputs))

    def _pair(self, result: Any, second: str) -> tuple[Any, Any]:
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise DTypeError(f"the rule of {self.name} must return a pair", f"Return (value, {second}).")
        return result[0], result[1]

    def _rule_at(self, position: int, method: str) -> Function:
        if not self.written:
            raise MissingRuleError(f"{self.name} has no rule", f"Give it one with {self.name}.{method}.")
        return as_written(self.written[position])


def _key_if_any(static: Any) -> Hashable:
    try:
        return static_key(static)
    except DTypeError:
        return object()


class _JvpCall(_Call):
    def push_forward(self, inputs: list[Array], tangents: list[Array]) -> tuple[Any, Any]:
        rule, patterns = self._rule_at(0, "defjvp"), patterns_among(inputs, self._nesting)
        tangents = [patterns.get(i, tangent) for i, tangent in enumerate(tangents)]
        return self._pair(rule(*self._others(inputs), self._primals(inputs), self._primals(tangents)), "tangent")


class _VjpCall(_Call):
    def push_forward(self, inputs: list[Array], tangents: list[Array]) -> tuple[Any, Any]:
        value, residuals = self._pair(self._rule_at(0, "defvjp")(*self._arguments(inputs)), "residuals")

        def backward(cotangent: Any) -> list[Any]:
            leaves = _leaves_or_none(
                self.name,
                self._rule_at(1, "defvjp")(*self._others(inputs), _copied(residuals), cotangent),
                self._nesting,
            )
            what, patterns = f"cotangent, from the rule of {self.name},", patterns_among(inputs, self._nesting)
            leaves = aligned(what, leaves, self._nesting, self._types, patterns)
            return leaves + [None] * (len(inputs) - len(leaves))

        return value, self.by_adjoint(value, tangents, backward)


def _copied(tree: Any) -> Any:
    """A backward rule may run several times, and change its residuals each time."""
    leaves, structure = pytrees.flatten(tree)
    return structure.unflatten(x._snapshot() if isinstance(x, Array) else x for x in leaves)


def _leaves_or_none(name: str, tree: Any, structure: pytrees.Structure) -> list[Any]:
    """None stands for the zero cotangent of a whole subtree."""
    if tree is None or structure.is_leaf():
        return [tree] * structure.num_leaves
    try:
        children = structure.one_level().flatten_up_to(
            tuple(tree) if structure.type is tuple and type(tree) is list else tree
        )
    except ValueError:
        found, wanted = pytrees.sketch(pytrees.flatten(tree)[1]), pytrees.sketch(structure)
        hint = "Return a tuple, with one cotangent or None for each argument."
        raise ShapeError(f"the backward rule of {name} gives {found}, for arguments nested as {wanted}", hint) from None
    return [leaf for child, part in zip(children, structure.children()) for leaf in _leaves_or_none(name, child, part)]


class custom_jvp(_Custom):
    """`fun`, with the forward derivative that `defjvp` gives. Reverse mode transposes it."""

    _call = _JvpCall

    def defjvp(self, jvp: Function) -> Function:
        """`jvp(*nondiff, primals, tangents)` returns the value and its tangent."""
        self.rules = (jvp,)
        return jvp

    def defjvps(self, *jvps: Function | None) -> None:
        """For each argument, `jvp(tangent, value, *primals)` gives its part of the tangent."""

        def jvp(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
            value = self(*primals)
            leaves, structure = pytrees.flatten(value)
            parts = [structure.flatten_up_to(rule(t, value, *primals)) for rule, t in zip(jvps, tangents) if rule]
            return value, structure.unflatten(sum(terms, zeros_like(x)) for x, *terms in zip(leaves, *parts))

        self.defjvp(jvp)


class custom_vjp(_Custom):
    """`fun`, with the reverse derivative that `defvjp` gives. Forward mode transposes it."""

    _call = _VjpCall

    def defvjp(self, fwd: Function, bwd: Function) -> None:
        """`fwd(*args)` returns the value and residuals, and `bwd(*nondiff, residuals, cotangent)` a tuple."""
        self.rules = fwd, bwd
