"""Each library's calls of a problem. The arguments are on the device, and a call returns when its result is ready."""

import os
from functools import partial

import tfc
from benchmarks.gpu.problems import Gradient


class Tfc:
    def __init__(self, kit):
        self.kit, self.device = kit, tfc.devices("cuda")[0]
        self.description = f"{tfc.__version__} on {self.device.description}"

    def calls(self, problem, arrays):
        """A compiled call waits for the GPU before it returns."""
        resident = [tfc.asarray(x).to_device(self.device) for x in arrays]
        files = {name: problem.artifact(self.kit.artifacts, name) for name in problem.signatures()}
        return {name: partial(tfc.load(file).run, resident) for name, file in files.items()}

    def release_memory(self):
        tfc.release_memory()


class PyTorch:
    def __init__(self, on_cpu):
        import torch

        if not on_cpu and not torch.cuda.is_available():
            raise RuntimeError(f"PyTorch {torch.__version__} finds no GPU")
        torch.set_float32_matmul_precision("highest")  # Not TF32.
        self.torch, self.device = torch, "cpu" if on_cpu else "cuda"
        self.description = f"{torch.__version__} on {'the CPU' if on_cpu else torch.cuda.get_device_name()}"

    def calls(self, problem, arrays):
        is_gradient, wait = isinstance(problem, Gradient), getattr(self.torch, self.device).synchronize
        resident = [self.torch.from_numpy(x).to(self.device).requires_grad_(is_gradient) for x in arrays]

        def call(function):
            result = function(resident)
            wait()
            return result

        return {name: partial(call, function) for name, function in problem.in_torch(self.torch).items()}

    def release_memory(self):
        self.torch.cuda.empty_cache()


class Jax:
    def __init__(self, on_cpu):
        # Or it would take most of the GPU's memory from the others.
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import jax

        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")  # Not TF32.
        if on_cpu:
            jax.config.update("jax_platforms", "cpu")
        self.jax, self.device = jax, jax.devices("cpu" if on_cpu else "cuda")[0]
        self.description = f"{jax.__version__} on {'the CPU' if on_cpu else self.device.device_kind}"

    def calls(self, problem, arrays):
        resident, jitted = self.jax.device_put(arrays, self.device), self.jax.jit(problem.in_jax(self.jax))
        return {"JAX": lambda: self.jax.block_until_ready(jitted(resident))}

    def release_memory(self):
        """It has no way to give memory back."""


PEERS = {"PyTorch": PyTorch, "JAX": Jax}
