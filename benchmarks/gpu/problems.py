"""What the kit times. A problem is a function of a list of arrays, in each library, and its value in NumPy."""

import re
from functools import partial

import numpy as np

import tfc
from benchmarks import formulas, libraries
from benchmarks.network_file import Network
from tfc.ir.types import DTYPE_NAMES

PRODUCTS, SINGLE_PRODUCTS, STREAMS, PERMUTATIONS = "products", "single products", "streams", "permutations"
COPY, NETWORKS, CIRCUITS = "copy", "networks", "circuits"


class Problem:
    """`blanks` have the shapes and dtypes of the arguments, and `open_shapes` those of a symbolic artefact."""

    tolerance = 1e-9
    open_shapes = ()

    def __init__(self, suite, name, blanks):
        self.suite, self.name, self.blanks = suite, f"{suite}: {name}", blanks
        self.file_stem = re.sub(r"\W+", "-", self.name).strip("-")

    def signatures(self):
        """By the names of tfc's contenders."""
        shapes = {"tfc": [str(list(x.shape)) for x in self.blanks], "tfc symbolic": self.open_shapes}
        return {
            name: ([DTYPE_NAMES[x.dtype] + shape for x, shape in zip(self.blanks, each)],)
            for name, each in shapes.items()
            if each
        }

    def artifact(self, folder, contender):
        return folder / f"{self.file_stem}.{contender.replace(' ', '-')}.vmfb"


class Formula(Problem):
    def __init__(self, suite, case):
        super().__init__(suite, case.name, case.arrays)
        self.formula, self.tolerance, self.open_shapes = case.formula, case.tolerance, case.signature

    def arrays(self):
        random = np.random.default_rng(0)

        def filled(blank):
            parts = random.random(blank.size * (1 + (blank.dtype.kind == "c")), blank.real.dtype)
            parts -= 0.5
            return parts.view(blank.dtype).reshape(blank.shape)

        return list(map(filled, self.blanks))

    def in_numpy(self, arrays):
        return self.formula(libraries.NUMPY, *arrays)

    def _in(self, library):
        return lambda arrays: self.formula(library, *arrays)

    def in_tfc(self):
        return self._in(libraries.TFC)

    def in_jax(self, jax):
        return self._in(libraries.of_jax())

    def in_torch(self, torch):
        return {"PyTorch": self._in(libraries.of_torch())}


class Copy(Formula):
    """The measure of the memory's bandwidth. It is PyTorch's alone, where it is the driver's own copy."""

    def __init__(self, shape):
        super().__init__(COPY, formulas.Case("x".join(map(str, shape)), lambda _, x: x, _blanks(shape), ()))

    def signatures(self):
        return {}

    def in_torch(self, torch):
        return {"PyTorch": lambda arrays: arrays[0].clone()}


class Circuit(Formula):
    """A state vector, under layers of random unitary gates on neighbouring qubits."""

    def __init__(self, qubits, layers):
        self.firsts = [first for layer in range(layers) for first in range(layer % 2, qubits - 1, 2)]
        blanks = _blanks((2**qubits,), (len(self.firsts), 4, 4), dtype=np.complex128)
        name = f"{qubits} qubits, {len(self.firsts)} gates"
        super().__init__(CIRCUITS, formulas.Case(name, self._evolve, blanks, ()))

    def _evolve(self, xp, state, gates):
        for position, first in enumerate(self.firsts):
            state = xp.einsum("ab,ibj->iaj", gates[position], state.reshape(2**first, 4, -1))
        return state.reshape(-1)

    def arrays(self):
        state, matrices = super().arrays()
        return [state / np.linalg.norm(state), np.linalg.qr(matrices).Q]


class Contraction(Problem):
    def __init__(self, network, suffix=""):
        super().__init__(NETWORKS, network.name + suffix, _blanks(*network.shapes))
        self.network, self.arrays = network, network.operands

    def in_numpy(self, arrays):
        return self.network.contract_in_steps(_einsum, arrays)

    def in_tfc(self):
        return lambda arrays: self.network.contract(tfc.einsum, arrays)

    def in_jax(self, jax):
        return lambda arrays: self.network.contract(jax.numpy.einsum, arrays)

    def in_torch(self, torch):
        return self.network.ways_in_torch(torch)


