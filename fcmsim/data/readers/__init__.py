"""File formats. Each is read into a `Sheet`."""
