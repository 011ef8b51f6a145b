"""Between compressed rows and lists of entries."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.algorithms.sets import unique
from tfc.frontend.core.array import Array
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import as_array, cast, check
from tfc.frontend.core.patterns import Pattern
from tfc.frontend.core.sizes import as_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import iota, zeros
from tfc.frontend.functions.elementwise import maximum
from tfc.frontend.functions.manipulation import concatenate
from tfc.frontend.indexing.selection import repeat
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.errors import DTypeError, IndexingError, ShapeError
from tfc.ir.ops.sparse import CORRUPT, INDEX_DTYPES, is_sound
from tfc.ir.relations import at_most
from tfc.ir.types import BOOL, INT64
from tfc.runtime.device import CPU

_INT32 = np.dtype(np.int32)


class Entries(NamedTuple):
    """In any order. Those at one place add up."""

    values: Array
    rows: Array
    columns: Array

    def transposed(self) -> Entries:
        return Entries(self.values, self.columns, self.rows)


class Rows(NamedTuple):
    """Compressed rows, whose sizes agree. Their indices have not been tested."""

    data: Array
    indices: Array
    indptr: Array
    shape: tuple[Dim, Dim]

    @staticmethod
    def of(data: Any, pattern: Pattern) -> Rows:
        values, indices, indptr = as_array(data), *map(as_index_vector, pattern[:2])
        if values.ndim != 1:
            hint = "For a stack of matrices, use tfc.vmap."
            raise ShapeError(f"the values of a sparse matrix are a vector, not {values._type}", hint)
        message = f"a sparse matrix has the values {values._type}, and the indices {indices._type}"
        guard(at_most(1, indptr._type.size), "the indptr of a sparse matrix is empty")
        shape = indptr._type.size - 1, as_array(pattern.extent)._type.shape[0]
        return Rows(values, conform(indices, values._type.shape, message), indptr, shape)

    @property
    def pattern(self) -> Pattern:
        return Pattern(self.indices, self.indptr, zeros((as_size(self.shape[1]), 0), BOOL))

    def entries(self) -> Entries:
        columns, ends = cast(self.indices, INT64), cast(self.indptr, INT64)
        if known := _plain_data(self.indices, self.indptr, shape=self.shape):
            if not is_sound(known[0], known[1], dims.estimate(self.shape[1])):
                raise IndexingError(*CORRUPT)
            return Entries(self.data, Array(np.repeat(np.arange(len(known[1]) - 1), np.diff(known[1]))), columns)
        is_ascending = (ends[0] == 0) & (ends[-1] == self.data.size) & (ends[:-1] <= ends[1:]).all()
        check(is_ascending & are_below(columns, self.shape[1]), IndexingError, *CORRUPT)
        # The row moves on by one at the end of each.
        return Entries(self.data, _histogram(ends[1:], self.data._type.size).cumsum(), columns)


def _plain_data(*arrays: Array, shape: tuple[Dim, Dim]) -> list[np.ndarray] | None:
    """If nothing is traced. Outside `jit`, a composition of tfc's functions takes many times as long as SciPy."""
    is_plain = not dims.symbols(shape) and all(x._trace is None and x.device is CPU for x in arrays)
    return [x._known("a sparse matrix") for x in arrays] if is_plain else None


def as_index_vector(given: Any) -> Array:
    x = as_array(given)
    if x.dtype.kind not in "iu" and x._type.size != 0:
        raise DTypeError(f"the indices of a sparse matrix are integers, not {x._type}")
    if x.ndim != 1:
        hint = "For a stack of matrices, use tfc.vmap."
        raise ShapeError(f"the indices of a sparse matrix are a vector, not {x._type}", hint)
    return x if x.dtype in INDEX_DTYPES else cast(x, INT64)


def are_below(indices: Array, limit: Dim) -> Array:
    return ((indices >= 0) & (indices < as_size(limit))).all()


def _histogram(positions: Array, length: Dim) -> Array:
    return zeros(as_size(length), INT64).at[positions].add(1, mode="drop")


def compressed(entries: Entries, shape: tuple[Dim, Dim]) -> Rows:
    """With one entry for each place, in order. One whose value is 0 is kept, since its derivative need not be."""
    if entries.values.dtype != np.float16 and (known := _plain_data(*entries, shape=shape)):
        import scipy.sparse

        matrix = scipy.sparse.csr_array((known[0], (known[1], known[2])), shape=shape)
        return Rows(
            Array(matrix.data), Array(matrix.indices.astype(_INT32)), Array(matrix.indptr.astype(_INT32)), shape
        )
    width = maximum(as_size(shape[1]), 1)
    places, slots = unique(entries.rows * width + entries.columns, return_inverse=True)
    data = zeros(places.shape, entries.values.dtype).at[slots].add(entries.values, mode="drop")
    indptr = _histogram(places // width + 1, shape[0] + 1).cumsum()
    # No axis is too long for int32.
    return Rows(data, cast(places % width, _INT32), cast(indptr, _INT32), shape)


def elements_at(entries: Entries, rows: Array, columns: Array, shape: tuple[Dim, Dim]) -> Array:
    """Of the matrix with these entries."""
    width, count = as_size(shape[1]), entries.values.size
    both = concatenate([entries.rows * width + entries.columns, rows * width + columns])
    slots = unique(both, return_inverse=True)[1]
    return zeros(both.shape, entries.values.dtype).at[slots[:count]].add(entries.values)[slots[count:]]


def joined(parts: list[Entries]) -> Entries:
    return Entries(*(concatenate(list(each)) for each in zip(*parts)))


def product_of(left: Entries, right: Rows) -> Entries:
    """One entry for each pair of an entry on the left and an entry in the row that it meets."""
    values, _, columns = right.entries()
    ends = cast(right.indptr, INT64)
    starts, counts = ends[left.columns], ends[left.columns + 1] - ends[left.columns]
    owners = repeat(iota(left.values.size), counts)
    partners = iota(owners.size) + (starts + counts - counts.cumsum())[owners]
    return Entries(left.values[owners] * values[partners], left.rows[owners], columns[partners])
