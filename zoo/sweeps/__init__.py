"""Many trials from one pattern, and the conclusion that they support."""
