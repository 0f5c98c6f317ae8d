"""Scoring answers, and saying how far the scores can be trusted."""
