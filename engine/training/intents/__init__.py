"""Makes the intent model."""
