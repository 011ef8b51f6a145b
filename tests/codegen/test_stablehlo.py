"""The "stablehlo" stage is portable: XLA runs the table's rows, and agrees with NumPy."""

import subprocess
import sys
from dataclasses import replace
from functools import partial
from itertools import filterfalse

import jax
import numpy as np
import pytest
import scipy.linalg
from jax._src.interpreters import mlir
from jax.errors import JaxRuntimeError
from jax.extend.backend import get_backend, get_compile_options
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from jaxlib.mlir.passmanager import PassManager
from support.control_programs import POINTS, PROGRAMS, PYTHON, blocks, branches, equilibrium, scans, until_small
from support.matrices import random
from support.op_cases import CASES
from support.op_cases.batches import STATIC, SYMBOLIC, Batch, Item, check_row, rows_of
from support.op_cases.case import SMALL

import tfc


def stablehlo_of(batch):
    lowered = tfc.jit(batch.function, signature=batch.signature).lower(batch.inputs(SMALL))
    return lowered.text("stablehlo"), lowered.structure


def op_names(operation):
    yield operation.name
    for child in (child for region in operation.regions for block in region for child in block):
        yield from op_names(child.operation)


def with_static_sizes(text, arrays):
    """A module whose `main` calls the function with these sizes, refined as `jax.export` does it."""
    module = ir.Module.parse(text)
    (function,) = (f for f in module.body if "sym_visibility" not in f.attributes or f.visibility.value == "public")
    function.attributes["sym_name"] = ir.StringAttr.get("main")
    if all(type.has_static_shape for type in function.type.inputs):
        return module
    function.attributes["sym_name"] = ir.StringAttr.get("symbolic")
    function.attributes["sym_visibility"] = ir.StringAttr.get("private")
    inputs, outputs = function.type.inputs, ", ".join(map(str, function.type.results))
    static = [ir.RankedTensorType.get(x.shape, type.element_type) for x, type in zip(arrays, inputs)]
    main = [
        f"func.func @main({', '.join(f'%x{i}: {type}' for i, type in enumerate(static))}) -> ({outputs}) {{",
        *(f"%y{i} = stablehlo.convert %x{i} : ({a}) -> {b}" for i, (a, b) in enumerate(zip(static, inputs))),
        f"%r:{len(function.type.results)} = call @symbolic({', '.join(f'%y{i}' for i in range(len(inputs)))})",
        f"  : {function.type}",
        f"return {', '.join(f'%r#{i}' for i in range(len(function.type.results)))} : {outputs} }}",
    ]
    module = ir.Module.parse("\n".join([*map(str, module.body), *main]))
    # Refinement does not look inside a composite.
    stablehlo.register_stablehlo_passes()
    PassManager.parse("builtin.module(func.func(stablehlo-legalize-composite-to-call), inline)").run(module.operation)
    return mlir.refine_polymorphic_shapes(module)


def run_with_xla(text, arrays):
    backend = get_backend("cpu")
    device = backend.devices()[0]
    with mlir.make_ir_context(), ir.Location.unknown(), jax.enable_x64(True):
        module = with_static_sizes(text, arrays)
        executable = backend.compile_and_load(str(module), [device], get_compile_options(1, 1))
        return [np.asarray(x) for x in executable.execute([jax.device_put(x, device) for x in arrays])]


def on_xla(batch):
    text, structure = stablehlo_of(batch)
    return [structure.unflatten(run_with_xla(text, jax.tree.leaves(batch.inputs(sizes)))) for sizes in batch.sizes]


@pytest.mark.sampled(11)
@pytest.mark.parametrize("batch", STATIC + SYMBOLIC, ids=lambda batch: batch.name)
def test_only_stablehlo_and_func_ops(batch):
    with mlir.make_ir_context():
        module = ir.Module.parse(stablehlo_of(batch)[0])
        assert {name.partition(".")[0] for name in op_names(module.operation)} == {"builtin", "func", "stablehlo"}


# XLA has no size that depends on data without a static bound, and only some of tfc's library calls: see the gaps below.
BEYOND_XLA = ("measured", "factorizations", "fourier")


