"""Draws from NumPy's generators that cannot be made while tracing: in a loop or a branch, or with traced arguments.

The generator's state becomes an array, and a draw a call of NumPy from one state to the next. So a derivative that
computes a step again gets the same numbers.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.broadcasting import broadcast_shapes
from tfc.frontend.core.conversion import as_array, check, weakened
from tfc.frontend.core.host_calls import bind_host_call
from tfc.frontend.core.sizes import as_shape, as_size
from tfc.frontend.core.static import GENERATORS
from tfc.frontend.core.trace import current_trace
from tfc.frontend.functions.elementwise import exp, stop_gradient_of
from tfc.frontend.mutation.results import as_new
from tfc.frontend.mutation.write_back import write
from tfc.frontend.python.generator_states import HINT, is_live, packed, state_for, unpack
from tfc.frontend.python.notes import attempt, is_staging, notes
from tfc.frontend.python.subscripts import indexed
from tfc.frontend.python.tracedness import holds_traced, lacks_value
from tfc.frontend.tracing.changes import whole_of
from tfc.ir.errors import ArgumentError, UnsupportedError
from tfc.ir.ops.custom import HostFunction
from tfc.ir.types import TensorType

_REQUIRED: Any = object()
# The methods that draw each element on its own, with their parameters before `size`.
_ELEMENTWISE: dict[str, dict[str, Any]] = {
    **{name: {} for name in ("random", "random_sample", "standard_normal", "standard_exponential", "standard_cauchy")},
    **{name: {"loc": 0.0, "scale": 1.0} for name in ("normal", "laplace", "logistic", "gumbel")},
    **{name: {"scale": 1.0} for name in ("exponential", "rayleigh")},
    **{name: {"low": _REQUIRED, "high": None} for name in ("integers", "randint")},
    **{name: {"df": _REQUIRED} for name in ("chisquare", "standard_t")},
    **{name: {"a": _REQUIRED} for name in ("weibull", "pareto", "power")},
    **{"uniform": {"low": 0.0, "high": 1.0}, "lognormal": {"mean": 0.0, "sigma": 1.0}, "poisson": {"lam": 1.0}},
    **{"gamma": {"shape": _REQUIRED, "scale": 1.0}, "standard_gamma": {"shape": _REQUIRED}},
    **{"beta": {"a": _REQUIRED, "b": _REQUIRED}, "binomial": {"n": _REQUIRED, "p": _REQUIRED}},
    **{"geometric": {"p": _REQUIRED}, "vonmises": {"mu": _REQUIRED, "kappa": _REQUIRED}},
}
_OF_INTEGERS = frozenset({"integers", "randint", "poisson", "binomial", "geometric"})
# NumPy's own formulas, by which a draw has a derivative for its place and its scale.
_SHIFTED = {"normal": "standard_normal", "laplace": "laplace", "logistic": "logistic", "gumbel": "gumbel"}


_scratch = threading.local()


@functools.lru_cache(1 << 8)
def _drawer(kind: type, bits: type, name: str, given: tuple[str, ...], options: tuple[Any, ...]) -> HostFunction:
    def draw(state: np.ndarray, size: np.ndarray, *arrays: np.ndarray) -> tuple[np.ndarray, Any]:
        # Seeding a generator takes longer than a draw.
        generator = vars(_scratch).get(key := f"{kind} {bits}") or vars(_scratch).setdefault(key, kind(bits()))
        unpack(state, generator)
        parameters = {key: x[()] for key, x in zip(given, arrays)} | dict(options)
        method = getattr(generator, name)
        drawn = method(int(size[0])) if name == "permutation" else method(size=tuple(size), **parameters)
        return packed(generator), drawn

    return HostFunction(f"{kind.__name__}.{name}({bits.__name__}, {given}, {options})", draw)


class _Draws:
    """The methods of a generator, for a traced function."""

    def __init__(self, generator: Any) -> None:
        self._generator = generator

    def _draw(self, name: str, shape: Any, dtype: Any, parameters: dict[str, Any], /, **options: Any) -> Any:
        generator = self._generator
        if not _must_wait(generator, (shape, *parameters.values())):
            return (
                getattr(generator, name)(*shape)
                if name == "permutation"
                else getattr(generator, name)(size=tuple(shape), **parameters, **options)[()]
            )
        state, sizes = state_for(generator), as_shape(shape)
        kinds: tuple[Any, Any] = type(generator), type(generator._bit_generator)
        function = _drawer(*kinds, name, tuple(parameters), tuple(options.items()))
        inputs = [state.contents, as_array(list(map(as_size, sizes)), int), *map(as_array, parameters.values())]
        following, drawn = bind_host_call(function, inputs, [inputs[0]._type, TensorType(np.dtype(dtype), sizes)])
        write(whole_of(state), following)
        return as_new(drawn)

    def elementwise(self, name: str, *args: Any, **kwargs: Any) -> Any:
        names = [*_ELEMENTWISE[name], "size", "dtype"]
        given = _ELEMENTWISE[name] | dict(zip(names, args)) | kwargs
        if len(args) > len(names) or any(x is _REQUIRED for x in given.values()) or "out" in given:
            raise UnsupportedError(f"compiled code cannot draw from {name} with these arguments", HINT)
        size, parameters = given.pop("size", None), {key: given.pop(key) for key in _ELEMENTWISE[name]}
        parameters = {key: x for key, x in parameters.items() if x is not None}
        shapes = (as_array(x).shape for x in parameters.values())
        shape = broadcast_shapes(*shapes) if size is None else tuple(map(as_size, as_shape(size)))
        drawn = (
            self._reparameterised(name, shape, *parameters.values())
            if holds_traced(list(parameters.values()))
            else None
        )
        if drawn is None:
            drawn = self._draw(
                name, shape, given.get("dtype") or (int if name in _OF_INTEGERS else float), parameters, **given
            )
        is_number = size is None and not shape and name != "integers" and "dtype" not in given
        return _as_python_number(drawn) if is_number else as_new(as_array(drawn), None if shape or size is None else ())

    def _reparameterised(self, name: str, shape: Any, *parameters: Any) -> Any:
        def standard(method: str, **others: Any) -> Any:
            return self._draw(method, shape, float, others)

        def scale(x: Any) -> Array:
            check(~((x := as_array(x, float)) < 0).any(), ArgumentError, f"the scale of {name} is negative")
            return x

        if name in _SHIFTED:
            return as_array(parameters[0], float) + scale(parameters[1]) * standard(_SHIFTED[name])
        match name, parameters:
            case "uniform", (low, high):
                return as_array(low, float) + (as_array(high, float) - as_array(low, float)) * standard("random")
            case "lognormal", (mean, sigma):
                return exp(as_array(mean, float) + scale(sigma) * standard("standard_normal"))
            case "exponential", (width,):
                return scale(width) * standard("standard_exponential")
            case "gamma", (form, width):
                return scale(width) * standard("standard_gamma", shape=form)
        return None

    def rand(self, *shape: Any) -> Any:
        return self.elementwise("random_sample", shape or None)

    def randn(self, *shape: Any) -> Any:
        return self.elementwise("standard_normal", shape or None)

    def permutation(self, x: Any) -> Any:
        items = as_array(x)
        order = self._draw("permutation", items.shape[:1] or [x], int, {})
        return items[order] if items.ndim else order

    def shuffle(self, x: Any) -> None:
        if not isinstance(x, Array | np.ndarray):
            raise UnsupportedError(f"compiled code cannot shuffle a {type(x).__name__}", HINT)
        indexed(x)[...] = self.permutation(x)

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        items, shape = as_array(a), () if size is None else tuple(map(as_size, as_shape(size)))
        parameters = {"a": items.shape[0] if items.ndim else a} | (
            {} if p is None else {"p": stop_gradient_of(as_array(p))}
        )
        chosen = self._draw("choice", shape, int, parameters, replace=bool(replace))
        return items[chosen] if items.ndim else _as_python_number(chosen) if size is None else chosen


def _as_python_number(x: Any) -> Any:
    return weakened(x) if isinstance(x, Array) else x.item()


def _must_wait(generator: Any, arguments: Any) -> bool:
    if not is_staging() or attempt().outside_has_changed is None:
        return False
    trace, born = current_trace(), notes().births.get(id(generator), 0)
    while trace is not None and trace.serial > born and not trace.is_body:
        trace = trace.parent
    return (trace is not None and trace.serial > born) or is_live(generator) or lacks_value(arguments)


def drawing(function: Any) -> Callable[..., Any] | None:
    """None for anything but a method of one of NumPy's generators."""
    if type(generator := getattr(function, "__self__", None)) not in GENERATORS:
        return None
    name, draws = function.__name__, _Draws(generator)
    own = functools.partial(draws.elementwise, name) if name in _ELEMENTWISE else getattr(draws, name, None)

    def draw(*args: Any, **kwargs: Any) -> Any:
        arguments = (*args, *kwargs.values())
        if not _must_wait(generator, arguments) and (own is None or not holds_traced(arguments)):
            return function(*args, **kwargs)
        if own is None:
            raise UnsupportedError(f"compiled code cannot call {name} of a generator", HINT)
        return own(*args, **kwargs)

    return draw
