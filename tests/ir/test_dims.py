"""Symbolic sizes against Python's integers, and the reading of signatures."""

import contextlib
import itertools
import operator
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.fuzzing import fuzzed

import tfc
from tfc.ir import dims
from tfc.ir.dim_text import format_relation, parse_dim, parse_relation
from tfc.ir.relations import Relation, at_most, equal, unequal
from tfc.ir.signature import parse_spec, solve

n, m = dims.symbol("n"), dims.symbol("m")
POINTS = [{"n": a, "m": b} for a, b in itertools.product([0, 1, 2, 3, 4, 7, 12, 101], repeat=2)]
ON_INTS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "min": min,
    "max": max,
}
ON_DIMS = ON_INTS | {"min": dims.minimum, "max": dims.maximum}
COMPARISONS = {"eq": operator.eq, "ne": operator.ne, "le": operator.le}

seeded = fuzzed(300)
trees = st.recursive(
    st.sampled_from(["n", "m", "n", "m", -3, -1, 1, 2, 3, 4]),
    lambda inner: st.tuples(st.sampled_from(list(ON_INTS)), inner, inner),
    max_leaves=8,
)


def evaluate(tree, values, operators=ON_INTS):
    if isinstance(tree, tuple):
        name, left, right = tree[0], evaluate(tree[1], values, operators), evaluate(tree[2], values, operators)
        return operators[name](left, right)
    return values.get(tree, tree)


def symbolic(tree):
    try:
        return evaluate(tree, {"n": n, "m": m}, ON_DIMS)
    except ZeroDivisionError:
        return 0  # It has no value at any point, so nothing is compared with it.


def defined_values(*trees):
    for point in POINTS:
        try:
            yield point, *(evaluate(tree, point) for tree in trees)
        except ZeroDivisionError:
            continue


@seeded
@given(trees)
def test_arithmetic_agrees_with_int(tree):
    size = symbolic(tree)
    for point, expected in defined_values(tree):
        assert dims.substitute(size, point) == expected


@seeded
@given(trees)
def test_substitution_replaces_all_symbols_at_once(tree):
    swapped = dims.substitute(symbolic(tree), {"n": m, "m": dims.maximum(n - 1, 0)})
    for point, expected in defined_values(tree):
        assert dims.substitute(swapped, {"m": point["n"], "n": point["m"] + 1}) == expected


@seeded
@given(st.sampled_from(list(COMPARISONS)), trees, trees)
def test_a_decided_relation_is_decided_rightly(kind, left, right):
    relation = Relation(kind, symbolic(left), symbolic(right))
    verdict, opposite = relation.decide(), relation.negated().decide()
    for point, a, b in defined_values(left, right):
        truth = COMPARISONS[kind](a, b)
        assert verdict in (None, truth)
        assert opposite in (None, not truth)
        assert relation.substitute(point).decide() is truth


@seeded
@given(trees)
def test_text_and_pickle_round_trip(tree):
    size = symbolic(tree)
    assert parse_dim(str(size)) == size
    assert parse_relation(format_relation(at_most(size, n))) == at_most(size, n)
    assert pickle.loads(pickle.dumps(size)) == size


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("(n + 1)*(n - 1)", "n*n - 1"),
        ("n - min(n, 1)", "max(n - 1, 0)"),
        ("min(n, m)", "min(m, n)"),
        ("min(n, m) + max(n, m)", "n + m"),
        ("(2*n + 1)//2", "n"),
        ("(n//2)//3", "n//6"),
        ("(n*m + m)//m", "n + 1"),
        ("n//3*3 + n % 3", "n"),
        ("max(max(n - 1, 0) - 1, 0)", "max(n - 2, 0)"),
        ("max(n, 0)", "n"),
    ],
)
def test_equal_sizes_have_one_form(left, right):
    assert parse_dim(left) == parse_dim(right)
    assert hash(parse_dim(left)) == hash(parse_dim(right))


