"""Fuzzy c-means for windows in the order of time: a metric, a penalty on change, and a K."""
