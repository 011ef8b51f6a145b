"""Nested arguments and results: tuples, lists, dicts, named tuples, dataclasses, registered classes and None."""

from __future__ import annotations

import collections
import contextlib
import copy
import dataclasses
import functools
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import optree

from tfc.frontend.core.array import Array
from tfc.frontend.core.dispatch import Operators
from tfc.frontend.core.patterns import containers
from tfc.frontend.core.registry import Registration, Static, of_functions
from tfc.frontend.core.sparsity import SciPy, is_scipy_class
from tfc.frontend.core.static import Registered, static_key
from tfc.ir.errors import ArgumentError, DTypeError, LimitError, ReadOnlyError
from tfc.ir.locks import new_lock

# The second is that of `tfc.tree`, which sorts the keys of a dict.
_NAMESPACES = _NAMESPACE, _SORTED = "tfc", "tfc.tree"
# The key of the static part among the `children` of a registered container.
STATIC = "static part"
_BUILT_IN = (tuple, list, dict, collections.OrderedDict, collections.defaultdict, collections.deque, type(None))
_registering = new_lock()
# Whether each class that has been seen as a leaf really is one.
_is_leaf_type: dict[type, bool] = {}
_registered: dict[type, Registration] = {}
# These serve the subclasses too.
_families: dict[type, Registration] = {}
# Those of SciPy's sparse classes that have been seen. `flatten` puts tfc's own matrices in their places.
_sparse_types = set[type]()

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
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)} | _stored(instance)


def _stored(instance: Any) -> dict[str, Any]:
    state: Any = object.__getstate__(instance)
    return {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else dict(state or {})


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

    _tell_optree(cls, [take_apart] * 2, rebuild)


def _tell_optree(cls: type, ways_apart: Sequence[Callable[[Any], Any]], rebuild: Callable[[Any, Any], Any]) -> None:
    """There is a way for each namespace. Structures that exist keep the functions that they were made with."""
    for namespace, take_apart in zip(_NAMESPACES, ways_apart):
        if _is_leaf_type.get(cls) is False:
            optree.unregister_pytree_node(cls, namespace=namespace)
        with warnings.catch_warnings(action="ignore"):  # That it overrides the way of named tuples.
            optree.register_pytree_node(cls, take_apart, rebuild, namespace=namespace)
    _is_leaf_type[cls] = False


def _register(cls: type, registration: Registration) -> None:
    def take_apart(way: Registration, instance: Any) -> tuple[Iterable[Any], Static, tuple[Any, ...]]:
        held, static = way.take_apart(instance)
        return tuple(held.values()), Static(cls, way, static), tuple(held)

    ways = registration, registration.shown or registration
    _tell_optree(cls, [functools.partial(take_apart, way) for way in ways], Static.rebuild)
    _registered[cls] = registration


def register_pytree_node(
    cls: type, flatten: Callable[[Any], tuple[Iterable[Any], Any]], unflatten: Callable[[Any, Any], Any]
) -> None:
    """Make `cls` a container. `flatten(x)` gives `(children, static)`, and `unflatten(static, children)` undoes that.

    The static part is not traced: another one is another trace. Registering a class again replaces its functions.
    """
    if not isinstance(cls, type):
        raise DTypeError(f"register_pytree_node takes a class, not a {type(cls).__name__}", "Pass type(x).")
    if not callable(flatten) or not callable(unflatten):
        hint = "Call it as register_pytree_node(cls, flatten, unflatten)."
        raise DTypeError(f"register_pytree_node takes two functions for {cls.__name__}", hint)
    if cls in (*_BUILT_IN, object, bool, int, float, complex, str, np.ndarray) or issubclass(cls, Array | np.generic):
        raise ArgumentError(f"{cls.__name__} cannot be registered: tfc knows it already", "Register a class of yours.")
    with _registering:
        _register(cls, of_functions(flatten, unflatten))


def register_family(base: type, registration: Registration) -> None:
    """Make containers of `base` and of its subclasses, each when it is first seen."""
    with _registering:
        _families[base] = registration
        for cls in [cls for cls, is_leaf in _is_leaf_type.items() if is_leaf and issubclass(cls, base)]:
            del _is_leaf_type[cls]


def _is_leaf(cls: type) -> bool:
    """Of a class that optree has taken for a leaf. If it should not have, it will not again."""
    if cls not in _is_leaf_type:
        with _registering:
            if cls in _is_leaf_type:
                pass
            elif family := next((_families[base] for base in cls.__mro__ if base in _families), None):
                _register(cls, family)
            elif dataclasses.is_dataclass(cls):
                _register_dataclass(cls)
            else:
                _sparse_types.update([cls] * is_scipy_class(cls))
                _is_leaf_type[cls] = True
    return _is_leaf_type.get(cls, True)


def registration_of(cls: type) -> Registration | None:
    return None if _is_leaf(cls) else _registered.get(cls)


def registered_class(name: str) -> type | None:
    """The one with this qualified name that was registered last."""
    classes = [*reversed(_registered), *_families]
    for cls in classes:
        if cls.__qualname__ == name:
            return cls
        classes += type.__subclasses__(cls) if issubclass(cls, tuple(_families)) else ()
    return None


def _holds_arrays(value: Any) -> bool:
    leaves = optree.tree_leaves(value)
    return bool(leaves) and all(type(leaf) in (float, complex) or _is_array(leaf) for leaf in leaves)


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, Operators) or (isinstance(leaf, np.ndarray) and leaf.dtype.kind in "fc")


