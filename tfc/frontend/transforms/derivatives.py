"""The derivative transforms. They only trace and make a request: the passes differentiate."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import result_type
from tfc.frontend.core.patterns import pattern_positions
from tfc.frontend.core.trace import Trace
from tfc.frontend.functions.elementwise import stop_gradient_of
from tfc.frontend.tracing.calls import Arguments, TracedCall, call_with, named
from tfc.frontend.tracing.changes import laid_out_like
from tfc.frontend.tracing.function import name_of, placeholder
from tfc.frontend.transforms.tangents import as_primal, flat_seeds, nest_with_zeros, patterns_among
from tfc.ir import dims, ops
from tfc.ir.errors import ArgumentError, DTypeError, IntegerGradError, NonScalarGradError
from tfc.ir.ops.calls import inexact_positions
from tfc.ir.types import is_inexact, other_axes

Function = Callable[..., Any]


class _Differentiable:
    """A function, traced at a point. Only its floating and complex arguments and results take part."""

    def __init__(
        self, function: Function | Chosen, primals: Sequence[Any], has_aux: bool = False, is_linear: bool = False
    ) -> None:
        chosen = function if isinstance(function, Chosen) else Chosen(function, range(len(primals)), primals, {})
        leaves, self.input_structure = pytrees.flatten(tuple(primals))
        given = [as_primal(leaf) for leaf in leaves]
        self.input_types = [x._type for x in given]
        self._inexact = inexact_positions(self.input_types)
        self._primals = [given[i] for i in self._inexact]
        self._input_patterns, self._output_patterns = patterns_among(given, self.input_structure), dict[int, Array]()

        def enter(trace: Trace) -> tuple[Arguments, list[Array]]:
            own, trace.order = {}, trace.order + 1
            for i, x in zip(self._inexact, self._primals):
                x._check_alive()
                stand_in = placeholder(trace, x._type, None if is_linear else x._data, x._is_weak, x._device)
                own[i] = laid_out_like(stand_in, leaves[i])
            trees = self.input_structure.unflatten(own.get(i, leaf) for i, leaf in enumerate(leaves))
            return chosen.arguments | dict(zip(chosen.names, trees)), list(own.values())

        def run(arguments: Arguments) -> tuple[Any, Any]:
            result = call_with(chosen.function, arguments, chosen.count)
            if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
                raise DTypeError(f"with has_aux, {name_of(chosen.function)} must return a pair", "Return (value, aux).")
            return (result[0], self._set_aside(result[1])) if has_aux else (result, None)

        self._kept_aux: dict[int, Any] = {}
        self.call = TracedCall(chosen.function, chosen.arguments, run, enter, is_linear)
        self._traced = self.call.traced
        self.output_structure = self._traced.structure.child(0).child(0)
        self.output_types = self._traced.output_types[: self.output_structure.num_leaves]
        self._wrt, self._of = tuple(range(len(self._primals))), inexact_positions(self.output_types)

    def _set_aside(self, aux: Any) -> Any:
        """Auxiliary results may be anything. Those that are not traced go around the traced function."""
        leaves, self._aux_structure = pytrees.flatten(aux)
        self._kept_aux = {i: leaf for i, leaf in enumerate(leaves) if not isinstance(leaf, Array)}
        return [False if i in self._kept_aux else leaf for i, leaf in enumerate(leaves)]

    def results(self) -> tuple[tuple[Any, Any], list[Array]]:
        """The value and the auxiliary results, and the new values of what the function changed."""
        leaves: list[Any] = self._traced.call(self._primals)
        self._output_patterns.update(patterns_among(leaves, self.output_structure))
        for i, leaf in self._kept_aux.items():
            leaves[len(self.output_types) + i] = leaf
        (value, aux), changed = self._traced.nest(leaves)
        return (value, None if aux is None else self._aux_structure.unflatten(aux)), changed

    def value_and_aux(self) -> tuple[Any, Any]:
        """This also has the effects of the call."""
        with self.call.committing() as changed:
            results, changed[:] = self.results()
        return results

    def push_forward(self, *tangents: Any) -> Any:
        seeds = flat_seeds("tangent", tangents, self.input_structure, self.input_types, self._input_patterns)
        results = self._traced.request(ops.jvp, self._primals, seeds, self._wrt, self._of)
        return nest_with_zeros(results, self.output_structure, self.output_types, self._output_patterns)

    def pull_back(self, cotangent: Any, request: ops.Op = ops.vjp) -> tuple[Any, ...]:
        seeds = flat_seeds("cotangent", cotangent, self.output_structure, self.output_types, self._output_patterns)
        results = self._traced.request(request, self._primals if request is ops.vjp else [], seeds, self._wrt, self._of)
        return nest_with_zeros(results, self.input_structure, self.input_types, self._input_patterns)


def jvp(fun: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False) -> tuple[Any, ...]:
    """Forward mode: `(fun(*primals), its derivative along tangents)`."""
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise DTypeError("jvp takes primals and tangents as tuples", "Write jvp(f, (x,), (dx,)).")
    traced = _Differentiable(fun, primals, has_aux)
    with traced.call.committing() as changed:
        (value, aux), changed[:] = traced.results()
        tangent = traced.push_forward(*tangents)
    return (value, tangent, aux) if has_aux else (value, tangent)


def linearize(fun: Any, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`fun(*primals)`, and the linear function from tangents of the arguments to tangents of the result."""
    traced = _Differentiable(fun, primals, has_aux)
    value, aux = traced.value_and_aux()
    return (value, traced.push_forward, aux) if has_aux else (value, traced.push_forward)


