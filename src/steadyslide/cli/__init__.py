"""The command line: parse arguments, call one function, print."""

from steadyslide.cli.app import main

__all__ = ["main"]
