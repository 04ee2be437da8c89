"""Makes the generator's adapter."""
