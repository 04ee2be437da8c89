"""`parley evaluate`. Needs the `train` extra."""
