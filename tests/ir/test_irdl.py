"""`iree-opt`, with the dialect loaded from its IRDL, accepts what tfc prints and refuses what is wrong."""

import re
import runpy
import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from iree.compiler.tools.binaries import find_tool
from support.control_programs import POINTS, blocks, branches, equilibrium, growing
from support.op_cases.batches import SYMBOLIC_SAMPLE
from support.op_cases.case import SMALL

import tfc
from tfc.ir import ops
from tfc.ir.builder import Builder, copy_function
from tfc.ir.module import Module
from tfc.passes.pipeline import PASSES

DOCS = Path(__file__).resolve().parents[2] / "docs"
DEFINITION = DOCS / "tfc.irdl.mlir"
IRDL = runpy.run_path(str(DOCS / "irdl.py"))
SPLIT = "// -----\n"


def iree_opt(text, *flags):
    command = [find_tool("iree-opt"), f"--irdl-file={DEFINITION}", "--mlir-disable-threading", *flags]
    return subprocess.run(command, input=text, capture_output=True, encoding="utf-8", timeout=120)


def stages(function, *arguments, passes=(), **options):
    """Some ops exist only between two `passes`, or in the careful form of a derivative."""
    lowered = tfc.jit(function, **options).lower(*arguments)
    yield from map(lowered.text, ("tfc", "ad"))
    module = copy_function(lowered.function, Module(), public=True).module
    for name in passes:
        PASSES[name].create("")(module)
        yield module.text()


@tfc.custom_vjp
def product(x, y):
    return x * y


product.defvjp(lambda x, y: (x * y, (x, y)), lambda saved, cotangent: (saved[1] * cotangent, saved[0] * cotangent))
ON_HOST = tfc.ExtensionOp("test.irdl.v1", infer=lambda x: x, impl=np.sin, host=True)


def with_rules(x):
    tangent = tfc.jvp(lambda y: product(y, x), (x,), (x,))
    return tangent, tfc.vmap(product)(x, x), tfc.linear_transpose(tfc.cumsum, x)(x), ON_HOST(x)


def spectral(a):
    w, v = tfc.linalg.eigh(a)
    return tfc.sum((v * tfc.where(w > 1, w, 0)) @ a).real


def slope(a):
    return tfc.jvp(lambda t: spectral(a * t), (1.0,), (1.0,))[1]


def observed(x):
    tfc.debug.print("{}", x)
    tfc.debug.callback(print, x)
    return tfc.log(x)


def call_of_a_jitted_function():
    """Only a derivative outside `jit` holds this op, and that has no stages to print."""
    function = tfc.jit(tfc.sin).lower(np.ones(3)).function
    with Builder(Module(), "f", function.input_types) as builder:
        results = ops.call_compiled(*builder.arguments, target=Mock(function=function), sizes=(3,))
        return builder.finish(results).module.text()


def real_modules():
    for batch in SYMBOLIC_SAMPLE:
        yield from stages(batch.function, batch.inputs(SMALL), signature=batch.signature)
    for program in (branches, growing, blocks, equilibrium):
        yield from stages(tfc.grad(partial(program, tfc)), POINTS[0], passes=["differentiate"])
    yield from stages(with_rules, np.ones(3), passes=["differentiate"], dynamic=True)
    careful = ["differentiate-carefully", "expand"]
    yield from stages(tfc.grad(spectral), np.eye(2, dtype=complex), passes=careful)
    yield from stages(tfc.grad(slope), np.eye(2), passes=careful[:1])
    yield from stages(observed, np.ones(3), passes=["check-nan"])
    yield call_of_a_jitted_function()


def test_the_definition_is_up_to_date():
    assert DEFINITION.read_text(encoding="utf-8") == IRDL["definition"](), "run docs/reference.py"


@pytest.mark.slow
def test_real_modules_hold_every_op_and_are_accepted():
    run = iree_opt(SPLIT.join(map(IRDL["adapted"], real_modules())), "--split-input-file")
    assert run.returncode == 0, run.stderr[:3000]
    assert set(re.findall(r'"tfc\.(\w+)"\(', run.stdout)) == {*ops.REGISTRY, "yield"}


