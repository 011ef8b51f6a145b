"""Kernels for Vulkan and CUDA. Both run the same algorithms, on workgroups of 256 threads."""
