"""Readers of weights, features and word vectors that are not in transformers' layout."""
