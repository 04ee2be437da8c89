"""Scores messages: a small screen clears the calm ones, and RoBERTa judges the rest."""
