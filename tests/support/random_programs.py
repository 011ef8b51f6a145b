"""Random programs, as Python source that a failing test prints.

A statement is kept only if it runs, and gives moderate numbers, on each set of arguments that the test will use.
"""

import random
import re
from contextlib import contextmanager
from functools import partial

import numpy as np

import tfc
from support.control_programs import PYTHON
from support.random_statements import ANY, CHOICES, INEXACT, INTEGER, NESTS, REAL

# The arguments, in terms of the two sizes that a test varies. Each inexact one has the dtype that the test gives.
SHAPES = [("n", "m"), ("m", "n"), ("n",), ("m", 3, "n"), (5, "m"), ("n", "n"), ()]
INTEGER_SHAPES = [("n",), ("m", 2), ()]
SIGNATURE = tuple(f"[{', '.join(map(str, shape))}]" for shape in SHAPES + INTEGER_SHAPES)
NAMES = [f"a{i}" for i in range(len(SIGNATURE))]
_TRIES, _MAX_ELEMENTS, _MAX_MAGNITUDE = 12, 30_000, 30


def arguments(n, m, dtype, seed=0):
    generator, sizes = np.random.default_rng(seed), {"n": n, "m": m}
    arrays = []
    for shape in SHAPES:
        real, imag = generator.uniform(-1, 1, (2, *(sizes.get(size, size) for size in shape)))
        arrays.append(np.asarray(real + 1j * imag if np.dtype(dtype).kind == "c" else real, dtype))
    return arrays + [generator.integers(-9, 10, [sizes.get(size, size) for size in shape]) for shape in INTEGER_SHAPES]


def number(x):
    return x if x.dtype.kind in INEXACT else x.astype(int) % 7 / 7


def summary(x):
    """A real number, whose gradient differs from element to element."""
    x = number(x)
    return np.sum((x * (x + 1)).real) / (2 + x.size)


def blend(x, *terms):
    """An array like `x`, of magnitude below 1."""
    total = sum((number(term) if x.dtype.kind == "c" else number(term).real for term in terms), x)
    return (total / (1 + (total * np.conj(total)).real)).astype(x.dtype)


ruled_sine = tfc.custom_vjp(tfc.sin)
ruled_sine.defvjp(lambda x: (ruled_sine(x), tfc.cos(x)), lambda slope, ct: (ct * slope,))
_GLOBALS = {"np": np, "tfc": tfc, "array": tfc.asarray, "ruled_sine": ruled_sine}
_GLOBALS |= {function.__name__: function for function in (number, summary, blend)}


class Unfit(Exception):
    pass


