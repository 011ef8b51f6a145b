"""What random programs are made of: NumPy source, with fields that `random_programs.Fields` fills.

Each is listed under the dtype kinds that its first operand `x` may have. A derivative exists wherever one is finite.
"""

INEXACT, REAL, INTEGER, ANY = "fc", "f", "iu", "fciub"

# Views, elementwise ops, reductions and contractions: what fusion and the kernels of every target are made of.
KERNELS = {
    ANY: [
        "np.transpose({x}, {order})",
        "np.ravel({x})",
        "np.flip({x}, {axes})",
        "{x}[{before}{window}]",
        "np.concatenate([{x}, np.flip({y}), {x}[{before}:1]], {axis})",
        "np.stack([{x}, {same}], {axis})",
        "np.diagonal({x}, {small}, *{order}[:2])",
        "np.pad({x}, {widths}, constant_values=1)",
    ],
    INEXACT: [
        "np.tanh({x} / 8)",
        "np.conj({x})",
        "{x} * 0.5 - 1",
        "{x} + {y}",
        "{x} * {y}",
        "{x}[..., None] * np.arange(3, dtype='f4')",
        "np.sum({x}, {axes}) / 8",
        "{x} - np.sum({x}, {axes}, keepdims=True) / 8",
        "np.max({x}.real, {axes}, initial=-1)",
        "np.cumsum({x}, {axis}) / 8",
        "np.sort({x}.real, {axis})",
        "np.einsum({contraction}) / 8",
        "np.einsum({contraction}) / 4",
        "np.einsum({contraction}) / 2",
    ],
}

MORE = {
    ANY: [
        "{x}[{key}]",
        "{x}[{before}{position}]",
        "{x}[{before}{indices}]",
        "{x}[{before}{position}:]",
        "{x}[{before}:{length} // 2]",
        "{x}.reshape({x}.shape[::-1], order={layout})",
        "{x}.reshape(-1, {length})",
        "np.roll({x}, {integer}, {axis})",
        "np.repeat({x}, 2, {axis})",
        "np.repeat({x}, tfc.arange({length}) % 3, {axis})",
        "np.tile({x}, 2)",
        "np.tril(np.atleast_1d({x}), {small})",
        "np.broadcast_to({x}, (2, *{x}.shape))",
        "np.pad({x}, {widths}, {border})",
        "np.take({x}, {wild}, {axis}, mode='wrap')",
        "array({x}).at[{before}{wild}].get(mode='clip')",
        "array({x}).at[{before}{wild}].get(mode='fill', fill_value=1)",
        "array({x}).at[{key}].set(np.flip({x}[{key}]))",
        "array({x}).at[{before}{position}].set({same}[{before}0])",
        "tfc.dynamic_slice({x}, [{integer}] * {x}.ndim, [(n + 1) // 2 for n in {x}.shape])",
        "tfc.dynamic_update_slice({x}, {x}[{before}1::2], [{integer}] * {x}.ndim)",
        "np.where({mask}, {x}, {mixed})",
        "{x}[{mask}]",
        "{x}[{before}tfc.arange({length}) % 3 != 1]",
        "number({x})",
    ],
    INEXACT: [
        "{x} * {mixed} + {scalar}",
        "{x} - {y} / (2 + abs({y}))",
        "np.{bounded}({x} / (2 + abs({x})))",
        "np.{positive}(2 + abs({x}) + {x})",
        "{x} ** 2 - {y} ** 3",
        "np.exp(1j * {x}.real) * {y}",
        "{x}.real - {y}.imag",
        "{x} / (1 + {x}.size) + tfc.arange({x}.shape[-1]) / 64",
        "np.{statistic}({x}, {axes})",
        "np.prod({x}, {axes})",
        "np.cumprod({x}, {axis})",
        "np.diff({x}, axis={axis})",
        "{x} @ np.swapaxes({same}, -1, -2).conj() / 8",
        "np.vdot({x}, {same}) / 8",
        "np.linalg.norm({x}, axis={axis})",
        "np.linalg.solve({x} @ {x}.conj().T / 8 + tfc.eye({x}.shape[0]), {x})",
        "np.linalg.eigvalsh({x} @ {x}.conj().T / 8)",
        "np.fft.fft({x}, axis={axis}) / 8",
        "ruled_sine({x}.real)",
        "array({x}).at[{before}{indices}].{combine}({same}[{before}{indices}] / 2)",
        "array({x}).at[{before}{wild}].{combine}({scalar}, mode={outside})",
        "array({x}).at[{key}].add({scalar})",
        "array({x}).at[{mask}].multiply({scalar})",
        "tfc.segment_sum({x}, tfc.arange({x}.shape[0]) % 3, 4)",
    ],
    REAL: [
        "np.{pairwise}({x}, {y} + 0.37)",
        "np.clip({x}, -0.321, 0.432)",
        "np.min({x}, {axes})",
        "(1 + {x} * {x}) ** np.sin({y})",
        "tfc.special.softmax({x}, {axis})",
        "tfc.special.erf({x})",
        "tfc.top_k({x}, 2)[0]",
        "np.where({x} > 0.123, np.sqrt({x}), {y})",
        "array({x}).at[{before}{indices}].{extreme}({scalar})",
    ],
    INTEGER: [
        "{x} {operator} {y}",
        "{x} * 37 - {y}",
        "({x} << 3) ^ ({x} >> 1)",
        "{x}.astype({integer_dtype})",
        "({x} % 16).astype({float_dtype}) * 0.25 + number({y})",
        "np.{total}({x}, {axes})",
        "np.{ordering}({x}, axis={axis})",
        "np.argsort({x}, {axis}, stable=True)",
        "np.einsum({contraction})",
        "np.unique({x})",
        "np.bincount(np.ravel({x}).astype(int) % 5)",
        "np.searchsorted(np.sort(np.ravel({x})), {y})",
        "array({x}).at[{before}{wild}].{combine}(3, mode={outside})",
    ],
    "b": ["{x} ^ ~{y}", "np.{total}({x}, {axes})", "np.argwhere({x})", "np.cumsum({x}, {axis})"],
}

