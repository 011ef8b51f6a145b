"""Random programs that change arrays in place, through several names for the same memory.

Plain NumPy runs the program so far for each statement that is tried, on each set of arguments. It is kept if that
gives moderate numbers. The sizes differ from set to set, so shapes that agree on all of them agree for every size.
"""

import copy
import itertools
import linecache
import random
import re
import types
import warnings
from functools import partial

import numpy as np

# Name: dtype and shape. A program takes two of them, and the integers `k`.
ARGUMENTS = {"a": ("f8", "nm"), "b": ("f8", "mn"), "v": ("f8", "n"), "q": ("f8", "nn"), "t": ("f8", "n2m")}
ARGUMENTS |= {"z": ("c16", "nm"), "k": ("i8", "n")}
SIZES = [{"n": 3, "m": 4}, {"n": 6, "m": 3}, {"n": 4, "m": 9}]
LAYOUTS = ["rows", "rows", "rows", "columns", "columns", "gaps", "reversed"]
_TRIES, _MAX_MAGNITUDE, _MAX_DEPTH = 12, 40, 2
_INVALID = (ValueError, TypeError, IndexError, AttributeError, NameError, RuntimeWarning)

# Each template is listed under the dtype kinds that `x` may have. `Fields` fills it.
VIEWS = {
    "fci": [
        *["{x}[{basic}]"] * 8,
        *["{x}", "{x}.T"] * 2,
        *("np.flip({x}, {axis})", "np.moveaxis({x}, {axis}, 0)", "{x}.view()", "np.diagonal({x})"),
        # Views or copies, as the layout decides.
        *("{x}.reshape(-1)", "{x}.ravel()", "{x}.ravel(order='F')", "{x}.T.reshape(-1)", "{x}[{basic}].reshape(-1)"),
        *("{x}.reshape({x}.shape[::-1])", "{x}.reshape({x}.shape[::-1], order='F')", "{x}.reshape(1, *{x}.shape)"),
    ],
    "c": ["{x}.real", "{x}.imag"] * 5,
    "f": ["{x}.real", "{x}.conj()", "{x}.astype(float, copy=False)"],
}
COPIES = {
    "fci": [
        *("{x}.copy()", "np.copy({x})", "{x}.flatten()", "+{x}", "{x}.astype({x}.dtype)", "{x}[{before}{indices}]"),
        *("np.zeros_like({x})", "{x} + {same}", "{x}.T * 2", "{x}[{element}]", "np.roll({x}, 0)"),
    ],
    "fc": ["np.sin({x})", "{x} * {same}", "np.conj({x})", "np.where({mask}, {x}, 0.5)", "np.cumsum({x}, {axis}) / 4"],
    "f": ["{x} + 1j * {same}"],
}
WRITES = {
    "fci": [
        *["{x}[{key}] = {part}"] * 9,
        *("{x}[{before}1:] = {same}[{before}:-1]", "{x}[{before}:-1] += {same}[{before}1:]", "{x}[...] = {value}"),
        *("{x}[0], {x}[-1] = {x}[-1], {x}[0]", "{x}.fill({scalar})", "{x}.flat[::2] = {scalar}"),
        *("np.copyto({x}, {value})", "np.copyto({x}, {value}, where={mask})", "np.putmask({x}, {mask}, {scalar})"),
        *("np.put({x}, k, {scalar}, mode='wrap')", "np.put({x}, [0, -1, 0], {y}.flatten()[:2])"),
        *("np.fill_diagonal({x}, {scalar})", "np.fill_diagonal({x}, {y}.flatten())"),
        *("np.add.at({x}, {indices0}, {scalar})", "np.add.at({x}, {indices0}, {same}[{indices0}])"),
        *("np.add({x}, {value}, out={x})", "np.subtract({same}, {value}, out={x}, where={mask})"),
        *("{x}.shape = -1", "{x}.shape = {x}.shape[::-1]"),
    ],
    "fc": [
        *["{x}[{key}] {operator}= {part}", "{x} {operator}= {value}"] * 5,
        *("{x} /= 2 + {same}.real ** 2", "{x} **= 2", "{x} @= {x}.T @ {x} / 8", "{x} += {x}.T"),
        *("np.sin({same}, out={x})", "np.multiply({same}, {value}, {x}, where={mask})"),
        *("np.cumsum({same}, {axis}, out={x})", "np.sum({same}, 0, out={x}[0, ...])"),
        # Not np.negative, which in NumPy 2.4.6 misreads an operand with a stride of 64 bytes if `out` has gaps.
        *("np.multiply.at({x}, {indices0}, {scalar})", "np.subtract(0, {same}[{basic}], out={x}[{basic}])"),
    ],
    # The shift keeps a difference that should be zero away from the jump there.
    "f": [
        *("{x}.sort()", "{x}.sort({axis})", "np.clip({same}, -0.413, 0.613, out={x})"),
        *("{x} -= 0.137; {x} %= 0.713", "{x} -= 0.137; {x} //= 0.713"),
    ],
    "c": ["{x}.real = {same}.imag", "{x}.imag *= {same}.real", "{x} *= 1j"],
    "i": ["{x} {integer_operator}= 2", "{x} {integer_operator}= {same} % 2 + 1", "{x}[{key}] += 1", "{x}.sort()"],
}
_CHOICES = {
    "operator": ["+", "-", "*"],
    "integer_operator": ["+", "-", "*", "//", "%", "**", "<<", ">>", "&", "|", "^"],
    "window": [":", "1:", ":-1", "::2", "1::2", "::-1", "::-1", "::-2", "-2::-1"],
}


