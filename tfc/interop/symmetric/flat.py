"""symmray's flat arrays as containers of their one stack of blocks. Their sizes are static, as symmray has them."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc import tree
from tfc.frontend.core.array import Array
from tfc.frontend.core.pytrees import register_family
from tfc.frontend.core.registry import Registration


def _known(part: Any) -> Any:
    """symmray computes with charges as it does with blocks."""
    return np.array(part._concrete("a charge")) if isinstance(part, Array) else part


def _take_apart(x: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    parts = (x.phase_sync() if x.fermionic else x).to_pytree()
    return {"blocks": parts.pop("blocks")}, tree.map(_known, parts)


def _rebuild(cls: Any, parts: dict[str, Any], leaves: tuple[Any, ...]) -> Any:
    return cls.from_pytree(parts | {"blocks": leaves[0]})


def _take_over(x: Any, new: Any) -> None:
    for name in ("_blocks", "_sectors", "_indices", "_label", "_phases", "_dummy_modes", "backend"):
        if hasattr(new, name):
            setattr(x, name, getattr(new, name))


def register(symmray: Any) -> None:
    arrays = Registration(_take_apart, _rebuild, take_over=_take_over)
    vectors = Registration(
        lambda x: ({"blocks": x.blocks}, _known(x.sectors)),
        lambda cls, sectors, leaves: cls(sectors, leaves[0]),
        take_over=_take_over,
    )
    register_family(symmray.AbelianArrayFlat, arrays)
    register_family(symmray.FermionicArrayFlat, arrays)
    register_family(symmray.FlatVector, vectors)
