"""Random contractions against `numpy.einsum`."""

from typing import NamedTuple

import numpy as np
import opt_einsum
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.op_cases.case import ANY, assert_matches, sample
from support.targets import TARGETS

import tfc

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=120)

LABELS = "ABabc"
# In the same order, on which an implicit output depends.
UNICODE = str.maketrans(LABELS, "éλж中😀")


class Contraction(NamedTuple):
    terms: list[str]
    output: str | None
    operands: list[np.ndarray]

    @property
    def subscripts(self):
        return ",".join(self.terms) + ("" if self.output is None else f"->{self.output}")

    def check(self, found):
        assert_matches([found], [np.asarray(np.einsum(self.subscripts, *self.operands))], 64, self.subscripts)


@st.composite
def contractions(draw, dtypes=("f8", "c16", "f4", "i1", "u8", "?")):
    sizes = {label: draw(st.sampled_from([2, 3, 4, 2, 3, 1, 0])) for label in LABELS}
    batch, dtype = draw(st.lists(st.integers(1, 3), max_size=2)), np.dtype(draw(st.sampled_from(dtypes)))
    terms, operands = [], []
    for position in range(draw(st.integers(1, 4))):
        labels = draw(st.lists(st.sampled_from(LABELS), max_size=3))
        stretched = draw(st.sampled_from([None, None, None, *labels]))
        shape = [1 if label == stretched else sizes[label] for label in labels]
        if draw(st.booleans()):
            at = draw(st.integers(0, len(labels)))
            labels.insert(at, "...")
            shape[at:at] = [draw(st.sampled_from([size, 1])) for size in batch[draw(st.integers(0, 2)) :]]
        terms.append("".join(labels))
        operands.append(sample(ANY, tuple(shape), dtype, position))
    kept = ["...", *(label for label in LABELS if label in "".join(terms) and draw(st.booleans()))]
    return Contraction(terms, draw(st.none() | st.permutations(kept).map("".join)), operands)


def as_numbers(term):
    return [... if label == "." else LABELS.index(label) for label in term.replace("...", ".")]


@seeded
@given(contractions())
def test_every_spelling(c):
    c.check(tfc.einsum(c.subscripts, *c.operands))
    c.check(tfc.einsum(c.subscripts.translate(UNICODE).replace(",", " , "), *c.operands))
    interleaved = [x for operand, term in zip(c.operands, c.terms) for x in (operand, as_numbers(term))]
    c.check(tfc.einsum(*interleaved, *([] if c.output is None else [as_numbers(c.output)])))


@seeded
@given(contractions(), st.data())
def test_every_path_gives_the_same_result(c, data):
    path = [tuple(data.draw(st.permutations(range(left)))[:2]) for left in range(len(c.terms), 1, -1)]
    methods = [True, False, "greedy", "optimal", "dp", opt_einsum.RandomGreedy(max_repeats=2)]
    for optimize in (path, ["einsum_path", *path], data.draw(st.sampled_from(methods))):
        c.check(tfc.einsum(c.subscripts, *c.operands, optimize=optimize))


@settings(seeded, max_examples=30)
@given(contractions(("f8", "c16")))
def test_derivatives(c):
    tfc.check_grads(lambda *operands: tfc.einsum(c.subscripts, *operands), c.operands)


@pytest.mark.sampled(5)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "symbolic"])
@settings(seeded, max_examples=3)
@given(batch=st.lists(contractions(), min_size=8, max_size=8))
def test_compiled(batch, dynamic, target):
    def contract_all(operands):
        return [tfc.einsum(c.subscripts, *arrays) for c, arrays in zip(batch, operands)]

    for c, found in zip(batch, tfc.jit(contract_all, dynamic=dynamic, target=target)([c.operands for c in batch])):
        c.check(found)


def test_an_explicit_path_sets_the_order():
    chain = tfc.jit(lambda *xs, path: tfc.einsum("ij,jk,kl", *xs, optimize=path), static_argnames="path")
    operands = np.ones((2, 3)), np.ones((3, 5)), np.ones((5, 7))
    assert "2x5xf64" in chain.lower(*operands, path=((0, 1), (0, 1))).text("tfc")
    assert "3x7xf64" in chain.lower(*operands, path=((1, 2), (0, 1))).text("tfc")


def test_a_path_follows_the_sizes_of_the_calls():
    compiled = tfc.jit(lambda *x: np.einsum("ab,bc,cd->ad", *x), signature=("f64[a, b]", "f64[b, c]", "f64[c, d]"))
    tall, flat = [(600, 600), (600, 600), (600, 2)], [(2, 600), (600, 600), (600, 600)]
    small = [(2, 30), (30, 30), (30, 30)]
    for shapes, inner, compiles in [(tall, "b, d", 1), (small, "b, d", 1), (flat, "a, c", 2), (tall, "b, d", 2)]:
        a, b, c = (np.random.default_rng(0).uniform(size=shape) for shape in shapes)
        np.testing.assert_allclose(compiled(a, b, c), a @ b @ c, rtol=1e-12)
        assert f"#tfc.shape<{inner}>" in compiled.lower(a, b, c).text("ad")
        assert compiled.compile_count == compiles
