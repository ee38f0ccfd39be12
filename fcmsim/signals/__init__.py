"""From a sampled record to windows and their features, and the simulated hull log."""
