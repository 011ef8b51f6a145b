"""quimb, cotengra, opt_einsum and einops on tfc's arrays, against the same calls on NumPy's."""

import functools
import subprocess
import sys

import cotengra
import einops
import numpy as np
import opt_einsum
import pytest
import quimb
import quimb.tensor as qtn
import quimb_mps

import tfc

random = np.random.default_rng(0)
assert_close = functools.partial(np.testing.assert_allclose, rtol=1e-10, atol=1e-12)
HAMILTONIAN, GATE = qtn.MPO_ham_heis(4), np.asarray(quimb.rand_uni(4, seed=0))
ARRAYS = [random.normal(size=(*shape, 2)) @ [1, 1j] for shape in [(3, 2), (3, 3, 2), (3, 3, 2), (3, 2)]]


def energy(state):
    return (qtn.expec_TN_1D(state.H, HAMILTONIAN, state) / (state.H @ state)).real


def compressed(state, **options):
    state.compress(**options)
    return energy(state)


def split_and_joined(state, **options):
    pair = state[1] @ state[2]
    parts = pair.split(pair.inds[:1], cutoff=0.0, **options)
    return abs(parts.contract(output_inds=pair.inds).data[0, 1, 2, 0]) + sum(x.size for x in parts.arrays)


OF_A_STATE = {
    "energy": energy,
    "canonical": lambda state: energy(state.canonicalize(2)),
    "max bond": functools.partial(compressed, max_bond=2, cutoff=0.0),
    "cutoff": functools.partial(compressed, cutoff=0.1),
    "gate": lambda state: energy(state.gate(GATE, (1, 2), contract="split", max_bond=2, absorb="both")),
    "entropy": lambda state: (state / state.norm()).entropy(2),
    "exponential": lambda state: abs(state[1].isometrize(state[1].inds[:2], method="exp").data[0, 0, 0]),
    "thin svd": functools.partial(split_and_joined, method="svd", absorb=None),
    **{method: functools.partial(split_and_joined, method=method) for method in ("qr", "lq", "polar_left", "svd:eig")},
}


