"""tfc: a differentiating compiler for scientific Python, compiled once for every size."""

from numpy import (
    bool,
    bool_,
    complex64,
    complex128,
    e,
    float16,
    float32,
    float64,
    inf,
    int8,
    int16,
    int32,
    int64,
    nan,
    newaxis,
    pi,
    uint8,
    uint16,
    uint32,
    uint64,
)

from tfc import distributed, fft, interop, linalg, special
from tfc.frontend import indexing as _indexing
from tfc.frontend import numpy_protocol as _numpy_protocol
from tfc.frontend import operators as _operators
from tfc.frontend import publishing as _publishing
from tfc.frontend import readers as _readers
from tfc.frontend import shutdown as _shutdown
from tfc.frontend import ufunc_methods as _ufunc_methods
from tfc.frontend.applying import apply_along_axis
from tfc.frontend.array import Array, TracedTensor, Variable
from tfc.frontend.array_api import VERSIONS as _ARRAY_API_VERSIONS
from tfc.frontend.array_api import NamespaceInfo as __array_namespace_info__
from tfc.frontend.artifact import Artifact, load
from tfc.frontend.assembly import (
    append,
    array_split,
    atleast_3d,
    block,
    column_stack,
    delete,
    dsplit,
    dstack,
    hsplit,
    insert,
    resize,
    rollaxis,
    rot90,
    trim_zeros,
    vsplit,
)
from tfc.frontend.branches import checkpoint, cond, switch
from tfc.frontend.broadcasting import broadcast_arrays, broadcast_shapes, broadcast_to
from tfc.frontend.calculus import diff, ediff1d, gradient, interp, trapezoid, unwrap
from tfc.frontend.choices import choose, compress, extract, piecewise, select
from tfc.frontend.comparisons import (
    bitwise_and,
    bitwise_invert,
    bitwise_left_shift,
    bitwise_not,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    equal,
    greater,
    greater_equal,
    invert,
    isclose,
    left_shift,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    not_equal,
    right_shift,
)
from tfc.frontend.context import AdContext, default_context, variable
from tfc.frontend.conversion import result_type
from tfc.frontend.convolution import convolve, correlate, sliding_window_view
from tfc.frontend.creation import (
    arange,
    array,
    asarray,
    copy,
    empty,
    empty_like,
    eye,
    from_dlpack,
    full,
    full_like,
    geomspace,
    identity,
    linspace,
    logspace,
    meshgrid,
    ones,
    ones_like,
    tri,
    zeros,
    zeros_like,
)
from tfc.frontend.custom import custom_jvp, custom_vjp
from tfc.frontend.derivatives import grad, jvp, linear_transpose, linearize, stop_gradient, value_and_grad, vjp
from tfc.frontend.diagonals import diag, diagflat, diagonal, trace, tril, triu
from tfc.frontend.dtypes import can_cast, finfo, iinfo, iscomplexobj, isdtype, isrealobj
from tfc.frontend.einsum import einsum
from tfc.frontend.elementwise import (
    abs,
    absolute,
    acos,
    acosh,
    add,
    angle,
    arccos,
    arccosh,
    arcsin,
    arcsinh,
    arctan,
    arctan2,
    arctanh,
    asin,
    asinh,
    astype,
    atan,
    atan2,
    atanh,
    cbrt,
    clip,
    conj,
    conjugate,
    copysign,
    cos,
    cosh,
    deg2rad,
    degrees,
    divide,
    exp,
    exp2,
    expm1,
    fabs,
    float_power,
    fmax,
    fmin,
    heaviside,
    hypot,
    imag,
    iscomplex,
    isfinite,
    isinf,
    isnan,
    isneginf,
    isposinf,
    isreal,
    log,
    log1p,
    log2,
    log10,
    logaddexp,
    logaddexp2,
    maximum,
    minimum,
    multiply,
    nan_to_num,
    negative,
    positive,
    pow,
    power,
    rad2deg,
    radians,
    real,
    sign,
    signbit,
    sin,
    sinc,
    sinh,
    sqrt,
    square,
    subtract,
    tan,
    tanh,
    true_divide,
    where,
)
from tfc.frontend.extension import ExtensionOp, ShapeDtype
from tfc.frontend.fixed_point import fixed_point
from tfc.frontend.frozen import Program, freeze
from tfc.frontend.gradient_check import check_grads
from tfc.frontend.histograms import histogram, histogram2d, histogram_bin_edges
from tfc.frontend.index_arrays import (
    diag_indices,
    diag_indices_from,
    indices,
    ix_,
    ravel_multi_index,
    tril_indices,
    tril_indices_from,
    triu_indices,
    triu_indices_from,
    unravel_index,
)
from tfc.frontend.jacobians import hessian, hvp, jacfwd, jacrev
from tfc.frontend.jit import Jitted, Lowered, jit
from tfc.frontend.lazy import placeholder, traced
from tfc.frontend.loops import fori_loop, scan, while_loop
from tfc.frontend.lru import CacheLimits, CacheStats
from tfc.frontend.manipulation import (
    atleast_1d,
    atleast_2d,
    concat,
    concatenate,
    expand_dims,
    flip,
    fliplr,
    flipud,
    hstack,
    matrix_transpose,
    moveaxis,
    ndim,
    permute_dims,
    ravel,
    reshape,
    shape,
    size,
    split,
    squeeze,
    stack,
    swapaxes,
    transpose,
    unstack,
    vstack,
)
from tfc.frontend.masks import argwhere, flatnonzero, nonzero
from tfc.frontend.mutation.writes import copyto, fill_diagonal, place, put, put_along_axis, putmask
from tfc.frontend.nan_reductions import (
    nanargmax,
    nanargmin,
    nancumprod,
    nancumsum,
    nanmax,
    nanmean,
    nanmedian,
    nanmin,
    nanpercentile,
    nanprod,
    nanquantile,
    nanstd,
    nansum,
    nanvar,
)
from tfc.frontend.padding import pad
from tfc.frontend.products import cross, dot, inner, kron, matmul, matvec, outer, tensordot, vdot, vecdot, vecmat
from tfc.frontend.reductions import (
    all,
    allclose,
    amax,
    amin,
    any,
    argmax,
    argmin,
    array_equal,
    count_nonzero,
    cumprod,
    cumsum,
    cumulative_prod,
    cumulative_sum,
    max,
    mean,
    min,
    prod,
    ptp,
    std,
    sum,
    var,
)
from tfc.frontend.rounding import (
    around,
    ceil,
    divmod,
    fix,
    floor,
    floor_divide,
    fmod,
    mod,
    modf,
    nextafter,
    reciprocal,
    remainder,
    rint,
    round,
    trunc,
)
from tfc.frontend.rule_sets import RuleSet
from tfc.frontend.selection import (
    bincount,
    repeat,
    roll,
    segment_sum,
    take,
    take_along_axis,
    tile,
)
from tfc.frontend.sets import (
    intersect1d,
    isin,
    setdiff1d,
    setxor1d,
    union1d,
    unique,
    unique_all,
    unique_counts,
    unique_inverse,
    unique_values,
)
from tfc.frontend.sizes import SymbolicSize as DimExpr
from tfc.frontend.sorting import argpartition, argsort, digitize, lexsort, partition, searchsorted, sort, top_k
from tfc.frontend.statistics import average, corrcoef, cov, median, percentile, quantile
from tfc.frontend.tape import no_grad
from tfc.frontend.vmap import vmap
from tfc.frontend.windows import dynamic_slice, dynamic_update_slice, gather, scatter
from tfc.ir.errors import (
    ActivityArityError,
    AdError,
    AliasError,
    AllocationError,
    ArgumentError,
    ArtifactError,
    AxisError,
    CompileError,
    ContextMismatchError,
    ConvergenceError,
    DeviceError,
    DTypeError,
    DuplicateRuleError,
    EffectError,
    Error,
    GradientCheckError,
    InactiveError,
    IndexingError,
    IntegerGradError,
    IRError,
    LimitError,
    LinAlgError,
    MalformedFamilyIdError,
    MissingFunctionError,
    MissingPackageError,
    MissingRuleError,
    ModelError,
    NonIntegerIndexError,
    NonLinearError,
    NonScalarGradError,
    NotALeafError,
    RangeError,
    ReadOnlyError,
    ShapeError,
    SharingError,
    SignatureError,
    SizeDivisionError,
    TracerError,
    UnsupportedError,
)
from tfc.polynomials import polyadd, polyder, polyfit, polyint, polymul, polysub, polyval, roots, vander
from tfc.runtime.cpu import release_memory
from tfc.runtime.device import Device, devices

_publishing.publish_all(globals(), vars(linalg), vars(fft), vars(special))

__array_api_version__ = _ARRAY_API_VERSIONS[-1]
__version__ = "0.1.0"
