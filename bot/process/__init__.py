"""Start-up, the client that wires the parts together, scheduled jobs, and health."""
