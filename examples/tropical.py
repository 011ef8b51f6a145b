"""An extension op: the max-plus matrix product, `c[i, j] = max(a[i, k] + b[k, j] for k)`.

Its powers hold the heaviest paths of a graph, and the gradient of a path's weight marks its edges.
"""

import numpy as np

import tfc


def _best_terms(a, b):
    sums = a[:, :, None] + b[None, :, :]
    return np.max(sums, axis=1), np.argmax(sums, axis=1)


def _infer(a, b):
    shape = (a.shape[0], b.shape[1])
    return [(shape, a.dtype), (shape, np.int64)]


best_terms = tfc.ExtensionOp("example.max_plus.v1", infer=_infer, impl=_best_terms, host=True)
rules = tfc.RuleSet()


@rules.linearize(best_terms)
def _gather_winners(inputs, outputs, tangents):
    """Only the winning term moves. Reverse mode transposes these gathers to scatters."""
    (da, db), winners = tangents, outputs[1]
    return tfc.take_along_axis(da, winners, 1) + tfc.take_along_axis(db, winners, 0), None


def max_plus(a, b):
    return best_terms(a, b)[0]


def heaviest_path(weights, edges):
    """Of the paths with that many edges from the first node to the last."""
    return tfc.fori_loop(1, edges, lambda _, row: max_plus(row, weights), weights[:1])[0, -1]


def main():
    weights = np.array([[0, 3, 1, 0], [0, 0, 1, 2], [0, 4, 0, 1], [0, 0, 0, 0.0]])
    with tfc.AdContext(rules).activate():
        weight, uses = tfc.jit(tfc.value_and_grad(heaviest_path))(weights, 3)
    print(f"weight {float(weight):g}, along the edges {np.argwhere(np.asarray(uses)).tolist()}")


if __name__ == "__main__":
    main()
