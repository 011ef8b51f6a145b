"""The array functions as users call them.

Inside tfc an array is a value, and a function may return its operand. This one wrapper gives each function NumPy's
meaning for memory: a view or a new array, `out=`, `where=`, `order=` and `copy=`.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import result_type
from tfc.frontend.core.dispatch import FUNCTIONS
from tfc.frontend.functions.elementwise import where
from tfc.frontend.mutation import layouts, views, writes
from tfc.frontend.mutation.layouts import UNKNOWN
from tfc.frontend.mutation.results import as_new, each_array
from tfc.frontend.recipes.book import with_recipes
from tfc.ir.errors import ArgumentError, UnsupportedError

Function = Callable[..., Any]

# The wrapped functions, by NumPy's names.
PUBLIC: dict[str, Function] = {}

# Functions that are not NumPy's by name, or wrap one that is.
_OTHER_ARRAY_FUNCTIONS = {
    *("maximum", "minimum", "top_k", "segment_sum", "gather", "scatter", "dynamic_slice", "dynamic_update_slice"),
    *("indices", "diag_indices", "tril_indices", "triu_indices", "logsumexp", "softmax", "log_softmax"),
    "polygamma",
}
# They take `order=`, and without axes their result is an array, not a scalar.
_FRESH = {"zeros", "ones", "full", "eye"}
_COPIES = {"array", "asarray", "astype", "copy", "full_like", "ones_like", "zeros_like"}
# NumPy lays their results out as their operands are.
_LIKE_OPERANDS = {
    *_COPIES,
    *("where", "clip", "nan_to_num", "round", "angle", "sort", "isclose", "sinc"),
    *("gamma", "gammaln", "loggamma", "digamma", "polygamma", "beta", "betaln", "i0", "i1", "i0e", "i1e", "j0", "j1"),
    *("erf", "erfc", "erfcx", "erfinv", "erfcinv", "ndtr", "log_ndtr", "ndtri"),
    *("expit", "log_expit", "logit", "xlogy", "xlog1py"),
}
# Their results are in row-major order whatever the operands, or in an order that NumPy does not promise.
_ROW_MAJOR = {*_FRESH, "dot", "outer", "tensordot", "take", "kron", "repeat", "tile", "argsort"}
_ANY_ORDER = {"einsum", "apply_along_axis", "delete", "linspace", "logspace", "geomspace", "quantile", "percentile"}
# NumPy's `out` follows the arguments that these take by position.
_POSITIONAL_OUT = {
    *("clip", "concatenate", "stack", "round", "dot", "outer", "trace", "take", "compress", "ptp", "median"),
    *("sum", "prod", "mean", "max", "min", "any", "all", "argmax", "argmin", "cumsum", "cumprod", "var", "std"),
}
# With this count, NumPy returns the operand itself.
_IDLE_AT = {"matrix_power": 1, "diff": 0}
# As ufuncs do, they only compute with floats and with NumPy's arrays, and decide nothing by their values.
_OF_OPERANDS = {"where", "clip", "dot", "vdot", "inner", "outer", "tensordot", "einsum", "concatenate", "stack"}
_ACCUMULATING = {"sum", "prod", "mean", "cumsum", "cumprod", "trace", "nansum", "nanprod", "nancumsum", "nancumprod"}


class _Wrapper:
    def __init__(self, function: Function) -> None:
        self.function, self.name = function, getattr(function, "__name__", "")
        ufunc = getattr(np, self.name, None)
        self.ufunc = ufunc if isinstance(ufunc, np.ufunc) else None
        self.is_elementwise = self.ufunc is not None and self.ufunc.signature is None
        self.positional: int | None = self.ufunc.nin if self.ufunc else None
        if self.name in _POSITIONAL_OUT:
            self.positional = sum(p.kind < p.VAR_POSITIONAL for p in inspect.signature(function).parameters.values())
        self.view_rule = views.VIEW_RULES.get(self.name)
        self.is_plain = self.name not in (*views.MAY_GIVE_VIEWS, *_COPIES, *_IDLE_AT, "nan_to_num")

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            if not kwargs and self.view_rule is not None:
                return views.take_views(self.function, self.view_rule, args, kwargs)
            if not kwargs and self.is_plain and (self.positional is None or len(args) <= self.positional):
                return self._new(self.function(*args), args, None)
            return self._with_options(args, dict(kwargs))
        except TypeError as error:
            # Python raises for arguments that do not fit before the function has a frame.
            last = error.__traceback__
            while last is not None and last.tb_next is not None:
                last = last.tb_next
            if type(error) is TypeError and last is not None and last.tb_frame.f_code in _CALLING:
                raise UnsupportedError(f"tfc's {self.name} does not take these arguments: {error}") from None
            raise

    def _with_options(self, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        out = options.pop("out", None)
        if self.positional is not None and 0 < len(args) - self.positional <= (self.ufunc.nout if self.ufunc else 1):
            args, out = args[: self.positional], args[self.positional :]
        outs = out if isinstance(out, tuple) else (out,)
        mask = options.pop("where", True) if self.is_elementwise else True
        casting = options.pop("casting", "same_kind") if self.ufunc else "same_kind"
        if mask is True and all(each is None for each in outs):
            return self._result(args, options)
        if self.name in _ACCUMULATING and options.get("dtype") is None and len(args) < 3 and hasattr(outs[0], "dtype"):
            options["dtype"] = result_type(args[0] if args else options.get("a"), outs[0].dtype)
        results = self._result(args, options)
        if not isinstance(results, tuple):
            return self._stored(results, outs[0], casting, mask)
        padded = (*outs, *[None] * (len(results) - len(outs)))
        return tuple(self._stored(result, out, casting, mask) for result, out in zip(results, padded))

    def _stored(self, result: Any, out: Any, casting: str, mask: Any) -> Any:
        if out is None:
            # NumPy leaves what the mask skips as it finds it in new memory.
            return result if mask is True else as_new(where(mask, result, result.dtype.type(0)))
        if not self.is_elementwise and isinstance(out, Array | np.ndarray):
            shape = out._type.shape if isinstance(out, Array) else out.shape
            result = conform(result, shape, f"{self.name} gives {result._type}, and out has the shape {shape}")
        writes.store(self.name, out, result, casting, mask)
        return out

    def _result(self, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        name, order = self.name, None
        if name in _FRESH or name in _COPIES or self.ufunc:
            options.pop("subok", None)
            if name == "copy" and len(args) == 2:
                options["order"], args = args[-1], args[:-1]
            if (order := options.pop("order", None)) not in (None, "C", "F", "A", "K"):
                raise ArgumentError(f"order is {order!r}", 'Use "C", "F", "A" or "K".')
        first: Any = args[0] if args else next(iter(options.values()), None)
        if name == "reshape" and options.get("copy") is not None:
            if options["copy"]:
                return self._new(self.function(*args, **options), (), None)
            if isinstance(first, Array) and options.get("order", "C") == "C" and len(args) < 3:
                return views.reshaped_view(first, args[1] if args[1:] else options["shape"])
        if name in views.MAY_GIVE_VIEWS and (rule := views.view_rule_of(name, args, options)):
            return views.take_views(self.function, rule, args, options)
        result = self.function(*args, **options)
        if name == "nan_to_num" and not (args[1] if args[1:] else options.get("copy", True)) and _is_mutable(first):
            writes.store(name, first, result)
            return first
        if name in _IDLE_AT and isinstance(first, Array):
            count = args[1] if args[1:] else options.get("n")
            if type(count) is int and count == _IDLE_AT[name] and first.dtype == result.dtype:
                return first
        if name in ("asarray", "array", "astype") and not options.get("copy", name != "asarray"):
            is_same = isinstance(first, Array) and (first.dtype, first.device) == (result.dtype, result.device)
            if is_same and _is_mutable(first) and _has_order(first, order):
                return first if first.ndim == result.ndim else first[(None,) * (result.ndim - first.ndim)]
        return self._new(result, (first,) if name in _COPIES else (*args, *options.values()), order)

    def _new(self, results: Any, operands: Sequence[Any], order: str | None) -> Any:
        if isinstance(results, Array):
            return as_new(results, self._strides(results, operands, order))
        return each_array(lambda x: as_new(x, self._strides(x, operands, order)), results)

    def _strides(self, result: Array, operands: Sequence[Any], order: str | None) -> layouts.Strides:
        name, shape = self.name, result._type.shape
        if not shape:
            is_array = name in _FRESH or name in ("where", "tensordot") or (name in _COPIES and name != "astype")
            return () if is_array or (name == "astype" and _is_mutable(operands[0])) else None
        if len(shape) == 1 or order == "C":
            return None
        if order == "F":
            return layouts.normalized(layouts.dense(shape, tuple(reversed(range(len(shape))))), shape)
        if name in _ROW_MAJOR or (name == "matmul" and len(shape) == 2):
            return None
        if name in _ANY_ORDER:
            return UNKNOWN
        arrays = [x for each in operands for x in (each if isinstance(each, list | tuple) else (each,))]
        if all(map(layouts.is_in_order, arrays)):
            return None
        is_like = self.is_elementwise or (name in _LIKE_OPERANDS and not isinstance(operands[0], list | tuple))
        return layouts.like(arrays, shape) if is_like and order != "A" and _fit(arrays, shape) else UNKNOWN


def _fit(arrays: Sequence[Any], shape: Any) -> bool:
    return all(getattr(x, "ndim", 0) <= len(shape) for x in arrays)


def _is_mutable(x: Any) -> bool:
    return isinstance(x, np.ndarray) or (isinstance(x, Array) and not x._is_scalar)


def _has_order(x: Array, order: str | None) -> bool:
    return x.flags[f"{order}_CONTIGUOUS"] if order in ("C", "F") else True


def takes_operands(name: str) -> bool:
    return name in _OF_OPERANDS or isinstance(getattr(np, name, None), np.ufunc)


_CALLING = {_Wrapper.call.__code__, _Wrapper._result.__code__, views.take_views.__code__}


def with_numpys_meaning(function: Function) -> Function:
    call = _Wrapper(function).call

    @functools.wraps(function)
    def public(*args: Any, **kwargs: Any) -> Any:
        return call(args, kwargs)

    return with_recipes(public, takes_operands(getattr(function, "__name__", "")))


def wrap_all(*namespaces: dict[str, Any]) -> None:
    """Fill the table by which NumPy and methods find the functions, and put them in these modules."""
    registered, wrappers = set(map(id, FUNCTIONS.values())), dict[int, Function]()
    for namespace in namespaces:
        for name in namespace.get("__all__") or [name for name in namespace if not name.startswith("_")]:
            function = namespace[name]
            if inspect.isfunction(function) and (id(function) in registered or name in _OTHER_ARRAY_FUNCTIONS):
                if id(function) not in wrappers:
                    wrappers[id(function)] = wrapper = with_numpys_meaning(function)
                    # Many are closures, and pickle finds a function by these.
                    wrapper.__module__, wrapper.__qualname__ = namespace["__name__"], name
                namespace[name] = wrappers[id(function)]
    for name, function in FUNCTIONS.items():
        PUBLIC[name] = wrappers.get(id(function)) or with_numpys_meaning(function)