TYPES = {
    "N": "tensor<?xf64, #tfc.shape<n>>",
    "M": "tensor<?xf64, #tfc.shape<m>>",
    "F": "tensor<?xf32, #tfc.shape<n>>",
    "B": "tensor<?xi1, #tfc.shape<n>>",
    "A": "tensor<2x2xf64>",
    "V": "tensor<2xf64>",
    "S": "tensor<f64>",
    "I": "tensor<i64>",
    "U": "tensor<*xf64>",
    "R": "f64",
}
BODY = '{ ^bb0(%x: N): "tfc.yield"(%x) : (N) -> () }'
SHAPES = "{shapes = #tfc.shapes<[n]>, binds = #tfc.shape<>}"
CHECKPOINT = f'"tfc.checkpoint"(%N) ({BODY}) {SHAPES} : (N) -> N'
SWITCH = f'"tfc.switch"(%I, %N) ({BODY}, {BODY}) {SHAPES} : (I, N) -> N'
GUARD = '"tfc.guard"() {holds = #tfc.relation<le(4, n)>, error = "ShapeError", message = "", hint = ""} : () -> ()'
ADD, SUM = '"tfc.add"(%N, %N) : (N, N) -> N', '"tfc.reduce_sum"(%N) {axes = array<i64: 0>} : (N) -> S'
RECURRENCE = '"tfc.recurrence"(%N, %N) {axis = 0, backward = true} : (N, N) -> N'
# A valid op, the replacements that make it wrong, and a part of the error.
WRONG = {
    "unknown-op": (ADD, {"add": "addd"}, "tfc.addd"),
    "too-few-operands": (ADD, {"%N, ": "", "N, ": ""}, "expects exactly 2 operands"),
    "too-many-operands": (ADD, {"%N)": "%N, %N)", "(N": "(N, N"}, "expects exactly 2 operands"),
    "too-few-results": ('"tfc.eigh"(%A) : (A) -> (V, A)', {"V, ": ""}, "expects exactly 2 results"),
    "a-result-of-a-guard": (GUARD, {"-> ()": "-> S"}, "expects exactly 0 results"),
    "no-index": (SWITCH, {"%I, %N": "", "I, N": ""}, "expects exactly 2 operands"),
    "other-size": (ADD, {"%N)": "%M)", "N, N)": "N, M)"}, 'shape<"m">'),
    "other-dtype": (ADD, {"%N)": "%F)", "N, N)": "N, F)"}, "but got 'tensor<?xf32"),
    "other-result": (ADD, {"-> N": "-> M"}, 'shape<"m">'),
    "compared": ('"tfc.lt"(%N, %N) : (N, N) -> B', {"%N)": "%M)", "N, N)": "N, M)"}, 'shape<"m">'),
    "selected": ('"tfc.select"(%B, %N, %N) : (B, N, N) -> N', {"%N)": "%M)", "N, N)": "N, M)"}, 'shape<"m">'),
    "result-unlike-its-operand": (RECURRENCE, {"-> N": "-> M"}, 'shape<"m">'),
    "no-tensor": (SUM, {"N": "R"}, "builtin.tensor"),
    "no-rank": (SUM, {"N": "U"}, "builtin.tensor"),
    "float-index": (SWITCH, {"I": "S"}, "expected 'tensor<i64>'"),
    "missing-attribute": (SUM, {"axes =": "axis ="}, '"axes" is expected'),
    "axes": (SUM, {"array<i64: 0>": "0"}, "builtin.dense_array"),
    "int": (RECURRENCE, {"0": "0.5"}, "builtin.integer"),
    "bool": (RECURRENCE, {"true": "2"}, "does not satisfy the constraint"),
    "str": (GUARD, {'hint = ""': "hint = 0"}, "builtin.string"),
    "word": (GUARD, {"ShapeError": "ShapeErrors"}, "does not satisfy the constraint"),
    "dtype": ('"tfc.convert"(%N) {dtype = f32} : (N) -> F', {"f32": "bf16"}, "does not satisfy the constraint"),
    "array": ('"tfc.constant"() {value = dense<1.0> : S} : () -> S', {"dense<1.0> : S": "1.0"}, "builtin.dense_"),
    "dim": ('"tfc.size"() {value = #tfc.dim<n // 2>} : () -> I', {"tfc.dim": "tfc.shape"}, "'tfc.dim'"),
    "shapes": (CHECKPOINT, {"tfc.shapes": "tfc.shape"}, "'tfc.shapes'"),
    "relation": (GUARD, {"tfc.relation": "tfc.dim"}, "'tfc.relation'"),
    "callee": ('"tfc.call"() {callee = @g} : () -> ()', {"@g": '"g"'}, "builtin.symbol_ref"),
    "a-region-too-many": (CHECKPOINT, {BODY: f"{BODY}, {BODY}"}, "number of regions"),
    "no-region": (SWITCH, {f"({BODY}, {BODY})": ""}, "number of regions"),
    "a-region-of-add": (ADD, {" : ": f" ({BODY}) : "}, "number of regions"),
    "two-blocks": (CHECKPOINT, {"() }": '() ^bb1: "tfc.yield"() : () -> () }'}, "to have 1 block"),
    "inside-a-region": (SWITCH, {"N): ": 'N): "tfc.neg"(%x) : (N) -> M '}, 'shape<"m">'),
}


def module_with(operation):
    """Each type has an argument of its name, if the op uses it."""
    arguments = ", ".join(f"%{name}: {name}" for name in TYPES if f"%{name}" in operation)
    text = f"func.func @f({arguments}) {{\n{operation}\nreturn }}\nfunc.func @g() {{ return }}"
    return re.sub(r"(?<!%)\b[A-Z]\b", lambda name: TYPES[name[0]], text)


@cache
def errors():
    """The messages for the wrong module of each row. The valid one must pass, so that the change is the cause."""
    texts = []
    for name, (operation, replacements, _) in WRONG.items():
        texts.append(IRDL["adapted"](module_with(operation), f"{name}.valid"))
        for old, new in replacements.items():
            operation = operation.replace(old, new)
        texts.append(IRDL["adapted"](module_with(operation), f"{name}.wrong"))
    run = iree_opt(SPLIT.join(texts), "--split-input-file")
    assert run.returncode == 1 and run.stdout.count("func.func @f(") == len(WRONG), run.stderr
    return run.stderr.splitlines()


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_op_is_refused_at_its_line(name):
    (line,) = (line for line in errors() if line.startswith(f"{name}.wrong:2:") and " error: " in line)
    assert WRONG[name][2] in line


def test_the_documented_commands():
    text = module_with(GUARD.replace('message = ""', 'message = "χ \\" #tfc.dim<n>"').replace("4, n", "4,\n n"))
    command = [sys.executable, DOCS / "irdl.py", "-"]
    run = iree_opt(subprocess.check_output(command, input=text, encoding="utf-8", timeout=120))
    assert run.returncode == 0, run.stderr
    assert 'holds = #tfc.relation<"le(4, n)">' in run.stdout
    assert r'message = "\CF\87 \22 #tfc.dim<n>"' in run.stdout
    failed = subprocess.run(command, input="func.func @f(", capture_output=True, text=True, timeout=120)
    assert failed.returncode == 1 and failed.stderr.startswith("error: ")