def assert_gradient(function, arrays, gradients):
    """`function` runs on NumPy's arrays here, so tfc has no part in the reference."""
    direction = [random.normal(size=x.shape) * (1 + 2j if x.dtype == complex else 1) for x in arrays]
    ahead, behind = (function([x + h * d for x, d in zip(arrays, direction)]) for h in (1e-6, -1e-6))
    slope = sum(np.vdot(np.asarray(g), d).real for g, d in zip(gradients, direction))
    np.testing.assert_allclose(slope, (ahead - behind) / 2e-6, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("of_state", OF_A_STATE.values(), ids=OF_A_STATE)
def test_quimb_eagerly_and_under_grad(of_state):
    function = lambda arrays: of_state(qtn.MatrixProductState(arrays))  # noqa: E731
    result = function(list(map(tfc.asarray, ARRAYS)))
    assert isinstance(result, tfc.Array)
    assert_close(result, function(ARRAYS))
    assert_gradient(function, ARRAYS, tfc.grad(function)(ARRAYS))


@pytest.mark.slow
def test_quimb_truncates_under_jit():
    def function(arrays):
        pair = qtn.Tensor(arrays[0], "abs") @ qtn.Tensor(arrays[1], "bct")
        return pair.split(["a", "s"], max_bond=2, cutoff=0.0).contract().norm()

    value, gradients = tfc.jit(tfc.value_and_grad(function), dynamic=True)(ARRAYS[1:3])
    assert_close(value, function(ARRAYS[1:3]))
    assert_gradient(function, ARRAYS[1:3], gradients)


@pytest.mark.parametrize(("jit_fn", "method"), [(True, "L-BFGS-B"), (False, "Newton-CG")])
def test_the_optimizer_of_quimb(jit_fn, method):
    start, goal = (qtn.MPS_rand_state(2, 2, dtype="complex128", seed=seed) for seed in (1, 2))
    optimizer = qtn.TNOptimizer(
        start,
        lambda state, goal: (state.H @ state - 2 * (state.H @ goal)).real,
        loss_constants={"goal": goal},
        optimizer=method,
        autodiff_backend="tfc",
        jit_fn=jit_fn,
        progbar=False,
    )
    best = optimizer.optimize(100, hessp=not jit_fn)
    np.testing.assert_allclose(best.to_dense(), goal.to_dense(), atol=1e-4)


@pytest.mark.slow
def test_the_quimb_example_finds_the_ground_state_with_one_compile(capsys):
    quimb_mps.main(["--bonds", "8", "16"])
    *_, last, compiles = capsys.readouterr().out.splitlines()
    assert 0 <= float(last.split()[4].rstrip(",")) - -4.258035207283 < 1e-4
    assert compiles == "compiles: 1"


RING = "ij,jk,kl,li"
TREE = cotengra.einsum_tree(RING, *[(3, 3)] * 4)
READING_SIZES = {
    "opt_einsum": lambda xs: opt_einsum.contract(RING, *xs),
    "cotengra": lambda xs: cotengra.einsum(RING, *xs),
    "sliced": TREE.remove_ind(TREE.inputs[0][0]).contract,
}


def reshuffled(xs):
    tiled = einops.repeat(einops.rearrange(xs, "(a b) i j -> a (i b) j", b=2), "a i j -> k a (j l) i", k=2, l=3)
    packed, shapes = einops.pack([tiled, xs[0][None, ...][[0, 0]]], "k *")
    largest = einops.reduce(einops.unpack(packed, shapes, "k *")[0], "k a (j l) i -> j i", "max", l=3)
    return einops.reduce(einops.einsum(largest, xs[1], "j i, j k -> i k") ** 2, "... ->", "mean")


FOR_EVERY_SIZE = {
    "opt_einsum expression": lambda xs: opt_einsum.contract_expression(RING, *[(3, 3)] * 4)(*xs),
    "cotengra expression": lambda xs: cotengra.einsum_expression(RING, *[(3, 3)] * 4)(*xs),
    "einops": reshuffled,
}


@pytest.mark.parametrize("name", READING_SIZES | FOR_EVERY_SIZE)
def test_contractions_eagerly_and_under_grad(name):
    function, xs = (READING_SIZES | FOR_EVERY_SIZE)[name], list(random.normal(size=(4, 3, 3)))
    result = function(list(map(tfc.asarray, xs)))
    assert isinstance(result, tfc.Array)
    assert_close(result, function(xs))
    assert_gradient(function, xs, tfc.grad(function)(xs))


@pytest.mark.slow
def test_expressions_and_einops_compile_once_for_every_size():
    total = lambda xs: sum(function(xs) for function in FOR_EVERY_SIZE.values())  # noqa: E731
    compiled = tfc.jit(tfc.value_and_grad(total), signature=(["f64[n, n]"] * 4,))
    for n in (2, 5):
        value, gradients = compiled(xs := list(random.normal(size=(4, n, n))))
        assert_close(value, total(xs))
        assert_gradient(total, xs, gradients)
    assert compiled.compile_count == 1


def test_sizes_left_in_the_caches_of_a_library_do_not_break_later_calls():
    total = lambda xs: READING_SIZES["opt_einsum"](xs) + READING_SIZES["cotengra"](xs)  # noqa: E731
    xs = list(random.normal(size=(4, 7, 7)))
    tfc.jit(total, dynamic=True).lower(xs)
    for result in (total(xs), tfc.jit(total, dynamic=True)(xs)):
        assert_close(result, 2 * np.einsum(RING, *xs))


def test_einops_does_not_specialise_a_size():
    merged = tfc.jit(lambda x: einops.rearrange(x, "a b -> (b a)"), dynamic=True)
    for x in (random.normal(size=(2, 3)), random.normal(size=(4, 5))):
        assert merged(x).tolist() == x.T.ravel().tolist()
    assert merged.compile_count == 1


def test_importing_tfc_imports_none_of_them_and_they_may_come_later():
    code = """if True:
        import sys, tfc
        tfc.interop.to_torch, tfc.distributed.einsum
        optional = {"autoray", "cotengra", "dask", "distributed", "einops", "jax", "quimb", "torch"}
        assert not optional & set(sys.modules), optional & set(sys.modules)
        import autoray, einops
        x = einops.rearrange(tfc.ones((2, 5)), "a b -> b a")
        print(autoray.do("linalg.svd", x)[0].shape, type(autoray.__loader__).__name__)
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=300) == "(5, 2) SourceFileLoader\n"
