"""`parley bench`: speed and memory, beside peers."""
