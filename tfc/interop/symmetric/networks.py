"""The steps in which quimb and cotengra would hash the sizes of symmetric tensors, or a traced cutoff."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any

from tfc.frontend.core.dispatch import Operators
from tfc.frontend.core.sizes import as_dim
from tfc.frontend.core.trace import current_scope
from tfc.frontend.functions.einsum import typical_size
from tfc.interop.replacing import replace
from tfc.interop.symmetric.operations import has_symbolic_sizes


def _needs_typical_sizes(arrays: Sequence[Any], inputs: Any, output: Any = None, optimize: Any = "", **_: Any) -> bool:
    """A method or a path gives an order that is right at any sizes. An optimiser object may slice, which is not."""
    return isinstance(optimize, str | tuple | list) and any(map(has_symbolic_sizes, arrays))


def _contract(
    _: Any,
    arrays: Sequence[Any],
    inputs: Any,
    output: Any = None,
    optimize: Any = "auto",
    *,
    backend: Any = None,
    cache_expression: bool = True,
    **options: Any,
) -> Any:
    known = current_scope().example | current_scope().hints
    shapes = tuple(tuple(typical_size(as_dim(size), known) for size in getattr(x, "shape", ())) for x in arrays)
    plan = sys.modules["cotengra"].array_contract_expression
    expression = plan(inputs, output, shapes=shapes, optimize=optimize, cache=cache_expression, **options)
    return expression(*arrays, backend=backend)


def _has_traced_limit(
    method: Any = None, absorb: Any = None, max_bond: Any = None, cutoff: Any = None, *_: Any
) -> bool:
    return isinstance(max_bond, Operators) or isinstance(cutoff, Operators)


def _options_of_split(
    original: Callable[..., Any], method: Any, absorb: Any, max_bond: Any, cutoff: Any, *others: Any
) -> tuple[str, dict[str, Any]]:
    given = {"max_bond": max_bond, "cutoff": cutoff}
    traced = {name: limit for name, limit in given.items() if isinstance(limit, Operators)}
    method, options = original(method, absorb, *(given | dict.fromkeys(traced, 1)).values(), *others)
    return method, {name: traced.get(name, value) for name, value in options.items()}


def register_contraction(cotengra: Any) -> None:
    replace(cotengra.interface, "array_contract", _contract, _needs_typical_sizes)
    cotengra.array_contract = cotengra.interface.array_contract  # pickle looks for it there, and quimb here.


def register_split(decompositions: Any) -> None:
    replace(decompositions, "parse_split_opts", _options_of_split, _has_traced_limit)
