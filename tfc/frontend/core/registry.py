"""Classes that have been made containers: how one is taken apart and rebuilt, and what of it is not traced."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tfc.frontend.core.sizes import SymbolicSize
from tfc.frontend.core.static import static_key
from tfc.ir.errors import DTypeError


def _as_it_is(value: Any) -> Any:
    return value


@dataclass(frozen=True, eq=False)
class Registration:
    # From an instance to its children by their keys, and its static part.
    take_apart: Callable[[Any], tuple[dict[Any, Any], Any]]
    # From the class, the static part and the children.
    rebuild: Callable[[type, Any, tuple[Any, ...]], Any]
    # Whether the static part is immutable, and `==` tells all that a function could see of it.
    is_own_key: bool = False
    # Whether `jit` makes all the sizes of its arrays symbolic at the first call.
    has_varying_sizes: bool = False
    # From a tangent, an instance that has the pattern of its primal, and a name: the tangent with that pattern.
    align: Callable[[Any, Any, str], Any] | None = None
    # From an instance and another: the first, with zeros for the parts that only the other has, and named as that is.
    # None if they lie in different spaces.
    embed: Callable[[Any, Any], Any] | None = None
    # How `tfc.tree` takes it apart, if users are to see other children.
    shown: Registration | None = None
    # From the static part, a label for each of the last axes of each child. Axes with one label have one size.
    axes_of_leaves: Callable[[Any], Sequence[Sequence[Hashable]]] | None = None
    # Makes an instance equal to a new one, where copying the attributes that differ would not.
    take_over: Callable[[Any, Any], None] | None = None
    # Whether its static part has names that are drawn at random. Traces that differ only in those share a program.
    has_arbitrary_names: bool = False
    # Between its static part and the numbers, strings, tuples, lists and dicts that an artefact stores.
    to_plain: Callable[[Any], Any] = _as_it_is
    from_plain: Callable[[Any], Any] = _as_it_is


class Static:
    """What a registered container is, apart from its children."""

    __slots__ = ("_hash", "_key", "cls", "registration", "value")

    def __init__(self, cls: type, registration: Registration, value: Any) -> None:
        self.cls, self.registration = cls, registration
        self.value = value if registration.is_own_key else _settled(value)
        self._key = cls, registration, value if registration.is_own_key else key_of(self.value)
        self._hash = hash(self._key)

    def __eq__(self, other: object) -> bool:
        return type(other) is Static and self._key == other._key

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return repr(self.value)

    def rebuild(self, children: Iterable[Any]) -> Any:
        value = self.value if self.registration.is_own_key else _settled(self.value)
        return self.registration.rebuild(self.cls, value, tuple(children))


def _settled(value: Any) -> Any:
    """A copy that outlives the trace, and that no change to the instance reaches."""
    kind = type(value)
    if kind in (tuple, list, set):
        return kind(map(_settled, value))
    if kind is dict:
        return {key: _settled(item) for key, item in value.items()}
    return value.__index__() if kind is SymbolicSize else value


def key_of(value: Any) -> Hashable:
    """That of a static argument. An object that could not be one is compared by its own `==`."""
    try:
        return static_key(value)
    except DTypeError:
        if isinstance(value, tuple | list | dict):
            return type(value), *map(key_of, value.items() if isinstance(value, dict) else value)
        return _ByEquality(value)


class _ByEquality:
    def __init__(self, value: Any) -> None:
        self._value = value

    def __eq__(self, other: Any) -> bool:
        if type(other) is not _ByEquality or type(self._value) is not type(other._value):
            return False
        try:
            return self._value is other._value or bool(self._value == other._value)
        except ValueError:  # It has compared arrays.
            return False

    def __hash__(self) -> int:
        return hash(type(self._value))


def of_functions(flatten: Callable[[Any], Any], unflatten: Callable[[Any, Sequence[Any]], Any]) -> Registration:
    """For a user's pair of functions."""

    def take_apart(instance: Any) -> tuple[dict[Any, Any], Any]:
        parts = flatten(instance)
        if not isinstance(parts, tuple | list) or len(parts) != 2 or not _is_collection(parts[0]):
            raise DTypeError(
                f"the flatten function of {type(instance).__name__} must give its children and its static part",
                "Return a pair, such as ((x.weights, x.bias), None).",
            )
        return dict(enumerate(parts[0])), parts[1]

    return Registration(take_apart, lambda _, static, children: unflatten(static, children))


def _is_collection(children: Any) -> bool:
    """An array would give its rows, and a dict its keys."""
    return isinstance(children, Iterable) and not isinstance(children, str | dict) and not hasattr(children, "shape")
