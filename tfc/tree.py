"""Nested containers of arrays, as the transforms take them apart. The names and the arguments are JAX's."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from tfc.frontend.core import pytrees
from tfc.frontend.lists.array_list import ArrayList
from tfc.frontend.lists.mapping import map_items
from tfc.ir.errors import DTypeError, ShapeError

__all__ = ["flatten", "leaves", "map", "structure", "unflatten"]


def flatten(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> tuple[list[Any], pytrees.Structure]:
    """The leaves of `tree`, and its structure. A dict gives its values in the order of its sorted keys."""
    return pytrees.flatten_sorted(tree, is_leaf)


def leaves(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> list[Any]:
    """The leaves of `tree`. None has none."""
    return flatten(tree, is_leaf)[0]


def structure(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> pytrees.Structure:
    """All of `tree` but its leaves."""
    return flatten(tree, is_leaf)[1]


def unflatten(treedef: pytrees.Structure, leaves: Iterable[Any]) -> Any:
    """The tree with this structure and these leaves."""
    if not isinstance(treedef, pytrees.Structure):
        message = f"unflatten takes a structure first, not a {type(treedef).__name__}"
        raise DTypeError(message, "Call it as unflatten(structure, leaves).")
    if not isinstance(leaves, Iterable):
        raise DTypeError(f"unflatten takes a sequence of leaves, not a {type(leaves).__name__}", "Put it in a list.")
    if len(given := list(leaves)) != treedef.num_leaves:
        raise ShapeError(f"{pytrees.sketch(treedef)} has {treedef.num_leaves} leaves, and {len(given)} were given")
    return treedef.unflatten(given)


def map(f: Callable[..., Any], tree: Any, *rest: Any, is_leaf: Callable[[Any], bool] | None = None) -> Any:
    """`tree`, with `f` of each leaf and of what each of the `rest` has in its place."""
    if not callable(f):
        raise DTypeError(f"map takes a function first, not a {type(f).__name__}", "Call it as map(f, tree).")
    firsts, nesting = pytrees.flatten_sorted(tree, lambda x: isinstance(x, ArrayList) or bool(is_leaf and is_leaf(x)))
    columns = [firsts, *(_matched(nesting, other) for other in rest)]
    goes_inside = [isinstance(x, ArrayList) and not (is_leaf and is_leaf(x)) for x in firsts]
    return nesting.unflatten([map_items(f, *row) if inside else f(*row) for inside, *row in zip(goes_inside, *columns)])


def _matched(nesting: pytrees.Structure, tree: Any) -> list[Any]:
    try:
        return nesting.flatten_up_to(pytrees.with_own_matrices(tree))
    except ValueError:
        message = f"map was given trees nested as {pytrees.sketch(nesting)} and as {pytrees.sketch(structure(tree))}"
        raise ShapeError(message, "Nest them alike. Registered classes must have equal static parts.") from None
