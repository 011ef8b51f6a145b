"""Passes by name, and the pipeline that takes a traced module to one of ordinary ops."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from tfc.ir import bindings as mlir
from tfc.ir import dims, ops
from tfc.ir.builder import copy_function
from tfc.ir.errors import ArgumentError
from tfc.ir.module import Function, Module
from tfc.ir.ops.calls import inexact_positions
from tfc.ir.ops.custom import EXPANDED
from tfc.ir.types import Axes
from tfc.ir.verifier import callees_first, verify
from tfc.passes.ad.activity import annotate_activity
from tfc.passes.ad.careful import Form
from tfc.passes.ad.careful.expansions import settle
from tfc.passes.ad.differentiate import differentiate
from tfc.passes.ad.expand import expand
from tfc.passes.ad.kinks import more_derivatives, smooth_to_order
from tfc.passes.ad.linearize import linearize
from tfc.passes.ad.masking import Seeds, mask_all, mask_unchosen
from tfc.passes.ad.separate import separate
from tfc.passes.ad.transpose import transpose
from tfc.passes.batching import batch
from tfc.passes.cleanup import clean_up
from tfc.passes.cse import eliminate_common_subexpressions
from tfc.passes.dce import eliminate_dead_code, eliminate_dead_ops, eliminate_dead_sizes
from tfc.passes.debugging.mode import checks_nan
from tfc.passes.debugging.observers import callbacks_to_host_calls, is_observed
from tfc.passes.debugging.origins import check_nan
from tfc.passes.extents import annotate_extents
from tfc.passes.fold import fold_constants
from tfc.passes.guards import resolve_guards
from tfc.passes.inline import inline_calls, inline_jitted_calls
from tfc.passes.rolling import roll_loops
from tfc.passes.simplify import simplify
from tfc.passes.small_branches import select_small_branches
from tfc.passes.windows import narrow_windows

ModulePass = Callable[[Module], None]


def _on_each(function_pass: Callable[[Function], None]) -> ModulePass:
    def run(module: Module) -> None:
        for function in list(module.functions.values()):
            function_pass(function)

    return run


def inline_through_jit(module: Module, form: Form) -> None:
    for function in callees_first(module):
        inline_jitted_calls(function, partial(flattened, form=form))


def flattened(function: Function, form: Form = Form.QUICK) -> Function:
    """A copy without calls or requests, which can still be differentiated."""
    copy = copy_function(function, Module(), public=True)
    with more_derivatives():
        inline_through_jit(copy.module, form)
        differentiate(copy.module, form)
    return copy


def expand_all(module: Module) -> None:
    """Dead ops go first: expanding one could ask for a rule that nothing needs."""
    eliminate_dead_code(module)
    for function in module.functions.values():
        if function.holds(*EXPANDED):
            expand(function)
            eliminate_dead_ops(function)


def _without_dead_sizes(function: Function) -> None:
    if function.holds(ops.bind_size):
        eliminate_dead_sizes(function)
        eliminate_dead_ops(function)


def _form_for(module: Module, form: Form) -> Form:
    """A run that prints or calls back cannot start again in another form."""
    return Form.BOTH if any(f.is_public and is_observed(f) for f in module.functions.values()) else form


def _answering(form: Form) -> list[ModulePass]:
    return [lambda module: differentiate(module, _form_for(module, form)), expand_all]


def for_interpreting(form: Form) -> list[ModulePass]:
    return _answering(form) + [check_nan] * checks_nan()


def for_compiling(form: Form, with_nan_check: bool = False) -> list[ModulePass]:
    return [
        lambda module: inline_through_jit(module, _form_for(module, form)),
        roll_loops,
        *_answering(form),
        _on_each(settle),
        *[check_nan] * with_nan_check,
        *map(_on_each, (resolve_guards, narrow_windows, select_small_branches, clean_up, _without_dead_sizes)),
        callbacks_to_host_calls,
    ]


def run_passes(module: Module, passes: Sequence[ModulePass]) -> None:
    """Run under MLIR's pass manager, which checks dominance and function types after each pass."""
    if os.environ.get("TFC_VERIFY"):
        passes = [step for each in passes for step in (each, verify)]
    manager = mlir.PassManager("builtin.module", mlir.context)
    for module_pass in passes:
        manager.add(lambda *_, run=module_pass: run(module), name=module_pass.__name__)
    manager.run(module.handle.operation)


