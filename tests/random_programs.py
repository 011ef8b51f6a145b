"""Seeded programs of plain NumPy code, which mix views, elementwise ops, reductions and contractions."""

import random

import numpy as np

# The arguments' shapes, in terms of the two sizes that a test varies.
SHAPES = [("n", "m"), ("m", "n"), ("n",), ("m", 3, "n"), (5, "m"), ("n", "n"), ()]


def arguments(n, m, dtype, seed=0):
    generator = np.random.default_rng(seed)
    arrays = []
    for shape in SHAPES:
        real, imag = generator.uniform(-1, 1, (2, *({"n": n, "m": m}.get(size, size) for size in shape)))
        arrays.append(np.asarray(real + 1j * imag if np.dtype(dtype).kind == "c" else real, dtype))
    return arrays


def signature():
    return tuple(f"[{', '.join(map(str, shape))}]" for shape in SHAPES)


def _along(axis, index):
    return (slice(None),) * axis + (index,)


def _unary_step(choose, rank):
    axis = choose.randrange(rank) if rank else None
    order = choose.sample(range(rank), rank)
    axes = tuple(order[: choose.randint(1, rank)]) if rank else ()
    window = slice(choose.choice([None, 1, -2]), choose.choice([None, -1, 4]), choose.choice([1, 1, 2, -1, -3]))
    steps = [np.tanh, np.conj, np.ravel, lambda x: x * 0.5 - 1, lambda x: np.where(x.real > 0, x, x * x)]
    if rank:
        steps += [
            lambda x: np.transpose(x, order),
            lambda x: np.transpose(x, order),
            lambda x: np.flip(x, axes),
            lambda x: x[_along(axis, window)],
            lambda x: np.sum(x, axes) / 8,
            lambda x: x - np.sum(x, axes, keepdims=True) / 8,
            lambda x: np.max(x.real, axes, initial=-1) + np.zeros((), x.dtype),
            lambda x: np.cumsum(x, axis) / 8,
            lambda x: np.pad(x, [(1, 2) if i == axis else (0, 0) for i in range(rank)], constant_values=0.25),
            lambda x: np.concatenate([x, np.flip(x, axis) * 2, x[_along(axis, slice(1))]], axis),
            lambda x: np.sort(x.real, axis) + np.zeros((), x.dtype),
        ]
    if 0 < rank < 4:
        steps += [lambda x: np.stack([x, -x], axis), lambda x: x[..., None] * np.arange(3, dtype="f4")]
    if rank > 1:
        steps.append(lambda x: np.diagonal(x, 0, *order[:2]))
    return choose.choice(steps)


def _binary_step(choose, x_shape, y_shape):
    """An einsum over some of the axes whose sizes are equal, which the distinct sizes of the example reveal."""
    x_labels, y_labels = list(range(len(x_shape))), list(range(10, 10 + len(y_shape)))
    for j, size in enumerate(y_shape):
        partners = [i for i, other in enumerate(x_shape) if other == size and i not in y_labels]
        if partners and choose.random() < 0.8:
            y_labels[j] = choose.choice(partners)
    kept = [
        i for i in dict.fromkeys(x_labels + y_labels) if not (i in x_labels and i in y_labels) or choose.random() < 0.3
    ]
    choose.shuffle(kept)
    return lambda x, y: np.einsum(x, x_labels, y, y_labels, kept[:4]) / 8


def program(seed, length=10):
    """A function of `arguments`, which gives the last few values that it computes."""
    choose = random.Random(seed)
    # Two examples, so that only sizes that are equal for all n and m look equal.
    examples = [arguments(7, 11, "f8"), arguments(13, 4, "f8"), arguments(0, 1, "f8"), arguments(1, 0, "f8")]
    steps = []
    while len(steps) < length:
        shapes = [list(zip(*(values[i].shape for values in examples))) for i in range(len(examples[0]))]
        first = choose.choice([len(shapes) - 1, choose.randrange(len(shapes))])
        second = choose.randrange(len(shapes))
        if choose.random() < 0.65:
            step, operands = _unary_step(choose, len(shapes[first])), [first]
        elif shapes[first] == shapes[second]:
            step, operands = choose.choice([np.add, np.multiply]), [first, second]
        else:
            step, operands = _binary_step(choose, shapes[first], shapes[second]), [first, second]
        results = [np.asarray(step(*(values[i] for i in operands))) for values in examples]
        if max(result.size for result in results) <= 2000:
            steps.append((step, operands))
            for values, result in zip(examples, results):
                values.append(result)

    def run(*values):
        values = list(values)
        for step, operands in steps:
            values.append(step(*(values[i] for i in operands)))
        return values[-3:]

    return run
