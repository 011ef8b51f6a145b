"""The array functions, by family. Each takes values and gives a value."""