def vjp(fun: Any, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Reverse mode: `fun(*primals)`, and the Hermitian adjoint of its derivative, from a cotangent to a tuple."""
    traced = _Differentiable(fun, primals, has_aux)
    value, aux = traced.value_and_aux()
    return (value, traced.pull_back, aux) if has_aux else (value, traced.pull_back)


def linear_transpose(fun: Function, *primals: Any) -> Callable[[Any], tuple[Any, ...]]:
    """The Hermitian adjoint of a linear function. `primals` give only the shapes and dtypes of its arguments."""
    require_inexact("linear_transpose", primals)
    traced = _Differentiable(fun, primals, is_linear=True)
    if pattern_positions(traced.output_structure) or any(dims.symbols(type.shape) for type in traced.output_types):
        traced.results()  # For patterns, and the sizes that depend on data. The values are dead code.
    return functools.partial(traced.pull_back, request=ops.linear_transpose)


def require_inexact(name: str, arguments: Any) -> None:
    leaves, structure = pytrees.flatten(arguments)
    for leaf in map(leaves.__getitem__, other_axes(len(leaves), pattern_positions(structure))):
        if not is_inexact(dtype := result_type(leaf) if not isinstance(leaf, str) else np.dtype(str)):
            hint = "Pass floats (3.0, not 3), or leave this argument out of argnums."
            raise IntegerGradError(f"{name} needs floating or complex arguments, and one is {dtype}", hint)


def _positions(argnums: int | Sequence[int], count: int) -> list[int]:
    numbers = list(argnums) if isinstance(argnums, Iterable) else [argnums]
    if not all(isinstance(number, int | np.integer) and -count <= number < count for number in numbers):
        hint = "Give positions of arguments, and pass those arguments by position."
        raise ArgumentError(f"argnums is {argnums!r}, and the call has {count} positional arguments", hint)
    return [int(number) % count for number in numbers]


def value_and_grad(fun: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Function:
    """A function that gives the value of the scalar `fun` and its gradient for the arguments `argnums`.

    The gradient of a real function of `z` is `dL/dRe(z) + i dL/dIm(z)`. A complex result is seeded with 1.
    """
    return transformed(_value_and_grad, fun, argnums, has_aux)


def transformed(transform: Function, fun: Function, *options: Any) -> Function:
    """Unlike a closure, a partial can be pickled, and as a static argument it is keyed by its parts."""
    if not callable(fun):
        raise DTypeError(f"a transform takes a function, not a {type(fun).__name__}", "Write tfc.grad(f)(x).")
    return functools.update_wrapper(functools.partial(transform, fun, *options), fun, updated=())


class Chosen:
    """A call, as a function of the arguments `argnums` alone."""

    def __init__(
        self, fun: Function, argnums: int | Sequence[int], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> None:
        self.function, self._is_single = fun, isinstance(argnums, int | np.integer)
        self.arguments, self.count, self._positions = named(args, kwargs), len(args), _positions(argnums, len(args))
        self._distinct = list(dict.fromkeys(self._positions))
        self.names = [list(self.arguments)[i] for i in self._distinct]
        self.primals = [args[i] for i in self._distinct]

    def as_asked(self, for_each_primal: Sequence[Any]) -> Any:
        results = tuple(for_each_primal[self._distinct.index(i)] for i in self._positions)
        return results[0] if self._is_single else results


def _value_and_grad(fun: Function, argnums: int | Sequence[int], has_aux: bool, /, *args: Any, **kwargs: Any) -> Any:
    chosen = Chosen(fun, argnums, args, kwargs)
    require_inexact("grad", chosen.primals)
    traced = _Differentiable(chosen, chosen.primals, has_aux)
    with traced.call.committing() as changed:
        _require_scalar(name_of(fun), traced)
        (value, aux), changed[:] = traced.results()
        gradients = traced.pull_back(1)
    return (value, aux) if has_aux else value, chosen.as_asked(gradients)


def _require_scalar(name: str, traced: _Differentiable) -> None:
    if not traced.output_structure.is_leaf() or traced.output_types[0].shape:
        found = pytrees.sketch(traced.output_structure, map(str, traced.output_types))
        hint = "Reduce it with tfc.sum, pass has_aux=True for extra results, or use tfc.vjp."
        raise NonScalarGradError(f"grad needs one number, and {name} returns {found}", hint)
    if not is_inexact(traced.output_types[0].dtype):
        raise IntegerGradError(f"{name} returns {traced.output_types[0]}, which has no derivative", "Return a float.")


def grad(fun: Function, argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Function:
    """As `value_and_grad`, without the value. With `has_aux` it gives `(gradient, aux)`."""
    return transformed(_grad, fun, argnums, has_aux)


def _grad(fun: Function, argnums: int | Sequence[int], has_aux: bool, /, *args: Any, **kwargs: Any) -> Any:
    value, gradient = _value_and_grad(fun, argnums, has_aux, *args, **kwargs)
    return (gradient, value[1]) if has_aux else gradient


def stop_gradient(x: Any) -> Any:
    """`x`, an array or a pytree of them, as a constant for every derivative."""
    leaves, structure = pytrees.flatten(x)
    return structure.unflatten(stop_gradient_of(as_primal(leaf)) for leaf in leaves)
