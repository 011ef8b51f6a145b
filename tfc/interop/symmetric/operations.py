"""The steps in which symmray would hash or compare the sizes of blocks, and so tie a trace to their values."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conforming import conform, with_shape
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.sizes import SymbolicSize, as_dim, as_dims
from tfc.frontend.core.trace import current_trace, guard
from tfc.frontend.functions.manipulation import concatenate, window
from tfc.interop.replacing import replace
from tfc.interop.symmetric.containers import extent_of, product_of
from tfc.ir.errors import ArgumentError
from tfc.ir.relations import equal


def _any_symbolic(sizes: Iterable[Any]) -> bool:
    return SymbolicSize in map(type, sizes)


def _is_symbolic(index: Any) -> bool:
    return _any_symbolic(index.sizes) or (index.subinfo is not None and any(map(_is_symbolic, index.subinfo.indices)))


def has_symbolic_sizes(x: Any, *_: Any, **__: Any) -> bool:
    module = sys.modules.get("symmray.sparse.sparse_data_common")
    if current_trace() is None or module is None or not isinstance(x, module.BlockCommon):
        return False
    if hasattr(x, "indices"):
        return any(map(_is_symbolic, x.indices))
    return _has_symbolic_blocks(x.blocks)


def _has_symbolic_blocks(blocks: dict[Any, Any]) -> bool:
    return any(isinstance(block, Array) and not block._type.is_static for block in blocks.values())


def _fusion_plan(_: Any, x: Any, groups: tuple[tuple[int, ...], ...]) -> tuple[Any, None]:
    """symmray plans it for sizes of 1, which gives its order of the blocks. Then the true sizes take their places."""
    common = sys.modules["symmray.sparse.sparse_array_common"]
    units = [common.BlockIndex(dict.fromkeys(index.charges, 1), index.dual) for index in x.indices]
    stand_in = SimpleNamespace(indices=units, duals=x.duals, symmetry=x.symmetry, sectors=x.sectors)
    *layout, planned, _, blockmap = common.calc_fuse_block_info(stand_in, groups)
    position, before, after = layout[3:6]
    fused, slices = [], list[Any]()
    for group, index in zip(groups, planned[position:]):
        parts = tuple(x.indices[axis] for axis in group)
        extents = {c: extent_of(parts, each) for c, each in index.subinfo.extents.items()} if group[1:] else {}
        sizes = {charge: sum(extent.values()) for charge, extent in extents.items()}
        fused.append(
            common.BlockIndex(sizes, index.dual, common.SubIndexInfo(parts, extents)) if group[1:] else parts[0]
        )
        slices.append(dict(pair for extent in extents.values() for pair in zip(extent, _spans(extent.values()))))
    indices = (*(x.indices[axis] for axis in before), *fused, *(x.indices[axis] for axis in after))

    def shape_of(sector: tuple[Any, ...]) -> tuple[Any, ...]:
        sizes = [index.chargemap[charge] for index, charge in zip(x.indices, sector)]
        return tuple(product_of(sizes[axis] for axis in each) for each in (*zip(before), *groups, *zip(after)))

    return (*layout, indices, slices, {key: (shape_of(key), *rest) for key, (_, *rest) in blockmap.items()}), None


def _spans(sizes: Iterable[Any]) -> Iterable[tuple[Any, Any]]:
    return itertools.pairwise(itertools.accumulate(sizes, initial=0))


def _unfused(_: Any, x: Any, axis: int, inplace: bool = False) -> Any:
    """Python's slices would clamp their bounds, and each step would lengthen the sizes of the next."""
    axis %= x.ndim
    if (fused := x.indices[axis].subinfo) is None:
        raise ArgumentError(f"axis {axis} of this symmetric array is not fused")
    indices, blocks = (*x.indices[:axis], *fused.indices, *x.indices[axis + 1 :]), {}
    for sector, block in x.blocks.items():
        whole = conform(as_array(block), as_dims(x.get_block_shape(sector)), f"the block {sector} does not fit")
        for charges, (start, stop) in zip(extent := fused.extents[sector[axis]], _spans(extent.values())):
            key = (*sector[:axis], *charges, *sector[axis + 1 :])
            shape = as_dims(index.chargemap[charge] for index, charge in zip(indices, key))
            blocks[key] = with_shape(window(whole, axis, as_dim(start), as_dim(stop - start)), shape)
    return x._modify_or_copy(indices=indices, blocks=blocks, inplace=inplace)