@pytest.mark.parametrize(
    ("relation", "verdict"),
    [
        (at_most(n // 2, n), True),
        (at_most(n % 3, 2), True),
        (at_most(dims.minimum(n, m), n), True),
        (unequal(2 * n, 2 * m + 1), True),
        (equal(n + 1, 0), False),
        (at_most(n + 1, n), False),
        (at_most(1, n), None),
        (equal(n, m), None),
    ],
)
def test_common_relations_are_decided(relation, verdict):
    assert relation.decide() is verdict


@pytest.mark.parametrize("text", ["f64[n, 3]", "c128[2*n + 1]", "i64[]", "[n, d]", "bool[0]", "f32[χ]"])
def test_a_signature_entry_round_trips(text):
    assert str(parse_spec(f" {text.replace(', ', ' ,')}\n")) == text


@pytest.mark.parametrize(
    "text",
    [
        *["", "f64", "f64[n", "f64(n)", "f65[n]", "float64[n]", "f64[n][m]", "f64[n], f64[m]", "f64[n] # rows"],
        *["f64[n m]", "f64[,]", "f64[?]", "f64[-1]", "f64[1.5]", "f64[n/2]", "f64[n**2]", "f64[n//0]", "f64[...]"],
        *["f64[None]", "f64[True]", "f64['n']", "f64[2n]", "f64[abs(n)]", "f64[min(n)]", "f64[\0]", "f64[\ud800]"],
    ],
    ids=ascii,
)
def test_a_malformed_entry_is_refused_with_a_way_out(text):
    with pytest.raises(tfc.SignatureError) as caught:
        parse_spec(text)
    assert caught.value.hint


@pytest.mark.parametrize("sizes", ["1, " * 65, "n + " * 30_000 + "1", "-" * 5000 + "n", "9" * 30], ids=len)
def test_an_entry_past_a_limit_is_refused(sizes):
    with pytest.raises(tfc.LimitError):
        parse_spec(f"f64[{sizes}]")


spaces = st.sampled_from(["", "", " ", "\t", "\n"])
texts = st.recursive(
    st.sampled_from(["n", "m", "χ", "0", "1", "2", "7", "1_0", str(2**62)]),
    lambda inner: st.one_of(
        st.tuples(inner, spaces, st.sampled_from(["+", "-", "*", "//", "%"]), spaces, inner).map("".join),
        st.builds("{}({})".format, st.sampled_from(["", "-"]), inner),
        st.builds(
            "{}({})".format, st.sampled_from(["min", "max"]), st.lists(inner, min_size=2, max_size=3).map(",".join)
        ),
    ),
    max_leaves=8,
)


@seeded
@given(texts)
def test_a_size_means_what_python_makes_of_its_text(text):
    values = {}
    for a, b in itertools.product([0, 1, 3, 12], repeat=2):
        with contextlib.suppress(ZeroDivisionError):
            values[a, b] = eval(f"({text})", {"n": a, "m": b, "χ": 5})
    try:
        size = parse_dim(text)
    except tfc.LimitError:
        assert str(2**62) in text
    except tfc.SignatureError:
        assert not values
    else:
        assert {(a, b): dims.substitute(size, {"n": a, "m": b, "χ": 5}) for a, b in values} == values
        assert parse_dim(str(size)) == size


@pytest.mark.slow
@seeded
@given(st.sampled_from(["f64", "c128 ", "bool", ""]), st.lists(texts, max_size=3), st.data())
def test_a_damaged_entry_is_read_or_refused(dtype, sizes, data):
    text = f"{dtype}[{', '.join(sizes)}]"
    start = data.draw(st.integers(0, len(text)))
    stray = data.draw(st.text("nm012+-*/%(),[] #.'\\:=", max_size=4) | st.text(max_size=2))
    try:
        spec = parse_spec(text[:start] + stray + text[start + data.draw(st.integers(0, 2)) :])
    except (tfc.SignatureError, tfc.LimitError) as error:
        assert error.hint
    else:
        assert parse_spec(str(spec)) == spec


def test_symbols_are_read_from_linear_sizes():
    declared = [(2 * n + 1, n + m), (n * m,)]
    assert solve(declared, [(7, 8), (15,)]) == ({"n": 3, "m": 5}, [])
    for broken in ([(6, 8), (12,)], [(7, 2), (0,)], [(7, 8), (14,)]):
        assert solve(declared, broken)[1]
    with pytest.raises(tfc.SignatureError, match="cannot be read"):
        solve([(n * m,)], [(6,)])