def fori_loop(lower, upper, body, value):
    for i in range(lower, upper):
        value = body(i, value)
    return value


def while_loop(holds, body, value):
    while holds(value):
        value = body(value)
    return value


def scan(body, value, rows):
    results = []
    for row in rows:
        value, result = body(value, row)
        results.append(np.array(result))
    return value, np.stack(results)


def cond(holds, yes, no, *operands):
    return (yes if holds else no)(*operands)


PYTHON = types.SimpleNamespace(fori_loop=fori_loop, while_loop=while_loop, scan=scan, cond=cond)
# A trace runs both branches, so each has to be valid.
_BOTH = types.SimpleNamespace(**vars(PYTHON) | {"cond": lambda holds, yes, no, x: (no(x), yes(x))[1]})


def laid_out(x, layout):
    if layout == "gaps":
        return np.repeat(x, 2, -1)[..., ::2]
    return x[::-1].copy()[::-1] if layout == "reversed" else x.copy("F" if layout == "columns" else "C")


class Program:
    """`function(flow)` takes the arguments, and returns every array that has a name at its end."""

    def __init__(self, seed, length=8):
        self.seed, self.file = seed, f"<program {seed}>"
        choose, generator = random.Random(seed), np.random.default_rng(seed)
        self.names = [*choose.sample([name for name in ARGUMENTS if name != "k"], 2), "k"]
        self.layouts = [choose.choice(LAYOUTS) for _ in self.names]
        self.signature = [f"[{', '.join(ARGUMENTS[name][1])}]" for name in self.names]
        self.values = [[_values(generator, name, sizes) for name in self.names] for sizes in SIZES]
        self.directions = [[_values(generator, name, sizes) for name in self.names[:-1]] for sizes in SIZES]
        self.source = _Writer(self, choose).write(length)

    def arguments(self, size, step=0.0):
        """New arrays for `SIZES[size]`, moved by `step` along the directions."""
        *xs, k = self.values[size]
        moved = [x + step * direction for x, direction in zip(xs, self.directions[size])]
        return list(map(laid_out, [*moved, k], self.layouts))

    def function(self, flow):
        # So that errors and tracebacks can quote its lines.
        linecache.cache[self.file] = len(self.source), None, self.source.splitlines(keepends=True), self.file
        return partial(_load(self.source, self.file), flow)

    def shorter(self):
        """The programs without one statement, or without a body and its call, that NumPy still runs."""
        *lines, last = self.source.splitlines()
        for start in reversed(range(1, len(lines))):
            end = start
            if lines[start].lstrip().startswith("def "):
                if lines[start - 1].lstrip().startswith("return "):
                    continue  # The second branch goes with the first.
                name = lines[start].split()[1].split("(")[0]
                end = next(j for j in range(start + 1, len(lines)) if f"{name}," in lines[j])
            elif lines[start].lstrip().startswith("return ") or "flow." in lines[start]:
                continue
            text, program = "\n".join(lines[:start] + lines[end + 1 :]), copy.copy(self)
            names = [name for name in re.findall(r"\w+", last)[1:] if re.search(rf"\b{name}\b", text)]
            program.source = f"{text}\n    return [{', '.join(names)}]\n"
            try:
                for size, flow in itertools.product(range(len(SIZES)), [PYTHON, _BOTH]):
                    program.function(flow)(*program.arguments(size))
            except _INVALID:
                continue
            yield program

    def __str__(self):
        return f"# seed {self.seed}, layouts {dict(zip(self.names, self.layouts))}\n{self.source}"


