"""What SciPy's constructors become when they meet a traced value or a symbolic size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from tfc.frontend.core.dispatch import scipy_function
from tfc.sparse.arrays import Compressed, csc_array, csr_array, is_spmatrix, issparse
from tfc.sparse.building import diags_array, eye_array, kron, kronsum
from tfc.sparse.stacking import block_array, block_diag, hstack, vstack

Constructor = Callable[..., Compressed]


def _as_spmatrix(make: Constructor) -> Constructor:
    def made(*args: Any, **kwargs: Any) -> Compressed:
        matrix = make(*args, **kwargs)
        matrix._is_matrix = True
        return matrix

    return made


def _sparse_in(x: Any) -> Iterator[Any]:
    if type(x) in (list, tuple):
        for item in x:
            yield from _sparse_in(item)
    elif issparse(x):
        yield x


def _as_its_operands(make: Constructor) -> Constructor:
    """The result is an `spmatrix`, unless an operand is a sparse array."""

    def made(*args: Any, **kwargs: Any) -> Compressed:
        has_array = not all(map(is_spmatrix, _sparse_in((*args, *kwargs.values()))))
        return (make if has_array else _as_spmatrix(make))(*args, **kwargs)

    return made


def _diags(diagonals: Any, offsets: Any = 0, shape: Any = None, format: Any = None, dtype: Any = None) -> Compressed:
    return diags_array(diagonals, offsets=offsets, shape=shape, format=format, dtype=dtype)


def _eye(m: Any, n: Any = None, k: int = 0, dtype: Any = float, format: Any = None) -> Compressed:
    return eye_array(m, n, k=k, dtype=dtype, format=format)


def _identity(n: Any, dtype: Any = float, format: Any = None) -> Compressed:
    return eye_array(n, dtype=dtype, format=format)


def _bmat(blocks: Any, format: Any = None, dtype: Any = None) -> Compressed:
    return block_array(blocks, format=format, dtype=dtype)


_OF_ARRAYS: list[Callable[..., Any]] = [csr_array, csc_array, diags_array, eye_array, block_array, issparse]
_OF_MATRICES: dict[str, Constructor] = {
    **{"csr_matrix": csr_array, "coo_matrix": csr_array, "csc_matrix": csc_array},
    **{"diags": _diags, "eye": _eye, "identity": _identity},
}
_OF_EITHER: list[Constructor] = [kron, kronsum, block_diag, hstack, vstack, _bmat]
_VERSIONS = {
    **{make.__name__: make for make in _OF_ARRAYS},
    **{name: _as_spmatrix(make) for name, make in _OF_MATRICES.items()},
    **{make.__name__.lstrip("_"): _as_its_operands(make) for make in _OF_EITHER},
    "coo_array": csr_array,
}
for _name, _version in _VERSIONS.items():
    scipy_function("sparse", _name)(_version)
