"""Arrays in, arrays out. Begin with `algorithms/fcm.py`, the two formulas, and `loop.py`."""
