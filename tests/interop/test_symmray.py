"""Symmetric tensors, against symmray on NumPy's arrays, their dense forms and finite differences."""

import functools

import numpy as np
import pytest
import quimb.tensor as qtn
import scipy.linalg
import symmray as sr

import tfc

assert_close = functools.partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-11)
CHARGES = {"Z2": [0, 1], "U1": [0, 1], "Z2Z2": [(0, 0), (1, 0)], "U1U1": [(0, 0), (1, 0)]}


def array(kind, sizes, duals, seed=0, **options):
    """`sizes` has those of the charges of each index."""
    charges = CHARGES[kind.removesuffix("Fermionic")]
    indices = [sr.BlockIndex(dict(zip(charges, each)), dual) for each, dual in zip(sizes, duals)]
    return getattr(sr, f"{kind}Array").random(indices, seed=seed, **options)


def pair(kind, n, **options):
    """Two neighbours in a chain."""
    bond = (n + 2, n)
    a = array(kind, [(n, 7 - n), (1, 2), bond], [False, False, True], **options)
    return a, array(kind, [bond, (2, 1), (3, n + 1)], [False, True, True], seed=1, **options)


def matrix(*spectra):
    """With these singular values in its sectors."""
    random = np.random.default_rng(0)

    def block(values):
        u, v = (np.linalg.qr(random.normal(size=(len(values) + extra, len(values))))[0] for extra in (1, 0))
        return u * values @ v.T

    return sr.U1Array.from_blocks({(c, c): block(values) for c, values in enumerate(spectra)}, (False, True))


def assert_same(found, expected):
    if isinstance(expected, tuple | list):
        assert len(found) == len(expected)
        for each in zip(found, expected):
            assert_same(*each)
    elif hasattr(expected, "blocks"):
        found.check()
        assert (type(found), set(found.sectors)) == (type(expected), set(expected.sectors))
        assert tfc.tree.structure(found) == tfc.tree.structure(expected)
        assert_close(found.to_dense(), expected.to_dense())
    else:
        assert_close(found, expected)


def slope(function, arguments, direction):
    """`function` runs on NumPy's arrays here, so tfc has no part in the reference."""
    ahead, behind = (function(*(x + d * h for x, d in zip(arguments, direction))) for h in (1e-6, -1e-6))
    return (ahead - behind) / 2e-6


def direction_for(x):
    random, direction = np.random.default_rng(5), x.copy()
    direction.apply_to_arrays(lambda b: random.normal(size=b.shape) * (1 + 2j if b.dtype == complex else 1))
    return direction


def assert_gradient(function, arguments, gradients):
    direction = list(map(direction_for, arguments))
    found = sum(np.vdot(np.asarray(g.to_dense()), d.to_dense()).real for g, d in zip(gradients, direction))
    np.testing.assert_allclose(found, slope(function, arguments, direction), rtol=1e-6, atol=1e-8)


def algebra(a, b):
    joined = sr.tensordot(a, b, 1)
    fused = joined.fuse((0, 1), (2, 3))
    gram = fused.H @ fused
    (q, r), (u, s, vh), (w, v) = sr.linalg.qr(fused), sr.linalg.svd(fused), sr.linalg.eigh(gram)
    factored = q @ r, s, u.multiply_diagonal(s, 1) @ vh, w, v.multiply_diagonal(w, 1) @ v.H
    moved = fused.unfuse(1).transpose((2, 0, 1)).conj()
    return joined, fused, moved, sr.einsum("abcb->ca", a.tensordot(a.conj(), ((0,), (0,)))), a.norm(), *factored


def truncated(a, b, max_bond=4, cutoff=1e-3):
    u, s, vh = sr.linalg.svd_truncated(
        sr.tensordot(a, b, 1).fuse((0, 1), (2, 3)), max_bond=max_bond, cutoff=cutoff, absorb=None
    )
    return sr.tensordot(u.unfuse(0).multiply_diagonal(s / s.max(), 2), vh.unfuse(1), 1)


def loss(a, b):
    return (truncated(a, b).abs() ** 3).sum()


@pytest.mark.slow
def test_the_algebra_compiles_once_for_all_block_sizes():
    compiled = tfc.jit(algebra)
    for n in (2, 1, 5):
        arguments = pair("Z2Fermionic", n, dtype="complex128")
        assert_same(compiled(*arguments), algebra(*arguments))
    assert compiled.compile_count == 1


