"""`python -m zoospore`."""

from zoospore.cli import main

main()
