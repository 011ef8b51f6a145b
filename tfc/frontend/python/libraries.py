"""The calls of NumPy and SciPy that no protocol hands over to tfc."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import ask_for_value
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.dispatch import SCIPY_FUNCTIONS
from tfc.frontend.core.sizes import SymbolicSize, as_dim, is_size
from tfc.frontend.core.sparsity import SciPy, is_scipy_class
from tfc.frontend.mutation.memory import refuse_traced_write
from tfc.frontend.mutation.results import as_new
from tfc.frontend.numpy.protocols import no_version_of
from tfc.frontend.numpy.public import PUBLIC
from tfc.frontend.python.notes import attempt
from tfc.frontend.python.stand_ins import for_viewing, is_numeric
from tfc.frontend.python.tracedness import holds_traced, tfc_values
from tfc.frontend.transforms.vmap import vmap
from tfc.ir import dims
from tfc.ir.errors import TracerError, UnsupportedError
from tfc.ir.types import is_inexact

Function = Callable[..., Any]

# Their sizes come in a tuple.
_OF_A_SHAPE = frozenset(
    {"zeros", "ones", "empty", "full", "broadcast_shapes", "indices", "reshape", "broadcast_to", "tile"}
)
# They give tfc's array itself, which would otherwise lend its memory and then refuse a traced value.
_AS_IT_IS = frozenset({"asarray", "asanyarray", "ascontiguousarray", "asfortranarray"})
# They take no array, so no protocol knows them.
_WITHOUT_ARRAYS = frozenset(
    {"indices", "diag_indices", "tril_indices", "triu_indices", "broadcast_shapes", "fft.fftfreq", "fft.rfftfreq"}
)
_SPARSE_OF_A_SHAPE = frozenset({"eye", "eye_array", "identity", "diags", "diags_array"})
_CHANGING_METHODS = frozenset({"fill", "put", "sort", "partition", "__setitem__"})


def _laid_out(order: str) -> Function:
    return lambda a, dtype=None: PUBLIC["atleast_1d"](PUBLIC["asarray"](a, dtype, order=order))


_OTHERS: dict[str, Function] = {
    "ndarray": np.zeros,
    "asanyarray": lambda *args, **kwargs: PUBLIC["asarray"](*args, **kwargs),
    **{"ascontiguousarray": _laid_out("C"), "asfortranarray": _laid_out("F")},
}


def _tfcs_own(name: str) -> Function | None:
    module, _, last = f"tfc.{name}".rpartition(".")
    return getattr(sys.modules[module], last) if name in _WITHOUT_ARRAYS else _OTHERS.get(name) or PUBLIC.get(name)


def of_numpy(function: Any, name: str) -> Any:
    if isinstance(function, type) and issubclass(function, np.number | np.bool_):
        return functools.partial(_as_scalar_type, function)
    if (own := _tfcs_own(name)) is None:
        return function

    def apply(*args: Any, **kwargs: Any) -> Any:
        given = (*args, *kwargs.values())
        if name == "prod" and len(given) == 1 and _is_symbolic_shape(given[0]):
            return SymbolicSize(dims.product(map(as_dim, given[0])), is_numpy=True)
        if name == "ndarray" and len(args) <= 2 and kwargs.keys() <= {"shape", "dtype", "order"}:
            return of_numpy(np.zeros, "zeros")(*args, **kwargs)
        if not _is_hidden(function, name, given):
            return function(*args, **kwargs)
        return own(*args, **{key: value for key, value in kwargs.items() if key != "like"})

    return apply


def _is_symbolic_shape(x: Any) -> bool:
    return type(x) in (tuple, list) and all(map(is_size, x)) and holds_traced(x, sizes=True)


def _is_hidden(function: Any, name: str, given: tuple[Any, ...]) -> bool:
    if isinstance(function, np.ufunc):
        return holds_traced([x for x in given if isinstance(x, list | tuple)])
    if name in _AS_IT_IS and attempt().lessons.owned and isinstance(given[0] if given else None, Array):
        return True
    return any(type(x) is SymbolicSize for x in given) or holds_traced(given, sizes=name in _OF_A_SHAPE)


def _as_scalar_type(kind: type, *args: Any) -> Any:
    if len(args) != 1 or not holds_traced(args, sizes=True):
        return kind(*args)
    return (
        SymbolicSize(args[0].expression, True)
        if kind is np.int64 and type(args[0]) is SymbolicSize
        else as_new(as_array(args[0], kind))
    )


def of_ndarray(method: Any) -> Function:
    array, name = method.__self__, method.__name__

    def apply(*args: Any, **kwargs: Any) -> Any:
        if not is_numeric(array) or not holds_traced((*args, *kwargs.values())) or not hasattr(Array, name):
            return method(*args, **kwargs)
        for x in tfc_values(args) if name == "reshape" else ():
            if isinstance(x, Array):
                ask_for_value(x)
        if name in _CHANGING_METHODS:
            refuse_traced_write(array)
        return getattr(for_viewing(array), name)(*args, **kwargs)

    return apply


def of_vectorized(function: np.vectorize) -> Function:
    def apply(*args: Any, **kwargs: Any) -> Any:
        if not holds_traced(args) or kwargs or function.signature or function.excluded:
            return function(*args, **kwargs)
        arrays = PUBLIC["broadcast_arrays"](*args)
        results = vmap(function.pyfunc)(*(x.ravel() for x in arrays))
        is_many = isinstance(results, tuple)
        typed = zip(results if is_many else [results], function.otypes or itertools.repeat(None))
        shaped = tuple(PUBLIC["array"](x.reshape(arrays[0].shape), dtype) for x, dtype in typed)
        return shaped if is_many else shaped[0]

    return apply


def _version_of(function: Any) -> Function | None:
    for name, own in SCIPY_FUNCTIONS.items():
        module, _, last = name.rpartition(".")
        if last == function.__name__ and getattr(sys.modules.get(module), last, None) is function:
            return own
    return None


def _holds_sparse(x: Any) -> bool:
    """One of tfc's, which SciPy cannot read even if it has values."""
    return any(map(_holds_sparse, x)) if type(x) in (list, tuple) else isinstance(x, SciPy.own_class)


