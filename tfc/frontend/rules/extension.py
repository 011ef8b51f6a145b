"""Ops that users define: a shape rule and a body. Their derivative rules are apart from them, in a `RuleSet`."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import as_array, as_dtype
from tfc.frontend.core.host_calls import bind_host_call
from tfc.frontend.core.rule_sets import ROLES, current_rules, family_of, using
from tfc.frontend.core.sizes import as_shape, as_size
from tfc.frontend.core.static import KeyedByIdentity
from tfc.frontend.rules.call import CallWithRules
from tfc.frontend.tracing.staging import is_staged, stage
from tfc.ir.errors import ArgumentError, DTypeError, MissingRuleError, ShapeError
from tfc.ir.ops.custom import HostFunction
from tfc.ir.types import TensorType


class ShapeDtype(NamedTuple):
    """An array without its elements. Its sizes may be symbolic."""

    shape: tuple[Any, ...]
    dtype: Any

    @property
    def ndim(self) -> int:
        return len(self.shape)


def _described(type: TensorType) -> ShapeDtype:
    return ShapeDtype(tuple(map(as_size, type.shape)), type.dtype)


class ExtensionOp(KeyedByIdentity):
    """`op(*arrays, **parameters)`, where the parameters are Python literals.

    `infer` gets a `ShapeDtype` for each array, and the parameters. It returns a `(shape, dtype)`, or a list of them.
    `impl` is a pure function. If it can be traced it is compiled, and otherwise the compiled module calls it with
    NumPy arrays. `host=True` or `False` makes that choice, and saves the attempt.
    """

    def __init__(
        self, family_id: str, *, infer: Callable[..., Any], impl: Callable[..., Any], host: bool | None = None
    ) -> None:
        self.family_id = family_of(family_id)
        if not callable(infer) or not callable(impl):
            raise DTypeError(f"infer and impl of {family_id} must be functions")
        self.infer, self.impl, self.host = infer, impl, host
        self.watched = ("infer",) if host else ("infer", "impl")
        self.host_function = HostFunction(family_id, impl)

    def rules_in_use(self) -> Iterable[Any]:
        return [current_rules().lookup(role, self) for role in ROLES]

    def __repr__(self) -> str:
        return f"ExtensionOp({self.family_id!r})"

    def __call__(self, *arrays: Any, **parameters: Any) -> Any:
        text = repr(dict(sorted(parameters.items())))
        try:
            parameters = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            hint = "Pass arrays by position, and by name only Python's finite numbers, strings, None and tuples."
            raise ArgumentError(f"the parameters of {self.family_id} are {text}, which is no literal", hint) from None
        return _Call(self, list(map(as_array, arrays)), parameters).result()


def _as_type(family: str, stated: Any) -> TensorType:
    try:
        shape, dtype = (stated.shape, stated.dtype) if hasattr(stated, "dtype") else stated
    except (TypeError, ValueError):
        hint = "Return (shape, dtype), or a list of those."
        raise DTypeError(f"the shape rule of {family} gave {stated!r}", hint) from None
    return TensorType(as_dtype(dtype), as_shape(shape))


class _Call(CallWithRules):
    has_transpose_rule = has_fixed_rules = is_extension = True

    def __init__(self, op: ExtensionOp, inputs: list[Array], parameters: dict[str, Any]) -> None:
        self._op, self._parameters, self._rule_set = op, parameters, current_rules()
        super().__init__(op.family_id, (op, repr(parameters), self._rule_set), inputs)

    def run(self, inputs: list[Array]) -> Any:
        stated = self._op.infer(*(_described(x._type) for x in inputs), **self._parameters)
        is_pair = type(stated) is tuple and len(stated) == 2 and isinstance(stated[1], np.dtype | type | str)
        is_single = is_pair or type(stated) not in (tuple, list)
        types = [_as_type(self.name, each) for each in ([stated] if is_single else stated)]
        if not types:
            raise ShapeError(f"the shape rule of {self.name} gave no result")
        results = (self._call_host if self._needs_host(inputs) else self._call_traced)(inputs, types)
        return results[0] if is_single else tuple(results)

    def _needs_host(self, inputs: list[Array]) -> bool:
        if self._op.host is not None:
            return self._op.host
        # NumPy code fails on a traced array in many ways. A real error comes again, from the call with values.
        with suppress(Exception):
            stage(self.name, lambda arguments: self._op.impl(*arguments, **self._parameters), [x._type for x in inputs])
            return False
        return True

    def _call_host(self, inputs: list[Array], types: list[TensorType]) -> list[Array]:
        return bind_host_call(self._op.host_function, inputs, types, repr(self._parameters), is_staged(inputs))

    def _call_traced(self, inputs: list[Array], types: list[TensorType]) -> list[Array]:
        returned = self._op.impl(*inputs, **self._parameters)
        results = list(map(as_array, returned if isinstance(returned, tuple | list) else [returned]))
        found, wanted = (", ".join(map(str, side)) for side in ([x._type for x in results], types))
        message = f"the body of {self.name} gave {found}, and its shape rule {wanted}"
        if len(results) != len(types):
            raise ShapeError(message)
        if any(x.dtype != type.dtype for x, type in zip(results, types)):
            raise DTypeError(message)
        return [conform(x, type.shape, message) for x, type in zip(results, types)]

    def _missing(self, role: str) -> MissingRuleError:
        hint = "Add it to the RuleSet of the context, as in tfc.default_context().rules.merge(rules)."
        return MissingRuleError(f"{self.name} has no {role} rule", hint)

    def push_forward(self, inputs: list[Array], tangents: list[Array]) -> tuple[Any, Any]:
        rules, given = current_rules(self._rule_set), tuple(inputs)
        forward, backward = (rules.lookup(role, self._op) for role in ("linearize", "vjp"))
        if forward is None and backward is None:
            raise self._missing("linearize or vjp")
        with using(rules):
            value = self._op(*inputs, **self._parameters)

            def push(seeds: list[Array]) -> Any:
                assert forward is not None
                tangent = forward(given, value, tuple(seeds), **self._parameters)
                return tuple(tangent) if isinstance(tangent, list) else tangent

            if backward is None:
                return value, push(tangents)
            pull = lambda cotangent: backward(given, value, cotangent, **self._parameters)  # noqa: E731
            return value, self.by_adjoint(value, tangents, pull, forward and push)

    def pull_back(self, inputs: list[Array | TensorType], cotangent: Any) -> Sequence[Any]:
        rules = current_rules(self._rule_set)
        if (rule := rules.lookup("transpose", self._op)) is None:
            raise self._missing("transpose")
        with using(rules):
            given = tuple(x if isinstance(x, Array) else _described(x) for x in inputs)
            return rule(given, cotangent, **self._parameters)
