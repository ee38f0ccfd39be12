"""A command from end to end: compute, advise, store, and verify what was stored."""
