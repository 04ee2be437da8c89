"""Reads Discord's objects: what a message says, and who may see or do what."""
