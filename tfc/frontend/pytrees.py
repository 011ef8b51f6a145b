"""Nested arguments and results: tuples, lists, dicts, named tuples, dataclasses and None."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import optree

from tfc.ir.errors import LimitError
from tfc.ir.locks import new_lock

_NAMESPACE = "tfc"
_registering = new_lock()
# Whether each class that has been seen as a leaf really is one.
_is_leaf_type: dict[type, bool] = {}

Structure: TypeAlias = optree.PyTreeSpec

# A function can see the order of a dict, so two orders must not share a trace. This holds only in tfc's namespace.
_for_ever = contextlib.ExitStack()
_for_ever.enter_context(optree.dict_insertion_ordered(True, namespace=_NAMESPACE))


def _register_dataclass(cls: type) -> None:
    names = tuple(field.name for field in dataclasses.fields(cls))

    def rebuild(_: None, children: Iterable[Any]) -> Any:
        # Not through __init__: a __post_init__ would be given tracers, or gradients, to validate.
        instance: Any = object.__new__(cls)
        for name, child in zip(names, children):
            object.__setattr__(instance, name, child)
        return instance

    optree.register_pytree_node(
        cls, lambda x: ([getattr(x, name) for name in names], None, names), rebuild, namespace=_NAMESPACE
    )


def flatten_known(tree: Any, none_is_leaf: bool = False) -> tuple[list[Any], Structure]:
    """As `flatten`, but a dataclass that has not been seen yet is a leaf."""
    try:
        return optree.tree_flatten(tree, none_is_leaf=none_is_leaf, namespace=_NAMESPACE)
    except RecursionError:
        raise LimitError("a container holds itself, or is nested too deeply", "Keep the arrays in a list.") from None


def flatten(tree: Any, none_is_leaf: bool = False) -> tuple[list[Any], Structure]:
    """A dataclass becomes a node when it is first seen."""
    leaves, structure = flatten_known(tree, none_is_leaf)
    for leaf in leaves:
        if not _is_leaf_type.get(cls := type(leaf)):
            with _registering:
                if cls not in _is_leaf_type and dataclasses.is_dataclass(cls):
                    _register_dataclass(cls)
                _is_leaf_type[cls] = not dataclasses.is_dataclass(cls)
            if not _is_leaf_type[cls]:
                return flatten(tree, none_is_leaf)
    return leaves, structure


def sketch(structure: Structure) -> str:
    """For messages, as in `(*, {'w': *})`."""
    return repr(structure.unflatten("*" * structure.num_leaves)).replace("'*'", "*")


def leaf_names(roots: Sequence[str], structure: Structure) -> list[str]:
    """Such as `params['w']`, for a sequence of trees that are called `roots`."""
    return [roots[path[0]] + "".join(f"[{key!r}]" for key in path[1:]) for path in structure.paths()]
