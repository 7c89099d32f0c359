"""One update, and one pass over a split."""
