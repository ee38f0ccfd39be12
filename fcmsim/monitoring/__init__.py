"""What a clustered record says: unfamiliar windows, loads and episodes."""