# These jump, so in single precision a difference in rounding would too often change the result.
JUMPS = {
    REAL: [
        "{x} > 0.123",
        "np.floor({x} * 3.1 + 0.123).astype(int)",
        "{x} * np.sign({y} - 0.123) + ({x} + 0.123) % 0.77",
        "np.take_along_axis({x}, np.argsort(np.rint({same} * 3.1 + 0.123), {axis}, stable=True), {axis})",
    ],
}

CHOICES = {
    "small": [-1, 0, 0, 1],
    "layout": ["'C'", "'F'"],
    "border": ["'edge'", "'wrap'", "'reflect'", "'symmetric'"],
    "outside": ["'clip'", "'drop'"],
    "combine": ["add", "set", "multiply"],
    "extreme": ["min", "max"],
    "bounded": ["sin", "cos", "tan", "exp", "expm1", "log1p", "sinh", "cosh", "arcsin", "arctan", "arctanh", "arcsinh"],
    "positive": ["sqrt", "log", "reciprocal", "log2", "arccosh"],
    "statistic": ["mean", "var"],
    "pairwise": ["maximum", "minimum", "hypot", "logaddexp"],
    "operator": ["+", "*", "//", "%", "&", "|", "<", "=="],
    "total": ["sum", "prod", "max", "min", "any", "all", "count_nonzero"],
    "ordering": ["sort", "argmax", "argmin", "cumsum"],
    "integer_dtype": ["'i1'", "'u1'", "'i2'", "'u2'", "'i4'", "'u4'", "'i8'", "'u8'", "bool"],
    "float_dtype": ["'f2'", "'f4'", "'c8'"],
    "flag": [False, True],
}

# Statements that call a function `f`, which is a random program too: the call, and examples of the parameters of `f`.
# `f` returns an array like its first parameter. `flow` is tfc, or plain Python.
NESTS = [
    ("flow.cond({scalar} > 0.123, {f}, lambda x: x * 2, {x})", ["{x}"]),
    ("flow.switch({integer}, [np.conj, {f}, lambda _: {x} * {x}], {x})", ["{x}"]),
    ("flow.fori_loop(0, 3, lambda i, x: {f}(x, array(i)), {x})", ["{x}", "array(0)"]),
    ("flow.fori_loop(1, {integer}, lambda i, x: {f}(x, array(i)), {x})", ["{x}", "array(1)"]),
    ("flow.fori_loop(0, {length} % 4, lambda i, x: {f}(x, x[{before}i]), {x})", ["{x}", "{x}[{before}0]"]),
    ("flow.fori_loop(0, {x}[:3].shape[0], lambda i, x: array(x).at[i].set({f}(x[i - 1])), {x})", ["{x}[0]"]),
    (
        "flow.fori_loop(0, 3, lambda _, s: (s[1], {f}(*s)), ({x}, {x} * 2))[{flag}]",
        ["{x}", "{x} * 2"],
    ),
    (
        "flow.while_loop(lambda s: s[0] < 1.3, lambda s: (s[0] + 0.6 + summary(s[1]) ** 2, {f}(s[1])), (0.0, {x}))[1]",
        ["{x}"],
    ),
    ("flow.scan(lambda x, row: ({f}(x, row), None), {x}, {other}[:4], reverse={flag})[0]", ["{x}", "{other}.sum(0)"]),
    ("flow.scan(lambda x, row: ({f}(x, row), x * row), {x}[-1], {x}[:4], reverse={flag})[1]", ["{x}[-1]", "{x}[0]"]),
    # Carries that grow, and that shrink with their data.
    ("flow.fori_loop(0, {integer}, lambda _, x: np.concatenate([{f}(x), x[:2]]), {vector})", ["{vector}"]),
    ("flow.fori_loop(0, 2, lambda _, x: {f}(x)[x.real > -0.321], {vector})", ["{vector}"]),
    ("flow.checkpoint({f})({x}, {other})", ["{x}", "{other}"]),
    ("flow.vmap({f}, {axis}, -1)({x}[{before}:4])", ["{x}.sum({axis})"]),
    ("flow.vmap(lambda row: {f}({x}, row), 0, 0)({other}[:3])", ["{x}", "{other}.sum(0)"]),
    ("tfc.grad(lambda x: summary({f}(x)))({x})", ["{x}"]),
    ("tfc.jvp({f}, ({x},), (np.flip({x}),))[1]", ["{x}"]),
    ("tfc.vjp({f}, {x})[1](np.flip({x}))[0]", ["{x}"]),
]
