"""Rolls up the loops that Python has unrolled, so that all later work is done for one step.

%1 = sin %0                          %n = scan(%0) steps n { yield sin(%x) }
%2 = sin %1               =>
...
"""

from __future__ import annotations

from tfc.ir import ops
from tfc.ir.module import Function, Module
from tfc.ir.verifier import callees_first
from tfc.passes.cse import eliminate_common_subexpressions
from tfc.passes.dce import eliminate_dead_code, eliminate_dead_ops
from tfc.passes.rolling.repeats import LEAST_SAVED, Listing, find_runs, weight_of
from tfc.passes.rolling.scans import replace_runs

# A loop's carry hides a kink from a second derivative, and cannot hold a constant term under a transposition.
_ORDERS = {ops.jvp: 1, ops.vjp: 1, ops.linear_transpose: 2}


def roll_loops(module: Module) -> None:
    """Not where that would put a loop under more than one derivative."""
    functions = callees_first(module)
    calls = {
        f: [(o.attributes["callee"], _ORDERS.get(o.op, 0)) for o in f.walk() if "callee" in o.op.attribute_kinds]
        for f in functions
    }
    outside, inside = dict.fromkeys(functions, 0), dict[Function, int]()
    for function in reversed(functions):
        for callee, order in calls[function]:
            outside[callee] = max(outside[callee], outside[function] + order)
    weights, has_rolled = dict[Function, int](), False
    for function in functions:
        inside[function] = max((inside[callee] + order for callee, order in calls[function]), default=0)
        if outside[function] == 0 or outside[function] + inside[function] == 1:
            has_rolled |= _roll(function, weights)
    if has_rolled:
        eliminate_dead_code(module)  # The callees of all steps but one.


def _roll(function: Function, weights: dict[Function, int]) -> bool:
    if sum(weight_of(operation, weights) for operation in function.operations()) < LEAST_SAVED:
        return False
    # What all steps compute alike is then left in the first.
    eliminate_common_subexpressions(function)
    eliminate_dead_ops(function)
    if runs := find_runs(listing := Listing(function, weights)):
        replace_runs(listing, runs)
    return bool(runs)
