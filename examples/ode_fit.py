"""Fit the four rates of the Lotka-Volterra equations to observations, through an adaptive-step solver.

The solver's steps depend on the rates, and so does their number. The loss and its gradient are one compiled function.
"""

import numpy as np
import scipy.integrate
import scipy.optimize

import tfc

TRUE_RATES, START = np.array([1.5, 1.0, 3.0, 1.0]), np.array([1.0, 1.0])


def slope(rates, y):
    prey, predators = y[0], y[1]
    return tfc.stack([prey * (rates[0] - rates[1] * predators), predators * (rates[3] * prey - rates[2])])


def attempt(rates, y, h):
    """A Bogacki-Shampine step of third order, and the estimate of its error."""
    k1 = slope(rates, y)
    k2 = slope(rates, y + h / 2 * k1)
    k3 = slope(rates, y + 3 * h / 4 * k2)
    new = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9
    return new, h * (-5 * k1 / 72 + k2 / 12 + k3 / 9 - slope(rates, new) / 8)


def advance(rates, state, end, tolerance):
    def step(state):
        t, h, y = state
        taken = tfc.minimum(h, end - t)
        new, error = attempt(rates, y, taken)
        # The choice of steps is no part of the model, so no derivative goes through it.
        ratio = tfc.stop_gradient(abs(error).max() / tolerance)
        h = taken * tfc.clip(0.9 * ratio ** (-1 / 3), 0.2, 5)
        return tfc.where(ratio <= 1, t + taken, t), tfc.maximum(h, 1e-6), tfc.where(ratio <= 1, new, y)

    return tfc.while_loop(lambda state: state[0] < end, step, state)


def solve(rates, times, tolerance=1e-8):
    def to_next_time(state, end):
        state = advance(rates, state, end, tolerance)
        return state, state[2]

    return tfc.scan(to_next_time, (0.0, 0.01, START), times)[1]


@tfc.jit(signature=("f64[4]", "f64[n]", "f64[n, 2]"))
def loss(rates, times, observed):
    return tfc.mean((solve(rates, times) - observed) ** 2)


def main():
    times = np.linspace(0.25, 5, 20)
    observed = scipy.integrate.solve_ivp(
        lambda _, y: np.asarray(slope(TRUE_RATES, y)), (0, 5), START, "DOP853", times, rtol=1e-11, atol=1e-11
    ).y.T
    objective = tfc.jit(tfc.value_and_grad(loss), signature=loss.options["signature"])
    fit = scipy.optimize.minimize(
        lambda rates: tuple(map(np.asarray, objective(rates, times, observed))),
        [1.2, 0.8, 2.6, 0.8],
        jac=True,
        method="L-BFGS-B",
        options={"ftol": 1e-14, "gtol": 1e-8},
    )
    print(f"fitted {fit.x.round(5)}, true {TRUE_RATES}: {fit.nfev} gradients, {objective.compile_count} compile")
    return fit.x


if __name__ == "__main__":
    main()
