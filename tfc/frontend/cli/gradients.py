"""The functions that `--grad` adds."""

from __future__ import annotations

from tfc.frontend.jit.jitted import Jitted, jit
from tfc.frontend.transforms.derivatives import value_and_grad
from tfc.ir.errors import ArgumentError

HELP = "Add FUNCTION_value_and_grad, for these arguments: 0,1."


def with_gradients(functions: dict[str, Jitted], positions: str | None) -> dict[str, Jitted]:
    if positions is None:
        return functions
    try:
        numbers = tuple(int(number) for number in positions.split(","))
    except ValueError:
        raise ArgumentError(f"--grad is {positions!r}", "Give the positions of arguments, as in --grad 0,1.") from None
    # If none is scalar, the error of the first says so.
    chosen = {name: f for name, f in functions.items() if len(functions) > 1 and _is_scalar(f)} or functions
    argnums = numbers[0] if len(numbers) == 1 else numbers
    return functions | {
        f"{name}_value_and_grad": jit(value_and_grad(f, argnums), **f.options) for name, f in chosen.items()
    }


def _is_scalar(function: Jitted) -> bool:
    return [type.shape for type in function.lower().function.output_types] == [()]
