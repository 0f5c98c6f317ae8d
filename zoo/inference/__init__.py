"""Answering: search, ranking and attention maps."""
