"""NPBench's programs, read unchanged from a checkout of github.com/spcl/npbench."""
