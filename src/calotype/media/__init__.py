"""The readers and writers that are not one recipe's own."""
