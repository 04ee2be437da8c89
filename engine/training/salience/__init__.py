"""Makes SalienSimTop-k's table."""
