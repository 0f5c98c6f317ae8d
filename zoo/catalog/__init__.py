"""From a name to an object. Nothing here imports torch."""
