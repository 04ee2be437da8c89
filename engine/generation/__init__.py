"""Writes replies: one cached decoding loop, steered by CounterGeDi and SalienSimTop-k, and vetting after it."""
