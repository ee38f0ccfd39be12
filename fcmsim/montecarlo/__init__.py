"""Trials by the thousand: where they run, how they resume, and their statistics."""
