"""What a default run leaves out, so that it takes under 40 minutes on two slow cores. `TFC_THOROUGH=1` runs it too."""

import os

ALL_DTYPES = bool(os.environ.get("TFC_ALL_DTYPES"))
THOROUGH = ALL_DTYPES or bool(os.environ.get("TFC_THOROUGH"))

# Each takes long. Most repeat a default test on another back end, but some programs are checked only here.
SLOW_VARIANTS = (
    r"known_faults.py::test_compiled\[(vulkan|cpu-False)",
    r"control.py::test_(compiled_once_for_all_sizes|finite_differences|outside_jit)\[(equilibrium|nested)\]",
    r"control.py::test_static_sizes_on_each_target\[vulkan",
    r"cuda_execution.py::test_a_bundle_is_checked",
    r"indexing.py::test_compiled\[\w+-False-vulkan",
    r"kernels.py::test_random_programs_and_their_gradients\[(static|stretching)-(vulkan|x86-64-v[23])",
    r"kernels.py::test_permutations_of_many_axes\[(vulkan|x86-64-v2)",
    r"kernels.py::test_products_across_the_edges_of_blocks\[(f4|c8)-vulkan",
    r"math_accuracy.py::test_complex_(unary|near_branch_points)\[.*vulkan",
    r"measured.py::test_derivatives_of_a_jitted_function",
    r"measured.py::test_measured_sizes_flow_into_other_ops_and_out\[vulkan",
    r"op_table.py::test_compiled_derivatives\[.*vulkan",
    r"op_table.py::test_bad_call_is_refused_with_symbolic_sizes\[.*vulkan",
    r"slicing.py::test_symbolic_bounds_compiled\[vulkan",
    r"vmap.py::test_one_compile_for_every_batch_size\[.*vulkan",
)


def sampled(items, every):
    return items if THOROUGH else items[::every]