@pytest.mark.parametrize("kind", [name + way for name in CHARGES for way in ("", "Fermionic")])
def test_derivatives_through_a_truncation(kind):
    arguments = pair(kind, 3, dtype="complex128" if "U1" in kind else "float64")
    value, gradients = tfc.value_and_grad(loss, (0, 1))(*arguments)
    assert_close(value, loss(*arguments))
    assert_gradient(loss, arguments, gradients)
    direction = tuple(map(direction_for, arguments))
    assert_close(tfc.jvp(loss, arguments, direction)[1], slope(loss, arguments, direction), rtol=1e-6)


@pytest.mark.slow
def test_a_gradient_through_a_truncation_compiles_once():
    compiled = tfc.jit(tfc.value_and_grad(loss, (0, 1)))
    for n, weight in ((2, 1), (4, 1), (1, 1), (3, 1e-6)):
        a, b = pair("U1Fermionic", n)
        a.blocks[0, 0, 0] *= weight  # Little of it leaves that sector empty.
        value, gradients = compiled(a, b)
        assert_close(value, loss(a, b))
        assert_gradient(loss, (a, b), gradients)
    assert compiled.compile_count == 1


@pytest.mark.parametrize("mode", ["abs", "rel", "sum2", "rsum2", "sum1", "rsum1"])
def test_each_sector_keeps_what_it_does_in_symmray(mode):
    def cut(x, max_bond, cutoff):
        u, s, vh = sr.linalg.svd_truncated(x, max_bond=max_bond, cutoff=cutoff, cutoff_mode=mode, absorb=None)
        return u.abs(), s, u.multiply_diagonal(s, 1) @ vh

    def differentiated(x, *limits):
        return tfc.vjp(lambda x: cut(x, *limits), x)[0]

    # Outside `jit` the same code finds the sizes, and costs no compile.
    compiled = tfc.jit(cut) if mode == "rsum2" else differentiated
    for x in (matrix([3, 1, 0.2], [2, 0.1]), matrix([0.02], [4, 2, 0.5, 0.3])):
        for limits in ((-1, 0.0), (3, 0.0), (1, 0.0), (99, 0.06), (2, 0.06), (-1, 0.4), (4, 2.5), (-1, 99.0)):
            found, expected = compiled(x, *limits), cut(x, *limits)
            assert found[0].indices[1].chargemap == expected[0].indices[1].chargemap
            if expected[1].blocks:
                assert_same(found[:2], expected[:2])
                assert found[2].allclose(expected[2])
    assert compiled is differentiated or compiled.compile_count == 1


def test_equal_and_zero_values_leave_a_gradient_exact():
    def kept(x):
        left, _, right = sr.linalg.svd_truncated(x, max_bond=3, cutoff=1e-4)
        return ((left @ right) ** 3).sum()

    x = matrix([2, 2, 0.5, 0.5, 0], [1, 0, 0], [0.1])
    assert_gradient(kept, [x], [tfc.grad(kept)(x)])


def test_eigenvalues_are_truncated_by_magnitude():
    def cut(x):
        u, w, vh = sr.linalg.eigh_truncated(x + x.H, max_bond=3, absorb=None)
        return w, u.multiply_diagonal(w, 1) @ vh

    x = array("Z2", [(3, 4), (3, 4)], [False, True])
    assert_same(tfc.jit(cut)(x), cut(x))


def test_signs_and_the_order_of_sectors_are_no_part_of_the_structure():
    plain = array("Z2Fermionic", [(2, 1), (1, 3), (2, 2)], [False, True, True], charge=1, label=7)
    signed = plain.phase_flip(0).phase_sync().phase_flip(0)
    signed.modify(blocks=dict(reversed(signed.blocks.items())))
    assert signed.phases
    cubes = tfc.jit(tfc.grad(lambda x: (x.to_dense() ** 3).sum()))
    for x in (plain, signed):
        assert_close(cubes(x).to_dense(), 3 * plain.to_dense() ** 2)
    assert cubes.compile_count == 1
    assert cubes(signed).dummy_modes == plain.dummy_modes
    assert_same(tfc.tree.map(np.add, plain, signed), plain * 2)


