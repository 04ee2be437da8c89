"""Makes the GeDi."""
