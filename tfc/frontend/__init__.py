"""What users call: arrays and their functions, the tracer, transforms, `jit` and the command line."""
