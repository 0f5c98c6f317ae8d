"""Training a model into a run's folder."""
