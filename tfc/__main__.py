"""`python -m tfc` is the `tfc` command."""

from tfc.frontend.cli import main

main()
