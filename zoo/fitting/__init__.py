"""Choosing and training a model under a time limit."""
