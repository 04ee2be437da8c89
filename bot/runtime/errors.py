"""Errors whose messages are written for the people who will read them."""


class StartupError(Exception):
    """Tells the operator why Parley cannot run, and the cure."""


class Refusal(Exception):
    """Tells a member or moderator why their request was not carried out."""
