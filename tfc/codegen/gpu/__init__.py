"""Kernels for Vulkan and CUDA: one thread for each element, with no feature of any one GPU."""
