"""Layers and caches that several parts use."""
