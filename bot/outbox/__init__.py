"""Carries out recorded actions: delivery, and a file for each kind of action."""
