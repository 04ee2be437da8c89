"""What every layer may use: the operator's settings, errors, recent faults and metrics."""
