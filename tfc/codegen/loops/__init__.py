"""A whole loop as one kernel, on any back end whose kernels can hold plain addresses."""