class Fields(dict):
    """The fields of one statement, each chosen when it is first named."""

    def __init__(self, block, choose, kinds):
        self.block, self.choose, self.kinds = block, choose, kinds
        self["x"] = self.pick(kinds)
        self.shape = block.shape(self["x"])

    def __missing__(self, name):
        self[name] = self.choose.choice(CHOICES[name]) if name in CHOICES else getattr(self, name)()
        return self[name]

    def pick(self, kinds, fits=lambda shape: True):
        """Mostly a value that nothing has used, so that statements form chains."""
        block = self.block
        names = [name for name in block.names if block.kind(name) in kinds and fits(block.shape(name))]
        if not names:
            raise Unfit
        unused = [name for name in names if name in block.unused]
        return self.choose.choice(unused if unused and self.choose.random() < 0.75 else names)

    def broadcasts(self, shape):
        return not shape or shape == self.shape[-len(shape) :]

    def mostly_scalar(self, shape):
        """Each reduction costs kernels, which are slow to compile."""
        return not shape or self.choose.random() < 0.15

    def y(self):
        return self.pick(self.kinds, self.broadcasts)

    def mixed(self):
        return self.pick(ANY, self.broadcasts)

    def same(self):
        return self.pick(self.block.kind(self["x"]), self.shape.__eq__)

    def other(self):
        return self.pick(INEXACT, bool)

    def vector(self):
        return f"np.concatenate([np.ravel({self['x']})[:6], np.ravel({self['x']})[::-1][:5] / 2])"

    def scalar(self):
        return f"summary({self.pick(ANY, self.mostly_scalar)})"

    def mask(self):
        if self.choose.random() < 0.3:
            return self.pick("b", self.shape.__eq__)
        return f"(number({self.pick(ANY, self.shape.__eq__)}).real > 0.123)"

    def integer(self):
        return f"({self.pick(INTEGER, self.mostly_scalar)}.sum().astype(int) % 5 - 1)"

    def wild(self):
        return f"({self.pick(INTEGER, lambda shape: len(shape) < 3)}.astype(int) % 23 - 11)"

    def indices(self):
        return f"({self.wild()} % (2 * {self['length']}) - {self['length']})"

    def position(self):
        return f"({self.integer()} % {self['length']})"

    def order(self):
        if not self.shape:
            raise Unfit
        return self.choose.sample(range(len(self.shape)), len(self.shape))

    def axis(self):
        return self["order"][0]

    def axes(self):
        return tuple(self["order"][: self.choose.randint(1, len(self.shape))])

    def before(self):
        return ":, " * self["axis"]

    def length(self):
        return f"{self['x']}.shape[{self['axis']}]"

    def widths(self):
        return [(self.choose.randrange(3), self.choose.randrange(3)) for _ in self["order"]]

    def window(self):
        return ":".join(map(self.choose.choice, (["", "1", "-2"], ["", "-1", "4"], ["", "", "2", "-1", "-3"])))

    def key(self):
        items = [self.choose.choice([self.window(), self.window(), "0", "-1", "[0, -1, 0]"]) for _ in self["order"]]
        items[self["axis"]] = self.choose.choice([items[self["axis"]], "...", ":, None"])
        return ", ".join(items)

    def contraction(self):
        """Over some of the axes whose sizes are equal."""
        y, choose = self.pick(self.kinds), self.choose
        left, right = list(range(len(self.shape))), list(range(10, 10 + len(self.block.shape(y))))
        for j, size in enumerate(self.block.shape(y)):
            partners = [i for i, other in enumerate(self.shape) if other == size and i not in right]
            if partners and choose.random() < 0.8:
                right[j] = choose.choice(partners)
        kept = [i for i in dict.fromkeys(left + right) if not (i in left and i in right) or choose.random() < 0.3]
        choose.shuffle(kept)
        return f"{self['x']}, {left}, {y}, {right}, {kept[:3]}"


class Block:
    """The body of a function, with the values of its variables for each set of arguments."""

    def __init__(self, scopes, names, statements, prefix):
        self.scopes, self.names, self.statements, self.prefix = scopes, list(names), statements, prefix
        self.lines, self.unused = [], []

    def shape(self, name):
        """Each size is a tuple, so two are equal only if they are for all arguments."""
        return list(zip(*(scope[name].shape for scope in self.scopes)))

    def kind(self, name):
        return self.scopes[0][name].dtype.kind

    def extend(self, choose, length, nesting):
        """`nesting` is the chance that a statement is a loop, a branch or a transform."""
        for _ in range(length):
            name, is_nest = f"{self.prefix}{len(self.names)}", choose.random() < nesting
            for _ in range(_TRIES):
                try:
                    self.add(name, self.nest(name, choose, nesting) if is_nest else self.simple(name, choose))
                    break
                except (Unfit, ValueError, IndexError, OverflowError, ZeroDivisionError):
                    continue

    def simple(self, name, choose):
        kinds, template = choose.choice(self.statements)
        return [f"{name} = {template.format_map(Fields(self, choose, kinds))}"]

    def nest(self, name, choose, nesting):
        (template, examples), fields = choose.choice(NESTS), Fields(self, choose, choose.choice([REAL, INEXACT]))
        fields["f"] = f"f_{name}"
        call = template.format_map(fields)
        body = Block([dict(scope) for scope in self.scopes], self.names, self.statements, f"{name}_")
        parameters = [f"{name}_p{i}" for i in range(len(examples))]
        for parameter, example in zip(parameters, examples):
            body.add(parameter, [f"{parameter} = {example.format_map(fields)}"])
        body.lines, body.unused = [], list(parameters)
        body.extend(choose, choose.randint(1, 3), nesting)
        first, rest = parameters[0], [each for each in body.unused if each != parameters[0]]
        terms = [each if body.shape(each) in ([], body.shape(first)) else f"summary({each})" for each in rest]
        return [*body.function(fields["f"], parameters, f"blend({', '.join([first, *terms])})"), f"{name} = {call}"]

    def add(self, name, lines):
        source = "\n".join(lines)
        code = compile(source, "<random>", "exec")
        for scope in self.scopes:
            with np.errstate(all="ignore"):
                exec(code, scope)
            if scope[name] is None:  # Plain Python cannot stack no rows.
                raise Unfit
            value = scope[name] = np.asarray(scope[name])
            if value.size > _MAX_ELEMENTS or value.ndim > 5 or not np.all(abs(number(value)) < _MAX_MAGNITUDE):
                raise Unfit
        used = set(re.findall(r"\w+", source))
        self.unused = [each for each in self.unused if each not in used] + [name]
        self.names.append(name)
        self.lines += lines

    def function(self, name, parameters, result):
        return [f"def {name}({', '.join(parameters)}):", *(f"    {line}" for line in [*self.lines, f"return {result}"])]


