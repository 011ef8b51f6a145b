"""Random Python functions of branches, loops and jumps, over arrays that share memory and change in place."""

import random
import runpy

ARRAYS, FLOATS, INTEGERS = ("a", "b", "c"), ("s", "t"), ("k",)
HEAD = """import numpy as np
def program(a, b):
    n = len(a)
    c, s, t, k = np.zeros(n), 0, 0.5, 1
    box = {"w": b * 2, "count": 0}
"""


class Writer:
    def __init__(self, seed):
        self.random, self.counters, self.loops, self.names = random.Random(seed), [], 0, 0
        # Most programs that let names share arrays freely are refused, so most do it seldom.
        self.sharing = self.random.choice([0, 0.1, 0.1, 0.4])

    def pick(self, *options):
        return self.random.choice(options)

    def index(self):
        return self.pick("0", "-1", "k % n", *(f"{i} % n" for i in self.counters))

    def scalar(self):
        x, y = self.pick(*ARRAYS), self.pick(*FLOATS)
        return self.pick(f"{x}[{self.index()}]", f"{x}.mean()", y, f"{y} * 0.5", "0.25", f"max({y}, {x}[0])")

    def condition(self, depth=0):
        simple = [f"{self.scalar()} > {self.pick('0.013', '-0.317', '0.421')}", "k % 2 == 0", "n > 5"]
        simple += [f"{i} % 3 == 1" for i in self.counters]
        if depth or self.random.random() < 0.7:
            return self.pick(simple[0], *simple)
        return self.pick("{} and {}", "{} or {}", "not ({} and {})").format(self.condition(1), self.condition(1))

    def simple(self):
        (x, y), s = self.random.sample([*ARRAYS, 'box["w"]'], 2), self.pick(*FLOATS)
        if self.random.random() < self.sharing:
            return self.pick(f"{x} = {y}", f"{x}, {y} = {y}, {x}", f"{x}, {y} = {y}, {x}", f"{x} = {y}[::-1]")
        return self.pick(
            f"{x} = np.sin({y} + {self.scalar()})",
            f"{x} = {y}.copy()",
            f"{x} *= 0.75",
            f"{x}[{self.index()}] = np.cos({self.scalar()})",
            f"{x}[1:] = 0.5 * ({x}[:-1] - {y}[1:])",
            f"{x}[:{self.index()}] += 0.01",
            f"{s} = np.tanh({self.scalar()} + {self.scalar()})",
            f"{s} = {self.scalar()} if {self.condition()} else {self.scalar()}",
            f"{s} += 0.125",
            "k += 1",
            'box["count"] += 2',
        )

    def result(self):
        return f'return {self.pick(*ARRAYS)} * 1, box["w"] * 1, s + t, k + box["count"]'

    def jump(self):
        return self.pick(self.result(), *["break", "continue"] * (2 * bool(self.loops)))

    def block(self, depth):
        return [f"    {line}" for _ in range(self.random.randint(1, 3)) for line in self.statement(depth)]

    def statement(self, depth):
        kind = self.pick("simple", "simple", "simple", "jump", *["if", "for", "while"] * (depth < 3))
        if kind == "simple":
            return [self.simple()]
        if kind == "jump":
            return [f"if {self.condition()}:", f"    {self.simple()}", f"    {self.jump()}"]
        if kind == "if":
            return [f"if {self.condition()}:", *self.block(depth + 1), *self.otherwise(depth, 0.5)]
        self.names += 1
        name, outer = f"i{self.names}", list(self.counters)
        steps = self.pick("n", "2", "35" if not outer else "3", "n - 1, 0, -2", "k % 4", *(f"{i} % 4" for i in outer))
        start = [f"for {name} in range({steps}):"]
        if kind == "while":
            start = [f"{name} = 0", f"while {name} < 4 and ({self.condition()}):", f"    {name} += 1"]
        self.counters, self.loops = [*outer, name], self.loops + 1
        body = self.block(depth + 1)
        self.counters, self.loops = outer, self.loops - 1
        return [*start, *body, *self.otherwise(depth, 0.2)]

    def otherwise(self, depth, chance):
        return ["else:", *self.block(depth + 1)] if self.random.random() < chance else []


def source_of(seed):
    writer = Writer(seed)
    return HEAD + "\n".join([*writer.block(0), *writer.block(0), f"    {writer.result()}", ""])


def program_of(seed, folder):
    (file := folder / f"program_{seed}.py").write_text(source_of(seed))
    return runpy.run_path(str(file))["program"]
