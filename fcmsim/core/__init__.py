"""Fuzzy c-means itself: arrays in, arrays out."""