def write(seed, inputs, tables, length, nesting=0.0):
    """The source of `program(flow, *arguments)`, which returns the values that it does not use itself."""
    statements = [(kinds, each) for table in tables for kinds, templates in table.items() for each in templates]
    block = Block([_GLOBALS | {"flow": PYTHON, **dict(zip(NAMES, each))} for each in inputs], NAMES, statements, "v")
    block.extend(random.Random(seed), length, nesting)
    return "\n".join(block.function("program", ["flow", *NAMES], f"[{', '.join(block.unused)}]"))


def load(source, flow):
    scope = dict(_GLOBALS)
    exec(source, scope)
    return partial(np.errstate(all="ignore")(scope["program"]), flow)


def direction(x):
    return 0.3 - x * x


def loss_and_results(program, arrays, inexact):
    results = program(*inexact, *arrays[len(SHAPES) :])
    return sum((summary(x) for x in results if x.dtype.kind in INEXACT), inexact[-1].real), results


def outcome(program, mode, arrays):
    """The results, and the derivatives of a loss. `mode` is "grad", "jvp" or None."""
    loss, xs = partial(loss_and_results, program, arrays), tuple(arrays[: len(SHAPES)])
    if mode == "grad":
        gradients, results = tfc.grad(loss, has_aux=True)(xs)
        return results, gradients
    if mode == "jvp":
        (_, results), (slope, _) = tfc.jvp(loss, (xs,), (tuple(map(direction, xs)),))
        return results, [slope]
    return program(*arrays), []


def _assert_close(found, expected, tolerance):
    for x, y in zip(map(np.asarray, found), map(np.asarray, expected), strict=True):
        if y.dtype.kind in INEXACT:
            bound = tolerance * (1 + float(np.abs(y).max(initial=0)))
            np.testing.assert_allclose(x, y, rtol=0, atol=bound, equal_nan=False, strict=True)
        else:
            np.testing.assert_array_equal(x, y, strict=True)


def _assert_finite_differences_agree(program, mode, arrays, derivatives):
    loss, xs = partial(loss_and_results, program, arrays), arrays[: len(SHAPES)]
    slope = derivatives[0] if mode == "jvp" else sum(np.vdot(g, direction(x)).real for g, x in zip(derivatives, xs))

    def difference(step):
        ahead, behind = (float(loss([x + h * direction(x) for x in xs])[0]) for h in (step, -step))
        return (ahead - behind) / (2 * step)

    # A long step may cross a jump or a kink, and a short one drowns in rounding.
    assert any(np.isclose(float(slope), difference(step), rtol=1e-6, atol=1e-6) for step in (1e-6, 1e-7, 1e-8))


def check(programs, inputs, options):
    """Compile pairs of a source and a mode as one function, and compare it with NumPy and with eager derivatives.

    In double precision, the derivatives for the first arguments are compared with finite differences instead.
    """
    is_double = np.finfo(inputs[0][0].dtype).bits == 64
    tolerance = 1e-11 if is_double else 1e-4
    compiled = tfc.jit(lambda *xs: [outcome(load(source, tfc), mode, xs) for source, mode in programs], **options)
    with _showing("\n\n".join(source for source, _ in programs)):
        outcomes = [compiled(*arrays) for arrays in inputs]
    for arrays, found in zip(inputs, outcomes):
        for (source, mode), (results, derivatives) in zip(programs, found, strict=True):
            with _showing(f"{source}\nwith n, m = {arrays[0].shape} and the mode {mode}"):
                eager = load(source, PYTHON)
                _assert_close(results, eager(*arrays), tolerance)
                if mode and is_double and arrays is inputs[0]:
                    _assert_finite_differences_agree(eager, mode, arrays, derivatives)
                elif mode:
                    _assert_close(derivatives, outcome(eager, mode, arrays)[1], tolerance)
    return compiled


@contextmanager
def _showing(text):
    try:
        yield
    except Exception as error:
        error.add_note(text)
        raise
