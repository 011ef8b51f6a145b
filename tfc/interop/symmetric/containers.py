"""symmray's arrays as containers of their blocks. Charges are static, and sizes are read from the leaves."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.pytrees import register_family
from tfc.frontend.core.registry import Registration
from tfc.frontend.core.sizes import as_dim, as_dims, as_size
from tfc.frontend.core.trace import current_trace
from tfc.frontend.functions.creation import zeros
from tfc.ir import dims

# An axis, the positions among the indices that were fused into it, and a charge.
Place = tuple[Any, ...]
# Where an array keeps what it was built from, if its leaves are no blocks, but such as their norms or a batch.
_LOOSE = "_tfc_parts"


class IndexForm(NamedTuple):
    """An index without its sizes."""

    charges: tuple[Any, ...]
    dual: bool
    # Of a fused one: the indices that it was made of, and for each charge, their combinations in order.
    parts: tuple[IndexForm, ...] | None
    combinations: tuple[tuple[Any, tuple[Any, ...]], ...]
    # The charge and the offset of each element, unless they are sorted.
    order: tuple[Any, ...] | None

    def __repr__(self) -> str:
        fused = "" if self.parts is None else f" of {self.parts} as {self.combinations}"
        return f"{'+-'[self.dual]}{list(self.charges)}{fused}{f' in the order {self.order}' * bool(self.order)}"


class ArrayForm(NamedTuple):
    """An array without its sizes and its numbers."""

    symmetry: Any
    charge: Any
    indices: tuple[IndexForm, ...]
    sectors: tuple[Any, ...]
    label: Any
    # The label, the direction and the parity of each dummy mode of a fermionic array.
    modes: tuple[tuple[Any, bool, int], ...] | None


def _form_of(index: Any) -> IndexForm:
    fused, order = index.subinfo, index._linearmap
    return IndexForm(
        tuple(index.chargemap),
        index.dual,
        None if fused is None else tuple(map(_form_of, fused.indices)),
        () if fused is None else tuple((charge, tuple(fused.extents[charge])) for charge in index.chargemap),
        None if order is None or list(order) == sorted(order) else tuple(map(tuple, order)),
    )


def _places(indices: Sequence[IndexForm], start: Place = ()) -> Iterator[Place]:
    """Those of the sizes from which all others follow."""
    for position, index in enumerate(indices):
        if index.parts is None:
            yield from ((*start, position, charge) for charge in index.charges)
        else:
            yield from _places(index.parts, (*start, position))


@functools.lru_cache(1 << 10)
def _hidden_places(form: ArrayForm) -> list[Place]:
    """Those of the sizes that no block shows. Each has a leaf without elements, so that it too can be symbolic."""
    shown = {place for sector in form.sectors for place in enumerate(sector)}
    return [place for place in _places(form.indices) if place not in shown]


def _axes_of_leaves(form: ArrayForm) -> list[tuple[Place | None, ...]]:
    return [*(tuple(enumerate(sector)) for sector in form.sectors), *((place, None) for place in _hidden_places(form))]


def _size_at(indices: Sequence[Any], place: Place) -> Any:
    index = indices[place[0]]
    return index.chargemap[place[1]] if len(place) == 2 else _size_at(index.subinfo.indices, place[1:])


def _negated(block: Any) -> Any:
    negated = -block
    if getattr(negated, "ndim", 0):  # A write would not reach the block.
        negated.flags.writeable = False
    return negated


def _take_apart(x: Any) -> tuple[dict[str, Any], ArrayForm]:
    """Sectors are sorted and pending signs applied, so that equal arrays have one structure and equal leaves."""
    if (loose := vars(x).get(_LOOSE)) is not None:
        return loose
    sectors, signs = tuple(sorted(x.blocks)), x.phases if x.fermionic else {}
    modes = tuple((mode.label, mode.dual, mode.parity) for mode in x.dummy_modes) if x.fermionic else None
    form = ArrayForm(x.symmetry, x.charge, tuple(map(_form_of, x.indices)), sectors, x.label, modes)
    leaves = [_negated(x.blocks[sector]) if signs.get(sector) == -1 else x.blocks[sector] for sector in sectors]
    for place in _hidden_places(form):
        size = _size_at(x.indices, place)
        leaves.append((np.zeros if isinstance(size, int) else zeros)((size, 0), x.dtype if sectors else float))
    return dict(zip(_names(form), leaves)), form


@functools.lru_cache(1 << 10)
def _names(form: ArrayForm) -> list[str]:
    return [*map(str, form.sectors), *(f"size {place}" for place in _hidden_places(form))]


def _is_staged(leaves: Sequence[Any]) -> bool:
    """Then a sector stays though it is empty, since it may not be in another call or another step."""
    trace = current_trace()
    return (trace is not None and trace.is_staged) or any(isinstance(x, Array) and x._data is None for x in leaves)


def _index(form: IndexForm, sizes: dict[Place, Any], start: Place, keeps_empty: bool) -> Any:
    module, fused = sys.modules["symmray.sparse.sparse_index"], None
    if form.parts is None:
        chargemap = {charge: sizes[*start, charge] for charge in form.charges}
    else:
        parts = tuple(_index(part, sizes, (*start, i), keeps_empty) for i, part in enumerate(form.parts))
        extents = {charge: extent_of(parts, each) for charge, each in form.combinations}
        chargemap = {charge: sum(extent.values()) for charge, extent in extents.items()}
        fused = module.SubIndexInfo(parts, {charge: extent for charge, extent in extents.items() if extent})
    kept = {charge: size for charge, size in chargemap.items() if keeps_empty or size}
    return module.BlockIndex(kept, form.dual, fused, form.order)


def product_of(sizes: Iterable[Any]) -> Any:
    """Without the guards against overflow that `*` of sizes brings. It counts the elements of a block."""
    return as_size(dims.product(list(map(as_dim, sizes))))


def extent_of(parts: Sequence[Any], combinations: Sequence[tuple[Any, ...]]) -> dict[Any, Any]:
    """The size of each of those combinations of charges that the indices have."""
    return {
        charges: product_of(part.chargemap[charge] for part, charge in zip(parts, charges))
        for charges in combinations
        if all(charge in part.chargemap for part, charge in zip(parts, charges))
    }


def _rank_of(leaf: Any) -> int | None:
    rank: int = getattr(leaf, "ndim", 0)
    return None if hasattr(leaf, "blocks") else rank


def _rebuild(cls: Any, form: ArrayForm, leaves: tuple[Any, ...]) -> Any:
    x, axes, sizes = cls.__new__(cls), _axes_of_leaves(form), dict[Any, Any]()
    if is_loose := any(_rank_of(leaf) != len(places) for leaf, places in zip(leaves, axes)):
        vars(x)[_LOOSE], sizes = (dict(zip(_names(form), leaves)), form), dict.fromkeys(_places(form.indices), 0)
    for leaf, places in () if is_loose else zip(leaves, axes):
        for place, size in zip(places, leaf.shape if places else ()):
            sizes.setdefault(place, size)
    keeps_empty = is_loose or _is_staged(leaves)
    x._indices = tuple(_index(index, sizes, (axis,), keeps_empty) for axis, index in enumerate(form.indices))
    x._blocks = {
        sector: block
        for sector, block in zip(form.sectors, leaves)
        if keeps_empty or all(charge in index.chargemap for index, charge in zip(x._indices, sector))
    }
    x._symmetry, x._charge, x._label = form.symmetry, form.charge, form.label
    if form.modes is not None:
        x._phases, x._dummy_modes = {}, tuple(itertools.starmap(sys.modules["symmray"].FermionicOperator, form.modes))
    return x


def _take_apart_vector(x: Any) -> tuple[dict[str, Any], tuple[Any, ...]]:
    charges = tuple(sorted(x.blocks))
    return {str(charge): x.blocks[charge] for charge in charges}, charges


def _rebuild_vector(cls: Any, charges: tuple[Any, ...], leaves: tuple[Any, ...]) -> Any:
    keeps_empty = _is_staged(leaves)
    return cls({charge: x for charge, x in zip(charges, leaves) if keeps_empty or getattr(x, "size", 1) != 0})


def _take_over(x: Any, new: Any) -> None:
    for name in ("_blocks", "_indices", "_charge", "_label", "_phases", "_dummy_modes"):
        if hasattr(new, name):
            setattr(x, name, getattr(new, name))


def _embed(x: Any, like: Any) -> Any:
    """symmray leaves out blocks of zeros, and a product drops the label. A solver's vectors must all be alike."""
    own, wanted = _take_apart(x)[1], _take_apart(like)[1]
    pairs = zip(own.indices, wanted.indices)
    if (own.charge, own.modes, len(own.indices)) != (wanted.charge, wanted.modes, len(wanted.indices)) or not all(
        index.dual == other.dual and set(index.charges) <= set(other.charges) for index, other in pairs
    ):
        return None
    blocks, whole = (x.phase_sync() if x.fermionic else x).blocks, like.copy()
    for sector in {*own.sectors, *wanted.sectors}:
        shape = like.get_block_shape(sector)
        block = as_array(blocks[sector]) if sector in blocks else zeros(shape, like.dtype)
        whole.set_block(sector, conform(block, as_dims(shape), f"the block {sector} changes its shape"))
    return whole


