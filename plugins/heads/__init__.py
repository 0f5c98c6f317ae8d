"""Answer heads."""