class _Parts(dict[Any, Any]):
    """The children of a registered container and its static part, with the attributes that it had then."""

    attributes: dict[str, Any]


def children(part: Any) -> dict[Any, Any] | None:
    """Of a container, by their keys. None for a leaf."""
    if registration := registration_of(type(part)):
        held, static = registration.take_apart(part)
        parts = _Parts(held | {STATIC: Static(type(part), registration, static)})
        parts.attributes = {name: copy.copy(x) if type(x) in (dict, list) else x for name, x in _stored(part).items()}
        return parts
    if dataclasses.is_dataclass(kind := type(part)):
        return _attributes(part)
    if kind in (dict, collections.OrderedDict, collections.defaultdict):
        return dict(part)
    return dict(enumerate(part)) if kind in (list, collections.deque) or issubclass(kind, tuple) else None


def _registered_parts(value: Any) -> tuple[Static, list[Any]] | None:
    parts = children(value) if registration_of(type(value)) else None
    return None if parts is None else (parts.pop(STATIC), list(parts.values()))


Registered.parts_of = _registered_parts


def _require_no_scipy_matrix(changed: Any) -> None:
    if is_scipy_class(type(changed)):
        hint = "Change a copy of it, or pass tfc.sparse.csr_array(matrix)."
        raise ReadOnlyError(f"the function changes an argument that is SciPy's {type(changed).__name__}", hint)


def child(container: Any, key: Any) -> Any:
    _require_no_scipy_matrix(container)
    if registration_of(type(container)):
        return (children(container) or {})[key]
    return getattr(container, key) if isinstance(key, str) and not isinstance(container, dict) else container[key]


def _are_identical(before: dict[Any, Any], now: dict[Any, Any]) -> bool:
    return list(before) == list(now) and all(before[key] is now[key] for key in before)


def _is_alike(a: Any, b: Any) -> bool:
    """Whether they hold the same leaves in the same way. A flatten function may make new containers at each call."""
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is Static or type(a) in (int, float, complex, str):
        return bool(a == b)
    first, second = children(a), children(b)
    if first is None or second is None:
        return False
    return list(first) == list(second) and all(map(_is_alike, first.values(), second.values()))


def changed_children(container: Any, before: dict[Any, Any]) -> dict[Any, Any] | None:
    """Those that it has now, unless they are what `children` gave `before`."""
    now = children(container) or {}
    if isinstance(before, _Parts) and isinstance(now, _Parts):
        changed = [key for key in now if key not in before or not _is_alike(before[key], now[key])]
        if changed and _is_alike(before.attributes, now.attributes):
            again = children(container) or {}  # What its flatten function computes is new each time.
            changed = [key for key in changed if key not in before or _is_alike(now[key], again[key])]
        now = {key: now[key] if key in changed else before[key] for key in now}
    return None if _are_identical(before, now) else now


def rebuilt(contents: dict[Any, Any]) -> Any:
    """A new registered container, with these `children`."""
    return contents[STATIC].rebuild(value for key, value in contents.items() if key != STATIC)


def _take_over(container: Any, new: Any) -> None:
    """It takes only the attributes in which the new one differs, and keeps those that flattening leaves out."""
    old = _stored(rebuilt(children(container) or {}))
    for name, value in _stored(new).items():
        if name not in old or not _is_alike(old[name], value):
            object.__setattr__(container, name, value)
    if isinstance(container, dict | list):
        container.clear()
        container.update(new) if isinstance(container, dict) else container.extend(new)


def refill(container: Any, contents: dict[Any, Any]) -> None:
    """Give a mutable container these children."""
    _require_no_scipy_matrix(container)
    if registration := registration_of(type(container)):
        (registration.take_over or _take_over)(container, rebuilt(contents))
        return
    if dataclasses.is_dataclass(container):
        for name in _attributes(container).keys() - contents.keys():
            object.__delattr__(container, name)
        for name, value in contents.items():
            object.__setattr__(container, name, value)
        return
    container.clear()
    container.update(contents) if isinstance(container, dict) else container.extend(contents.values())


def _flatten(
    tree: Any, is_leaf: Callable[[Any], bool] | None, none_is_leaf: bool, namespace: str
) -> tuple[list[Any], Structure]:
    try:
        return optree.tree_flatten(tree, is_leaf, none_is_leaf=none_is_leaf, namespace=namespace)
    except RecursionError:
        raise LimitError("a container holds itself, or is nested too deeply", "Keep the arrays in a list.") from None


