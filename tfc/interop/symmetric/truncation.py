"""symmray's truncation over all sectors, with the size that each keeps as a run-time value."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from tfc.frontend.algorithms.sorting import sort
from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind_many
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.dispatch import Operators
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_dim, as_size
from tfc.frontend.functions.creation import iota, zeros
from tfc.frontend.functions.elementwise import stop_gradient_of, where
from tfc.frontend.functions.manipulation import concatenate, window
from tfc.interop.replacing import replace
from tfc.interop.symmetric.operations import has_symbolic_sizes
from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError, UnsupportedError
from tfc.ir.ops import factorizations
from tfc.ir.types import INT64
from tfc.linalg.operands import as_matrices, in_phase

# symmray's numbers for the meanings of a cutoff. The sums have the power of the values, and whether they are relative.
_ABSOLUTE, _RELATIVE = 1, 2
_SUMS = {3: (2, False), 4: (2, True), 5: (1, False), 6: (1, True)}
_MAX_SIZE_TEXT = 300


def _is_set(limit: Any) -> bool:
    return isinstance(limit, Operators) or (limit is not None and limit > 0)


def _truncates_traced(
    x: Any, cutoff: Any = None, max_bond: Any = None, max_bond_mode: str = "global", **_: Any
) -> bool:
    is_traced = any(
        isinstance(each, Array) and each._trace is not None for each in (*x.blocks.values(), cutoff, max_bond)
    )
    return is_traced and (_is_set(cutoff) or (_is_set(max_bond) and max_bond_mode == "global"))


def _are_kept(values: Array, cutoff: Any, mode: int, max_bond: Any) -> Array:
    """Which of the values of all sectors stay. As in symmray, equal ones stay or go together."""
    is_kept, count = values == values, as_size(values._type.shape[0])
    ascending, from_top = sort(values), count - iota(values._type.shape[0])

    def reach(is_among: Array) -> Array:
        """Whether each value is as large as the least of these. If there are none, all are."""
        return (values >= where(is_among, ascending, float("inf")).min(initial=float("inf"))) | ~is_among.any()

    if _is_set(cutoff):
        cutoff = stop_gradient_of(as_array(cutoff))
        if mode in _SUMS:
            power, is_relative = _SUMS[mode]
            sums = (ascending**power).cumsum()
            is_enough = reach(sums >= (cutoff * sums[-1:] if is_relative else cutoff))
        else:
            is_enough = values >= (cutoff if mode == _ABSOLUTE else cutoff * ascending[-1:])
        is_kept = is_enough | (cutoff <= 0)
    return is_kept & reach(from_top <= max_bond) if _is_set(max_bond) else is_kept


def _leading_triplets(block: Any, factors: list[Array], rank: Dim) -> list[Array]:
    """Their derivative is not troubled by discarded values that are equal, or 0."""
    operands = [as_matrices("svd_truncated", block), *factors, zeros((rank,), INT64), as_array(False)]
    u, s, vh, _ = bind_many(factorizations.leading_triplets, operands, {"use": "triplets"})
    u, vh = in_phase(u, vh)
    return [u, s, vh]


def _split(
    original: Callable[..., Any],
    x: Any,
    *,
    cutoff: Any = 0.0,
    cutoff_mode: Any = "rel",
    max_bond: Any = -1,
    absorb: Any = "both",
    renorm: Any = False,
    use_abs: bool | None = None,
    **options: Any,
) -> tuple[Any, Any, Any]:
    common = sys.modules["symmray.linalg_common"]
    mode, is_eager = common.CUTOFF_MODE_MAP[cutoff_mode], options.get("max_bond_mode") == "eager"
    if renorm:
        raise UnsupportedError("symmray has no renorm for block-sparse arrays", "Divide the values by their norm.")
    if is_eager and mode in _SUMS:
        raise ArgumentError("symmray takes no cumulative cutoff_mode with max_bond_mode='eager'")
    svds: dict[int, list[Array]] = {}

    def constant_svd(block: Any, **_: Any) -> list[Array]:
        svds[id(block)] = bind_many(factorizations.svd, [stop_gradient_of(as_matrices("svd_truncated", block))], {})
        return svds[id(block)]

    if options.get("method") == "svd" and not is_eager and options.get("fn") is None:
        options["fn"] = constant_svd
    whole = {"cutoff": 0.0, "renorm": False, "absorb": None, "max_bond": max_bond if is_eager else -1}
    u, s, vh = original(x, **whole, **options)
    if use_abs is None and (positive := options.get("positive")) is not None:
        s, use_abs = s.clip(0.0, None) if positive else s, not positive
    values = stop_gradient_of(concatenate(list(s.blocks.values())))
    is_kept = _are_kept(abs(values) if use_abs else values, cutoff, mode, None if is_eager else max_bond)

    rows, columns, sizes = {charge: row for row, charge in u.sectors}, dict(vh.sectors), {}
    start: Dim = 0
    for charge in s.sectors:
        left, right = (rows[charge], charge), (charge, columns[charge])
        factors = [as_array(each) for each in (u.blocks[left], s.blocks[charge], vh.blocks[right])]
        (count,) = factors[1]._type.shape
        rank = measure(window(is_kept, 0, start, count).sum(), count)
        start += count
        if rank == 0:
            del u.blocks[left], s.blocks[charge], vh.blocks[right]
            continue
        if id(block := x.blocks[rows[charge], columns[charge]]) in svds:
            factors = _leading_triplets(block, svds[id(block)], rank)
        else:
            factors = [window(factor, axis, 0, rank) for factor, axis in zip(factors, (1, 0, 0))]
        (u.blocks[left], s.blocks[charge], vh.blocks[right]), sizes[charge] = factors, as_size(rank)
    u.modify(indices=(u.indices[0], u.indices[1].copy_with(chargemap=sizes)))
    vh.modify(indices=(vh.indices[0].copy_with(chargemap=sizes), vh.indices[1]))
    return common.absorb_svd_result(u, s, vh, common.Absorb.parse(absorb))


def _with_short_bond(factorise: Callable[..., Any], block: Any, **options: Any) -> list[Any]:
    """A bond is the smaller of two fused sizes, which hold earlier bonds. Once that is long, it gets a name."""
    factors, axes = factorise(block, **options), (1, 0, 0)
    size = next(as_dim(x.shape[axis]) for x, axis in zip(factors, axes) if x is not None)
    if len(str(size)) <= _MAX_SIZE_TEXT:
        return list(factors)
    named = measure(as_array(as_size(size)), size)
    return [x if x is None else window(x, axis, 0, named) for x, axis in zip(factors, axes)]


def _split_with_short_bonds(original: Callable[..., Any], x: Any, *, fn: Any = None, **options: Any) -> Any:
    factorise = fn or sys.modules["symmray.linalg_common"].array_split
    return original(x, fn=functools.partial(_with_short_bond, factorise), **options)


def register(symmray: Any) -> None:
    arrays = symmray.sparse.sparse_array_common.SparseArrayCommon
    replace(arrays, "_split_abelian", _split_with_short_bonds, has_symbolic_sizes)
    replace(arrays, "_split_abelian", _split, _truncates_traced)
