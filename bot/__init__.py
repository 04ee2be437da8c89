"""Parley: everything that knows Discord. The models are in `engine`."""
