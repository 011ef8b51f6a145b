"""The model of `format_1.vmfb`, which tfc 0.1.0 compiled with `--arch x86-64-v2 --grad 0`.

Those for GPUs had `--target cuda --arch sm_90` and `--target vulkan --arch any`.
"""

import tfc


@tfc.jit(signature=("f64[n]", "i64[k]"))
def loss(x, rows):
    picked = x[rows]
    return (picked[picked > 0] ** 2).sum()