def test_sizes_that_no_block_shows_are_symbolic_too():
    def arguments(n):
        a, b = pair("U1", n)
        del b.blocks[1, 0, 1]
        return a.fuse((0, 1)), b

    unfused = lambda a, b: (a.unfuse(0), b.to_dense(), b)  # noqa: E731
    compiled = tfc.jit(unfused)
    for n in (2, 3):
        assert_same(compiled(*arguments(n)), unfused(*arguments(n)))
    assert compiled.compile_count == 1
    a = arguments(2)[0]
    assert_close(sum(tfc.tree.leaves(tfc.tree.map(lambda x: np.vdot(x, x), a))), a.norm() ** 2)
    batch = tfc.tree.map(lambda x: np.stack([x, 2 * x]), a)
    assert_close(tfc.vmap(lambda x: x.unfuse(0).norm())(batch), [a.norm(), 2 * a.norm()])


def test_changes_in_place_reach_the_caller():
    def change(x):
        x.transpose((1, 0, 2), inplace=True)
        x *= 2

    found, expected = (pair("Z2Fermionic", 2)[0].phase_flip(0) for _ in range(2))
    tfc.jit(change)(found)
    change(expected)
    assert_same(found, expected)


def test_a_loop_carries_a_tensor_whose_sectors_change_their_sizes():
    def evolve(left, right, gate, steps):
        for _ in range(steps):
            joined = gate @ left @ right
            left, _, right = sr.linalg.svd_truncated(joined / joined.norm(), cutoff=0.05, max_bond=4)
        return left @ right

    compiled = tfc.jit(evolve)
    for n, steps in ((3, 1), (4, 6), (2, 0)):
        arguments = [array("U1", [(n, 3), (n, 3)], [False, True], seed) for seed in range(3)]
        assert compiled(*arguments, np.array(steps)).allclose(evolve(*arguments, steps))
    assert compiled.compile_count == 1


def test_changes_in_place_happen_as_often_as_pythons_loops_and_branches_say():
    constant = array("Z2Fermionic", [(2, 3), (2, 3)], [False, True])

    def change(steps):
        x, tensor = constant.copy(), qtn.Tensor(np.ones(2), "a")
        for _ in range(steps):
            x *= 2
            tensor.modify(data=tensor.data * 3)
        if steps > 1:
            x.phase_flip(0, inplace=True)
        return x, tensor.data

    compiled = tfc.jit(change)
    for steps in (0, 1, 3):
        assert_same(compiled(np.array(steps)), change(steps))


def test_long_algorithms_keep_the_sizes_symbolic():
    def remade(x):
        return sr.U1Array.from_blocks(x.blocks, x.duals).reshape((-1, x.shape[-1]))

    def gated(state):
        gate = sr.fermi_hubbard_spinless_local_array("Z2")
        return state.gate(gate, ((0, 0), (0, 1)), contract="reduce-split", max_bond=2)

    peps = sr.PEPS_fermionic_rand("Z2", 2, 2, bond_dim=2, phys_dim=2, seed=1)
    for function, x in ((remade, pair("U1", 2)[0]), (gated, peps)):
        traced = tfc.jit(function).lower(x).traced
        assert not traced.assumptions and not any(type.is_static for type in traced.types)
    assert_same(tfc.jit(remade)(x := pair("U1", 2)[0]), remade(x))


@pytest.mark.parametrize("is_fermionic", [False, True])
def test_flat_arrays(is_fermionic):
    def cut(x):
        u, s, vh = sr.linalg.svd_truncated(x.fuse((0, 1)), max_bond=2, absorb=None)
        return (u.multiply_diagonal(s, 1) @ vh).unfuse(0).transpose((1, 0, 2)), s

    x = array("Z2" + "Fermionic" * is_fermionic, [(2, 2)] * 3, [False, False, True]).to_flat()
    for found, expected in zip(tfc.jit(cut)(x), cut(x)):
        assert_close(found.to_dense(), expected.to_dense())
    size = lambda x: cut(x)[0].norm()  # noqa: E731
    assert_gradient(size, [x], [tfc.grad(size)(x)])


def test_indices_that_do_not_match_are_an_error():
    trace = tfc.jit(lambda x: sr.einsum("aa->", x))
    square = array("Z2", [(2, 3), (2, 3)], [False, True])
    assert_close(trace(square), np.trace(square.to_dense()))
    with pytest.raises(tfc.ShapeError):
        trace(array("Z2", [(2, 3), (2, 4)], [False, True]))


