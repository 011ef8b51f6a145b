"""An op is its type rule. The builder, the verifier and the interpreter all work from this one record."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, Protocol, TypeVar

from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.errors import DTypeError, Error, LimitError, ShapeError
from tfc.ir.relations import Relation
from tfc.ir.types import MAX_RANK, Axes, TensorType

F = TypeVar("F", bound=Callable[..., Any])

_KIND_NAMES = {"b": "boolean", "i": "integer", "u": "integer", "f": "floating", "c": "complex"}
_HASHABLE_KINDS = {"int", "bool", "str", "Axes", "Dim", "Shape", "np.dtype"}
_SIZES_OF: dict[str, Callable[[Any], Iterable[Dim]]] = {
    "Dim": lambda size: [size],
    "Shape": lambda shape: shape,
    "Shapes": itertools.chain.from_iterable,
    "Relation": lambda relation: relation[1:],
}


class Emitter(Protocol):
    def emit(self, op: Op, operands: Any, attributes: Mapping[str, Any]) -> list[Any]: ...


current_emitter: ContextVar[Emitter] = ContextVar("current_emitter")
REGISTRY: dict[str, Op] = {}


class Op:
    """Calling an op builds it, in the function under construction.

    The type rule's positional parameters are the operands. Its keyword-only ones are the attributes,
    and their annotations say how MLIR stores them. It returns a type, or a list of types.

    A `library` op is the work of LAPACK or an FFT library. The compiled module calls the host, which runs its
    reference. Its operands and results all start with the same batch axes, of which its attributes say nothing.
    """

    def __init__(
        self, name: str, type_rule: Callable[..., Any], elementwise: bool, effect: bool, library: bool
    ) -> None:
        self.name = name
        self.type_rule = type_rule
        self.is_elementwise = elementwise
        self.has_effect = effect
        self.is_library = library
        self.signature = inspect.signature(type_rule)
        self.attribute_kinds: dict[str, str] = {
            p.name: p.annotation for p in self.signature.parameters.values() if p.kind is p.KEYWORD_ONLY
        }
        # The attribute `bodies` stands for the op's regions.
        self.has_bodies = "bodies" in self.attribute_kinds
        self.stored_kinds = {name: kind for name, kind in self.attribute_kinds.items() if name != "bodies"}
        self.has_result_list = self.signature.return_annotation.startswith("list")
        self.evaluate: Callable[..., Any]
        self.has_sizes = any(kind in _SIZES_OF for kind in self.attribute_kinds.values())
        self._is_cached = set(self.attribute_kinds.values()) <= _HASHABLE_KINDS
        self.assumptions: Callable[..., Iterable[Relation]] = lambda *types, **attributes: ()
        REGISTRY[name] = self

    def __repr__(self) -> str:
        return f"tfc.{self.name}"

    def __call__(self, *operands: Any, **attributes: Any) -> Any:
        results = current_emitter.get().emit(self, operands, attributes)
        return results if self.has_result_list else results[0]

    def reference(self, function: F) -> F:
        """Give the op its meaning: a NumPy function of its operands, with sizes as integers."""
        self.evaluate = function
        return function

    def assumes(self, function: F) -> F:
        """Give the size relations that the op relies on and that types alone do not show."""
        self.assumptions = function
        return function

    def infer(self, types: Iterable[TensorType], attributes: Mapping[str, Any]) -> list[TensorType]:
        """The list is shared, and must not be changed."""
        return (_remembered if self._is_cached else Op._infer)(self, *types, **attributes)

    def _infer(self, /, *types: TensorType, **attributes: Any) -> list[TensorType]:
        try:
            result = self.type_rule(*types, **attributes)
        except Error as error:
            error.message = f"{self.name}: {error.message}"
            raise
        results = result if self.has_result_list else [result]
        if (rank := max((type.rank for type in results), default=0)) > MAX_RANK:
            raise LimitError(f"an array would have {rank} axes, and the limit is {MAX_RANK}", "Merge some axes.")
        return results

    def sizes_in(self, attributes: Mapping[str, Any]) -> list[Dim]:
        sizes: list[Dim] = []
        for name, kind in self.attribute_kinds.items():
            if kind in _SIZES_OF:
                sizes += _SIZES_OF[kind](attributes[name])
        return sizes

    def substitute(self, attributes: Mapping[str, Any], values: Mapping[str, Dim]) -> dict[str, Any]:
        result = dict(attributes)
        for name, kind in self.attribute_kinds.items():
            if kind == "Dim":
                result[name] = dims.substitute(result[name], values)
            elif kind == "Shape":
                result[name] = tuple(dims.substitute(size, values) for size in result[name])
            elif kind == "Shapes":
                result[name] = tuple(tuple(dims.substitute(size, values) for size in shape) for shape in result[name])
            elif kind == "Relation":
                result[name] = result[name].substitute(values)
        return result


_remembered = lru_cache(1 << 12)(Op._infer)


def defop(
    name: str = "", *, elementwise: bool = False, effect: bool = False, library: bool = False
) -> Callable[[Any], Op]:
    return lambda type_rule: Op(name or type_rule.__name__, type_rule, elementwise, effect, library)


def require(condition: bool, message: str, *found: object, error: type[Error] = ShapeError) -> None:
    """`message` is formatted only on failure."""
    if not condition:
        raise error(message.format(*found))


def require_kind(x: TensorType, kinds: str) -> None:
    if x.dtype.kind not in kinds:
        wanted = " or ".join(dict.fromkeys(_KIND_NAMES[kind] for kind in kinds))
        raise DTypeError(f"takes {wanted} values, not {x}", "Convert the operand with .astype().")


def require_same_dtype(x: TensorType, y: TensorType) -> None:
    require(x.dtype == y.dtype, "the dtypes of {} and {} differ", x, y, error=DTypeError)


def require_same_shape(x: TensorType, y: TensorType) -> None:
    require(x.shape == y.shape, "the shapes of {} and {} differ", x, y)


def require_axes(x: TensorType, axes: Axes) -> None:
    valid = len(set(axes)) == len(axes) and all(0 <= axis < x.rank for axis in axes)
    require(valid, "{} are not distinct axes of {}", list(axes), x)
