"""The ops of the dialect, by family. Calling one builds it."""

from tfc.ir.ops import factorizations, fourier
from tfc.ir.ops.calls import call, call_compiled, jvp, linear_transpose, vjp, vmap
from tfc.ir.ops.careful import decided, derivative, masked_dot, may_be_nonzero, needs_gaps, needs_numbers, noise, nudged
from tfc.ir.ops.checks import check, guard
from tfc.ir.ops.control import checkpoint, scan, switch, while_
from tfc.ir.ops.creation import bind_size, constant, iota, size
from tfc.ir.ops.custom import adjoint, custom, fixed_point, host_call, linear_fixed_point, zero_map
from tfc.ir.ops.debugging import blame, callback, print_
from tfc.ir.ops.definition import REGISTRY, Op
from tfc.ir.ops.elementwise import (
    abs,
    acos,
    acosh,
    add,
    and_,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    beta,
    betaln,
    cbrt,
    ceil,
    complex,
    conj,
    convert,
    cos,
    cosh,
    div,
    eq,
    erf,
    erfc,
    erfcinv,
    erfcx,
    erfinv,
    exp,
    exp2,
    expm1,
    floor,
    fmod,
    gamma,
    gammaln,
    hypot,
    i0,
    i0e,
    i1,
    i1e,
    imag,
    j0,
    j1,
    le,
    log,
    log1p,
    log2,
    log10,
    lt,
    maximum,
    minimum,
    mul,
    ndtr,
    ndtri,
    ne,
    neg,
    not_,
    or_,
    polygamma,
    pow,
    real,
    rint,
    select,
    shift_left,
    shift_right,
    sign,
    signbit,
    sin,
    sinh,
    sqrt,
    stop_gradient,
    sub,
    tan,
    tanh,
    xor,
)
from tfc.ir.ops.indexing import gather, scatter
from tfc.ir.ops.linalg import dot
from tfc.ir.ops.norms import norm
from tfc.ir.ops.reduce import recurrence, reduce_max, reduce_min, reduce_prod, reduce_sum, sort_by
from tfc.ir.ops.shape import broadcast, concatenate, pad, reshape, reverse, slice, transpose, update_slice
from tfc.ir.ops.sparse import sampled_dot, sparse_dot
