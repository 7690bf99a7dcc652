"""Prints notices, progress and results, for the command line and the Python interface."""
