"""The Python face. Its names are imported from `fcmsim` itself."""
