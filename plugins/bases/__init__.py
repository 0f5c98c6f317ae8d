"""Abstract parts, each shared by a family of built-ins."""