def flatten_until(
    tree: Any, is_leaf: Callable[[Any], bool] | None, none_is_leaf: bool = False, namespace: str = _NAMESPACE
) -> tuple[list[Any], Structure]:
    """A dataclass, or a class of a family, becomes a container when it is first seen."""
    leaves, structure = _flatten(tree, is_leaf, none_is_leaf, namespace)
    for leaf in leaves:
        if not _is_leaf_type.get(type(leaf)) and not _is_leaf(type(leaf)) and not (is_leaf and is_leaf(leaf)):
            return flatten_until(tree, is_leaf, none_is_leaf, namespace)
    return leaves, structure


def flatten_sorted(tree: Any, is_leaf: Callable[[Any], bool] | None) -> tuple[list[Any], Structure]:
    flat = flatten_until(tree, is_leaf, namespace=_SORTED)
    converted = _with_own_matrices(*flat, is_leaf)
    return flat if converted is None else flatten_until(converted, is_leaf, namespace=_SORTED)


def _with_own_matrices(leaves: list[Any], structure: Structure, is_leaf: Callable[[Any], bool] | None = None) -> Any:
    """The tree with tfc's sparse matrices for SciPy's, or None if it has none of those."""
    if not _sparse_types or _sparse_types.isdisjoint(map(type, leaves)):
        return None
    return structure.unflatten(
        [SciPy.as_argument(x) if type(x) in _sparse_types and not (is_leaf and is_leaf(x)) else x for x in leaves]
    )


def with_own_matrices(tree: Any) -> Any:
    """For a tree that is to be matched with a structure."""
    converted = _with_own_matrices(*flatten_until(tree, None))
    return tree if converted is None else converted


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


def flatten_known(tree: Any) -> tuple[list[Any], Structure]:
    """As `flatten`, but a class that has not been seen yet is a leaf."""
    converted = _with_own_matrices(*(flat := _flatten(tree, None, False, _NAMESPACE)))
    return flat if converted is None else _flatten(converted, None, False, _NAMESPACE)


def flatten(tree: Any, none_is_leaf: bool = False) -> tuple[list[Any], Structure]:
    converted = _with_own_matrices(*(flat := flatten_until(tree, None, none_is_leaf)))
    return flat if converted is None else flatten_until(converted, None, none_is_leaf)


def static_of(structure: Structure) -> Any:
    """What its root holds beside its children. For a registered container that is a `Static`."""
    root = structure.one_level()
    return root and root.walk([None] * root.num_leaves, lambda _, static, __: static)


def subtrees(structure: Structure) -> Iterator[tuple[tuple[Any, ...], Structure]]:
    """The structure of each container in it, with its path. No user's function is given stand-ins for leaves."""
    pending = collections.deque[tuple[tuple[Any, ...], Structure]]([((), structure)])
    while pending:
        path, node = pending.popleft()
        if not node.is_leaf():
            yield path, node
            pending += (((*path, key), child) for key, child in zip(node.entries(), node.children()))


def varying_leaves(structure: Structure) -> set[int]:
    """The positions of those whose sizes are expected to differ from call to call."""
    kinds = ((leaves, node.type and registration_of(node.type)) for leaves, node in containers(structure))
    return {i for leaves, registration in kinds if registration and registration.has_varying_sizes for i in leaves}


def has_arbitrary_names(structure: Structure) -> bool:
    registrations = (node.type and registration_of(node.type) for _, node in containers(structure))
    return any(each and each.has_arbitrary_names for each in registrations)


def tied_axes(structure: Structure) -> dict[tuple[int, int], Hashable]:
    """Labels, by a leaf's position and an axis counted from its last. Axes with one label should have one size."""
    labels: dict[tuple[int, int], Hashable] = {}
    for leaves, node in containers(structure):
        registration = node.type and registration_of(node.type)
        if registration and registration.axes_of_leaves and len(leaves) == node.num_children:
            for i, axes in zip(leaves, registration.axes_of_leaves(static_of(node).value)):
                labels |= {(i, axis): (leaves.start, label) for axis, label in enumerate(axes, -len(axes))}
    return labels


def untraced(structure: Structure) -> Iterator[Any]:
    """All that a function can read of a tree, but for its leaves: classes, keys and static parts."""
    for _, node in subtrees(structure):
        yield node.type, *node.entries()
        if isinstance(static := static_of(node), _Beside):
            yield from static.fixed.values()
        elif isinstance(static, Static) and not static.registration.is_own_key:
            yield static.value


class _Text(str):
    __repr__ = str.__str__


def sketch(structure: Structure, leaves: Iterator[str] | None = None) -> str:
    """For messages, as in `(*, {'w': *})`."""
    if structure.is_leaf():
        return "*" if leaves is None else next(leaves)
    parts, static = [_Text(sketch(child, leaves)) for child in structure.children()], static_of(structure)
    if isinstance(static, Static):
        return f"{static.cls.__name__}({', '.join(parts)}{'' if static.value is None else f'; {static}'})"
    return repr(structure.one_level().unflatten(parts))


def leaf_names(roots: Sequence[str], structure: Structure) -> list[str]:
    """Such as `params['w']`, for a sequence of trees that are called `roots`."""
    return [name_at(roots, path) for path in structure.paths()]


def name_at(roots: Sequence[str], path: Sequence[Any]) -> str:
    return roots[path[0]] + "".join(f"[{key!r}]" for key in path[1:])
