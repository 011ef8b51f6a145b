"""A tensor network from a file, with the path along which it is contracted."""

import json
import math
import string
from collections import Counter

import numpy as np
import opt_einsum

# A gradient keeps every intermediate, which past this many elements does not fit in memory.
MAX_ELEMENTS_FOR_GRADIENT = 1 << 26


class Network:
    def __init__(self, file):
        data = json.loads(file.read_text(encoding="utf-8"))
        self.name, self.subscripts, self.shapes = file.stem, data["subscripts"], data["shapes"]
        self.path = [tuple(pair) for pair in data["path"]]
        inputs, self.output = self.subscripts.split("->")
        self.inputs = inputs.split(",")
        self.sizes = {label: n for term, shape in zip(self.inputs, self.shapes) for label, n in zip(term, shape)}
        self.steps = list(self._pairwise_steps())
        self.largest = max(size for *_, size in self.steps)
        self.has_gradient = self.largest <= MAX_ELEMENTS_FOR_GRADIENT

    def operands(self):
        """Seeded and positive, with a mean that makes each element of the result about 1."""
        random, uses = np.random.default_rng(0), Counter("".join(self.inputs))
        share = {label: 1 if label in self.output else size ** (-1 / uses[label]) for label, size in self.sizes.items()}
        return [
            random.uniform(0.5, 1.5, shape) * math.prod(share[label] for label in term)
            for term, shape in zip(self.inputs, self.shapes)
        ]

    def signature(self):
        """One symbol for each size that occurs."""
        return [f"[{', '.join(f'n{size}' for size in shape)}]" for shape in self.shapes]

    def _pairwise_steps(self):
        """Each step in letters of its own, since PyTorch has only 52. The result's axes are in `bmm`'s order."""
        terms = list(self.inputs)
        for pair in self.path:
            second, first = (terms.pop(position) for position in sorted(pair, reverse=True))
            needed = set(self.output).union(*terms)
            shared = [label for label in first if label in second]
            kept = "".join(label for label in dict.fromkeys([*shared, *first, *second]) if label in needed)
            terms.append(kept if terms else self.output)
            letters = str.maketrans(dict(zip(dict.fromkeys(first + second), string.ascii_letters)))
            size = math.prod(self.sizes[label] for label in kept)
            yield sorted(pair, reverse=True), f"{first},{second}->{terms[-1]}".translate(letters), size

    def contract_in_steps(self, einsum, operands):
        operands = list(operands)
        for positions, subscripts, _ in self.steps:
            second, first = (operands.pop(position) for position in positions)
            operands.append(einsum(subscripts, first, second))
        return operands[0]

    def ways_in_torch(self, torch):
        """Neither way of driving PyTorch is always the faster."""
        expression = self.expression()
        return {
            "PyTorch einsum": lambda xs: self.contract_in_steps(torch.einsum, xs),
            "PyTorch opt_einsum": lambda xs: expression(*xs, backend="torch"),
        }

    def expression(self):
        return opt_einsum.contract_expression(self.subscripts, *map(tuple, self.shapes), optimize=self.path)

    def contract(self, einsum, operands):
        return einsum(self.subscripts, *operands, optimize=self.path)
