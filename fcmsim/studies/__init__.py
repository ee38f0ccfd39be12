"""The experiments, their settings and their statistics."""
