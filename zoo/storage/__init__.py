"""A model's folder: its manifest, weights and card, here or on the hub."""
