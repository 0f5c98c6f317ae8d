"""Writing a new plugin's package from templates."""