def _values(generator, name, sizes):
    dtype, axes = ARGUMENTS[name]
    shape = [sizes.get(axis) or int(axis) for axis in axes]
    if dtype == "i8":
        return generator.integers(0, 6, shape)
    real, imaginary = generator.uniform(-1, 1, (2, *shape))
    return real + 1j * imaginary if dtype == "c16" else real


def _load(source, file, **scope):
    scope |= {"np": np}
    exec(compile(source, file, "exec"), scope)
    return scope["program"]


class Unfit(Exception):
    pass


class Fields(dict):
    """The fields of one statement, each chosen when it is first named."""

    def __init__(self, writer, kinds, is_written=False):
        self.writer, self.choose = writer, writer.choose
        self["x"] = self.pick(lambda x: x.dtype.kind in kinds and x.ndim and (x.flags.writeable or not is_written))
        self.x = writer.seen[0][self["x"]]

    def __missing__(self, name):
        self[name] = self.choose.choice(_CHOICES[name]) if name in _CHOICES else getattr(self, name)()
        return self[name]

    def one_of(self, *templates):
        return self.choose.choice(templates).format_map(self)

    def pick(self, fits, names=None):
        """Mostly an array that another name shows too."""
        arrays = self.writer.seen[0]
        names = [name for name in (arrays if names is None else names) if fits(arrays[name])]
        if not names:
            raise Unfit
        weights = [(0.3 if arrays[name].dtype.kind == "i" else 1) * len(self.writer.aliases(name)) for name in names]
        return self.choose.choices(names, weights)[0]

    def is_castable(self, y):
        return np.can_cast(y.dtype, self.x.dtype)

    def _ending_as(self, trimmed):
        seen = self.writer.seen
        names = [y for y in seen[0] if all(at[y].shape == trimmed(at[self["x"]].shape, at[y].ndim) for at in seen)]
        return self.pick(self.is_castable, names)

    def y(self):
        return self.pick(self.is_castable)

    def same(self):
        """An array with the shape of `x`, which often overlaps it."""
        self["twin"] = self._ending_as(lambda shape, rank: shape)
        return self.one_of("{twin}", "{twin}", "{twin}[::-1]", "{twin}[..., ::-1]")

    def suffix(self):
        return self._ending_as(lambda shape, rank: shape[len(shape) - rank :])

    def scalar(self):
        first = f"{self['y']}[{', '.join('0' * self.writer.seen[0][self['y']].ndim) or '()'}]"
        return self.one_of("3", first) if self.x.dtype.kind == "i" else self.one_of("0.75", first, "{y}.sum() / 9")

    def value(self):
        return self.one_of("{same}", "{same}", "{suffix}", "{scalar}")

    def part(self):
        return self.one_of("{scalar}", "{same}[{key}]", "{same}[{key}]", "{same}[{key}] * {scalar}")

    def axis(self):
        return self.choose.randrange(self.x.ndim)

    def before(self):
        return ":, " * self["axis"]

    def position(self, axis):
        traced = f"{self.choose.choice(['k[0]', 'k[-1]', *self.writer.counters * 4])} % {self['x']}.shape[{axis}]"
        return self.choose.choice(["0", "-1", "1", traced, traced, f"-1 - {traced}"])

    def element(self):
        return ", ".join(map(self.position, range(self.x.ndim)))

    def basic(self):
        """A key that leaves an axis."""
        axes = range(self.choose.randint(1, self.x.ndim))
        kept = self.choose.randrange(self.x.ndim)
        parts = [
            self.choose.choice(_CHOICES["window"])
            if axis == kept or self.choose.random() < 0.5
            else self.position(axis)
            for axis in axes
        ]
        if self.x.ndim < 3 and self.choose.random() < 0.1:
            parts.insert(self.choose.randint(0, len(parts)), "None")
        return ", ".join(parts)

    def indices(self, axis=None):
        """With duplicates."""
        length = f"{self['x']}.shape[{self['axis'] if axis is None else axis}]"
        return self.choose.choice([f"k % {length}", f"k % {length}", "[0, -1, 0]", "np.array([[1, 0], [1, 1]])"])

    def indices0(self):
        return self.indices(0)

    def mask(self):
        # No statement makes this number, so that rounding decides no comparison.
        return self.one_of("{same}.real > 0.1371", "{same}.real < 0.1371")

    def key(self):
        return self.one_of(
            *["{basic}"] * 5,
            *("{element}", "{element}", "..., {window}", "{before}{indices}", "{before}{indices}", "{mask}", "{mask}"),
            "k % {x}.shape[0], k[::-1] % {x}.shape[1]",
            "{window}, k % {x}.shape[1]",
            "{same}[:, 0].real > 0.1371",
            "{before}k[0] % {x}.shape[{axis}] :",
        )


