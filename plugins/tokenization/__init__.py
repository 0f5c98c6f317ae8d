"""Pretrained tokenizers behind the zoo's interface."""