def network(a, b, bond="m"):
    return qtn.Tensor(a, ("l", "s", bond), "A") & qtn.Tensor(b, (bond, "t", "r"), "B")


@pytest.mark.slow
def test_quimb_splits_and_contracts_them_with_one_compile():
    def overlap(pair, cutoff):
        halves = pair.contract().split(("l", "s"), max_bond=4, cutoff=cutoff, bond_ind="new")
        return (halves.conj() | pair).contract(), halves

    compiled = tfc.jit(overlap)
    for n, cutoff, bond in ((2, 1e-10, "m"), (4, 0.5, "m"), (2, 0.3, qtn.rand_uuid())):
        arrays = pair("U1", n)
        value, halves = compiled(given := network(*arrays, bond), cutoff)
        expected = overlap(given, cutoff)
        assert_close(value, expected[0])
        assert halves.ind_size("new") == expected[1].ind_size("new")
        assert halves.contract().data.allclose(expected[1].contract().data)
        gradient, _ = tfc.grad(overlap, has_aux=True)(given, cutoff)
        assert gradient.ind_map.keys() == given.ind_map.keys()
        assert_gradient(lambda *arrays, cutoff=cutoff: overlap(network(*arrays), cutoff)[0], arrays, gradient.arrays)
    assert compiled.compile_count == 1


@pytest.mark.slow
def test_a_matrix_product_state_is_an_argument_and_changes_in_place():
    def squeeze(state):
        state.compress(max_bond=3, cutoff=1e-8)
        return state.H @ state

    found = sr.MPS_abelian_rand("Z2", 3, bond_dim=4, phys_dim=4, seed=0)
    expected = found.copy()
    assert_close(tfc.jit(squeeze)(found), squeeze(expected))
    found.check()
    assert found.bond_sizes() == expected.bond_sizes()
    assert found.contract().data.allclose(expected.contract().data)


def test_a_solver_gains_the_blocks_that_its_operator_fills():
    site = sr.BlockIndex({0: 1, 1: 2})
    start = sr.U1Array.random([site, site], charge=1, seed=0)
    del start.blocks[0, 1]
    h = sr.U1Array.random([site, site, site.conj(), site.conj()], seed=1)
    evolved = tfc.jit(lambda h, v: tfc.sparse.linalg.expm_multiply(lambda x: sr.tensordot(h, x, 2), v))(h, start)
    wanted = scipy.linalg.expm(h.to_dense().reshape(9, 9)) @ start.to_dense().ravel()
    np.testing.assert_allclose(np.ravel(evolved.to_dense()), wanted, atol=1e-12)


def test_a_solver_takes_a_product_that_drops_the_label_and_refuses_one_that_changes_the_charge():
    site, bond = sr.BlockIndex({0: 1, 1: 1}), sr.BlockIndex({0: 1, 1: 2})
    a = sr.U1FermionicArray.random([bond, site, bond.conj()], charge=1, label="a", seed=0)
    m = sr.U1FermionicArray.random([bond, bond.conj()], seed=1)
    x, _ = tfc.sparse.linalg.gmres(lambda x: sr.tensordot(x, m, 1), a, rtol=1e-12)
    assert sr.tensordot(tfc.tree.map(np.asarray, x), m, 1).allclose(a)
    raising = sr.U1Array.random([bond, bond.conj()], charge=1, seed=1)
    with pytest.raises(tfc.ShapeError, match="is nested as"):
        tfc.sparse.linalg.gmres(lambda x: sr.tensordot(x, raising, 1), sr.U1Array.random([bond, bond.conj()], seed=2))


def test_fermionic_indices_of_one_direction_have_symmrays_signs_which_depend_on_the_sizes():
    index, contracted = sr.BlockIndex({0: 1, 1: 2}), tfc.jit(lambda a, b: sr.tensordot(a, b, 1))
    a, b = (sr.Z2FermionicArray.random([index] * rank, seed=rank) for rank in (3, 2))
    for pair in ((a, b), (b, a)):
        np.testing.assert_allclose(contracted(*pair).to_dense(), sr.tensordot(*pair, 1).to_dense(), atol=1e-14)
