"""Answering fixed questions about every photo in a folder, into a file of training data."""
