"""Loading and calling compiled modules. Only this package uses the runtime of IREE."""