class Gradient(Contraction):
    """The sum of a network's result, with its gradient for every operand."""

    def __init__(self, network):
        super().__init__(network, ", gradient")

    def in_numpy(self, arrays):
        steps = []

        def recorded(subscripts, *operands):
            steps.append((subscripts, operands, result := _einsum(subscripts, *operands)))
            return result

        value = self.network.contract_in_steps(recorded, arrays)
        # Each array is the operand of one step.
        cotangents = {id(value): np.ones_like(value)}
        for subscripts, (first, second), result in reversed(steps):
            left, right, output = re.split(",|->", subscripts)
            seed = cotangents.pop(id(result))
            cotangents[id(first)] = _pulled_back(output, seed, right, second, left, first.shape)
            cotangents[id(second)] = _pulled_back(output, seed, left, first, right, second.shape)
        return value.sum(), [cotangents[id(x)] for x in arrays]

    def in_tfc(self):
        value = super().in_tfc()
        return tfc.value_and_grad(lambda arrays: value(arrays).sum())

    def in_jax(self, jax):
        value = super().in_jax(jax)
        return jax.value_and_grad(lambda arrays: value(arrays).sum())

    def in_torch(self, torch):
        def with_gradient(value, leaves):
            total = value(leaves).sum()
            return total, torch.autograd.grad(total, leaves)

        return {name: partial(with_gradient, value) for name, value in super().in_torch(torch).items()}


_einsum = partial(np.einsum, optimize=True)


def _pulled_back(output, seed, other_term, other, term, shape):
    """The cotangent of the operand `term`. It is constant along an axis that this operand alone has."""
    shared = "".join(label for label in dict.fromkeys(term) if label in output + other_term)
    distinct, cotangent = "".join(dict.fromkeys(term)), np.zeros(shape)
    lonely = [axis for axis, label in enumerate(distinct) if label not in shared]
    diagonal = np.einsum(f"{term}->{distinct}", cotangent) if term else cotangent
    diagonal[...] = np.expand_dims(_einsum(f"{output},{other_term}->{shared}", seed, other), lonely)
    return cotangent


def _blanks(*shapes, dtype=np.float64):
    return tuple(np.broadcast_to(np.zeros((), dtype), shape) for shape in shapes)


def _products(suite, dtype, sizes):
    return [Formula(suite, formulas.product(f"{n}x{n}", dtype, (n, n), (n, n), _blanks)) for n in sizes]


def _streams(shape):
    def total(axis):
        return formulas.Case(f"`sum(x, {axis})`", lambda xp, x: xp.sum(x, axis), _blanks(shape), ("[m, n]",))

    return [Formula(STREAMS, case) for case in (*map(total, (0, 1, (0, 1))), *formulas.fused(shape, _blanks))]


def problems(small, network_files):
    """At full size an array of a stream has 1 GiB, so that neither a cache nor the cost of a call counts."""
    shape = (48, 80) if small else (8192, 16384)
    permuted = ((2, 40), (4, 6)) if small else ((2, 11264), (4, 104), (6, 22), (13, 4))
    networks = [Network(file) for file in network_files]
    return [
        *_products(PRODUCTS, "float64", (72,) if small else (4096, 8192)),
        *_products(PRODUCTS, "complex128", (40,) if small else (2048, 4096)),
        *_products(SINGLE_PRODUCTS, "float32", (72,) if small else (4096,)),
        Copy(shape),
        *_streams(shape),
        *(Formula(PERMUTATIONS, case) for case in formulas.permutations(permuted, _blanks)),
        Circuit(*((6, 2) if small else (24, 4))),
        *map(Contraction, networks),
        *(Gradient(network) for network in networks if network.has_gradient),
    ]
