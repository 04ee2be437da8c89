"""From a Discord event to a recorded incident, and what reviews, edits and time then do to it."""
