"""A sparse matrix as a pytree. Transforms trace its pattern too, and `tfc.tree` shows only its values."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.patterns import Pattern
from tfc.frontend.core.pytrees import register_family
from tfc.frontend.core.registry import Registration
from tfc.frontend.transforms.tangents import require_same_pattern
from tfc.ir.errors import ShapeError
from tfc.sparse.arrays import Compressed


class _Places:
    """All of a matrix but its values."""

    def __init__(self, pattern: Pattern, is_matrix: bool) -> None:
        self.pattern, self.is_matrix = pattern, is_matrix

    def __eq__(self, other: object) -> bool:
        """Traced patterns count as equal, and are compared as the code runs."""
        if not isinstance(other, _Places) or self.is_matrix != other.is_matrix:
            return False
        try:
            for mine, theirs in zip(self.pattern, other.pattern) if self is not other else ():
                require_same_pattern(theirs, mine, "two sparse matrices have their entries in different places")
        except ShapeError:
            return False
        return True

    def __hash__(self) -> int:
        return hash(self.is_matrix)

    def __repr__(self) -> str:
        return "its pattern"


def _all_parts(matrix: Compressed) -> tuple[dict[str, Any], bool]:
    data, pattern = matrix._stored()
    return {"data": data, "pattern": pattern}, matrix._is_matrix


def _of_all_parts(cls: Any, is_matrix: bool, parts: tuple[Any, ...]) -> Compressed:
    return cls._of(*parts, is_matrix)


def _values(matrix: Compressed) -> tuple[dict[str, Any], _Places]:
    data, pattern = matrix._stored()
    return {"data": data}, _Places(pattern, matrix._is_matrix)


def _of_values(cls: Any, places: _Places, values: tuple[Any, ...]) -> Compressed:
    return cls._of(*values, places.pattern, places.is_matrix)


_SHOWN = Registration(_values, _of_values, is_own_key=True)
register_family(
    Compressed, Registration(_all_parts, _of_all_parts, is_own_key=True, has_varying_sizes=True, shown=_SHOWN)
)
