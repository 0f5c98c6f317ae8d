"""Predictors, which answer without being models of the zoo."""
