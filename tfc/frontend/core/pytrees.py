"""Nested arguments and results: tuples, lists, dicts, named tuples, dataclasses and None."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import optree

from tfc.frontend.core.dispatch import Operators
from tfc.frontend.core.static import static_key
from tfc.ir.errors import DTypeError, LimitError
from tfc.ir.locks import new_lock

_NAMESPACE = "tfc"
_registering = new_lock()
# Whether each class that has been seen as a leaf really is one.
_is_leaf_type: dict[type, bool] = {}

Structure: TypeAlias = optree.PyTreeSpec

# A function can see the order of a dict, so two orders must not share a trace. This holds only in tfc's namespace.
_for_ever = contextlib.ExitStack()
_for_ever.enter_context(optree.dict_insertion_ordered(True, namespace=_NAMESPACE))


class _Beside:
    """The attributes of a dataclass that are neither fields nor arrays. They are part of its structure."""

    def __init__(self, names: tuple[str, ...], fixed: dict[str, Any]) -> None:
        self.names, self.fixed, self._key = names, fixed, (names, tuple(map(_key_or_identity, fixed.items())))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Beside) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return repr(self.fixed)


def _key_or_identity(value: Any) -> Hashable:
    try:
        return static_key(value)
    except DTypeError:
        return tuple(map(id, value))


def _attributes(instance: Any) -> dict[str, Any]:
    """Its fields, and then whatever else it holds."""
    state = object.__getstate__(instance)
    stored = {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else state or {}
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)} | stored  # type: ignore[operator]


def _register_dataclass(cls: type) -> None:
    fields = tuple(field.name for field in dataclasses.fields(cls))

    def take_apart(instance: Any) -> tuple[list[Any], _Beside | None, tuple[str, ...]]:
        attributes = _attributes(instance)
        if len(attributes) == len(fields):
            return list(attributes.values()), None, fields
        names = tuple(key for key, value in attributes.items() if key in fields or _holds_arrays(value))
        return [attributes.pop(name) for name in names], _Beside(names, attributes), names

    def rebuild(beside: _Beside | None, children: Iterable[Any]) -> Any:
        # Not through __init__: a __post_init__ would be given tracers, or gradients, to validate.
        instance: Any = object.__new__(cls)
        for name, child in (
            *zip(beside.names if beside else fields, children),
            *(beside.fixed.items() if beside else ()),
        ):
            object.__setattr__(instance, name, child)
        return instance

    optree.register_pytree_node(cls, take_apart, rebuild, namespace=_NAMESPACE)


def register_pytree_node(
    cls: type, flatten: Callable[[Any], tuple[Iterable[Any], Hashable]], unflatten: Callable[[Any, Any], Any]
) -> None:
    """Make `cls` a container. `flatten(x)` gives its children and the rest; `unflatten(rest, children)` undoes that."""
    with _registering:
        optree.register_pytree_node(cls, flatten, unflatten, namespace=_NAMESPACE)


def _holds_arrays(value: Any) -> bool:
    leaves = optree.tree_leaves(value)
    return bool(leaves) and all(type(leaf) in (float, complex) or _is_array(leaf) for leaf in leaves)


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, Operators) or (isinstance(leaf, np.ndarray) and leaf.dtype.kind in "fc")


def children(part: Any) -> dict[Any, Any] | None:
    """Of a container, by their keys. None for a leaf."""
    if dataclasses.is_dataclass(kind := type(part)):
        return _attributes(part)
    if kind in (dict, collections.OrderedDict, collections.defaultdict):
        return dict(part)
    return dict(enumerate(part)) if kind in (list, collections.deque) or issubclass(kind, tuple) else None


def child(container: Any, key: Any) -> Any:
    return getattr(container, key) if isinstance(key, str) and not isinstance(container, dict) else container[key]


def refill(container: Any, contents: dict[Any, Any]) -> None:
    """Give a mutable container these children."""
    if dataclasses.is_dataclass(container):
        for name in _attributes(container).keys() - contents.keys():
            object.__delattr__(container, name)
        for name, value in contents.items():
            object.__setattr__(container, name, value)
        return
    container.clear()
    container.update(contents) if isinstance(container, dict) else container.extend(contents.values())


def flatten_until(tree: Any, is_leaf: Callable[[Any], bool]) -> tuple[list[Any], Structure]:
    leaves, structure = optree.tree_flatten(tree, is_leaf=is_leaf, namespace=_NAMESPACE)
    unknown = [leaf for leaf in leaves if dataclasses.is_dataclass(type(leaf)) and not is_leaf(leaf)]
    return flatten_until(tree, is_leaf) if unknown and flatten(unknown) else (leaves, structure)


def exact_keys(structure: Structure) -> str | None:
    """What tells it from an equal structure with other keys, such as `{2.0: *}` from `{2: *}`. Strings need nothing."""
    return repr(structure) if _has_other_keys(structure) else None


@functools.lru_cache(1 << 10)
def _has_other_keys(structure: Structure) -> bool:
    pending = [structure]
    while pending:
        node = pending.pop()
        if (
            node.type is not None
            and issubclass(node.type, dict)
            and any(type(key) is not str for key in node.entries())
        ):
            return True
        pending += node.children()
    return False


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
