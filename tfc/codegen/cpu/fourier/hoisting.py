"""Makes the tables of a loop's transforms once, before its first step."""

from __future__ import annotations

from collections.abc import Container, Hashable

from tfc.codegen.cpu.fourier.kernels import MakeTables, Transform
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.phases import Loop


def take_out_tables(loop: Loop, bound: Container[str]) -> list[Launch]:
    """Those of sizes that are not `bound` as the program runs. The steps then share one of each."""
    phases = loop.step.block.phases
    transforms = [launch for phase in phases for launch in phase.launches if isinstance(launch.kernel, Transform)]
    # What has come out of an inner loop is still known to it by its own buffer.
    own = {launch.inputs[1] for launch in transforms}
    taken: dict[Hashable, Launch] = {}
    replaced: dict[Buffer, Buffer] = {}
    for phase in phases:
        for launch in list(phase.launches):
            if isinstance(made := launch.kernel, MakeTables) and not any(name in bound for name in launch.symbols):
                tables, key = launch.outputs[0], (made.machine, made.points, made.is_real, made.longest_whole)
                replaced[tables] = taken.setdefault(key if tables in own else tables, launch).outputs[0]
                phase.launches.remove(launch)
    for launch in transforms:
        launch.inputs[1] = replaced.get(launch.inputs[1], launch.inputs[1])
    return list(taken.values())
