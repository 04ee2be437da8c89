"""The way of a message: judge first, record second, act last."""