def _lacking(function: Any) -> UnsupportedError:
    public = itertools.takewhile(lambda part: not part.startswith("_"), str(function.__module__).split("."))
    return no_version_of(".".join([*public, getattr(function, "__qualname__", function.__name__)]))


def _is_beyond_scipy(x: Any) -> bool:
    """A traced integer is not, since Python can ask for its value."""
    if isinstance(x, Array):
        return holds_traced(x) and (x.ndim > 0 or is_inexact(x.dtype))
    return type(x).__module__.startswith("tfc.sparse.")


def of_sparse_linalg(function: Any) -> Function:
    """An operator may close over traced values, which shows only once SciPy calls it."""

    def apply(*args: Any, **kwargs: Any) -> Any:
        given, own = (*args, *kwargs.values()), _version_of(function)
        if not any(_is_beyond_scipy(x) or (own and _is_symbolic_shape(x)) for x in given):
            with suppress(TracerError):
                return function(*args, **kwargs)
        if own is None:
            raise _lacking(function)
        return own(*args, **kwargs)

    return apply


def of_scipy(function: Any) -> Function:
    def apply(*args: Any, **kwargs: Any) -> Any:
        given, name = (*args, *kwargs.values()), function.__name__
        takes_sizes = name.endswith("_fast_len") or name in _SPARSE_OF_A_SHAPE
        if not (holds_sparse := _holds_sparse(given)) and not holds_traced(given, sizes=takes_sizes):
            return function(*args, **kwargs)
        if (own := _version_of(function)) is not None:
            return own(*args, **kwargs)
        if name in ("dot", "multiply") and args and is_scipy_class(type(args[0])):
            return getattr(SciPy.as_constant(args[0]), name)(*args[1:], **kwargs)
        if not holds_sparse:
            with suppress(TracerError):
                return function(*args, **kwargs)
        raise _lacking(function)

    return apply
