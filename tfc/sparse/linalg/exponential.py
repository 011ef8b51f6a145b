"""`expm_multiply`, as many steps of one Taylor polynomial.

The steps and the degree follow from the operator alone. So the polynomial is as good for a tangent as for the vector,
even one that is 0 or an eigenvector, and its derivative is that of the exponential.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import as_array, cast, check
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_size
from tfc.frontend.functions.creation import iota, linspace
from tfc.frontend.functions.elementwise import exp, log, maximum, sqrt, stop_gradient_of, where
from tfc.frontend.functions.products import vdot
from tfc.frontend.functions.rounding import ceil
from tfc.frontend.transforms.branches import checkpoint, scalar_of
from tfc.frontend.transforms.loops import scan, while_loop
from tfc.frontend.transforms.vmap import vmap
from tfc.ir.errors import ArgumentError, ConvergenceError, ShapeError
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.types import INT64, TensorType, real_dtype
from tfc.linalg.norms import norm
from tfc.sparse.linalg.krylov_schur import noise
from tfc.sparse.linalg.operators import Product, as_operator, divided, is_function
from tfc.sparse.linalg.systems import shown

# By the size of a real number, the largest norm that one step takes. Its terms cancel by up to `exp(2 * norm)`.
_REACH = {4: 3.0, 8: 6.0}
# From this norm on, a shift of the operator may save more terms, or more digits, than it takes to try it.
_CENTRED_FROM = 2
# So many powers are measured. The first few are left out: for an operator that is far from normal they say little.
_POWERS, _FIRST_POWER = 16, 6
# The lowest degree covers a second derivative of the powers that were left out.
_LOWEST_DEGREE, _HIGHEST_DEGREE = 3 * _FIRST_POWER, 48
# Reverse mode keeps one vector for each block of steps, and one for each step of a block.
_SHORTEST_BLOCK = 16


class _Spectrum(NamedTuple):
    """The powers of `A - centre` grow no faster than those of `radius`."""

    centre: Array
    radius: Array


def _radius(product: Product, probe: Array) -> Array:
    def step(x: Array, _: None) -> tuple[Array, Array]:
        size = norm(y := product(x))
        return divided(y, where(size > 0, size, 1)), log(size)

    rates = scan(step, probe, length=_POWERS)[1]
    weights = np.tri(_POWERS, dtype=bool)[_FIRST_POWER - 1 :]
    # The means from the start lag behind while the probe turns to the largest eigenvalue. That of the end does not.
    weights = np.vstack([weights, np.arange(_POWERS) >= _POWERS - 4])
    return exp((where(weights, rates, 0).sum(1) / weights.sum(1).astype(rates.dtype)).max())


def _spectrum(product: Product, type: TensorType, longest: Array, trace: Array | None, is_matrix: bool) -> _Spectrum:
    """Around 0, or around the mean of the eigenvalues if that is nearer to them."""
    size = norm(probe := noise(type, 0))
    probe = divided(probe, size)
    image = product(probe)
    if not is_matrix:
        excess = abs(product(-2 * probe) + 2 * image).max(initial=0)
        is_curved = excess > abs(image).max(initial=0) * float(np.finfo(type.dtype).eps) ** 0.25
        check(~is_curved, ArgumentError, "the function of expm_multiply is not linear")
    if trace is None:
        mean = vdot(probe, image)
        # A function may conjugate, and then it commutes only with real numbers.
        mean = mean if is_matrix else mean.real
    else:
        mean = trace / cast(maximum(as_array(as_size(type.size)), 1), size.dtype)
    mean = cast(mean if type.dtype.kind == "c" else mean.real, type.dtype)

    def try_next(state: tuple[Array, _Spectrum]) -> tuple[Array, _Spectrum]:
        tries, best = state
        centre = where(tries == 0, 0, mean)
        radius = _radius(lambda x: product(x) - centre * x, probe)
        is_better = (tries == 0) | (radius < best.radius)
        return tries + 1, _Spectrum(where(is_better, centre, best.centre), where(is_better, radius, best.radius))

    def goes_on(state: tuple[Array, _Spectrum]) -> Array:
        tries, best = state
        return (tries == 0) | ((tries == 1) & (best.radius * longest > _CENTRED_FROM))

    return while_loop(goes_on, try_next, (as_array(np.int64(0)), _Spectrum(mean, size)))[1]


def _evolved(product: Product, spectrum: _Spectrum, x: Array, time: Array) -> Array:
    """`exp(time * A) x`."""
    real = spectrum.radius.dtype
    reach = spectrum.radius * abs(stop_gradient_of(time))
    needed = maximum(ceil(reach / _REACH[real.itemsize]), 1)
    message = "expm_multiply cannot converge: the norm of the operator times the time is {0:e}"
    check(needed < MAX_AXIS_SIZE, ConvergenceError, message, "It must be finite, and below 1e10.", [shown(reach)])
    blocks = ceil(needed / maximum(sqrt(needed), _SHORTEST_BLOCK))
    block_length = ceil(needed / blocks)
    steps = blocks * block_length

    # Two more terms than the value needs, for two derivatives.
    orders = np.arange(1, _HIGHEST_DEGREE + 1)
    limits = np.exp((math.log(np.finfo(real).eps) + np.log(orders).cumsum()) / orders)
    degree = measure(maximum((reach / steps > limits).sum() + 3, _LOWEST_DEGREE), _HIGHEST_DEGREE)
    factors, growth = (
        (time / steps) / cast(as_size(degree) - iota(as_size(degree)), real),
        exp(time / steps * spectrum.centre),
    )

    def one_step(x: Array) -> Array:
        horner = scan(lambda y, factor: (x + factor * (product(y) - spectrum.centre * y), None), x, factors)[0]
        return growth * horner

    def repeated(step: Product, count: Array) -> Product:
        length = as_size(measure(cast(count, INT64), MAX_AXIS_SIZE))
        return lambda x: scan(lambda y, _: (checkpoint(step)(y), None), x, length=length)[0]

    return repeated(repeated(one_step, block_length), blocks)(x)


def _at_each(evolve: Callable[[Array, Array], Array], b: Array, times: Array, step: Array) -> Array:
    """It goes outwards from time 0 on each side. Going back would bring up the rounding in what has decayed."""
    index = iota(times.shape[0])
    inward = ((stop_gradient_of(times) * stop_gradient_of(step).conj()).real < 0).sum()
    order, is_first = where(index < inward, inward - 1 - index, index), (index == 0) | (index == inward)
    intervals = where(is_first, times[order], where(index < inward, -step, step))

    def advance(x: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        x = evolve(where(row[0], b, x), row[1])
        return x, x

    return scan(advance, b, (is_first, intervals))[1][order]


def expm_multiply(
    A: Any, B: Any, start: Any = None, stop: Any = None, num: Any = None, endpoint: Any = None, traceA: Any = None
) -> Any:
    """`expm(A) @ B`, or `expm(t * A) @ B` for each `t` of `linspace(start, stop, num, endpoint)` along a first axis.

    `A` is a matrix, and then `B` may be one too, or a function. `traceA` may save steps.
    """
    has_times = any(given is not None for given in (start, stop, num, endpoint))
    if has_times and (start is None or stop is None):
        raise ArgumentError("expm_multiply needs both start and stop for a sequence of times")
    ends = [
        scalar_of(f"the {name} of expm_multiply", x, "iufc")
        for name, x in zip(("start", "stop"), (start, stop))
        if has_times
    ]
    B = B.toarray() if hasattr(B, "toarray") and not is_function(A) else B
    is_complex = any(x.dtype.kind == "c" for x in ends)
    operator = as_operator("expm_multiply", A, B)
    if is_complex and operator.dtype.kind != "c":
        operator = as_operator("expm_multiply", A, B, dtype=np.result_type(operator.dtype, np.complex64))
    product: Product = partial(operator.apply, operator.closure)
    if operator.is_function:
        b = operator.flatten("the vector of expm_multiply", B)
    else:
        b = _columns(as_array(B), operator.domain.type)
        product = vmap(product, 1, 1) if b.ndim == 2 else product

    ends = [cast(x, operator.dtype if is_complex else real_dtype(operator.dtype)) for x in ends or [as_array(1)]]
    trace = None if traceA is None else stop_gradient_of(scalar_of("traceA", traceA, "iufc"))
    longest = stop_gradient_of(maximum(abs(ends[0]), abs(ends[-1])))
    fixed = partial(operator.apply, list(map(stop_gradient_of, operator.closure)))
    evolve = partial(
        _evolved, product, _spectrum(fixed, operator.domain.type, longest, trace, not operator.is_function)
    )
    if has_times:
        count, is_closed = 50 if num is None else num, endpoint is None or bool(endpoint)
        step = (ends[1] - ends[0]) / cast(maximum(as_array(count) - int(is_closed), 1), real_dtype(operator.dtype))
        result = _at_each(evolve, b, linspace(ends[0], ends[1], count, is_closed), step)
    else:
        result = evolve(b, ends[0])
    return operator.domain.unflatten(result) if operator.is_function else result


def _columns(b: Array, type: TensorType) -> Array:
    if b.ndim not in (1, 2):
        raise ShapeError(f"expm_multiply takes a vector or a matrix, not {b._type}", "Give the operator as a function.")
    message = f"expm_multiply has a matrix with {type.size} columns, and was given {b._type}"
    return conform(cast(b, type.dtype), (type.size, *b._type.shape[1:]), message)
