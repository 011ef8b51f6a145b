"""Fit a simulation that is plain NumPy, with a `while`: how a rod cools, until its middle is below a temperature.

Heat spreads along the rod and leaks from its surface. The time step follows the conductivity, so the number of steps
depends on the parameters that are fitted. Nothing in `cool` knows of tfc.
"""

import numpy as np
import scipy.optimize

import tfc

THRESHOLD, TRUTH = 0.2, (0.3, 4.0)


def cool(conductivity, leak, start):
    """The time at which the middle reaches the threshold, and the temperatures then."""
    n, middle = len(start), len(start) // 2
    dx = 1 / (n - 1)
    dt = min(0.2 * dx**2 / conductivity, 1e-3)
    u, rate, time = start.copy(), np.zeros(n), 0.0
    while True:
        rate[1:-1] = conductivity * (u[2:] - 2 * u[1:-1] + u[:-2]) / dx**2 - leak * u[1:-1] ** 2
        if u[middle] + dt * rate[middle] < THRESHOLD:
            last = (THRESHOLD - u[middle]) / rate[middle]
            return time + last, u + last * rate
        u += dt * rate
        time += dt


def misfit(logarithms, start, time, profile):
    found_time, found_profile = cool(*np.exp(logarithms), start)
    return np.log(found_time / time) ** 2 + 1e3 * np.mean((found_profile - profile) ** 2)


def main():
    objective = tfc.jit(tfc.value_and_grad(misfit), signature=("f64[2]", "f64[n]", "f64[]", "f64[n]"))

    def for_scipy(*arguments):
        value, gradient = objective(*arguments)
        return float(value), np.asarray(gradient)

    for points in (21, 41, 81):
        start = 2 * np.sin(np.pi * np.linspace(0, 1, points) ** 2) ** 2
        observed = cool(*TRUTH, start)
        fit = scipy.optimize.minimize(for_scipy, np.log([0.5, 1.0]), (start, *observed), jac=True, tol=1e-10)
        conductivity, leak = np.exp(fit.x)
        print(f"{points} points: conductivity {conductivity:.6f}, leak {leak:.6f}, after {fit.nfev} gradients")
    print(f"compiles: {objective.compile_count}")
    return conductivity, leak


if __name__ == "__main__":
    main()
