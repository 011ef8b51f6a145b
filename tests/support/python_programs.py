"""Plain NumPy programs of two vectors, which use Python's own control flow on their values."""

import dataclasses
import itertools
import math
import operator
from functools import partial, reduce

import numpy as np
import scipy.integrate

PROGRAMS = {}
TABLE, WEIGHTS = np.arange(12.0).reshape(4, 3) ** 1.5, [0.5, -1.0, 2.0, 0.25]


def program(function):
    PROGRAMS[function.__name__] = function
    return function


@program
def from_the_manual(x, y):
    out = np.zeros(len(x))
    for i in range(1, len(x)):
        out[i] = out[i - 1] + (x[i] if x[i] > 0 else 0)
    while np.max(out) > 1:
        out /= 2
    return out


@program
def chain_of_returns(x, y):
    if x[0] > 0.5:
        return x * y
    elif x[0] > 0 and not y[1] < 0:
        z = x + 1
    elif -1 < x[1] < 0 or y[0] > 0.7:
        return -y
    else:
        z = y * y
    return z / 2


@program
def break_continue_else(x, y):
    total, count = 0, 0
    for i in range(len(x)):
        if x[i] < -0.5:
            continue
        if y[i] > 0.9:
            break
        total += x[i] * y[i]
        count += 1
    else:
        total = -total
    return total, count, i


@program
def return_from_a_nest(x, y):
    for i in range(len(x)):
        for j in range(i):
            if x[i] * y[j] > 0.4:
                return x[i] + y[j], i * 10 + j
    return 0.0, -1


@program
def newton(x, y):
    root, target = np.ones_like(x), x * x + 1
    while True:
        following = (root + target / root) / 2
        if np.abs(following - root).max() < 1e-13:
            return following
        root = following


@program
def while_else_and_walrus(x, y):
    steps = 0
    while (size := np.sum(x * x)) > 0.01:
        x = x * 0.7
        steps += 1
        if steps > 12:
            break
    else:
        size = -size
    return size, steps


@program
def first_step_differs(x, y):
    previous, total = None, 0
    for i in range(len(x)):
        current = x * y[i]
        if previous is not None:
            total = total + current * previous
        previous = current
    return total


@program
def swapped_buffers(x, y):
    u, v = x.copy(), x.copy()
    for _ in range(101):
        v[1:-1] = 0.5 * u[1:-1] + 0.25 * (u[2:] + u[:-2])
        u, v = v, u
    u[0] = 3
    return u, v


@program
def swapped_arguments(x, y):
    for _ in range(len(x)):
        y[1:] = 0.9 * x[:-1] + 0.1
        x, y = y, x
    return x.sum()


@program
def jacobi_with_a_test(x, y):
    u, new = np.zeros(len(x)), np.zeros(len(x))
    for _ in range(500):
        new[1:-1] = 0.3 * (u[2:] + u[:-2]) + x[1:-1]
        if np.max(np.abs(new - u)) < 1e-12:
            break
        u, new = new, u
    return new


@program
def changed_then_rebound(x, y):
    for _ in range(50):
        x[0] = 0.5
        x = np.sin(x + y)
    x /= 2
    return x


@program
def shrinking(x, y):
    while len(x) > 2 and x.sum() < 100:
        x = x[1:] + x[:-1] * 0.5
    return x


@program
def filtered(x, y):
    kept = x
    if y[0] > 0:
        kept = x[x > 0]
    return kept.sum(), len(kept)


@program
def thomas(x, y):
    n = len(x)
    c, d = np.empty(n), np.empty(n)
    c[0], d[0] = x[0] / 4, y[0] / 4
    for i in range(1, n):
        pivot = 4 - x[i] * c[i - 1]
        c[i], d[i] = x[i] / pivot, (y[i] - x[i] * d[i - 1]) / pivot
    for i in reversed(range(n - 1)):
        d[i] -= c[i] * d[i + 1]
    return d


@program
def insertion_sort(x, y):
    for i in range(1, len(x)):
        j, key = i - 1, x[i]
        while j >= 0 and x[j] > key:
            x[j + 1] = x[j]
            j -= 1
        x[j + 1] = key
    return x * y


@program
def bisection(x, y):
    low, high = 0, len(x) - 1
    order = np.sort(x)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if order[middle] <= y[0] else (low, middle)
    return order[low] * y[0], low


@program
def triangles(x, y):
    a = np.outer(x, y) / 4 + np.eye(len(x))
    for i in range(len(x)):
        for j in range(i + 1, len(x), 2):
            a[j, i] += a[i, :j] @ a[j, :j] / 8
    return a


@program
def adapters(x, y):
    total = 0.0
    for k, (a, b) in enumerate(zip(x, y[1:]), 2):
        total += k * a * b
    for row in np.outer(x, y):
        total = total * 0.5 + row[-1]
    for i, j in itertools.product(range(7), range(1, 12, 2)):
        total += x[0] * i * j / 100
    for n in itertools.count(1):
        if n * (abs(x[0]) + 0.1) > 3:
            break
    return total, n


@program
def tables(x, y):
    i = np.argmax(x) % 4
    picked = TABLE[i] * WEIGHTS[i] + TABLE[(x > 0).astype(int), 1].sum()
    return picked + TABLE.dot(x[:3])[:3] + TABLE.take(i), i in (1, 2), i not in [0, 3]


