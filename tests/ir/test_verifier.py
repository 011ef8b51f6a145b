"""`TFC_VERIFY`, which `conftest.py` sets: the verifier runs after every pass."""

import subprocess
import sys

import numpy as np
import pytest

import tfc
from tfc.ir.errors import IRError
from tfc.ir.module import Module
from tfc.passes import pipeline


def swap_the_operands_of_products(function):
    """MLIR sees nothing wrong in this, since it knows no rule of the op."""
    for operation in function.operations():
        if operation.op.name == "dot":
            x, y = operation.handle.operands
            operation.handle.operands[0], operation.handle.operands[1] = y, x


def break_module(module):
    for function in module.functions.values():
        swap_the_operands_of_products(function)


def product():
    return tfc.jit(lambda x, y: x @ y, dynamic=False).lower(np.ones((2, 3)), np.ones((3, 4)))


def test_a_broken_pass_stops_a_compile(monkeypatch):
    monkeypatch.setattr(pipeline, "clean_up", swap_the_operands_of_products)
    with pytest.raises(IRError, match="dot"):
        product().text("ad")


def test_a_broken_pass_stops_an_eager_derivative(monkeypatch):
    monkeypatch.setattr(pipeline, "expand_all", break_module)
    with pytest.raises(IRError, match="dot"):
        tfc.grad(lambda x: (x @ np.ones((3, 4))).sum())(np.ones((2, 3)))


def test_a_fault_is_found_though_the_next_pass_would_hide_it(monkeypatch):
    text = product().text("tfc")
    with pytest.raises(IRError, match="dot"):
        pipeline.run_passes(Module.parse(text), [break_module, break_module])
    monkeypatch.delenv("TFC_VERIFY")
    pipeline.run_passes(module := Module.parse(text), [break_module, break_module])
    assert module.text() == text


def test_subprocesses_verify_too():
    script = (
        "import numpy, tfc; from tfc.passes import pipeline; pipeline.verify = lambda module: print('verified');"
        "tfc.jit(tfc.sin).lower(numpy.ones(2)).text('ad')"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=300)
    assert output.count("verified") == len(pipeline.for_compiling(pipeline.Form.QUICK))