def _on_public(transform: Callable[[Function, Axes, Axes], Function | None], positions: str) -> ModulePass:
    """An AD pass for `tfc opt`. A function that it makes takes over from the one that it was made of."""

    def run(module: Module) -> None:
        for function in [function for function in module.functions.values() if function.is_public]:
            inexact = inexact_positions(function.input_types)
            names = positions.split(",") if positions else [str(i) for i in inexact]
            if len(set(names)) < len(names) or not set(names) <= {str(i) for i in inexact}:
                raise ArgumentError(
                    f"{positions!r} are not distinct floating or complex arguments of @{function.name}",
                    f"Choose from {list(inexact)}, as in wrt=0,1.",
                )
            inline_calls(function)
            if made := transform(function, tuple(map(int, names)), inexact_positions(function.output_types)):
                made.set_public(True)
                function.set_public(False)

    return run


def _separated(function: Function, wrt: Axes, of: Axes) -> Function:
    return copy_function(separate(function, wrt), function.module, function.name_with("separated"))


def _masked(function: Function, wrt: Axes, of: Axes) -> None:
    mask_unchosen(function, Seeds(wrt))


def _batched(function: Function, wrt: Axes, of: Axes) -> Function:
    return batch(function, wrt, dims.symbol("batch"))


class NamedPass(NamedTuple):
    summary: str
    create: Callable[[str], ModulePass]
    takes_wrt: bool = False


def _plain(summary: str, module_pass: ModulePass) -> NamedPass:
    return NamedPass(summary, lambda _: module_pass)


def _with_wrt(summary: str, transform: Callable[[Function, Axes, Axes], Function | None]) -> NamedPass:
    return NamedPass(summary, lambda positions: _on_public(transform, positions), takes_wrt=True)


PASSES: dict[str, NamedPass] = {
    "activity": _with_wrt("mark the ops that a derivative flows through", annotate_activity),
    "linearize": _with_wrt("make the function that maps tangents to tangents", linearize),
    "transpose": _with_wrt("make the adjoint of a linear function", transpose),
    "mask-unchosen": _with_wrt("keep the zeros of a where exact", _masked),
    "mask-all": _with_wrt("keep all structural zeros exact", lambda f, wrt, _: mask_all(f, Seeds(wrt, wrt))),
    "separate": _with_wrt("split loops and branches into primal and linear ones", _separated),
    "batch": _with_wrt("map over a new first axis of these arguments", _batched),
    "smooth-kinks": _plain(
        "keep the second derivative of what is smooth around a kink", _on_each(partial(smooth_to_order, order=2))
    ),
    "differentiate": _plain("answer every jvp, vjp, linear_transpose and vmap op", differentiate),
    "differentiate-carefully": _plain("the same, with the careful form", lambda m: differentiate(m, Form.BOTH)),
    "expand": _plain("replace the ops that exist only for derivatives", expand_all),
    "settle": _plain("turn what the quick form needs into checks", _on_each(settle)),
    "check-nan": _plain("blame the op whose NaN reaches a result or fails a check", check_nan),
    "shape-guards": _plain("prove, refute or hoist size relations", _on_each(resolve_guards)),
    "narrow-windows": _plain("read and write through views straight in their arrays", _on_each(narrow_windows)),
    "select-small-branches": _plain(
        "compute both ways of a branch of a few scalar ops", _on_each(select_small_branches)
    ),
    "extents": _plain("mark each size as exact, bounded or unknown", _on_each(annotate_extents)),
    "roll-loops": _plain("make a scan of each long run of steps that repeat", roll_loops),
    "inline": _plain("replace calls by their bodies", _on_each(inline_calls)),
    "fold": _plain("compute ops on constants", _on_each(fold_constants)),
    "simplify": _plain("apply exact algebraic identities", _on_each(simplify)),
    "cse": _plain("merge identical ops", _on_each(eliminate_common_subexpressions)),
    "drop-sizes": _plain("remove sizes that are taken from data and never used", _on_each(_without_dead_sizes)),
    "dce": _plain("remove unused ops and private functions", eliminate_dead_code),
}
