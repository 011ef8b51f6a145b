"""A `tfc.call` that reaches the back end is planned and compiled once, and called from each place."""

import numpy as np
import pytest
from support.targets import TARGETS

import tfc
from tfc.codegen import stages
from tfc.codegen.lowering import lower_to_stablehlo
from tfc.codegen.toolchain.compiler import compile_module
from tfc.frontend.driver.compilation import resolve_target
from tfc.ir import ops
from tfc.ir.builder import Builder, copy_function
from tfc.ir.module import Module
from tfc.ir.types import TensorType
from tfc.runtime.device import Requirements
from tfc.runtime.executable import Executable

TABLE = np.array([0.5, 0.25, 2.0])


def gate(x, i):
    """With a constant, a check, a library op and a loop."""
    y = np.sin(x) * x[i] + tfc.asarray(TABLE)[i] + np.linalg.cholesky(np.outer(x, x) + tfc.eye(x.shape[0]))[0, 0]
    return tfc.fori_loop(0, i, lambda _, y: np.cos(y), y)


def called_three_times(target):
    text = tfc.jit(gate, signature=("f64[n]", "i64[]")).lower().text("ad")
    (body,) = Module.parse(text).functions.values()
    callee = copy_function(body, module := Module(), "gate")
    with Builder(module, "main", callee.input_types, public=True) as builder:
        x, i = builder.arguments
        (first,) = ops.call(x, i, callee=callee)
        (second,) = ops.call(first * x, i, callee=callee)
        builder.finish([first, *ops.call(second, i, callee=callee)])
    return stages.generate(lower_to_stablehlo(module), target)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("kind", TARGETS)
def test_a_callee_is_written_once_and_runs_for_each_call(kind):
    module = called_three_times(target := resolve_target(kind))
    assert len(module.functions) == 2
    assert module.text().count('util.call @"tfc.main.') == 3
    needs = Requirements(kind, target.arch, module.scalar_types(), sorted({name for name, _ in module.imports}))
    entry = Executable(compile_module(module.text(), target), needs).functions["main"]

    def run(*arrays):
        results = entry.bind([TensorType(x.dtype, x.shape) for x in arrays], "xi")(arrays)
        return [x if kind == "cpu" else x.queue.download(x) for x in results]

    for x, i in [(np.linspace(0.1, 1, 5), 2), (np.linspace(-1, 2, 40), 1)]:
        first = np.asarray(gate(x, i))
        expected = [first, gate(np.asarray(gate(first * x, i)), i)]
        np.testing.assert_allclose(run(x, np.array(i)), expected, rtol=1e-13)
    with pytest.raises(tfc.IndexingError, match=r"index 4 is out of range .* size 3"):
        run(np.ones(5), np.array(4))
