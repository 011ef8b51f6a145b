"""How the time and the memory of a loop's gradient grow, and what ops and derivatives cost outside `jit`."""

import subprocess
import sys
import timeit
from functools import partial

import numpy as np

import tfc

STATE_ELEMENTS, STEPS, BLOCK, GATES = 1 << 17, 1000, 25, 100
OPS = [
    *("a + b", "a * 2.0", "a * row", "a ** 2", "-a", "a > b", "xp.sin(a)", "np.sin(a)", "np.add(a, b)", "a.sum()"),
    *("np.sum(a)", "xp.sum(a, axis=0)", "a.mean()", "a.max()", "a @ b", "xp.einsum('ij,kj->ki', a, b)"),
    *("a.reshape(2, 8)", "a.T", "a[1]", "a[1, 2]", "a[1:3, ::2]", "xp.where(mask, a, 0.0)"),
    *("xp.concatenate([a, b])", "xp.stack([a, b])"),
]


def _step(scale, x):
    return tfc.sin(x) * scale + 0.1


def until(scale, x, end):
    """The number of steps is known only at run time."""
    return tfc.while_loop(lambda s: s[0] < end, lambda s: (s[0] + 1, _step(scale, s[1])), (0.0, x))[1].sum()


def in_one_loop(scale, x):
    return tfc.fori_loop(0, STEPS, lambda _, x: _step(scale, x), x).sum()


def in_blocks(scale, x):
    block = tfc.checkpoint(lambda x: tfc.fori_loop(0, BLOCK, lambda _, x: _step(scale, x), x))
    return tfc.fori_loop(0, STEPS // BLOCK, lambda _, x: block(x), x).sum()


def _print_peak(loss):
    """The gradient, and the peak of this whole process in MB."""
    gradient = tfc.jit(tfc.grad(loss))(0.9, np.linspace(0, 1, STATE_ELEMENTS))
    with open("/proc/self/status") as status:
        print(float(gradient), next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024)


def fastest(calls, number, rounds):
    """Seconds for each call, in interleaved rounds."""
    times = [[timeit.timeit(call, number=number) / number for call in calls] for _ in range(10 * rounds)]
    return np.min(times, axis=0)


def print_pair(what, first, second, unit):
    shown = " | ".join(f"{float(f'{x:.3g}'):g} {unit}" for x in (first, second))
    print(f"| {what} | {shown} | {first / second:.2f} |", flush=True)


def _report_steps(rounds):
    gradient, x = tfc.jit(tfc.grad(until)), np.linspace(0, 1, 16)
    short, long = fastest([lambda end=end: gradient(0.9, x, end) for end in (1000.0, 10_000.0)], 1, rounds)
    print_pair("gradient of a while_loop on 16 values, 10,000 and 1,000 steps", 1e3 * long, 1e3 * short, "ms")


def _report_memory():
    runs = (subprocess.check_output([sys.executable, "-m", __name__, name]) for name in ("in_blocks", "in_one_loop"))
    (found, low), (wanted, high) = (map(float, output.split()) for output in runs)
    np.testing.assert_allclose(found, wanted, rtol=1e-12)
    print_pair(f"peak memory, {STEPS} steps of 1 MB, in blocks of {BLOCK} and not", low, high, "MB")


def _report_ops(rounds, torch):
    data = np.linspace(0.1, 1, 16).reshape(4, 4)
    for where, ours, theirs in [
        ("outside jit", tfc.asarray, torch.tensor),
        ("on the tape", tfc.variable, partial(torch.tensor, requires_grad=True)),
    ]:
        scopes = [
            {"xp": xp, "np": numpy, "a": make(data), "b": make(1 + data), "row": make(data[0])}
            | {"mask": xp.asarray(data > 0.5)}
            for xp, numpy, make in ((tfc, np, ours), (torch, torch, theirs))
        ]
        for text in OPS + (["(xp.sin(a) * a).sum().backward()"] if ours is tfc.variable else []):
            a, b = fastest([eval(f"lambda: {text}", scope) for scope in scopes], 50, rounds)
            print_pair(f"`{text.replace('xp.', '')}` on 4x4 values {where}, tfc and PyTorch", 1e6 * a, 1e6 * b, "µs")


def _rotation(xp, state, angle):
    pair, c, s = state.reshape(2, -1), xp.cos(angle), xp.sin(angle)
    return xp.stack([c * pair[0] - s * pair[1], s * pair[0] + c * pair[1]], 1).reshape(-1)


def _two_qubits(xp, state, matrix):
    return xp.einsum("ab,ibj->iaj", matrix, state.reshape(4, 4, -1)).reshape(-1)


def _three_ops(xp, state, scale):
    return xp.sin(state) * scale + state


def _circuit(gate, state, parameters):
    for i in range(len(parameters)):
        state = gate(state, parameters[i])
    return (state * state * state).sum()


def _circuit_by_torch(torch, gate, state, parameters):
    leaf = torch.tensor(parameters, requires_grad=True)
    return torch.autograd.grad(_circuit(partial(gate, torch), torch.from_numpy(state), leaf), leaf)[0]


def _report_gates(rounds, torch):
    random = np.random.default_rng(0)
    state = random.random(256)
    for name, gate, parameters in [
        ("rotations", _rotation, random.random(GATES)),
        ("two-qubit gates", _two_qubits, random.random((GATES, 4, 4)) / 2),
        ("steps of three ops", _three_ops, random.random(GATES) / 9),
    ]:
        ours = partial(tfc.grad(partial(_circuit, tfc.jit(partial(gate, tfc)), state)), parameters)
        theirs = partial(_circuit_by_torch, torch, gate, state, parameters)
        np.testing.assert_allclose(ours(), theirs().numpy(), rtol=1e-8, atol=1e-9)
        a, b = fastest([ours, theirs], 1, rounds)
        print_pair(f"grad of a Python loop of {GATES} jitted {name}, and eager PyTorch", 1e3 * a, 1e3 * b, "ms")


def report(rounds, torch):
    """PyTorch is passed in, so that the processes whose memory is measured do not import it."""
    print("\n### Loops and the tape\n\n| What | First | Second | Ratio |\n|---|--:|--:|--:|")
    _report_steps(rounds)
    _report_memory()
    _report_ops(rounds, torch)
    _report_gates(rounds, torch)


if __name__ == "__main__":
    _print_peak(globals()[sys.argv[1]])