def _to_plain(value: Any) -> Any:
    if isinstance(value, sys.modules["symmray"].Symmetry):
        return str(value)
    return (
        tuple(map(_to_plain, value))
        if isinstance(value, tuple)
        else int(value)
        if isinstance(value, np.integer)
        else value
    )


def _from_plain(fields: tuple[Any, ...]) -> ArrayForm:
    def index_of(charges: Any, dual: bool, parts: Any, *others: Any) -> IndexForm:
        return IndexForm(charges, dual, parts and tuple(itertools.starmap(index_of, parts)), *others)

    symmetry, charge, indices, *others = fields
    group = sys.modules["symmray"].get_symmetry(symmetry)
    return ArrayForm(group, charge, tuple(itertools.starmap(index_of, indices)), *others)


def register(symmray: Any) -> None:
    options: dict[str, Any] = {"is_own_key": True, "has_varying_sizes": True, "take_over": _take_over}
    arrays = Registration(
        _take_apart,
        _rebuild,
        embed=_embed,
        axes_of_leaves=_axes_of_leaves,
        to_plain=_to_plain,
        from_plain=_from_plain,
        **options,
    )
    register_family(symmray.AbelianArray, arrays)
    register_family(symmray.FermionicArray, arrays)
    register_family(symmray.BlockVector, Registration(_take_apart_vector, _rebuild_vector, **options))
