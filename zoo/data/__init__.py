"""Examples, and reading them from users' files. Nothing here imports torch."""
