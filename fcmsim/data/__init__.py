"""Tables and records, turned into samples."""
