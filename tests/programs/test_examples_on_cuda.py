"""The examples as they are, but with CUDA as the target of every `jit`."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scipy.integrate
from support.targets import needs
from test_physics import ONSAGER, by_exact_diagonalisation

import tfc

pytestmark = [needs("cuda"), pytest.mark.slow]


@pytest.fixture
def example(monkeypatch):
    monkeypatch.setattr(tfc, "jit", partial(tfc.jit, target="cuda"))
    return lambda name: runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))


def test_ising(example):
    values, _, converged = example("ising")["thermodynamics"](0.3, 1e-4)
    assert converged and values.device.target == "cuda"
    np.testing.assert_array_less(abs(np.asarray(values) - ONSAGER[0.3]), [1e-9, 1e-7, 1e-5])


def test_dmrg(example):
    energies, *_ = example("dmrg")["ground_state"](6, 4, 16, 1e-7)
    assert float(energies[-1]) == pytest.approx(by_exact_diagonalisation(6), abs=1e-10)


def assert_slope(value_and_grad, x, *rest):
    """Along one direction, against a central difference of the values."""
    direction = np.random.default_rng(2).uniform(size=x.shape)
    ahead, behind = (float(value_and_grad(x + h * direction, *rest)[0]) for h in (1e-5, -1e-5))
    gradient = value_and_grad(x, *rest)[1]
    assert gradient.device.target == "cuda"
    assert np.vdot(np.asarray(gradient), direction) == pytest.approx((ahead - behind) / 2e-5, rel=1e-5)


def test_the_energy_of_a_matrix_product_state(example):
    found = example("mps_energy")
    step = tfc.jit(tfc.value_and_grad(found["energy"]), signature=found["SIGNATURE"])
    for bond in (2, 9):
        sites = np.random.default_rng(0).normal(size=(10, bond, 2, bond))
        assert float(step(sites)[0]) == pytest.approx(float(found["energy"].function(sites)), rel=1e-11)
        assert_slope(step, sites)


def test_ipeps(example):
    energy = example("ipeps")["energy"]
    step = tfc.jit(tfc.value_and_grad(lambda x: energy(x, 1e-6)[0]), signature="f64[2, D, D, D, D]")
    assert float(step(np.array([0.6, 0.8]).reshape(2, 1, 1, 1, 1))[0]) == pytest.approx(-0.5, abs=1e-14)
    assert_slope(step, np.random.default_rng(1).uniform(size=(2, 2, 2, 2, 2)))


def test_the_ode_fit(example):
    found, times, observed = example("ode_fit"), np.array([0.05, 0.1]), np.ones((2, 2))
    step, rates = tfc.jit(tfc.value_and_grad(found["loss"]), dynamic=True), found["TRUE_RATES"]
    exact = scipy.integrate.solve_ivp(
        lambda _, y: np.asarray(found["slope"](rates, y)),
        (0, 0.1),
        found["START"],
        t_eval=times,
        rtol=1e-11,
        atol=1e-11,
    )
    assert float(step(rates, times, observed)[0]) == pytest.approx(np.mean((exact.y.T - observed) ** 2), rel=1e-6)
    assert_slope(step, rates, times, observed)


def test_a_step_of_the_graph_model(example):
    train, random = example("graph_model")["train"], np.random.default_rng(0)
    shapes = {"embed": (4, 16), "own": (16, 4), "neighbours": (16, 4)}
    weights = {name: random.normal(size=shape) for name, shape in shapes.items()}
    for nodes, edges in [(20, 31), (390, 2500)]:
        arguments = weights, random.normal(size=(nodes, 4)), *random.integers(0, nodes, (2, edges)), 0.3
        found, expected = train(*arguments)[1], train.function(*arguments)[1]
        for name in shapes:
            np.testing.assert_allclose(found[name], expected[name], rtol=1e-10)


def test_quimb(example, capsys):
    example("quimb_mps")["main"](["--sites", "2", "--bonds", "2"])
    assert "energy -0.75000000" in capsys.readouterr().out


def test_the_tropical_product(example, capsys):
    example("tropical")["main"]()
    assert capsys.readouterr().out == "weight 7, along the edges [[0, 2], [1, 3], [2, 1]]\n"
