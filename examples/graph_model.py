"""A message-passing network, trained on a graph of a new size at every step, with one compile.

It learns a function of each node's neighbourhood: the mean of its neighbours' features, less its own.
"""

import numpy as np

import tfc

FEATURES, HIDDEN, STEPS = 4, 16, 600


def neighbour_mean(values, sources, targets):
    nodes = values.shape[0]
    degree = tfc.segment_sum(tfc.ones(targets.shape), targets, nodes)
    return tfc.segment_sum(values[sources], targets, nodes) / tfc.maximum(degree, 1)[:, None]


def loss(weights, features, sources, targets):
    hidden = tfc.tanh(features @ weights["embed"])
    prediction = hidden @ weights["own"] + neighbour_mean(hidden, sources, targets) @ weights["neighbours"]
    return tfc.mean((prediction - (neighbour_mean(features, sources, targets) - features)) ** 2)


@tfc.jit(signature=(None, f"f64[nodes, {FEATURES}]", "i64[edges]", "i64[edges]", "f64[]"))
def train(weights, features, sources, targets, rate):
    value, gradient = tfc.value_and_grad(loss)(weights, features, sources, targets)
    return value, {name: weight - rate * gradient[name] for name, weight in weights.items()}


def main():
    random = np.random.default_rng(0)
    shapes = {"embed": (FEATURES, HIDDEN), "own": (HIDDEN, FEATURES), "neighbours": (HIDDEN, FEATURES)}
    weights = {name: 0.1 * random.normal(size=shape) for name, shape in shapes.items()}
    print(f"{'step':>5} {'nodes':>6} {'edges':>6} {'loss':>9}")
    for step in range(STEPS + 1):
        nodes = int(random.integers(20, 400))
        sources, targets = random.integers(0, nodes, (2, random.integers(nodes, 4 * nodes)))
        value, weights = train(weights, random.normal(size=(nodes, FEATURES)), sources, targets, 0.3)
        if step % 100 == 0:
            print(f"{step:5} {nodes:6} {len(sources):6} {value:9.5f}")
    print(f"compiles: {train.compile_count}")


if __name__ == "__main__":
    main()
