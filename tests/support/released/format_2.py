"""The model of `format_2.vmfb`, which was compiled with `--arch x86-64-v2`."""

import tfc


@tfc.jit(signature=({"pos": "f64[n]", "t": "f64[]"}, "f64[n]"))
def step(state, vel):
    vel -= state["pos"]
    state["pos"][1:] += vel[1:]
    state["t"] = state["t"] + 1
    return vel.sum()
