"""How the time and the memory of a loop's gradient grow, and what the eager tape costs."""

import subprocess
import sys
import timeit

import numpy as np

import tfc

STATE_ELEMENTS, STEPS, BLOCK = 1 << 17, 1000, 25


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


def _fastest(calls, number, rounds):
    """Seconds for each call, in interleaved rounds."""
    times = [[timeit.timeit(call, number=number) / number for call in calls] for _ in range(10 * rounds)]
    return np.min(times, axis=0)


def print_pair(what, first, second, unit):
    shown = " | ".join(f"{float(f'{x:.3g}'):g} {unit}" for x in (first, second))
    print(f"| {what} | {shown} | {first / second:.2f} |", flush=True)


def _report_steps(rounds):
    gradient, x = tfc.jit(tfc.grad(until)), np.linspace(0, 1, 16)
    short, long = _fastest([lambda end=end: gradient(0.9, x, end) for end in (1000.0, 10_000.0)], 1, rounds)
    print_pair("gradient of a while_loop on 16 values, 10,000 and 1,000 steps", 1e3 * long, 1e3 * short, "ms")


def _report_memory():
    runs = (subprocess.check_output([sys.executable, "-m", __name__, name]) for name in ("in_blocks", "in_one_loop"))
    (found, low), (wanted, high) = (map(float, output.split()) for output in runs)
    np.testing.assert_allclose(found, wanted, rtol=1e-12)
    print_pair(f"peak memory, {STEPS} steps of 1 MB, in blocks of {BLOCK} and not", low, high, "MB")


def _report_tape(rounds, torch):
    context, data = tfc.AdContext(), np.linspace(0, 1, 8)
    ours, theirs = context.variable(data), torch.tensor(data, requires_grad=True)
    for name, formula in {
        "v * v": lambda xp, v: v * v,
        "v * 2.0": lambda xp, v: v * 2.0,
        "sin(v)": lambda xp, v: xp.sin(v),
        "v.sum()": lambda xp, v: v.sum(),
        "v @ v": lambda xp, v: v @ v,
        "v[0]": lambda xp, v: v[0],
        "v.mean()": lambda xp, v: v.mean(),
        "(sin(v) * v).sum().backward()": lambda xp, v: (xp.sin(v) * v).sum().backward(),
    }.items():
        a, b = _fastest([lambda f=formula: f(tfc, ours), lambda f=formula: f(torch, theirs)], 200, rounds)
        print_pair(f"`{name}` on 8 values, tfc and PyTorch", 1e6 * a, 1e6 * b, "µs")
    np.testing.assert_allclose(ours.grad, theirs.grad.numpy(), rtol=1e-9)
    stats = context.cache_stats()
    print(f"\nThose backward calls: {stats.hits} hits of the transform cache, and {stats.misses} miss.")


def report(rounds, torch):
    """PyTorch is passed in, so that the processes whose memory is measured do not import it."""
    print("\n### Loops and the tape\n\n| What | First | Second | Ratio |\n|---|--:|--:|--:|")
    _report_steps(rounds)
    _report_memory()
    _report_tape(rounds, torch)


if __name__ == "__main__":
    _print_peak(globals()[sys.argv[1]])
