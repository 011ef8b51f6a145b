"""The integers that tell where the numbers of a sparse matrix or a packed list lie. A tangent has the same ones."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple


class Pattern(NamedTuple):
    """Of a sparse matrix."""

    indices: Any
    indptr: Any
    # It has no elements. Its first size is the limit of the indices, which can so be symbolic.
    extent: Any


class Layout(NamedTuple):
    """Of a packed list. Equal lists may have different ones."""

    table: Any
    used: Any


def containers(structure: Any, start: int = 0) -> Iterator[tuple[range, Any]]:
    """The structure of each container in a pytree, with the positions of its leaves."""
    yield range(start, start + structure.num_leaves), structure
    for child in structure.children():
        yield from () if child.is_leaf() else containers(child, start)
        start += child.num_leaves


@functools.lru_cache(1 << 10)
def pattern_positions(structure: Any) -> tuple[int, ...]:
    """Those of the leaves of a pytree that belong to a pattern or a layout."""
    return tuple(i for leaves, node in containers(structure) if node.type in (Pattern, Layout) for i in leaves)