@program
def joins(x, y):
    a = np.array([[x[0], 1], [y[1] ** 2, x[1]]])
    b = np.r_[0, x, y[:2], 1:3]
    return np.linalg.norm([a[0, 0], b[2]]) + np.exp([x[0], y[0]]), a, b, np.c_[x, y], np.asarray(x) * np.float64(y[0])


@program
def grids(x, y):
    n = len(x)
    t, k = np.linspace(0, 1, n), np.arange(n)
    t[1:] += x[1:]
    i, j = np.mgrid[0:n, 0:3]
    u, v = np.meshgrid(np.arange(3.0), np.arange(2.0))
    u[0, 1] = y[0]
    return t * k + np.ones((n, 2)) @ y[:2] + np.fft.fftfreq(n), i * j, u + v


@program
def maths(x, y):
    a, b = float(x[0]), y[1].item()
    smooth = (
        math.sqrt(a * a + 1) + math.exp(b) * math.atan2(a, b) + math.log(2 + a, 3) + math.hypot(a, b, 1) + math.erf(a)
    )
    whole = int(3.7 * a) + math.floor(5 * b) + math.ceil(b) + math.isnan(a)
    return (
        smooth,
        whole,
        max(a, b, 0),
        min(x),
        max(len(x), 6),
        max([a, b], key=abs),
        complex(a, b),
        sum(x),
        any(x > 0.8),
    )


@program
def sizes_from_data(x, y):
    n = int(3 + 2 * abs(x[0]))
    out = np.zeros(n)
    for i in range(n):
        out[i] = y[0] ** i
    return out


@dataclasses.dataclass
class Point:
    place: np.ndarray
    time: float


class Oscillator:
    def __init__(self, place, speed):
        self.place, self.__speed, self.time = np.zeros(len(place)), speed, 0.0
        self.place += place

    def force(self):
        return -self.place

    def step(self, dt):
        self.__speed = self.__speed + dt * self.force()
        self.place += dt * self.__speed
        self.time += dt


class Damped(Oscillator):
    def force(self):
        if self.time > 0.5:
            return super().force() * 0.5
        return super().force()


@program
def objects(x, y):
    model, counts, point = Damped(x, y), {"steps": 0, "far": [0, 0]}, Point(x, 0.0)
    while model.time < 1 + x[0] ** 2:
        model.step(0.07)
        counts["steps"] += 1
        if model.place[0] > 0.2:
            counts["far"][1] += 1
        point = Point(point.place * 0.9 + model.place, point.time + 1)
    return model.place, counts, point.place * point.time


def clipped(value, limit=0.3):
    if abs(value) < limit:
        return value
    return math.copysign(limit, value) + value * 0.1


@program
def closures(x, y):
    total = 0.0

    def add(value):
        nonlocal total
        total += clipped(value)

    for i in range(len(x)):
        add(x[i] * y[-i])
    firsts = [clipped(v) for v in (x[0], x[1], x[2])]
    return (
        total
        + sum(map(partial(clipped, limit=0.1), firsts))
        + reduce(operator.mul, (v if v > 0 else 1 for v in firsts))
    )


@program
def assigned_on_some_ways(x, y):
    if x[0] > 0:
        extra = y * 2
    for v in x:
        if v > -2:
            last = v
    return (extra if x[0] > 0 else y) * last


@program
def with_and_finally(x, y):
    scale = 1.0
    with np.errstate(all="ignore"):
        if x[0] > 0.3:
            return x / y
    try:
        if y[0] > 0:
            scale = 2.0
    finally:
        scale = scale + 1
    match "mode":
        case "mode" if True:
            if x[1] > 0:
                return y * scale
    return x * scale


@program
def integers(x, y):
    n, steps = int(abs(x[0]) * 50) + 2, 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps * y + sum((-1) ** i * x[0] / 2**i for i in range(5))


@program
def sums(x, y):
    n = len(x)
    pairs = sum(x[i] * y[j] for i in range(n) for j in range(i) if x[j] > 0)
    return pairs + sum([a * b for a, b in zip(x, y)], 0.5) + sum(np.cos(k * x) / k**2 for k in range(1, 100))[0]


@program
def searches(x, y):
    state = {"level": abs(x[0]) + 0.1}

    def halve():
        state["level"] /= 2
        return state["level"] < 0.01

    has_large = any(math.log(a + 0.5) > 0 for a in x if a > -0.5)
    return any(halve() for _ in range(20)), state, has_large, all(x[i] < b + 1 for i in range(len(x)) for b in y)


@program
def best_so_far(x, y):
    best, least = None, np.inf
    for i in range(len(x)):
        if (cost := abs(x[i])) < least:
            best, least = y * x[i], cost
    return y if best is None else best


@program
def perhaps_no_step(x, y):
    momentum = 0
    while x[0] > 0.3:
        momentum = 0.5 * momentum + x
        x = x - 0.1 * momentum
    return x


@program
def from_an_integer(x, y):
    z = 0
    for i in range(len(x) * 9):
        z = z * z + complex(x[0], y[0])
        if abs(z) > 2:
            return z.real, i
    return z.imag, -1


@program
def conveniences(x, y):
    times = np.arange(x[0], 2 + y[0], 0.37)
    ordered = sorted([x[0], 0.1, *(x[:1].sum() * np.array([1, -2])).tolist()], reverse=True)
    return times, ordered, np.vectorize(clipped)(x, 0.2), scipy.integrate.trapezoid(y, np.cumsum(x * x))


@program
def long_and_plain(x, y):
    t = 0.0
    while t < 3:
        x = x + 0.01 * np.sin(y + t)
        t += 0.01
    return x * np.ones(int(t)).sum()
