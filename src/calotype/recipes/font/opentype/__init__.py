"""Writing fonts."""