def divides_booleans(item):
    return item.case.name == "divide" and item.dtype == bool


WITHIN_XLA = [
    replace(batch, items=list(filterfalse(divides_booleans, batch.items)))
    for batch in STATIC
    if batch.name.split("-")[-2] not in BEYOND_XLA
]


@pytest.mark.sampled(11)
@pytest.mark.parametrize(("batch", "case"), rows_of(WITHIN_XLA))
def test_static(batch, case):
    check_row(on_xla, batch, case)


@pytest.mark.xfail(raises=AssertionError, reason="XLA makes a selection of the quotient, so `jax.jit` gives 0 too")
def test_false_over_a_broadcast_false():
    arrays = [np.zeros((5, 1), bool), np.zeros(1, bool)]
    (found,) = run_with_xla(tfc.jit(tfc.divide).lower(*arrays).text("stablehlo"), arrays)
    assert np.isnan(found).all()


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("batch", "case"), rows_of([replace(b, sizes=[SMALL]) for b in SYMBOLIC if "reduce" in b.name])
)
def test_symbolic_reductions_after_shape_refinement(batch, case):
    check_row(on_xla, batch, case)


@pytest.mark.slow
def test_a_gradient_from_the_command_line(tmp_path):
    (tmp_path / "model.py").write_text("import tfc\ndef loss(w, x): return tfc.cumprod(tfc.tanh(x @ w)).sum()")
    options = ["--arg", "f64[d]", "--arg", "f64[n, d]", "--grad", "0", "--emit", "stablehlo"]
    text = subprocess.check_output(
        [sys.executable, "-m", "tfc", "compile", "model.py", *options], cwd=tmp_path, text=True
    )
    only_gradient = text.replace("func.func @loss(", "func.func private @loss(")
    w, x = np.array([0.3, -0.7]), np.arange(10.0).reshape(5, 2) / 4
    with jax.enable_x64(True):
        expected = jax.value_and_grad(lambda w: jax.numpy.cumprod(jax.numpy.tanh(x @ w)).sum())(w)
    for found, wanted in zip(run_with_xla(only_gradient, [w, x]), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-12)


def gradient_text(program):
    return tfc.jit(tfc.value_and_grad(partial(program, tfc))).lower(POINTS[0]).text("stablehlo")


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_control_flow_is_only_stablehlo(program):
    with mlir.make_ir_context():
        names = set(op_names(ir.Module.parse(gradient_text(program)).operation))
    assert {name.partition(".")[0] for name in names} == {"builtin", "func", "stablehlo"}
    assert names & {"stablehlo.while", "stablehlo.case"}


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "program",
    [
        *(branches, scans, blocks, equilibrium),
        pytest.param(
            until_small, marks=pytest.mark.xfail(raises=JaxRuntimeError, reason="XLA has no residuals that grow")
        ),
    ],
    ids=lambda program: program.__name__,
)
def test_gradient_of_control_flow(program):
    expected = tfc.value_and_grad(partial(program, PYTHON))(POINTS[0])
    for found, wanted in zip(run_with_xla(gradient_text(program), POINTS[:1]), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-10)


@pytest.mark.xfail(raises=JaxRuntimeError, reason="XLA does not know tfc's custom calls")
def test_a_library_call():
    (found,) = run_with_xla(tfc.jit(tfc.linalg.svdvals).lower(np.eye(2)).text(), [np.eye(2)])
    assert found.tolist() == [1, 1]


