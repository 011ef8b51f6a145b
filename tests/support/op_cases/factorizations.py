"""Rows of the factorisations and solves. Each takes several functions, and only what no choice of sign changes."""

from functools import partial

import numpy as np
import scipy.linalg

import tfc
from support.op_cases.case import ANY, Bad, Case
from tfc.frontend.core.bind import bind, bind_many
from tfc.ir.ops import factorizations


class InDouble(Case):
    """These rows are long, and compile for every target. test_linalg*.py has their other dtypes and sizes."""

    def dtypes(self, taken=True):
        return [np.dtype(np.float64)] if taken else []


def spread(random, shape, dtype):
    """Well-conditioned matrices, whose singular values and eigenvalues lie apart."""
    real, imag = random.uniform(-1, 1, (2, *shape))
    k = max(*shape[-2:], 1)
    return np.eye(*shape[-2:]) * (1 + np.arange(shape[-1]) / k) + (real + 1j * imag * (dtype.kind == "c")) / (8 * k)


def svd(xp, a):
    u, s, vh = xp.linalg.svd(a, full_matrices=False)
    return u @ vh, s


def solves(xp, a, b):
    return xp.linalg.solve(a, b), *xp.linalg.qr(a), xp.linalg.cholesky(a), xp.linalg.det(a / 1.5)


def of_values(xp, a):
    la = xp.linalg
    values = (
        la.svdvals(a),
        la.eigvalsh(a),
        la.eigh(a).eigenvalues,
        *la.slogdet(a),
        la.cond(a),
        la.matrix_norm(a, ord="nuc"),
    )
    return *values, la.matrix_rank(a, 1.5), la.eigvals(a).sum() + 0j, abs(la.eig(a).eigenvectors).sum()


def inverses(xp, a, b):
    la = xp.linalg
    return la.inv(a), la.matrix_power(a, 3), la.tensorinv(a, 1), la.tensorsolve(a, b), la.pinv(a), la.lstsq(a, b)[0]


def truncations(xp, a):
    (u, s, vh), (q, b) = xp.linalg.svd_truncated(a, 2), xp.linalg.low_rank(a, rtol=0.7)
    return (u * s) @ vh, q @ b


def truncations_by_numpy(_, a):
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return [(u[:, :rank] * s[:rank]) @ vh[:rank] for rank in (2, np.sum(s > 0.7 * s[0]))]


def of_scipy(la, a):
    return la.expm(a), *la.lu(a), la.solve_triangular(a, a, lower=True)


def of_bands_and_roots(la, a):
    return la.solve_banded((1, 1), a + 2, a), la.sqrtm(a), la.logm(a)


def further(xp, a):
    la = xp.linalg
    (p, lower, upper, q, _), null = la.full_piv_lu(a), la.null_space(a[:2])
    diagonals = a[0], a[1, 1:]
    values = la.eigh_tridiagonal(*diagonals)[0], la.eigvalsh_tridiagonal(*diagonals)
    return p.T @ lower @ upper @ q, null @ null.T, *values, la.rank_revealing_qr(a).R, la.lq(a).L, *la.polar(a)


def further_by_scipy(_, a):
    null, values = scipy.linalg.null_space(a[:2]), scipy.linalg.eigvalsh_tridiagonal(a[0], a[1, 1:])
    triangles = scipy.linalg.qr(a, pivoting=True)[1], np.linalg.qr(a.T).R.T
    return a, null @ null.T, values, values, *triangles, *scipy.linalg.polar(a)


def products(xp, a, b):
    la = xp.linalg
    return la.multi_dot([a.T, a, b]), la.cross(a, b), la.outer(b, b), la.trace(a), la.diagonal(a), la.vector_norm(a)


