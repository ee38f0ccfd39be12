"""Each setting once, with its type, default and help."""
