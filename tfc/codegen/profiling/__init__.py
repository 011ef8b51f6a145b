"""A build for the CPU that keeps, in one word of memory, the number of what it is doing."""