def of_rules(_, a, b):
    """The ops that only derivatives emit."""
    operands = [a, a, a, a, b, a, b, a[:1], b[:1], a, b]
    y, z = bind_many(factorizations.singular_resolvent, operands, {"adjoint": False})
    factor = tfc.linalg.cholesky(a)
    of_cholesky = (bind(op, factor, b) for op in (factorizations.cholesky_tangent, factorizations.cholesky_cotangent))
    return y, z, bind(factorizations.resolvent, a, a, b, a, b), bind(factorizations.cofactor, a), *of_cholesky


def of_rules_by_numpy(_, a, b):
    in_u, in_v = a.conj().T @ a, b.conj().T @ b
    even, odd = a * (in_u + in_v) / 2, b * (in_u - in_v) / 2
    y, z = a @ (even + odd) + (a - a @ in_u) * a[0], b @ (even - odd) + (b - b @ in_v) * b[0]
    # The derivative of the factor is the inverse of the linear map that gives the derivative of its square.
    factor, is_lower, of_cholesky = np.linalg.cholesky(a), np.tri(len(a), dtype=bool), np.zeros((2, *a.shape))
    units = np.eye(a.size).reshape(-1, *a.shape)[is_lower.ravel()]
    squaring = (units @ factor.T + factor @ units.mT)[:, is_lower].T
    of_cholesky[:, is_lower] = [np.linalg.solve(matrix, b[is_lower]) for matrix in (squaring, squaring.T)]
    return y, z, a @ (a * in_v), np.linalg.det(a) * np.linalg.inv(a).T, *of_cholesky


def of_partial_svd(_, a, b):
    """At these sizes it is the full one. tests/ops/test_partial_svd.py has the Krylov space."""
    operands = [tfc.stop_gradient(a), tfc.asarray(1)]
    _, s, _, known, rest = bind_many(factorizations.partial_svd, operands, {"measures_rest": True})
    operands = [a, a, a, a, b, a, b, a[:1], b[:1], known, rest, a, b]
    return s, *bind_many(factorizations.partial_resolvent, operands, {"adjoint": False})


def of_partial_svd_by_numpy(_, a, b):
    return np.linalg.svdvals(a), *of_rules_by_numpy(_, a, b)[:2]


def schur(_, a):
    values, t, z = bind_many(factorizations.ordered_schur, [a], {"order": "LM"})
    return abs(values), z @ t @ z.conj().T


def schur_by_numpy(_, a):
    return np.sort(abs(np.linalg.eigvals(a)))[::-1], a


Row = partial(InDouble, inputs=spread, smooth=False, ulps=1024)
SINGULAR = Bad(tfc.linalg.solve, ((2, 2), (2,)), tfc.LinAlgError, "singular")

CASES = [
    Row("solves", solves, "3, 3; 3, 2", rejects=(SINGULAR,)),
    Row("svd", svd, "3, 3", smooth=True),
    Row("spectral-values", of_values, "3, 3"),
    Row("inverses", inverses, "3, 3; 3", inputs=(spread, ANY)),
    Row("truncations", truncations, "3, 3", oracle=truncations_by_numpy),
    Row("of-scipy", lambda xp, a: of_scipy(xp.linalg, a), "3, 3", oracle=lambda _, a: of_scipy(scipy.linalg, a)),
    Row(
        "bands-and-roots",
        lambda xp, a: of_bands_and_roots(xp.linalg, a),
        "3, 3",
        oracle=lambda _, a: of_bands_and_roots(scipy.linalg, a),
    ),
    Row("further-factorisations", further, "3, 3", oracle=further_by_scipy),
    Row("schur", schur, "3, 3", oracle=schur_by_numpy),
    Row("linalg-products", products, "3, 3; 3", inputs=ANY),
    Row("of-rules", of_rules, "3, 3; 3, 3", inputs=(spread, ANY), oracle=of_rules_by_numpy),
    Row("of-partial-svd", of_partial_svd, "3, 3; 3, 3", inputs=(spread, ANY), oracle=of_partial_svd_by_numpy),
]
