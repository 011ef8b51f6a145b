"""The physics examples against references that share no code with them. Each example compiles once."""

import functools
import re

import dmrg
import ipeps
import ising
import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
import tebd

import tfc

with_ising, with_dmrg, with_ipeps = map(pytest.mark.xdist_group, ("ising", "dmrg", "ipeps"))

# ln Z, energy and specific heat per site, from Onsager's formula.
ONSAGER = {
    0.3: [0.7905590709513, -0.7044990708324, 0.28629020287],
    0.4: [0.8793638207749, -1.106079203746, 0.86169835683],
    0.5: [1.025792812695, -1.745564575313, 0.7248714486],
}


@pytest.fixture
def run(capsys, tmp_path):
    """Runs an example's command line with a plot, and gives what it printed."""

    def output_of(example, arguments):
        example.main([*arguments.split(), "--plot", str(tmp_path / "plot.svg")])
        assert "<svg" in (tmp_path / "plot.svg").read_text()
        output = capsys.readouterr().out
        assert output.endswith("compiles: 1\n")
        return output

    return output_of


@with_ising
@pytest.mark.parametrize("beta", ONSAGER)
def test_ising_agrees_with_onsager(beta):
    values, _, converged = ising.thermodynamics(beta, 1e-5)
    assert converged
    np.testing.assert_array_less(abs(np.asarray(values) - ONSAGER[beta]), [1e-10, 1e-8, 1e-6])
    np.testing.assert_allclose(ising.onsager(beta), ONSAGER[beta], rtol=1e-10)


@with_ising
def test_a_smaller_tolerance_keeps_more_and_compiles_nothing():
    (rough, few, _), (fine, many, _) = (ising.thermodynamics(0.4, tolerance) for tolerance in (1e-1, 1e-4))
    assert 1 < int(few) < int(many) < ising.MAX_BOND
    assert np.all(100 * abs(np.asarray(fine) - ONSAGER[0.4]) < abs(np.asarray(rough) - ONSAGER[0.4]))
    assert ising.thermodynamics.compile_count == 1


@with_ising
def test_ising_prints_its_results_and_flags_the_critical_point(run):
    rows = run(ising, "--beta 0.3 0.4407 --tolerance 1e-2").splitlines()[1:7]
    assert float(rows[0].split()[4]) == pytest.approx(ONSAGER[0.3][0], abs=1e-5)
    assert [row.endswith("not converged") for row in rows] == [False] * 3 + [True] * 3


@pytest.mark.slow
def test_ising_in_reverse_mode_twice():
    curvature = tfc.grad(tfc.grad(lambda beta: ising.log_partition(beta, 1e-3)[0]))(0.3)
    assert 0.3**2 * float(curvature) == pytest.approx(ONSAGER[0.3][2], abs=1e-5)


def by_exact_diagonalisation(length):
    """S . S is half of the exchange of two spins, less a quarter."""
    exchange, eye, kron = np.eye(4)[[0, 2, 1, 3]], scipy.sparse.identity, scipy.sparse.kron
    bonds = (kron(kron(eye(2**i), exchange / 2 - np.eye(4) / 4), eye(2 ** (length - 2 - i))) for i in range(length - 1))
    return scipy.sparse.linalg.eigsh(sum(bonds), 1, which="SA", v0=np.cos(np.arange(2.0**length) ** 2))[0][0]


@with_dmrg
@pytest.mark.parametrize("length", [2, 3, 7, 10])
def test_dmrg_agrees_with_exact_diagonalisation(length):
    energies, _, sites = dmrg.ground_state(length, 7, 32, 1e-7)
    assert float(energies[-1]) == pytest.approx(by_exact_diagonalisation(length), abs=1e-10)
    assert np.linalg.norm(functools.reduce(lambda a, b: np.tensordot(a, b, 1), sites)) == pytest.approx(1, abs=1e-12)


@with_dmrg
def test_dmrg_truncates_a_chain_of_twenty_sites(run):
    _, bond, energy = run(dmrg, "").splitlines()[8].split()
    assert 0 < float(energy) - -8.682473334399 < 1e-7
    assert int(bond) < 64


@pytest.mark.slow
def test_tebd_and_its_gradient_agree_with_the_state_vector(capsys):
    for length, duration, steps in [(2, 1.0, 1), (6, 0.0, 1), (6, 2.0, 3), (12, 1.0, 5)]:
        (value, discarded), slope = tebd.with_slope(1.0, tebd.dimers(length), duration, steps, 64, 1e-9)
        expected = tebd.on_the_state_vector(1.0, length, duration, steps)
        np.testing.assert_allclose([value, slope], expected, rtol=0, atol=1e-9)
        assert 0 <= float(discarded) < 1e-14
    tebd.main(["--sites", "4", "20", "--steps", "2"])
    assert capsys.readouterr().out.endswith("compiles: 1\n")


def ipeps_energy(tensor, tolerance):
    """With its gradient, from the compile that the example uses."""
    return tfc.interop.scipy_objective(ipeps.energy, tensor, has_aux=True)[0].value_and_grad(tensor, tolerance)


@pytest.mark.slow
@with_ipeps
def test_ipeps_of_bond_size_one_is_a_product_state():
    angle = 0.3
    (energy, _), _ = ipeps_energy(np.array([np.cos(angle), np.sin(angle)]).reshape(2, 1, 1, 1, 1), 1e-4)
    assert float(energy) == pytest.approx(-0.5, abs=1e-14)


@with_ipeps
def test_the_gradient_through_ctmrg_agrees_with_finite_differences():
    tensor, direction = np.random.default_rng(1).uniform(size=(2, 2, 2, 2, 2, 2))
    ahead, behind = (float(ipeps_energy(tensor + h * direction, 1e-6)[0][0]) for h in (1e-5, -1e-5))
    slope = np.vdot(np.asarray(ipeps_energy(tensor, 1e-6)[1]), direction)
    assert slope == pytest.approx((ahead - behind) / 2e-5, rel=1e-6)


@with_ipeps
def test_ipeps_reaches_the_published_energy(run):
    output = run(ipeps, "")
    assert float(re.search(r"energy per site: (.*)", output)[1]) == pytest.approx(-0.660231, abs=1e-6)
    assert "not converged" not in output


@pytest.mark.parametrize("example", [ising, dmrg, ipeps])
def test_a_tolerance_that_would_keep_nothing_is_refused(example, capsys):
    with pytest.raises(SystemExit):
        example.main(["--tolerance", "1"])
    assert "tolerance in [0, 1)" in capsys.readouterr().err
