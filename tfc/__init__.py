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

from tfc import debug, distributed, fft, interop, linalg, random, scipy, sparse, special, tree
from tfc.frontend.algorithms.along_axis import apply_along_axis
from tfc.frontend.algorithms.assembly import (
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
from tfc.frontend.algorithms.calculus import diff, ediff1d, gradient, interp, trapezoid, unwrap
from tfc.frontend.algorithms.histograms import histogram, histogram2d, histogram_bin_edges
from tfc.frontend.algorithms.nan_reductions import (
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
from tfc.frontend.algorithms.sets import (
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
from tfc.frontend.algorithms.sorting import (
    argpartition,
    argsort,
    digitize,
    lexsort,
    partition,
    searchsorted,
    sort,
    top_k,
)
from tfc.frontend.algorithms.statistics import average, corrcoef, cov, median, percentile, quantile
from tfc.frontend.core import shutdown as _shutdown
from tfc.frontend.core.array import Array, TracedTensor, Variable
from tfc.frontend.core.broadcasting import broadcast_arrays, broadcast_shapes, broadcast_to
from tfc.frontend.core.conversion import result_type
from tfc.frontend.core.dtypes import can_cast, finfo, iinfo, iscomplexobj, isdtype, isrealobj
from tfc.frontend.core.lru import CacheLimits, CacheStats
from tfc.frontend.core.pytrees import register_pytree_node
from tfc.frontend.core.rule_sets import RuleSet
from tfc.frontend.core.sizes import SymbolicSize as DimExpr
from tfc.frontend.functions.comparisons import (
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
from tfc.frontend.functions.creation import (
    arange,
    array,
    asarray,
    copy,
    empty,
    empty_like,
    eye,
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
from tfc.frontend.functions.diagonals import diag, diagflat, diagonal, trace, tril, triu
from tfc.frontend.functions.einsum import einsum
from tfc.frontend.functions.elementwise import (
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
)
from tfc.frontend.functions.manipulation import (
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
from tfc.frontend.functions.padding import pad
from tfc.frontend.functions.products import (
    cross,
    dot,
    inner,
    kron,
    matmul,
    matvec,
    outer,
    tensordot,
    vdot,
    vecdot,
    vecmat,
)
from tfc.frontend.functions.reductions import (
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
from tfc.frontend.functions.rounding import (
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
from tfc.frontend.graphs.context import AdContext, default_context, variable
from tfc.frontend.graphs.frozen import Program, freeze
from tfc.frontend.graphs.lazy import placeholder, traced
from tfc.frontend.graphs.tape import no_grad
from tfc.frontend.indexing.choices import choose, compress, extract, piecewise, select
from tfc.frontend.indexing.convolution import convolve, correlate, sliding_window_view
from tfc.frontend.indexing.gather_scatter import dynamic_slice, dynamic_update_slice, gather, scatter
from tfc.frontend.indexing.index_arrays import (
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
from tfc.frontend.indexing.masks import argwhere, flatnonzero, nonzero, where
from tfc.frontend.indexing.selection import (
    bincount,
    repeat,
    roll,
    segment_sum,
    take,
    take_along_axis,
    tile,
)
from tfc.frontend.jit.artifact import Artifact, load
from tfc.frontend.jit.jitted import Jitted, Lowered, jit
from tfc.frontend.lists.array_list import ArrayList
from tfc.frontend.mutation.writes import copyto, fill_diagonal, place, put, put_along_axis, putmask
from tfc.frontend.numpy import methods as _methods
from tfc.frontend.numpy import public as _public
from tfc.frontend.numpy.array_api import VERSIONS as _ARRAY_API_VERSIONS
from tfc.frontend.numpy.array_api import NamespaceInfo as __array_namespace_info__
from tfc.frontend.numpy.array_api import from_dlpack
from tfc.frontend.rules.custom import custom_jvp, custom_vjp
from tfc.frontend.rules.extension import ExtensionOp, ShapeDtype
from tfc.frontend.rules.linear_solve import custom_linear_solve
from tfc.frontend.transforms.branches import checkpoint, cond, switch
from tfc.frontend.transforms.derivatives import (
    grad,
    jvp,
    linear_transpose,
    linearize,
    stop_gradient,
    value_and_grad,
    vjp,
)
from tfc.frontend.transforms.fixed_point import fixed_point
from tfc.frontend.transforms.gradient_check import check_grads
from tfc.frontend.transforms.jacobians import hessian, hvp, jacfwd, jacrev
from tfc.frontend.transforms.loops import fori_loop, scan, while_loop
from tfc.frontend.transforms.vmap import vmap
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
    MismatchError,
    MissingFunctionError,
    MissingPackageError,
    MissingRuleError,
    ModelError,
    NanError,
    NonIntegerIndexError,
    NonLinearError,
    NonScalarGradError,
    NotALeafError,
    RaisedError,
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
from tfc.runtime.device import Device, devices
from tfc.runtime.vm import release_memory
from tfc.special import i0

_public.wrap_all(globals(), vars(linalg), vars(fft), vars(special))

__array_api_version__ = _ARRAY_API_VERSIONS[-1]
__version__ = "0.1.0"
