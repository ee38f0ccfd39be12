"""What a clustered record says: unfamiliar windows, loads, episodes, outages and alarms."""
