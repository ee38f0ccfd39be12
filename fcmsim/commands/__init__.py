"""A module for each command: load, compute, and return tables."""
