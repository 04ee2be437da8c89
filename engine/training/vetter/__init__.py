"""Trains the vetter."""