class _Writer:
    def __init__(self, program, choose):
        self.program, self.choose, self.count = program, choose, 0
        self.lines = [f"def program(flow, {', '.join(program.names)}):"]
        # The lines that end the open bodies, the names in scope, and the counters of the open loops.
        self.ending, self.names, self.counters, self.depth = [], list(program.names), [], 1
        self.seen = self.run([], self.names, [])

    def write(self, length):
        for _ in range(2):
            self.attempt(partial(self.define, VIEWS))
        self.extend(length - 2)
        return "\n".join([*self.lines, f"    return [{', '.join(self.names)}]\n"])

    def aliases(self, name):
        arrays = self.seen[0]
        return [y for y in arrays if y == name or np.may_share_memory(arrays[y], arrays[name])]

    def indented(self, *lines):
        return ["    " * self.depth + line for line in lines]

    def run(self, lines, names, ending):
        """For each size, the arrays that the names have after the lines."""
        look = f"look({', '.join(f'{name}={name}' for name in names)})"
        seen, latest = [], {}

        def look_at(**arrays):
            if not all(x.size and x.ndim < 4 and abs(x).max() < _MAX_MAGNITUDE for x in arrays.values()):
                raise Unfit
            latest.update(arrays)

        source = "\n".join([*self.lines, *lines, *self.indented(look), *ending])
        function = _load(source, "<trial>", look=look_at)
        with warnings.catch_warnings(action="error"):
            try:
                for size in range(len(SIZES)):
                    for flow in [PYTHON, _BOTH] if "flow.cond" in source else [PYTHON]:
                        function(flow, *self.program.arguments(size))
                    seen.append(dict(latest))
            except _INVALID as error:
                raise Unfit from error
        return seen

    def add(self, lines, names, ending):
        self.seen = self.run(lines, names, ending)
        self.lines, self.names, self.ending = self.lines + lines, names, ending

    def attempt(self, make):
        for _ in range(_TRIES):
            state = dict(vars(self))
            try:
                return make()
            except Unfit:
                vars(self).update(state)

    def extend(self, length):
        kinds = [self.change, partial(self.define, VIEWS), partial(self.define, COPIES), self.nest]
        for _ in range(length - 1):
            self.attempt(self.choose.choices(kinds, [10, 5, 2, 1.5 * (self.depth <= _MAX_DEPTH)])[0])
        self.attempt(self.change)

    def filled(self, table, is_written=False):
        kinds, template = self.choose.choice([(kinds, each) for kinds in table for each in table[kinds]])
        return template.format_map(Fields(self, kinds, is_written))

    def new_name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def define(self, table):
        name = self.new_name("x")
        self.add(self.indented(f"{name} = {self.filled(table)}"), [*self.names, name], self.ending)

    def change(self):
        statement = self.filled(WRITES, is_written=True)
        # A body is traced once, so it cannot change a shape.
        if self.depth > 1 and ".shape = " in statement:
            raise Unfit
        self.add(self.indented(statement), self.names, self.ending)

    def body(self, header, hidden, own, counter, last, rest):
        """A function with random statements. The lines `last` end it, and `rest` follow it."""
        outer = self.names, self.ending, self.counters, self.depth
        opening, rest = self.indented(header[0]), self.indented(*rest)
        self.depth += 1
        self.counters = self.counters + counter
        names = [name for name in self.names if name not in hidden or name == "k"] + own
        self.add(opening + self.indented(*header[1:]), names, self.indented(last) + rest + self.ending)
        self.extend(self.choose.randint(1, 3))
        self.lines = self.lines + self.indented(last)
        self.names, self.ending, self.counters, self.depth = outer

    def nest(self):
        choose, x = self.choose, Fields(self, "fc")["x"]
        f, c, i, result = (self.new_name(prefix) for prefix in "fcix")
        first = choose.choice([x, x, f"{x}.copy()", f"{x} * 0.5"])
        # tfc refuses a body that changes one memory under two names, so few bodies may.
        hidden = self.aliases(x) if first == x and choose.random() < 0.95 else []
        following = choose.choice([c, c, f"np.sin({c})"])
        kind = choose.choice(["fori_loop", "fori_loop", "while_loop", "scan", "cond", "cond"])
        if kind == "fori_loop":
            call = f"{result} = flow.fori_loop(0, {choose.choice(['2', '3', 'k.shape[0]'])}, {f}, {first})"
            self.body([f"def {f}({i}, {c}):"], hidden, [c], [i], f"return {following}", [call])
        elif kind == "while_loop":
            call = f"_, {result} = flow.while_loop(lambda s: s[0] < 2, {f}, (0, {first}))"
            self.body([f"def {f}(s):", f"{i}, {c} = s"], hidden, [c], [i], f"return {i} + 1, {following}", [call])
        elif kind == "scan":
            rows, row = Fields(self, "fc")["x"], self.new_name("r")
            if rows in hidden:
                rows = f"{rows}.copy()"
            else:
                hidden = hidden + self.aliases(rows)
            stacked = self.new_name("x")
            call = f"{result}, {stacked} = flow.scan({f}, {first}, {rows})"
            self.body([f"def {f}({c}, {row}):"], hidden, [c, row], [], f"return {following}, {row}", [call])
        else:
            g, holds = self.new_name("f"), choose.choice(["k[0] > 2", f"{x}.real.sum() > 0.1371"])
            following = choose.choice([c, *[f"np.sin({c})", f"{c} * 0.5"] * 3])
            alone = f"{result} = flow.cond({holds}, {f}, lambda c: c * 0.5, {first})"
            self.body([f"def {f}({c}):"], hidden, [c], [], f"return {following}", [alone])
            call = f"{result} = flow.cond({holds}, {f}, {g}, {first})"
            self.body([f"def {g}({c}):"], hidden, [c], [], f"return {following}", [call])
        self.add(self.indented(call), [*self.names, result, *([stacked] if kind == "scan" else [])], self.ending)
