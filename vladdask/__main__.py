"""`python -m vladdask`."""

from vladdask.cli import main

main()
