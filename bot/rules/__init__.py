"""Settings, states and the policy: plain values and pure functions."""