def _from_blocks(
    original: Callable[..., Any], cls: Any, blocks: dict[Any, Any], duals: Iterable[Any], *args: Any, **kwargs: Any
) -> Any:
    """symmray makes it of blocks with one element. Then the true blocks and their sizes take their places."""
    duals, sizes = tuple(duals), dict[tuple[int, Any], Any]()
    x = original(cls, {sector: np.zeros((1,) * len(sector)) for sector in blocks}, duals, *args, **kwargs)
    for sector, block in blocks.items():
        shape = as_dims(sizes.setdefault(place, size) for place, size in zip(enumerate(sector), block.shape))
        x.set_block(sector, conform(as_array(block), shape, f"the block {sector} differs from others in a size"))
    pairs = enumerate(zip(x.indices, duals))
    return x.modify(
        indices=tuple(
            index if index is dual else index.copy_with(chargemap={c: sizes[axis, c] for c in index.charges})
            for axis, (index, dual) in pairs
        )
    )


def _signed_for_contraction(_: Any, a: Any, b: Any, axes: Any) -> tuple[Any, ...]:
    """Either fermionic array may take the signs of the contracted axes. symmray gives them to the smaller one."""
    left, axes_a, axes_b, right = sys.modules["symmray.array_common"].parse_tensordot_axes(axes, a.ndim, b.ndim)
    alike = (a.indices[i] for i, j in zip(axes_a, axes_b) if a.indices[i].dual == b.indices[j].dual)
    if any(a.symmetry.parity(charge) for index in alike for charge in index.charges):
        message = "two fermionic indices of one direction are contracted, and symmray's signs then depend on the sizes"
        raise ArgumentError(message, "Make one of them with .conj().")
    kets = tuple(axis for axis in axes_a if not a.indices[axis].dual)
    return (
        a._phase_sync_permuted((*left, *axes_a), kets),
        b._phase_sync_permuted((*axes_b[::-1], *right)),
        axes_a,
        axes_b,
    )


def _agree(original: Callable[..., bool], first: dict[Any, Any], second: dict[Any, Any]) -> bool:
    """The compiled code checks it."""
    for charge in sorted(first.keys() & second.keys()):
        sizes = as_dim(first[charge]), as_dim(second[charge])
        guard(equal(*sizes), f"two indices that must match differ in the size of the charge {charge}")
    return True


def _reduced(_: Any, x: Any, reduction: Any) -> Any:
    """Over all elements at once, since an empty block has no maximum."""
    elements = concatenate([block.ravel() for block in x.blocks.values()])
    return getattr(elements, reduction)() if isinstance(reduction, str) else reduction(elements)


def register(symmray: Any) -> None:
    sparse = symmray.sparse
    arrays = sparse.sparse_array_common.SparseArrayCommon
    replace(arrays, "_unfuse_abelian", _unfused, has_symbolic_sizes)
    replace(arrays, "from_blocks", _from_blocks, lambda cls, blocks, *_, **__: _has_symbolic_blocks(blocks))
    replace(
        symmray.array_common,
        "calc_reshape_args",
        lambda cached, *shapes: cached.__wrapped__(*shapes),
        lambda shape, newshape, parts: _any_symbolic(itertools.chain(shape, newshape, *filter(None, parts))),
    )
    replace(sparse.sparse_array_common, "cached_fuse_block_info", _fusion_plan, has_symbolic_sizes)
    replace(sparse.sparse_data_common.BlockCommon, "_do_reduction_blockwise", _reduced, has_symbolic_sizes)
    replace(
        symmray.FermionicArray,
        "_prepare_for_tensordot_fermionic",
        _signed_for_contraction,
        lambda a, b, axes: has_symbolic_sizes(a) or has_symbolic_sizes(b),
    )
    replace(sparse.sparse_index, "dicts_dont_conflict", _agree, lambda a, b: _any_symbolic([*a.values(), *b.values()]))
