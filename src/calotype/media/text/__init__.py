"""Text, YAML, JSON and tables."""