def assert_xla_agrees(f, signature, arrays, expected, op):
    text = tfc.jit(f, signature=signature).lower(*arrays).text("stablehlo")
    assert f"stablehlo.{op}" in text
    for found, wanted in zip(run_with_xla(text, arrays), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize(("dtype", "signature"), [("f8", None), ("c16", ["c128[b, n, n]", "c128[b, n, k]"])])
def test_cholesky_and_triangular_solves(dtype, signature):
    def results(cholesky, solve, a, b):
        return [cholesky(a), cholesky(a, upper=True), *(solve(a, b, *options) for options in np.ndindex(3, 2, 2))]

    # Its triangles differ, and its diagonal is not real.
    arrays = [random((2, 4, 4), dtype) + 9 * np.eye(4), random((2, 4, 3), dtype)]
    each = [results(np.linalg.cholesky, scipy.linalg.solve_triangular, a, b) for a, b in zip(*arrays)]
    f = partial(results, tfc.linalg.cholesky, tfc.linalg.solve_triangular)
    assert_xla_agrees(f, signature, arrays, list(map(np.stack, zip(*each))), "triangular_solve")


@pytest.mark.parametrize(("dtype", "signature"), [("c16", None), ("f8", ["f64[n, n]"])])
def test_derivatives_of_cholesky(dtype, signature):
    def loss(la, a):
        return (abs(la.cholesky(a) + 0.3) ** 2).sum()

    def slopes(a):
        f = partial(loss, tfc.linalg)
        return (tfc.grad(f)(a).conj() * a.T).real.sum(), tfc.jvp(f, (a,), (a.T,))[1]

    a = random((4, 4), dtype) + 9 * np.eye(4)
    nearby = [loss(np.linalg, a + step * 1e-3 * a.T) for step in (-2, -1, 1, 2)]
    assert_xla_agrees(slopes, signature, [a], [np.dot(nearby, [1, -8, 8, -1]) / 12e-3] * 2, "cholesky")


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
@pytest.mark.parametrize(("axes", "sizes"), [((1,), "n, 3, 4, 2, 5"), ((4, 0, 3, 1, 2), "2, 3, 4, 2, 5")])
def test_fourier_transforms(norm, axes, sizes):
    def transforms(xp, x):
        options, lengths = {"axes": axes, "norm": norm}, [x.shape[axis] for axis in axes[:-1]]
        real = [xp.fft.irfftn(x, [*lengths, last], **options) for last in (4, 5)]
        return [xp.fft.fftn(x, **options), xp.fft.ifftn(x, **options), xp.fft.rfftn(x.real, **options), *real]

    x = random((2, 3, 4, 2, 5), "c16")
    assert_xla_agrees(partial(transforms, tfc), [f"c128[{sizes}]"], [x], transforms(np, x), "fft")


def test_a_transform_of_symbolic_length_stays_a_custom_call():
    assert "custom_call @tfc.fft" in tfc.jit(tfc.fft.fft, signature=["c128[n]"]).lower().text("stablehlo")


def gap(name, dtype, error, reason):
    (case,) = (case for case in CASES if case.name == name)
    return pytest.param(Item(case, np.dtype(dtype)), id=name, marks=pytest.mark.xfail(raises=error, reason=reason))


@pytest.mark.parametrize(
    "item",
    [
        gap("mask", "f8", ValueError, "XLA has no size that depends on data"),
        gap("arctanh", "f8", AssertionError, "in XLA, the decomposition into log1p misses the row's tolerance"),
    ],
)
def test_symbolic_gaps(item):
    check_row(on_xla, Batch(item.case.name, [item], [SMALL]), item.case)


GUARDED = ("take", "gather", "tile+repeat", "reshape-under-a-guard", "pad-wrap", "pad-reflect", "pad-symmetric")


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", [*GUARDED, "diagonal", "diag", "trace"])
def test_a_guard_survives_shape_refinement(name):
    (case,) = (case for case in CASES if case.name == name)
    batch = Batch(name, [Item(case, np.dtype("f8"))], [SMALL])
    assert "tfc.holds" in stablehlo_of(batch)[0]
    check_row(on_xla, batch, case)


def test_refinement_checks_a_guard():
    text = tfc.jit(lambda x: x * (1 / (x.shape[0] - 3)), signature="f64[n]").lower().text()
    assert run_with_xla(text, [np.ones(5)])[0].tolist() == [0.5] * 5
    with pytest.raises(ValueError, match="refining shapes") as caught:
        run_with_xla(text, [np.ones(3)])
    assert "is zero" in str(caught.value.__cause__)
